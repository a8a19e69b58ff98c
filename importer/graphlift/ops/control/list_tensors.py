"""Between lists and tensors. `lists.py` says what holes and an `element_shape` are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.ir import Array, Dim, Shape, Type, Value, dtypes
from graphlift.ir.types import merge_dims, merge_shapes, normal_axis, show
from graphlift.ops.array.creation import arange
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import shape, vector
from graphlift.ops.control.lists import (
    empty_list,
    item_type,
    list_get,
    list_push,
    list_set,
    promised,
    repeat,
    tabulate,
    with_item,
    zeros_for_hole,
)
from graphlift.ops.core.definition import Gradients, check, composite, primitive
from graphlift.ops.core.list_storage import Items

_SHAPES = "the shapes of the list's items"


def _with_length(dims: Shape, axis: int, length: Dim) -> Shape:
    if dims is None:
        return None
    axis = normal_axis(axis, len(dims))
    return (*dims[:axis], length, *dims[axis + 1 :])


def _tensor_type(items: Value, element_shape: Value | None) -> Type:
    check(not (item := item_type(items, element_shape)).nest, f"needs a list of tensors, not {items.type}")
    return item


@primitive(same="x", indices="element_shape", moves=True, apart="x", sizes="element_shape")
def list_unstack(x: Array, element_shape: Array | None = None, *, axis: int = 0) -> Items:
    """The slices of `x` along `axis`, as a list."""
    rows = np.moveaxis(x, axis, 0)
    merge_shapes(dims := promised(element_shape), rows.shape[1:], _SHAPES)
    return Items.of((rows[i, ...] for i in range(len(rows))), x.dtype, dims)


@list_unstack.rule
def _(x: Value, element_shape: Value | None, *, axis: int) -> Type:
    gone = None if x.shape is None else normal_axis(axis, x.rank)
    dims = x.shape and tuple(dim for i, dim in enumerate(x.shape) if i != gone)
    promise = None if element_shape is None else promised(element_shape.static)
    return x.type.with_shape(merge_shapes(dims, promise, _SHAPES)).inside("list")


@list_unstack.gradient
def _(g: Value, y: Value, x: Value, element_shape: Value | None, *, axis: int) -> Gradients:
    dims = shape(x)
    after = dims[:0] if axis == -1 else dims[axis + 1 :]
    rest = vector(dims[:axis], after) if axis else after
    return list_stack(g, rest, axis=axis), None


@primitive(indices="element_shape", containers=True, apart="items", sizes="element_shape")
def list_stack(items: Any, element_shape: Array | None = None, *, axis: int = 0) -> Array:
    """The items side by side along a new `axis`. Without `element_shape`, the list must not be empty."""
    return _stacked(Items.of(items), element_shape, axis)


def _stacked(items: Items, element_shape: Array | None, axis: int) -> Array:
    check(len(items) or element_shape is not None, "the list is empty")
    like = zeros_for_hole(merge_shapes(items.shape, promised(element_shape), _SHAPES), items, items.dtype)
    limits.check("tensor_bytes", len(items) * like.nbytes)
    stacked = dtypes.zeros((len(items), *like.shape), like.dtype)
    for index, item in enumerate(items):
        if item is not None:
            merge_shapes(like.shape, item.shape, _SHAPES)
            stacked[index, ...] = item
    return np.moveaxis(stacked, 0, axis)


@list_stack.rule
def _(items: Value, element_shape: Value | None, *, axis: int) -> Type:
    if (item := _tensor_type(items, element_shape)).shape is None:
        return item
    axis = normal_axis(axis, len(item.shape) + 1)
    return item.with_shape((*item.shape[:axis], None, *item.shape[axis:]))


list_stack.gradient(lambda g, y, items, element_shape, axis: (list_unstack(g, axis=axis), None))


@primitive(same="x", indices="sizes element_shape", moves=True, whole=True)
def list_split(x: Array, sizes: Array, element_shape: Array | None = None, *, axis: int = 0) -> Items:
    """`x` cut along `axis` into a list of parts of these `sizes`."""
    check((sizes >= 0).all(), f"cannot split into {show(sizes.tolist()):.80}")
    merge_dims(x.shape[axis], int(sizes.sum()), "the length and the sum of the sizes")
    parts, dims = np.split(x, np.cumsum(sizes), axis)[:-1], promised(element_shape)
    for part in parts:
        merge_shapes(dims, part.shape, _SHAPES)
    return Items.of(parts, x.dtype, dims)


@list_split.rule
def _(x: Value, sizes: Value, element_shape: Value | None, *, axis: int) -> Type:
    check(sizes.shape is None or sizes.rank == 1, f"the sizes must be a vector, not {sizes.type}")
    lengths = set() if sizes.static is None else set(sizes.static.tolist())
    return x.type.with_shape(_with_length(x.shape, axis, lengths.pop() if len(lengths) == 1 else None)).inside("list")


@list_split.gradient
def _(g: Value, y: Value, x: Value, sizes: Value, element_shape: Value | None, *, axis: int) -> Gradients:
    return list_concat(g, with_entry(shape(x), axis, -1), sizes, axis=axis)[0], None, None


def split_by_slicing(x: Value, sizes: Value, axis: int) -> Value:
    """`list_split` as a loop, for where a target's own op falls short."""

    def step(i: Value, start: Value, parts: Value) -> list[Value]:
        end = start + gather(sizes, i).astype(dtypes.INT64)
        return [end, list_push(parts, gather(x, arange(start, end, 1), axis=axis))]

    return repeat(shape(sizes)[0], step, [0, empty_list(x.dtype)])[1]


