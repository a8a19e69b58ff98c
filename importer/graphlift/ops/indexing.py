"""Reading and writing elements by index. A negative index counts from the end, unless `wrap` is off."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, Type, Value
from graphlift.ir.types import merge_shapes, normal_axis
from graphlift.ops.creation import zeros_like
from graphlift.ops.definition import Gradients, check, primitive
from graphlift.ops.shapes import expand_dims, move_axis, transpose

_REDUCTIONS: dict[str, Any] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def check_range(indices: Array, length: int, wrap: bool) -> None:
    if indices.size and not (-length if wrap else 0) <= int(indices.min()) <= int(indices.max()) < length:
        worst = indices.max() if indices.max() >= length else indices.min()
        raise RunError(f"index {worst} is out of range for a dimension of {length}")


@primitive(same="x", indices="indices", moves=True)
def gather(x: Array, indices: Array, *, axis: int = 0, wrap: bool = True) -> Array:
    """The slices of `x` at `indices` along `axis`, which the indices' own axes replace."""
    check_range(indices, x.shape[axis], wrap)
    return np.take(x, indices.astype(np.intp, copy=False), axis)


@gather.rule
def _(x: Value, indices: Value, *, axis: int, wrap: bool) -> Type:
    if x.shape is None or indices.shape is None:
        return Type(x.dtype)
    axis = normal_axis(axis, x.rank)
    return x.type.with_shape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


@gather.gradient
def _(g: Value, y: Value, x: Value, indices: Value, *, axis: int, wrap: bool) -> Gradients:
    axis = normal_axis(axis, x.rank)
    picked = range(axis, axis + indices.rank)
    updates = transpose(g, perm=[*picked, *(other for other in range(g.rank) if other not in picked)]) if axis else g
    summed = scatter_nd(zeros_like(move_axis(x, axis, 0)), expand_dims(indices, [-1]), updates, reduction="add")
    return move_axis(summed, 0, axis), None


def _coordinates(x: Array, indices: Array, wrap: bool) -> tuple[Array, ...]:
    columns = tuple(np.moveaxis(indices.astype(np.intp, copy=False), -1, 0))
    for column, length in zip(columns, x.shape):
        check_range(column, length, wrap)
    return columns


@primitive(same="x", indices="indices", moves=True)
def gather_nd(x: Array, indices: Array, *, wrap: bool = True) -> Array:
    """The slices of `x` at the coordinates that the last axis of `indices` holds."""
    picked = np.asarray(x[_coordinates(x, indices, wrap)], x.dtype)
    return np.broadcast_to(picked, indices.shape[:-1] + x.shape[indices.shape[-1] :])


@gather_nd.rule
def _picked(x: Value, indices: Value, **_: Any) -> Type:
    check(indices.shape != (), "indices must have a last axis of coordinates")
    if x.shape is None or indices.shape is None or not isinstance(depth := indices.shape[-1], int):
        return Type(x.dtype)
    check(depth <= x.rank, f"{depth} coordinates are too many for {x.type}")
    return x.type.with_shape(indices.shape[:-1] + x.shape[depth:])


gather_nd.gradient(lambda g, y, x, indices, wrap: (scatter_nd(zeros_like(x), indices, g, reduction="add"), None))


@primitive(same="x updates", indices="indices")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str = "replace", wrap: bool = True) -> Array:
    """`x` with `updates` where `gather_nd` would read. `reduction`: replace, add, subtract, multiply, divide, max, min."""
    result = x.copy()[None]
    where = (np.zeros(indices.shape[:-1], np.intp), *_coordinates(x, indices, wrap))
    if reduction == "replace":
        result[where] = updates if updates.ndim else updates[()]
    else:
        _REDUCTIONS[reduction].at(result, where, updates)
    return result[0, ...]


@scatter_nd.rule
def _(x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Type:
    check(reduction == "replace" or reduction in _REDUCTIONS, f"there is no reduction {reduction!r}")
    merge_shapes(updates.shape, _picked(x, indices).shape, "the shapes of the updates and of their places")
    return x.type


@scatter_nd.gradient
def _(g: Value, y: Value, x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Gradients:
    if reduction == "replace":
        return scatter_nd(g, indices, zeros_like(updates)), None, gather_nd(g, indices)
    return (g, None, gather_nd(g, indices)) if reduction == "add" else ()
