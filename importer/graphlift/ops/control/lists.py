"""The one list type: TensorFlow's TensorList and TensorArray, and ONNX's sequence.

A list may have holes, which read as zeros. Their shape is pieced together from what was promised when the list was
made, the reader's `element_shape`, and the other items. As in TensorFlow, an `element_shape` is a vector with -1 for
a dimension that is open, or the scalar -1 where the rank is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import RunError, UnsupportedError
from graphlift.ir import Array, DType, Shape, Type, Value, dtypes
from graphlift.ir.types import join, merge_shapes, show
from graphlift.ops.array.creation import check_scalar, zeros_like
from graphlift.ops.array.shapes import scalar, shape
from graphlift.ops.control.control_flow import while_loop
from graphlift.ops.core.definition import Gradients, Values, check, composite, primitive, zero_gradient
from graphlift.ops.core.list_storage import Items, check_index

_SHAPES = "the list's element shape and an item's"


def item_type(items: Value, element_shape: Value | None = None) -> Type:
    """For rules: the type of what is read from a list."""
    item = _about(items, items.type.element)
    if element_shape is None or element_shape.shape == () or item.nest:
        return item
    if element_shape.shape is None or (entries := element_shape.entries()) is None:
        return item.with_shape(item.shape and [None] * len(item.shape))
    # A hole takes the reader's dimensions, whatever the other items have.
    known = item.shape if item.shape is not None and len(item.shape) == len(entries) else [None] * len(entries)
    return item.with_shape(old if new == -1 else new for old, new in zip(known, entries))


def _about(items: Value, result: Type) -> Type:
    """For rules: `result`, provided that `items` is a list."""
    check(items.type.nest[:1] == ("list",), f"needs a list, not {items.type}")
    return result


def promised(element_shape: Array | None) -> Shape:
    """For kernels: the shape that an `element_shape` spells."""
    if element_shape is None or not element_shape.ndim:
        return None
    return tuple([None if dim < 0 else dim for dim in element_shape.tolist()])


def zeros_for_hole(wanted: Shape, others: Iterable[Any], dtype: DType | None) -> Array:
    """For kernels. The `others` are looked at only if `wanted` leaves something open."""
    if wanted is None or None in wanted:
        for other in others:
            wanted = wanted if other is None else merge_shapes(wanted, other.shape, "the shapes of the list's items")
    if wanted is None or None in wanted:
        raise RunError(f"an item of the list was never set, and its shape is only known to be {show(wanted)}")
    return np.broadcast_to(dtypes.zeros((), dtype), wanted)  # type: ignore[arg-type]


def _count(count: int) -> int:
    check(count >= 0, f"a list cannot have the length {count}")
    limits.check("tensor_bytes", 8 * count)
    return count


@primitive(indices="length element_shape", sizes="element_shape", repeats=True, whole=True)
def list_reserve(length: Array, element_shape: Array | None = None, *, dtype: DType, nested: bool = False) -> Items:
    """A list of `length` holes for tensors of `dtype` or, if `nested`, for lists or optionals of any kind."""
    return Items(_count(length.item()), dtype, None if nested else promised(element_shape))


@list_reserve.rule
def _(length: Value, element_shape: Value | None, *, dtype: DType, nested: bool) -> Type:
    check_scalar(length, "the length")
    item = item_type(Value(Type(dtype, None, ("list",) * (1 + nested))), element_shape)
    return Type(dtype, item.shape, ("list", *item.nest), blank=True)


def empty_list(dtype: DType) -> Value:
    return list_reserve(0, dtype=dtype)


@primitive(containers=True, whole=True)
def list_length(items: Any) -> Array:
    """How many places a list has, holes included."""
    return np.array(len(items))


list_length.rule(lambda items: _about(items, Type(dtypes.INT64, ())))
list_length.gradient(zero_gradient)


@primitive(containers=True, whole=True)
def list_element_shape(items: Any) -> Array:
    """The `element_shape` that a list was made with."""
    dims = Items.of(items).shape
    return np.array(-1 if dims is None else [-1 if dim is None else dim for dim in dims])


list_element_shape.rule(lambda items: _about(items, Type(dtypes.INT64)))
list_element_shape.gradient(zero_gradient)


@primitive(indices="index element_shape", containers=True, apart="items", sizes="element_shape")
def list_get(items: Any, index: Array, element_shape: Array | None = None) -> Array:
    """The item at `index`. Without `element_shape`, the other items say nothing about a hole's shape."""
    check_index(place := index.item(), len(items))
    item: Array | None = items[place]
    if item is None:
        wanted = merge_shapes(items.shape, promised(element_shape), _SHAPES)
        return zeros_for_hole(wanted, () if element_shape is None else items, items.dtype)
    if element_shape is not None and isinstance(item, np.ndarray):
        merge_shapes(promised(element_shape), item.shape, _SHAPES)
    return item


@list_get.rule
def _(items: Value, index: Value, element_shape: Value | None) -> Type:
    check_scalar(index, "the index")
    return item_type(items, element_shape)


@list_get.gradient
def _(g: Value, y: Value, items: Value, index: Value, element_shape: Value | None) -> Gradients:
    return list_set(holes_like(items), index, g), None, None


def _checked(items: Items, item: Any) -> Any:
    if items.shape is not None:
        merge_shapes(items.shape, item.shape, _SHAPES)
    return item


def _holding(items: Value, item: Value) -> Type:
    """The type of a list once `item` is in it."""
    held = item_type(items)
    is_open = items.type.blank and held.nest  # a blank list of containers takes any container, or a packed ragged row
    check(is_open or (held.dtype, held.nest) == (item.dtype, item.type.nest), f"{items.type} cannot hold {item.type}")
    return join(items.type, item.type.inside("list"))