def with_entry(dims: Value, axis: int, entry: Any) -> Value:
    """The int64 vector `dims` with another `entry` at `axis`."""
    return vector(dims[:axis], entry) if axis == -1 else vector(dims[:axis], entry, dims[axis + 1 :])


@primitive(indices="element_shape hole_sizes", containers=True, whole=True)
def list_concat(
    items: Any, element_shape: Array | None = None, hole_sizes: Array | None = None, *, axis: int = 0
) -> Sequence[Array]:
    """The items end to end along `axis`, and their sizes along it. A hole's size is its entry in `hole_sizes`."""
    items = Items.of(items)
    check(len(items) or element_shape is not None, "the list is empty")
    wanted = merge_shapes(items.shape, promised(element_shape), _SHAPES)
    common = _with_length(wanted, axis, None)
    for part in (parts := list(items)):
        common = common if part is None else merge_shapes(common, _with_length(part.shape, axis, None), _SHAPES)
    sizes = [] if hole_sizes is None else hole_sizes.tolist()
    for index in (index for index, part in enumerate(parts) if part is None):
        sized = _with_length(common, axis, sizes[index]) if index < len(sizes) else wanted
        parts[index] = zeros_for_hole(sized, items, items.dtype)
    limits.check("tensor_bytes", sum(part.nbytes for part in parts))
    joined = np.concatenate(parts, axis) if parts else zeros_for_hole(_with_length(common, axis, 0), (), items.dtype)
    return joined, np.array([part.shape[axis] for part in parts])


@list_concat.rule
def _(items: Value, element_shape: Value | None, hole_sizes: Value | None, *, axis: int) -> list[Type]:
    item = _tensor_type(items, element_shape)
    return [item.with_shape(_with_length(item.shape, axis, None)), Type(dtypes.INT64, (None,))]


list_concat.gradient(lambda g, y, *_, axis: (list_split(g[0], y[1], axis=axis), None, None))


@composite(indices="indices element_shape", containers=True, raw=True)
def list_gather(items: Value, indices: Value, element_shape: Value) -> Value:
    """The items at `indices`, stacked."""
    chosen = tabulate(shape(indices)[0], lambda i: list_get(items, gather(indices, i), element_shape), items.dtype)
    return list_stack(chosen, element_shape)


@list_gather.rule
def _(items: Value, indices: Value, element_shape: Value) -> Type:
    (count,) = merge_shapes(indices.shape, (None,), "the actual and expected shapes of the indices") or (None,)
    item = _tensor_type(items, element_shape)
    return item if item.shape is None else item.with_shape((count, *item.shape))


@list_gather.kernel
def _(items: Any, indices: Array, element_shape: Array) -> Array:
    items = Items.of(items)
    chosen = Items.of((items[index] for index in indices.tolist()), items.dtype, items.shape)
    return _stacked(chosen, element_shape, 0)


@composite(indices="indices", containers=True, raw=True)
def list_scatter(items: Value, indices: Value, x: Value, *, grow: bool = False, once: bool = False) -> Value:
    """The list with the slices of `x` set at `indices`, as by `list_set`."""
    rows = list_unstack(x)

    def step(i: Value, items: Value) -> list[Value]:
        return [list_set(items, gather(indices, i), list_get(rows, i), grow=grow, once=once)]

    return repeat(shape(indices)[0], step, [items])[0]


@list_scatter.kernel
def _(items: Any, indices: Array, x: Array, *, grow: bool, once: bool) -> Items:
    merge_shapes(indices.shape, x.shape[:1], "the numbers of indices and of slices")
    stored = Items.of(items)
    for i, place in enumerate(indices.tolist()):
        stored = with_item(stored, place, x[i, ...], grow, once)
    return stored
