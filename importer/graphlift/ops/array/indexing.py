"""Reading and writing elements by index. A negative index counts from the end, unless `wrap` is off."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.types import merge_shapes, normal_axis
from graphlift.ops.array.creation import count_to, fill, positions, zeros_like
from graphlift.ops.array.shapes import (
    broadcast,
    concat,
    expand_dims,
    flat,
    move_axis,
    reshape,
    shape,
    stack,
    transpose,
    vector,
)
from graphlift.ops.core.definition import Gradients, Op, check, composite, primitive
from graphlift.ops.math.elementwise import divide, equal, where
from graphlift.ops.math.reductions import product_of_zeros, reduce_prod, reduce_sum, size, split_zeros
from graphlift.ops.math.summation import summing_dtype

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
        worst = indices.max() if int(indices.max()) >= length else indices.min()
        raise RunError(f"index {worst} is out of range for a dimension of {length}")


def _checked(indices: Array, length: int, wrap: bool) -> Array:
    check_range(indices, length, wrap)
    return indices.astype(np.intp, copy=False)


def part(x: Array, *index: Any) -> Array:
    """`x[index]`, as an array even where it is one element."""
    return np.asarray(x[(*index, ...)])


def _batch_grid(dims: tuple[int, ...], count: int) -> tuple[Array, ...]:
    """The coordinates along the first `count` of `dims`, each in a shape that broadcasts against them all."""
    return np.indices(dims[:count] + (1,) * (len(dims) - count), sparse=True)[:count]


def flat_positions(x: Value) -> Value:
    """The position of each element of `x` in `flat(x)`."""
    return reshape(count_to(size(x)), shape(x))


def through_positions(op: Op[Value]) -> Callable[..., Gradients]:
    """The gradient of any op that picks elements of its first input.

    The op is applied to the elements' positions, and the result's gradient is added at the positions that it picks.
    """

    def gradient(g: Value, y: Value, x: Value, *others: Value | None, **attrs: Any) -> Gradients:
        picked = op(flat_positions(x), *others, **attrs)
        summed = scatter_elements(flat(zeros_like(x)), flat(picked), flat(g), reduction="add", wrap=False)
        return reshape(summed, shape(x)), *[None] * len(others)

    return gradient


@primitive(same="x", indices="indices", moves=True)
def gather(x: Array, indices: Array, *, axis: int = 0, batch_dims: int = 0, wrap: bool = True) -> Array:
    """The slices of `x` at `indices` along `axis`. The first `batch_dims` axes of both pair up."""
    indices, axis = _checked(indices, x.shape[axis], wrap), axis % x.ndim
    if batch_dims:
        picked = part(np.moveaxis(x, axis, batch_dims), *_batch_grid(indices.shape, batch_dims), indices)
        passed = range(indices.ndim, indices.ndim + axis - batch_dims)
        return np.moveaxis(picked, passed, range(batch_dims, axis))
    # np.take is faster, but it first copies the whole of `x` unless that is contiguous and aligned.
    if x.flags.c_contiguous and x.flags.aligned and indices.ndim:
        return np.take(x, indices, axis)
    return part(x, *[slice(None)] * axis, indices)


@gather.rule
def _(x: Value, indices: Value, *, axis: int, batch_dims: int, wrap: bool) -> Type:
    if x.shape is None or indices.shape is None:
        return Type(x.dtype)
    axis = normal_axis(axis, x.rank)
    check(0 <= batch_dims <= min(axis, indices.rank), f"batch_dims {batch_dims} is past the axis or the indices' rank")
    batch = merge_shapes(x.shape[:batch_dims], indices.shape[:batch_dims], "the batch dimensions") or ()
    return x.type.with_shape((*batch, *x.shape[batch_dims:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :]))


gather.separates(lambda position, at, x, indices, axis, **_: position == 1 or at != axis % x.rank or None)


@gather.gradient
def _(g: Value, y: Value, x: Value, indices: Value, *, axis: int, batch_dims: int, wrap: bool) -> Gradients:
    if batch_dims:
        return through_positions(gather)(g, y, x, indices, axis=axis, batch_dims=batch_dims, wrap=wrap)
    axis = normal_axis(axis, x.rank)
    picked = range(axis, axis + indices.rank)
    updates = transpose(g, perm=[*picked, *(other for other in range(g.rank) if other not in picked)]) if axis else g
    zeros = zeros_like(move_axis(x, axis, 0))
    return move_axis(scatter_nd(zeros, expand_dims(indices, [-1]), updates, reduction="add", wrap=wrap), 0, axis), None


@primitive(same="x", indices="indices", moves=True)
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0, wrap: bool = True) -> Array:
    """The slices of `x` at the coordinates that the last axis of `indices` holds, after `batch_dims` paired axes."""
    columns = [_checked(indices[..., i], x.shape[batch_dims + i], wrap) for i in range(indices.shape[-1])]
    anchor = np.zeros(indices.shape[:-1], np.intp)  # gives the result its shape even if there are no coordinates
    return part(x[None], anchor, *_batch_grid(anchor.shape, batch_dims), *columns)


@gather_nd.rule
def _picked(x: Value, indices: Value, *, batch_dims: int = 0, **_: Any) -> Type:
    check(indices.shape is None or 0 <= batch_dims < indices.rank, "indices must have a last axis of coordinates")
    if x.shape is None or indices.shape is None or not isinstance(depth := indices.shape[-1], int):
        return Type(x.dtype)
    check(batch_dims + depth <= x.rank, f"{batch_dims + depth} coordinates are too many for {x.type}")
    batch = merge_shapes(x.shape[:batch_dims], indices.shape[:batch_dims], "the batch dimensions") or ()
    return x.type.with_shape(batch + indices.shape[batch_dims:-1] + x.shape[batch_dims + depth :])


@gather_nd.separates
def _(position: int, at: int, x: Value, indices: Value, *, batch_dims: int, wrap: bool) -> bool | None:
    return (at < indices.rank - 1 if position else not 0 <= at - batch_dims < indices.length(-1)) or None


@gather_nd.gradient
def _(g: Value, y: Value, x: Value, indices: Value, *, batch_dims: int, wrap: bool) -> Gradients:
    return scatter_nd(zeros_like(x), with_batch_coordinates(indices, batch_dims), g, reduction="add", wrap=wrap), None


def with_batch_coordinates(indices: Value, batch_dims: int) -> Value:
    """Coordinates that begin with their own position along the first `batch_dims` axes."""
    if not batch_dims:
        return indices
    column = vector(shape(indices)[:-1], 1)
    batch = [broadcast(positions(indices, axis), column) for axis in range(batch_dims)]
    return concat(*batch, indices.astype(dtypes.INT64), axis=-1)


@primitive(same="x updates", indices="indices", whole=True)
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str = "replace", wrap: bool = True) -> Array:
    """`x` with `updates` where `gather_nd` would read.

    `reduction` is replace, add, subtract, multiply, divide, max or min.
    """
    depth = indices.shape[-1]
    rows = np.zeros(indices.shape[:-1], np.intp)
    for i, length in enumerate(x.shape[:depth]):
        rows = rows * length + _checked(indices[..., i], length, wrap) % max(length, 1)
    count, width = math.prod(x.shape[:depth]), math.prod(x.shape[depth:])
    if reduction == "replace":
        table = _scattered(x.reshape(count, width), rows.ravel(), updates.reshape(rows.size, width), reduction)
    else:  # `ufunc.at` is fast only on vectors
        is_sum = reduction in ("add", "subtract") and summing_dtype(x.dtype, rows.size) != x.dtype
        dtype = summing_dtype(x.dtype, np.bincount(rows.ravel()).max()) if is_sum else x.dtype
        start, terms = (array.ravel().astype(dtype, copy=False) for array in (x, updates))
        table = _scattered(start, (rows[..., None] * width + np.arange(width)).ravel(), terms, reduction)
    return table.reshape(x.shape)


def _scattered(x: Array, places: Any, updates: Array, reduction: str) -> Array:
    result = x.copy()
    if reduction == "replace":
        result[places] = updates
    elif reduction == "divide" and x.dtype.kind in "iu":
        # Round towards zero, as C does. NumPy's integer division rounds down.
        check(updates.all(), "integer division by zero")
        np.floor_divide.at(np.abs(result, out=result), places, np.abs(updates))
        result *= _scattered(np.sign(x), places, np.sign(updates), "multiply")
    else:
        _REDUCTIONS[reduction].at(result, places, updates)
    return result


def _check_reduction(x: Value, reduction: str) -> None:
    check(
        reduction == "replace" or reduction in _REDUCTIONS,
        f"reduction must be replace, add, subtract, multiply, divide, max or min, not {reduction!r}",
    )
    check(reduction == "replace" or x.dtype != dtypes.STRING, "strings can only be replaced")


@scatter_nd.rule
def _(x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Type:
    _check_reduction(x, reduction)
    merge_shapes(updates.shape, _picked(x, indices).shape, "the actual and expected shapes of the updates")
    return x.type


@scatter_nd.gradient
def _(g: Value, y: Value, x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Gradients:
    def read(source: Value) -> Value:
        return gather_nd(source, indices, wrap=wrap)

    def write(target: Value, values: Value, reduction: str) -> Value:
        return scatter_nd(target, indices, values, reduction=reduction, wrap=wrap)

    if reduction == "replace":
        return write(g, zeros_like(updates), reduction), None, read(g)
    if reduction in ("add", "subtract"):
        return g, None, read(g) if reduction == "add" else -read(g)
    if reduction == "divide":
        return write(g, updates, reduction), None, -read(g * y) / updates
    if reduction == "multiply":
        # The product of the other updates, found without dividing by a zero.
        factors, *zeros = split_zeros(updates)
        other_zeros = product_of_zeros(*(read(write(zeros_like(x), part, "add")) - part for part in zeros))
        return write(g, updates, reduction), None, other_zeros * read(write(g * x, factors, reduction)) / factors
    x_wins, update_wins = equal(x, y).astype(x.dtype), equal(updates, read(y)).astype(x.dtype)
    share = g / write(x_wins, update_wins, "add")
    return x_wins * share, None, update_wins * read(share)


def unwrapped(indices: Value, lengths: Value) -> Value:
    """`indices`, with the negative ones counted from the end of `lengths`."""
    if dtypes.kind(indices.dtype) == "u" or (indices.static is not None and (indices.static >= 0).all()):
        return indices
    indices = indices.astype(dtypes.INT64)
    return where(indices < 0, indices + lengths, indices)


def merge_leading(x: Value, count: Value | int) -> Value:
    """`x` with its first `count` axes as one."""
    return reshape(x, vector(reduce_prod(shape(x)[:count]), shape(x)[count:]))


def strides_of(dims: Value) -> Value:
    """For each axis of a shape, how many elements one step along it skips."""
    axes = count_to(size(dims))
    return reduce_prod(where(axes > expand_dims(axes, [1]), dims, 1), [1])


def as_rows(x: Value, indices: Value, updates: Value, wrap: bool) -> tuple[Value, Value, Value]:
    """The inputs of a `scatter_nd` as a matrix, a vector of row numbers, and a matrix of as many rows."""
    dims, depth = shape(x), shape(indices)[-1]
    indices = (unwrapped(indices, dims[:depth]) if wrap else indices).astype(dtypes.INT64)
    if depth.entries() == (0,):
        rows = fill(shape(indices)[:-1], 0, dtype=dtypes.INT64)
    else:
        rows = indices if depth.entries() == (1,) else reduce_sum(indices * strides_of(dims[:depth]), [-1])
    width = reduce_prod(dims[depth:])
    return reshape(x, vector(reduce_prod(dims[:depth]), width)), flat(rows), reshape(updates, vector(size(rows), width))


def divided_at(x: Value, indices: Value, updates: Value, wrap: bool) -> Value:
    """For exports: a dividing `scatter_nd` as one division, by the products of the updates in 64 bits."""
    wide = {"f": dtypes.FLOAT64, "i": dtypes.INT64, "u": dtypes.INT64}.get(dtypes.kind(x.dtype), x.dtype)
    ones = fill(shape(x), 1, dtype=wide)
    divisors = scatter_nd(ones, indices, updates.astype(wide), reduction="multiply", wrap=wrap)
    return divide(x.astype(wide), divisors).astype(x.dtype)


def _element_coordinates(indices: Value, axis: int) -> Value:
    axis, indices = normal_axis(axis, indices.rank), indices.astype(dtypes.INT64)
    columns = [indices if i == axis else broadcast(positions(indices, i), shape(indices)) for i in range(indices.rank)]
    return stack(*columns, axis=-1)


def _element_places(x: Array, indices: Array, axis: int, wrap: bool) -> tuple[Array, ...]:
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = _checked(indices, x.shape[axis], wrap)
    return tuple(places)


@composite(same="x", indices="indices", moves=True)
def gather_elements(x: Value, indices: Value, *, axis: int = 0, wrap: bool = True) -> Value:
    """For each of `indices`, the element of `x` at the same position, except along `axis`."""
    return gather_nd(x, _element_coordinates(indices, axis), wrap=wrap)


gather_elements.kernel(lambda x, indices, axis, wrap: x[_element_places(x, indices, axis, wrap)])


@gather_elements.rule
def _elements(x: Value, indices: Value, *, axis: int, wrap: bool) -> Type:
    if x.shape is not None and indices.shape is not None:
        pairs = [pair for i, pair in enumerate(zip(indices.shape, x.shape)) if i != normal_axis(axis, x.rank)]
        fits = not any(isinstance(a, int) and isinstance(b, int) and a > b for a, b in pairs)
        check(fits and x.rank == indices.rank > 0, f"indices of {indices.type} do not fit {x.type}")
    return Type(x.dtype, indices.shape)


@composite(same="x updates", indices="indices")
def scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "replace", wrap: bool = True
) -> Value:
    """`x` with `updates` where `gather_elements` would read. The reductions are those of `scatter_nd`."""
    return scatter_nd(x, _element_coordinates(indices, axis), updates, reduction=reduction, wrap=wrap)


@scatter_elements.kernel
def _(x: Array, indices: Array, updates: Array, *, axis: int, reduction: str, wrap: bool) -> Array:
    return _scattered(x, _element_places(x, indices, axis, wrap), updates, reduction)


@scatter_elements.rule
def _(x: Value, indices: Value, updates: Value, *, axis: int, reduction: str, wrap: bool) -> Type:
    _check_reduction(x, reduction)
    merge_shapes(updates.shape, _elements(x, indices, axis=axis, wrap=wrap).shape, "the shapes of updates and indices")
    return x.type
