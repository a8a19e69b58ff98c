"""TensorFlow 1's TensorArrays. The handle is a resource that holds a list, and the flow only orders the ops."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import OpError
from graphlift.formats.tensorflow.resources import Handle, TensorArray
from graphlift.ir import DType, Shape, Type, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.definition import Values
from graphlift.ops.lists import repeat
from graphlift_mappings.from_tensorflow.lists import element_shape_of


def _array(handle: Handle) -> TensorArray:
    if not isinstance(handle, TensorArray):
        raise OpError("its handle does not come from a TensorArray node")
    return handle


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
    array = TensorArray(node.name, dynamic_size, element, identical_element_shapes, known_state=(items,))
    return [array] if node.outputs == 1 else [array, ops.constant(0.0)]


@tensorflow.op(*_names("Size"))
def size(handle: Handle, _flow: Value) -> Value:
    return ops.list_length(*_array(handle).state).astype(dtypes.INT32)


@tensorflow.op(*_names("Read"))
def read(handle: Handle, index: Value, _flow: Value) -> Value:
    array = _array(handle)
    gives_zeros = array.is_uniform or array.element.is_static
    return ops.list_get(*array.state, index, element_shape_of(array.element.shape) if gives_zeros else None)


@tensorflow.op(*_names("Write"))
def write(handle: Handle, index: Value, item: Value, flow: Value) -> Value:
    array = _array(handle)
    array.state = (ops.list_set(*array.state, index, item, grow=array.is_dynamic, once=True),)
    return flow


@tensorflow.op(*_names("Gather"))
def gather(handle: Handle, indices: Value, _flow: Value, *, element_shape: Shape) -> Value:
    array = _array(handle)
    return ops.list_gather(*array.state, indices, element_shape_of(merge_shapes(array.element.shape, element_shape)))


@tensorflow.op(*_names("Scatter"))
def scatter(handle: Handle, indices: Value, x: Value, flow: Value) -> Value:
    array = _array(handle)
    array.state = (ops.list_scatter(*array.state, indices, x, grow=array.is_dynamic, once=True),)
    return flow


@tensorflow.op(*_names("Split"))
def split(handle: Handle, x: Value, sizes: Value, flow: Value) -> Value:
    parts = ops.list_split(x, sizes)
    array = _array(handle)

    def write_part(i: Value, items: Value) -> list[Value]:
        return [ops.list_set(items, i, ops.list_get(parts, i), grow=array.is_dynamic, once=True)]

    array.state = repeat(ops.list_length(parts), write_part, array.state)
    return flow


@tensorflow.op(*_names("Concat"))
def concat(handle: Handle, _flow: Value, *, element_shape_except0: Shape) -> Values:
    dims = None if element_shape_except0 is None else (None, *element_shape_except0)
    return ops.list_concat(*_array(handle).state, element_shape_of(dims))


@tensorflow.op(*_names("Close"))
def close(_handle: Handle) -> None:
    pass