@primitive(indices="index", containers=True, apart="items item")
def list_set(items: Any, index: Array, item: Any, *, grow: bool = False, once: bool = False) -> Items:
    """The list with `item` at `index`. It may `grow` to reach that far. With `once`, only a hole may be set."""
    return with_item(Items.of(items), index.item(), item, grow, once)


def with_item(items: Items, place: int, item: Any, grow: bool, once: bool) -> Items:
    if grow and place >= len(items):
        items = items.resized(_count(place + 1))
    if once and items[place] is not None:
        raise RunError(f"index {place} of the list has been written to already")
    return items.with_item(place, _checked(items, item))


@list_set.rule
def _(items: Value, index: Value, item: Value, *, grow: bool, once: bool) -> Type:
    check_scalar(index, "the index")
    return _holding(items, item)


@list_set.gradient
def _(g: Value, y: Value, items: Value, index: Value, item: Value, *, grow: bool, once: bool) -> Gradients:
    taken, rest = _get_like(g, index, item), list_set(g, index, zeros_like(item))
    return list_resize(rest, list_length(items)) if grow else rest, None, taken


def _get_like(items: Value, index: Value, like: Value) -> Value:
    if like.type.nest:
        raise UnsupportedError("there is no gradient through a list of lists")
    return list_get(items, index, shape(like))


@primitive(containers=True, apart="items item")
def list_push(items: Any, item: Any) -> Items:
    """The list with `item` added at its end."""
    stored = Items.of(items)
    return stored.pushed(_checked(stored, item))


list_push.rule(_holding)


@list_push.gradient
def _(g: Value, y: Value, items: Value, item: Value) -> Gradients:
    end = list_length(items)
    return list_resize(g, end), _get_like(g, end, item)


@primitive(indices="length", containers=True, whole=True)
def list_resize(items: Any, length: Array) -> Items:
    """The list cut to `length`, or extended to it with holes."""
    return Items.of(items).resized(_count(length.item()))


@list_resize.rule
def _(items: Value, length: Value) -> Type:
    check_scalar(length, "the length")
    return _about(items, items.type)


list_resize.gradient(lambda g, y, items, length: (list_resize(g, list_length(items)), None))


@primitive(containers=True, whole=True)
def list_add(a: Any, b: Any) -> Items:
    """The sums of two lists' items, which must match in number and shape. It takes no time for holes."""
    return _add_lists(a, b)


def _add_lists(a: Any, b: Any) -> Items:
    check(len(a) == len(b), f"cannot add lists of {len(a)} and {len(b)} items")
    return Items.of(a).combined(Items.of(b), _add_items)


def _add_items(a: Any, b: Any) -> Any:
    if not isinstance(a, np.ndarray):
        return _add_lists(a, b)
    merge_shapes(a.shape, b.shape, "the shapes of two items that are added")
    return np.asarray(a + b)


list_add.rule(lambda a, b: _about(a, join(a.type, _about(b, b.type))))
list_add.gradient(lambda g, y, a, b: (g, g))


def holes_like(items: Value, element_shape: Value | None = None) -> Value:
    """A list as long as `items` that is all holes, and so stands for zeros."""
    return list_reserve(list_length(items), element_shape, dtype=items.dtype, nested=len(items.type.nest) > 1)


def repeat(count: Value, step: Callable[..., Any], state: Sequence[Any]) -> Values:
    """Replace `state` by the list `step(i, *state)` for each i from 0 up to but not including `count`."""
    end = scalar(count).astype(dtypes.INT64)
    return while_loop(lambda i, *_: i < end, lambda i, *rest: [i + 1, *step(i, *rest)], [0, *state])[1:]


def tabulate(count: Value, item: Callable[[Value], Value], dtype: DType) -> Value:
    """The list of `item(i)` for each i up to `count`."""
    return repeat(count, lambda i, items: [list_push(items, item(i))], [empty_list(dtype)])[0]


@composite(indices="index", containers=True, raw=True)
def list_insert(items: Value, index: Value, item: Value) -> Value:
    """The list with `item` put in before `index`, which may be its length."""
    place = scalar(index).astype(dtypes.INT64)
    before = list_push(tabulate(place, lambda i: list_get(items, i), items.dtype), item)
    return _extended(before, items, place)


@composite(indices="index", containers=True, raw=True)
def list_erase(items: Value, index: Value) -> Value:
    """The list without the item at `index`."""
    place = scalar(index).astype(dtypes.INT64)
    return _extended(list_resize(items, place), items, place + 1)


def _extended(front: Value, items: Value, start: Value) -> Value:
    return repeat(list_length(items) - start, lambda i, new: [list_push(new, list_get(items, start + i))], [front])[0]


list_insert.rule(lambda items, index, item: _holding(items, item))
list_erase.rule(lambda items, index: _about(items, items.type))


@list_insert.kernel
def _(items: Any, index: Array, item: Any) -> Items:
    check_index(place := index.item(), len(items) + 1)
    rest = [items[i] for i in range(place, len(items))]
    return _pushing(Items.of(items).resized(place), [item, *rest])


@list_erase.kernel
def _(items: Any, index: Array) -> Items:
    check_index(place := index.item(), len(items))
    return _pushing(Items.of(items).resized(place), [items[i] for i in range(place + 1, len(items))])


def _pushing(items: Items, more: Iterable[Any]) -> Items:
    for item in more:
        items = items.pushed(item)
    return items
