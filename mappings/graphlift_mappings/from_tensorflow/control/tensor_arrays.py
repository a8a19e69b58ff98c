"""TensorFlow 1's TensorArrays, and what `tf.gradients` adds to its loops. A handle is a resource of lists."""

from __future__ import annotations

from collections.abc import Callable

from graphlift import ops
from graphlift.errors import OpError, UnsupportedError
from graphlift.formats.tensorflow.resources import GradientArray, Handle, Stack, State, TensorArray
from graphlift.formats.tensorflow.tensors import is_tensor_dtype
from graphlift.ir import DType, Shape, Type, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Values, empty_list, holes_like, repeat, with_entry
from graphlift_mappings.from_tensorflow.control.lists import element_shape_of


def _array(handle: Handle) -> TensorArray:
    handle = handle.array if isinstance(handle, GradientArray) else handle
    if not isinstance(handle, TensorArray):
        raise OpError("its handle does not come from a TensorArray node")
    return handle


def _items(handle: Handle) -> Value:
    return _array(handle).state[0]


def _gradients(handle: GradientArray) -> Value:
    return ops.list_resize(*handle.state, ops.list_length(_items(handle)))


def _write_each(handle: Handle, count: Value, entry: Callable[[Value], tuple[Value, Value]]) -> None:
    """Write the index and item that are `entry(i)`, for each i up to `count`."""

    def step(i: Value, *state: Value) -> State:
        array.state = state
        _write(handle, *entry(i))
        return array.state

    array = _array(handle)
    array.state = repeat(count, step, array.state)


def _write(handle: Handle, index: Value, item: Value) -> None:
    """An item is written once, but gradients add up."""
    if isinstance(handle, GradientArray):
        sums = _gradients(handle)
        handle.state = (ops.list_add(sums, ops.list_set(holes_like(sums), index, item)),)
    else:
        array = _array(handle)
        array.state = (ops.list_set(_items(array), index, item, grow=array.is_dynamic, once=True), array.state[1])


def _names(op: str) -> tuple[str, str]:
    return f"TensorArray{op}V2", f"TensorArray{op}V3"


@tensorflow.op(*_names(""), hints=["clear_after_read", "tensor_array_name"])
def create(
    size: Value,
    *,
    dtype: DType,
    element_shape: Shape,
    dynamic_size: bool,
    identical_element_shapes: bool = False,
    node: SourceNode,
) -> list[Handle]:
    items = ops.list_reserve(size, element_shape_of(element_shape), dtype=dtype)
    element = Type(dtype, element_shape)
    array = TensorArray(
        node.name, dynamic_size, element, identical_element_shapes, known_state=(items, empty_list(dtype))
    )
    return [array] if node.outputs == 1 else [array, ops.constant(0.0)]


@tensorflow.op(*_names("Grad"))
def gradient_array(handle: Handle, flow: Value, *, source: str, node: SourceNode) -> list[Handle]:
    array = _array(handle)
    if array is not handle or array.gradient_source not in (None, source):
        raise UnsupportedError("the outputs need two calls of tf.gradients on one TensorArray; import one at a time")
    array.gradient_source = source
    handles: list[Handle] = [GradientArray(node.name, array, known_state=()), flow]
    return handles[: node.outputs]


@tensorflow.op(*_names("Size"))
def size(handle: Handle, _flow: Value) -> Value:
    return ops.list_length(_items(handle)).astype(dtypes.INT32)


@tensorflow.op(*_names("Read"))
def read(handle: Handle, index: Value, _flow: Value) -> Value:
    array = _array(handle)
    gives_zeros = array.is_uniform or array.element.is_static
    item = ops.list_get(_items(array), index, element_shape_of(array.element.shape) if gives_zeros else None)
    return ops.list_get(_gradients(handle), index, ops.shape(item)) if isinstance(handle, GradientArray) else item


@tensorflow.op(*_names("Write"))
def write(handle: Handle, index: Value, item: Value, flow: Value) -> Value:
    _write(handle, index, item)
    return flow


@tensorflow.op(*_names("Gather"))
def gather(handle: Handle, indices: Value, _flow: Value, *, element_shape: Shape) -> Value:
    array = _array(handle)
    rows = ops.list_gather(_items(array), indices, element_shape_of(merge_shapes(array.element.shape, element_shape)))
    if isinstance(handle, GradientArray):
        return ops.list_gather(_gradients(handle), indices, ops.shape(rows)[1:])
    return rows


@tensorflow.op(*_names("Scatter"))
def scatter(handle: Handle, indices: Value, x: Value, flow: Value) -> Value:
    if (array := _array(handle)) is handle:
        array.state = (ops.list_scatter(_items(array), indices, x, grow=array.is_dynamic, once=True), array.state[1])
    else:
        _write_each(handle, ops.shape(indices)[0], lambda i: (ops.gather(indices, i), ops.gather(x, i)))
    return flow


@tensorflow.op(*_names("Split"))
def split(handle: Handle, x: Value, sizes: Value, flow: Value) -> Value:
    parts = ops.list_split(x, sizes)
    _write_each(handle, ops.list_length(parts), lambda i: (i, ops.list_get(parts, i)))
    return flow


@tensorflow.op(*_names("Concat"))
def concat(handle: Handle, _flow: Value, *, element_shape_except0: Shape) -> Values:
    dims = None if element_shape_except0 is None else (None, *element_shape_except0)
    joined, sizes = ops.list_concat(_items(handle), element_shape_of(dims))
    if isinstance(handle, GradientArray):
        return ops.list_concat(_gradients(handle), with_entry(ops.shape(joined), 0, -1), sizes)
    return joined, sizes


@tensorflow.op(*_names("Close"))
def close(_handle: Handle) -> None:
    pass


def _stack(handle: Handle) -> Stack:
    if not isinstance(handle, Stack):
        raise OpError("its handle does not come from a StackV2 node")
    return handle


@tensorflow.op("StackV2", hints=["stack_name"])
def stack(_capacity: Value, *, elem_type: DType, node: SourceNode) -> Stack:
    if not is_tensor_dtype(elem_type):
        raise UnsupportedError("a stack holds only tensors, not the TensorArrays that an outer loop makes")
    return Stack(node.name, known_state=(empty_list(elem_type),))


@tensorflow.op("StackPushV2", hints=["swap_memory"])
def push(handle: Handle, item: Value) -> Value:
    _stack(handle).state = (ops.list_push(*_stack(handle).state, item),)
    return item


@tensorflow.op("StackPopV2")
def pop(handle: Handle) -> Value:
    (items,) = _stack(handle).state
    last = ops.list_length(items) - 1
    _stack(handle).state = (ops.list_resize(items, last),)
    return ops.list_get(items, last)
