"""Lists, as TensorLists, and optionals."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values, move_axis, scalar, split_by_slicing, tabulate, vector, with_entry

node = to_tensorflow.node
_VARIANT = Type(dtypes.BOOL, None, ("list",))


def _int32(x: Value) -> Value:
    return scalar(x).astype(dtypes.INT32)


def _shape(element_shape: Value | None) -> Value:
    return ops.constant(-1, dtypes.INT32) if element_shape is None else element_shape.astype(dtypes.INT32)


@to_tensorflow.op(ops.list_reserve, to="TensorListReserve")
def list_reserve(length: Value, element_shape: Value | None, *, dtype: DType, nested: bool) -> Value:
    like, held = ops.list_reserve(length, element_shape, dtype=dtype, nested=nested), _VARIANT if nested else dtype
    return node("TensorListReserve", _shape(element_shape), _int32(length), element_dtype=held, like=like)


@to_tensorflow.op(ops.list_length, to="TensorListLength")
def list_length(items: Value) -> Value:
    return node("TensorListLength", items, like=Type(dtypes.INT32, ())).astype(dtypes.INT64)


@to_tensorflow.op(ops.list_element_shape, to="TensorListElementShape")
def list_element_shape(items: Value) -> Value:
    return node("TensorListElementShape", items, like=Type(dtypes.INT64))


@to_tensorflow.op(ops.list_get, to="TensorListGetItem")
def list_get(items: Value, index: Value, element_shape: Value | None) -> Value:
    like = ops.list_get(items, index, element_shape)
    return node("TensorListGetItem", items, _int32(index), _shape(element_shape), like=like)


@to_tensorflow.op(ops.list_set, to="TensorListSetItem")
def list_set(items: Value, index: Value, item: Value, *, grow: bool, once: bool) -> Value:
    like = ops.list_set(items, index, item)
    return node("TensorListSetItem", items, _int32(index), item, resize_if_index_out_of_bounds=grow or None, like=like)


@to_tensorflow.op(ops.list_push, to="TensorListPushBack")
def list_push(items: Value, item: Value) -> Value:
    return node("TensorListPushBack", items, item, like=ops.list_push(items, item))


@to_tensorflow.op(ops.list_resize, to="TensorListResize")
def list_resize(items: Value, length: Value) -> Value:
    return node("TensorListResize", items, _int32(length), like=items)


@to_tensorflow.op(ops.list_add, to="AddN")
def list_add(a: Value, b: Value) -> Value:
    return node("AddN", a, b, like=ops.list_add(a, b))


@to_tensorflow.op(ops.list_unstack, to="TensorListFromTensor")
def list_unstack(x: Value, element_shape: Value | None, *, axis: int) -> Value:
    rows = move_axis(x, axis, 0) if axis else x
    return node("TensorListFromTensor", rows, _shape(element_shape), like=ops.list_unstack(rows))


@to_tensorflow.op(ops.list_stack, to="TensorListStack")
def list_stack(items: Value, element_shape: Value | None, *, axis: int) -> Value:
    rows = node("TensorListStack", items, _shape(element_shape), like=ops.list_stack(items, element_shape))
    return move_axis(rows, 0, axis) if axis else rows


@to_tensorflow.op(ops.list_split, to="TensorListSplit")
def list_split(x: Value, sizes: Value, element_shape: Value | None, *, axis: int) -> Value:
    if axis:
        return split_by_slicing(x, sizes, axis)
    return node("TensorListSplit", x, _shape(element_shape), vector(sizes), like=ops.list_split(x, sizes))


@to_tensorflow.op(ops.list_concat, to="TensorListConcatV2")
def list_concat(items: Value, element_shape: Value | None, hole_sizes: Value | None, *, axis: int) -> Values:
    if axis:

        def turned(i: Value) -> Value:
            dims = element_shape
            if dims is not None and hole_sizes is not None:
                dims = with_entry(dims, axis, ops.gather(hole_sizes, i))
            return move_axis(ops.list_get(items, i, dims), axis, 0)

        joined, sizes = ops.list_concat(tabulate(ops.list_length(items), turned, items.dtype))
        return move_axis(joined, 0, axis), sizes
    like, sizes = ops.list_concat(items, element_shape), vector() if hole_sizes is None else vector(hole_sizes)
    return to_tensorflow.nodes("TensorListConcatV2", items, _shape(element_shape), sizes, like=like)


@to_tensorflow.op(ops.list_gather, to="TensorListGather")
def list_gather(items: Value, indices: Value, element_shape: Value) -> Value:
    like = ops.list_gather(items, indices, element_shape)
    return node("TensorListGather", items, indices.astype(dtypes.INT32), _shape(element_shape), like=like)


@to_tensorflow.op(ops.list_scatter, to="TensorListScatterIntoExistingList")
def list_scatter(items: Value, indices: Value, x: Value, *, grow: bool, once: bool) -> Value:
    like = ops.list_scatter(items, indices, x)
    if grow:  # The op would grow the list itself, but it leaves empty tensors in the gaps, not holes.
        items = ops.list_resize(items, ops.reduce_max(vector(indices + 1, ops.list_length(items))))
    return node("TensorListScatterIntoExistingList", items, x, indices.astype(dtypes.INT32), like=like)


@to_tensorflow.op(ops.optional_of, to="OptionalFromValue")
def optional_of(content: Value) -> Value:
    return node("OptionalFromValue", content, like=ops.optional_of(content))


@to_tensorflow.op(ops.optional_none, to="OptionalNone")
def optional_none(*, content: Type) -> Value:
    return node("OptionalNone", like=ops.optional_none(content=content))


@to_tensorflow.op(ops.optional_has, to="OptionalHasValue")
def optional_has(optional: Value) -> Value:
    return node("OptionalHasValue", optional, like=Type(dtypes.BOOL, ()))


@to_tensorflow.op(ops.optional_get, to="OptionalGetValue")
def optional_get(optional: Value) -> Value:
    return node("OptionalGetValue", optional, output_shapes=[None], like=optional.type.element)
