"""Sparse tensors: three tensors, which are coordinates [n, rank], values [n] and the dense shape [rank]."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.ir import Array, DType, Type, Value
from graphlift.ir.dtypes import INT64
from graphlift.ir.types import merge_shapes
from graphlift.ops.array import indexing
from graphlift.ops.array.creation import fill, full_like
from graphlift.ops.array.indexing import scatter_nd
from graphlift.ops.array.shapes import (
    broadcast,
    concat,
    ensure_shape,
    expand_dims,
    flat,
    scalar,
    shape,
    stack,
    vector,
    with_rank,
)
from graphlift.ops.array.sorting import top_k
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import check, opaque
from graphlift.ops.math.elementwise import equal, maximum, minimum
from graphlift.ops.math.reductions import reduce_sum

_SET_OPERATIONS = {"a-b": operator.sub, "b-a": lambda a, b: b - a, "intersection": operator.and_, "union": operator.or_}


def from_rows(rows: Sequence[Sequence[Any]], outer: tuple[int, ...], dtype: DType) -> Sequence[Array]:
    """For kernels: the sparse tensor that has one of `rows` at each position of the shape `outer`."""
    lengths = np.array([len(row) for row in rows], INT64)
    owners = np.repeat(np.arange(len(rows)), lengths)
    columns = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    coordinates = np.stack([*(np.unravel_index(owners, outer) if outer else ()), columns], -1)
    return coordinates, np.array(list(itertools.chain(*rows)), dtype), np.array([*outer, lengths.max(initial=0)])


def sparse_types(dtype: DType, rank: int | None) -> list[Type]:
    return [Type(INT64, (None, rank)), Type(dtype, (None,)), Type(INT64, (rank,))]


def rows_of(x: Value, dtype: DType) -> list[Type]:
    """For rules: the types of a sparse tensor that has a row for each element of `x`."""
    return sparse_types(dtype, None if x.shape is None else x.rank + 1)


def to_dense(coordinates: Value, values: Value, dense_shape: Value, default: Any) -> Value:
    return scatter_nd(broadcast(default, dense_shape), coordinates, values, wrap=False)


def ranked_shape(dense_shape: Value, coordinates: Value) -> Value:
    """The dense shape as int64. If its length is unknown, the width of `coordinates` supplies it."""
    return ensure_shape(dense_shape.astype(INT64), dims=with_rank(coordinates, 2).dims[1:])


def strides_of(dense_shape: Value) -> Value:
    """How far apart in memory the neighbours along each axis are."""
    if dense_shape.type.size is None:
        return indexing.strides_of(dense_shape)
    inner = list(dense_shape)[:0:-1]
    return vector(*reversed([*itertools.accumulate(inner, operator.mul, initial=1)]))[: dense_shape.length(0)]


def offsets_of(coordinates: Value, dense_shape: Value) -> Value:
    """Each element's position in the flattened dense tensor."""
    strides = strides_of(dense_shape)
    if strides.type.size is None:
        return reduce_sum(coordinates.astype(INT64) * strides, [1])
    terms = (coordinates[:, axis].astype(INT64) * stride for axis, stride in enumerate(strides))
    return sum(terms, broadcast(0, shape(coordinates)[:1]))


def coordinates_of(offsets: Value, dense_shape: Value) -> Value:
    """The inverse of `offsets_of`."""
    if dense_shape.shape == (1,):
        return offsets[:, None]
    return offsets[:, None] // maximum(strides_of(dense_shape), 1) % maximum(dense_shape, 1)


def ascending(keys: Value) -> Value:
    """The stable order that sorts a vector."""
    return top_k(keys, shape(keys)[0], largest=False)[1]


def count_each(ids: Value, count: Any) -> Value:
    """How often each of 0 … `count` - 1 occurs in the vector `ids`."""
    ones = broadcast(1, shape(ids))
    return scatter_nd(broadcast(0, vector(count)), expand_dims(ids, [1]), ones, reduction="add", wrap=False)


def tally(rows: Value, bins: Value, row_count: Any, size: Value, weights: Value, is_binary: bool) -> Value:
    """[row_count, size] sums of `weights`, or counts if there are none. Bins from `size` up are dropped."""
    size = scalar(size).astype(INT64)
    places = stack(rows, minimum(bins.astype(INT64), size), axis=1)
    amounts = full_like(rows, 1).astype(weights.dtype)
    if not is_binary:
        given = shape(flat(weights))
        weights = provided(
            weights, equal(given, 0) | equal(given, shape(rows)), "the weights must be empty, or as many as the values"
        )
        amounts = concat(flat(weights), amounts)[: shape(rows)[0]]
    zeros = fill(vector(row_count, size + 1), 0, dtype=weights.dtype)
    return scatter_nd(zeros, places, amounts, reduction="replace" if is_binary else "add", wrap=False)[:, :-1]


@opaque(same="a b", kinds="ius", whole=True)
def set_operation(a: Array, b: Array, *, operation: str) -> Sequence[Array]:
    """The sorted a-b, b-a, intersection or union of the sets along the last axis, as a sparse tensor."""
    combine = _SET_OPERATIONS[operation]
    rows = [sorted(combine(set(a[at].tolist()), set(b[at].tolist()))) for at in np.ndindex(a.shape[:-1])]
    return from_rows(rows, a.shape[:-1], a.dtype)


@set_operation.rule
def _(a: Value, b: Value, *, operation: str) -> list[Type]:
    check(operation in _SET_OPERATIONS, f"operation must be a-b, b-a, intersection or union, not {operation!r}")
    check(() not in (a.shape, b.shape), "a scalar is not a set")
    outer = merge_shapes(a.shape and a.shape[:-1], b.shape and b.shape[:-1], "the numbers of sets")
    return sparse_types(a.dtype, None if outer is None else len(outer) + 1)
