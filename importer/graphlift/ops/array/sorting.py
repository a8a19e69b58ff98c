"""Finding the greatest and the least elements. Equal elements keep their order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import INT64, REAL
from graphlift.ir.types import normal_axis
from graphlift.ops.array.creation import arange, zeros_like
from graphlift.ops.array.indexing import scatter_nd
from graphlift.ops.array.shapes import move_axis, reshape, shape, vector
from graphlift.ops.core.definition import Gradients, Op, Traits, check, primitive
from graphlift.ops.math.reductions import reduced_type, size
from graphlift.ops.math.scans import check_axis


def _position_rule(x: Value, axis: Value, *, keepdims: bool, last: bool) -> Type:
    known = check_axis(x, axis)
    check(known is None or x.dims[known] != 0, f"axis {known} of {x.type} is empty")
    return reduced_type(x, axis, keepdims=keepdims).with_dtype(INT64)


def _position(name: str, find: Callable[..., Any], worst: float, doc: str) -> Op[Value]:
    def kernel(x: Array, axis: Array, *, keepdims: bool = False, last: bool = False) -> Any:
        along = normal_axis(axis.item(), x.ndim)
        if x.dtype.kind == "f" and (is_nan := np.isnan(x)).any():  # NumPy would pick it
            x = np.where(is_nan, worst, x)
        if last:
            return x.shape[along] - 1 - find(np.flip(x, along), along, keepdims=keepdims)
        return find(x, along, keepdims=keepdims)

    op: Op[Value] = Op(name, kernel, Traits(same="x", kinds="b" + REAL, indices="axis", along="axis", apart="x"))
    op.infer, op.__doc__ = _position_rule, f"{doc} With `last`, that of the last among equals. NaN never wins."
    return op


argmax = _position("argmax", np.argmax, -np.inf, doc="The int64 position of the largest element along `axis`.")
argmin = _position("argmin", np.argmin, np.inf, doc="The int64 position of the smallest element along `axis`.")


def _least(keys: Array, count: int) -> Array:
    """The positions of the `count` least along the last axis, in order."""
    if 0 < count * 16 < keys.shape[-1] and keys.size:  # sort only those that a partition picks
        bound = np.partition(keys, count - 1)[..., count - 1, None]
        if not np.isnan(bound).any():
            below, ties = keys < bound, keys == bound
            chosen = below | (ties & (ties.cumsum(-1, np.int32) <= count - below.sum(-1, keepdims=True)))
            positions = (np.flatnonzero(chosen) % keys.shape[-1]).reshape(*keys.shape[:-1], count)
            return np.take_along_axis(positions, _least(np.take_along_axis(keys, positions, -1), count), -1)
    return np.argsort(keys, stable=True)[..., :count]


@primitive(same="x", kinds=REAL, indices="k", along="axis")
def top_k(x: Array, k: Array, *, axis: int = -1, largest: bool = True) -> Sequence[Array]:
    """The `k` largest (or smallest) elements along `axis`, in order, and their int64 positions. NaN comes last."""
    reverse = np.negative if x.dtype.kind == "f" else np.invert
    keys = reverse(x) if largest else x
    positions = np.moveaxis(_least(np.moveaxis(keys, axis, -1), k.item()), -1, axis)
    return np.take_along_axis(x, positions, axis), positions


@top_k.rule
def _(x: Value, k: Value, *, axis: int, largest: bool) -> list[Type]:
    check(k.type.size in (1, None), f"k must be one number, not {k.type}")
    (count,) = k.entries() or (None,)
    check(not isinstance(count, int) or count >= 0, f"k must not be negative, but is {count}")
    if x.shape is None:
        return [x.type, Type(INT64)]
    axis, dims = normal_axis(axis, x.rank), list(x.shape)
    length, dims[axis] = dims[axis], count
    check(
        not (isinstance(count, int) and isinstance(length, int) and count > length),
        f"k must be at most {length}, the length of the axis, not {count}",
    )
    return [x.type.with_shape(dims), Type(INT64, tuple(dims))]


@top_k.gradient
def _(g: Sequence[Value], y: Sequence[Value], x: Value, k: Value, *, axis: int, largest: bool) -> Gradients:
    x, taken, positions = (move_axis(value, axis, -1) for value in (x, g[0], y[1]))
    dims = shape(x)
    row_starts = reshape(arange(0, size(x), dims[-1]), vector(dims[:-1], 1))
    flat = scatter_nd(reshape(zeros_like(x), [-1]), reshape(row_starts + positions, [-1, 1]), reshape(taken, [-1]))
    return move_axis(reshape(flat, dims), -1, axis), None


def sort(x: Value, *, axis: int = -1, descending: bool = False) -> Sequence[Value]:
    """`x` in order along `axis`, and the positions that its elements came from. The sort is stable."""
    return top_k(x, shape(x)[axis], axis=axis, largest=descending)
