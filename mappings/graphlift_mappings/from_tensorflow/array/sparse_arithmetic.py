"""Arithmetic on sparse tensors, and joining and crossing them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import INT64, STRING
from graphlift.ir.types import normal_axis
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import (
    Values,
    ascending,
    check,
    coordinates_of,
    count_each,
    flat,
    offsets_of,
    provided,
    ranked_shape,
    rows_and_columns,
    splits_of,
    to_dense,
    vector,
)


def _groups(coordinates: Value, dense_shape: Value) -> tuple[Value, Value, Value]:
    """The distinct coordinates in order, which of them each element has, and how many there are."""
    offsets, _, ids, _ = ops.unique(offsets_of(coordinates, dense_shape), sort=True)
    return coordinates_of(offsets, dense_shape), ids, ops.shape(offsets)[0]


@tensorflow.op("SparseReduceSum", "SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse")
def sparse_reduce(
    coordinates: Value, values: Value, dense_shape: Value, axes: Value, *, keep_dims: bool, node: SourceNode
) -> Value | Values:
    """The elements that are absent take no part, so a maximum may be negative."""
    dense_shape = ranked_shape(dense_shape, coordinates)
    rank = dense_shape.length(0)
    reduced = {normal_axis(axis, rank) for axis in axes.require("the axes").flat}
    stays = ops.constant([axis not in reduced for axis in range(rank)])
    kept = ops.constant([axis for axis in range(rank) if keep_dims or axis not in reduced], INT64)
    dims = ops.where(stays, dense_shape, 1)
    places, ids, count = _groups(ops.where(stays, coordinates, 0), dims)
    totals = ops.segment_reduce(values, ids, count, reduction="add" if "Sum" in node.op else "max")
    if node.op.endswith("Sparse"):
        return ops.gather(places, kept, axis=1), totals, ops.gather(dims, kept)
    return ops.reshape(to_dense(places, totals, dims, dtypes.zeros((), values.dtype)), ops.gather(dims, kept))


@tensorflow.op("SparseSoftmax")
def sparse_softmax(coordinates: Value, values: Value, dense_shape: Value) -> Value:
    """The results come in the order of their coordinates, whatever order these are given in."""
    dense_shape = ranked_shape(dense_shape, coordinates)
    _, ids, count = _groups(coordinates[:, :-1], dense_shape[:-1])
    powers = ops.exp(values - ops.gather(ops.segment_reduce(values, ids, count, reduction="max"), ids))
    shares = powers / ops.gather(ops.segment_reduce(powers, ids, count), ids)
    return ops.gather(shares, ascending(offsets_of(coordinates, dense_shape)))


@tensorflow.op("SparseAdd")
def sparse_add(
    a_places: Value, a: Value, a_shape: Value, b_places: Value, b: Value, b_shape: Value, threshold: Value
) -> Values:
    dense_shape = provided(ranked_shape(a_shape, a_places), ops.equal(a_shape, b_shape), "the shapes differ")
    places, ids, count = _groups(ops.concat(a_places, b_places), dense_shape)
    sums = ops.segment_reduce(ops.concat(a, b), ids, count)
    is_kept = (count_each(ids, count) < 2) | (abs(sums) >= threshold)
    return ops.compress(places, is_kept), ops.compress(sums, is_kept), dense_shape


def _with_dense(name: str, combine: Callable[[Value, Value], Value]) -> None:
    @tensorflow.op(f"SparseDenseCwise{name}")
    def row(coordinates: Value, values: Value, dense_shape: Value, dense: Value) -> Value:
        if not dense.rank:
            return combine(values, dense)
        dims, wanted = ops.shape(dense), ranked_shape(dense_shape, coordinates)[-dense.rank :]
        dense = provided(dense, ops.equal(dims, 1) | ops.equal(dims, wanted), "the dense shape does not broadcast")
        places = ops.where(ops.equal(dims, 1), 0, coordinates[:, -dense.rank :])
        return combine(values, ops.gather_nd(dense, places, wrap=False))


_with_dense("Add", ops.add)
_with_dense("Mul", ops.multiply)
_with_dense("Div", ops.divide)


@tensorflow.op("SparseConcat")
def sparse_concat(
    coordinates: Sequence[Value], values: Sequence[Value], shapes: Sequence[Value], *, concat_dim: int
) -> Values:
    first = ranked_shape(shapes[0], coordinates[0])
    rank = first.length(0)
    along = ops.constant([axis == normal_axis(concat_dim, rank) for axis in range(rank)])
    moved, start = [], ops.constant([0] * rank)
    for places, dims in zip(coordinates, shapes):
        moved.append(places + start)
        dims = provided(dims, along | ops.equal(dims, first), "the shapes differ along another axis")
        start = start + ops.where(along, dims, 0)
    joined, dense_shape = ops.concat(*moved), ops.where(along, start, first)
    order = ascending(offsets_of(joined, dense_shape))
    return ops.gather(joined, order), ops.gather(ops.concat(*values), order), dense_shape


def _combinations(
    coordinates: Sequence[Value], values: Sequence[Value], shapes: Sequence[Value], dense: Sequence[Value]
) -> tuple[Value, list[Value], Value]:
    """Every way to pick one of a row's features from each column: where it goes, the picks, and the dense shape."""
    check(values or dense, "there is nothing to cross")
    batch = shapes[0][0] if shapes else ops.shape(dense[0])[0]
    lengths = [count_each(places[:, 0], batch) for places in coordinates]
    for matrix in dense:
        rows, width = ops.shape(ops.ensure_shape(matrix, dims=[None, None]))
        lengths.append(ops.broadcast(provided(width, ops.equal(rows, batch), "the batch sizes differ"), vector(batch)))
    totals = reduce(ops.multiply, lengths)
    rows, columns = rows_and_columns(splits_of(totals))
    picks, rest = [], columns
    for features, length in reversed([*zip([*values, *map(flat, dense)], lengths)]):
        choices = ops.gather(length, rows)
        picks.append(ops.gather(features, ops.gather(splits_of(length), rows) + rest % choices))
        rest = rest // choices
    return ops.stack(rows, columns, axis=1), picks[::-1], vector(batch, ops.reduce_max(vector(0, totals)))


def _joined(picks: Sequence[Value], separator: Value | str) -> Value:
    texts = [pick if pick.dtype == STRING else ops.format_number(pick) for pick in picks]
    return reduce(lambda a, b: a + separator + b, texts)


@tensorflow.op("SparseCross", to=ops.hash_features, hints=["internal_type"])
def sparse_cross(
    coordinates: Sequence[Value],
    values: Sequence[Value],
    shapes: Sequence[Value],
    dense: Sequence[Value],
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
) -> Values:
    places, picks, dense_shape = _combinations(coordinates, values, shapes, dense)
    crossed = ops.hash_features(*picks, buckets=num_buckets, key=hash_key) if hashed_output else _joined(picks, "_X_")
    return places, crossed, dense_shape


@tensorflow.op("SparseCrossV2")
def sparse_cross_joined(
    coordinates: Sequence[Value],
    values: Sequence[Value],
    shapes: Sequence[Value],
    dense: Sequence[Value],
    separator: Value,
) -> Values:
    places, picks, dense_shape = _combinations(coordinates, values, shapes, dense)
    return places, _joined(picks, separator), dense_shape
