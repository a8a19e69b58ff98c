"""TensorLists and optionals, which travel as variants."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tensorflow.tensors import is_tensor_dtype
from graphlift.ir import DType, Shape, Type, Value, dtypes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Values, check

tensorflow.same(TensorListResize=ops.list_resize, OptionalHasValue=ops.optional_has)


def element_shape_of(shape: Shape) -> Value:
    return ops.constant(-1 if shape is None else [dim if isinstance(dim, int) else -1 for dim in shape], dtypes.INT64)


@tensorflow.op("TensorListReserve", to=ops.list_reserve)
def reserve(element_shape: Value, length: Value, *, element_dtype: DType) -> Value:
    if is_tensor_dtype(element_dtype):
        return ops.list_reserve(length, element_shape, dtype=element_dtype)
    return ops.list_reserve(length, dtype=dtypes.STRING, nested=True)  # the dtype of packed ragged rows


@tensorflow.op("EmptyTensorList")
def empty(element_shape: Value, _capacity: Value, *, element_dtype: DType) -> Value:
    return reserve(element_shape, ops.constant(0), element_dtype=element_dtype)


@tensorflow.op("TensorListFromTensor", to=ops.list_unstack)
def from_tensor(x: Value, element_shape: Value) -> Value:
    return ops.list_unstack(x, element_shape)


@tensorflow.op("TensorListLength", to=ops.list_length)
def length(items: Value) -> Value:
    return ops.list_length(items).astype(dtypes.INT32)


@tensorflow.op("TensorListElementShape", to=ops.list_element_shape)
def element_shape(items: Value, *, shape_type: DType) -> Value:
    return ops.list_element_shape(items).astype(shape_type)


@tensorflow.op("TensorListGetItem", to=ops.list_get)
def get_item(items: Value, index: Value, element_shape: Value) -> Value:
    # Without holes, a written model need not look for them on each pass of a loop.
    has_no_holes = items.node and items.node.op is ops.list_unstack and items.shape is not None
    return ops.list_get(items, index, None if has_no_holes else element_shape)


@tensorflow.op("TensorListSetItem", to=ops.list_set)
def set_item(items: Value, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool) -> Value:
    return ops.list_set(items, index, item, grow=resize_if_index_out_of_bounds)


@tensorflow.op("TensorListPushBack", to=ops.list_push)
def push_back(items: Value, item: Value) -> Value:
    return ops.list_push(items, item)


@tensorflow.op("TensorListPopBack")
def pop_back(items: Value, element_shape: Value) -> Values:
    last = ops.list_length(items) - 1
    return ops.list_erase(items, last), ops.list_get(items, last, element_shape)


@tensorflow.op("TensorListStack", to=ops.list_stack)
def stack(items: Value, element_shape: Value, *, num_elements: int) -> Value:
    stacked = ops.list_stack(items, element_shape)
    if num_elements < 0 or stacked.shape is None:
        return stacked
    return ops.ensure_shape(stacked, dims=[num_elements, *[None] * (stacked.rank - 1)])


@tensorflow.op("TensorListGather", to=ops.list_gather)
def gather(items: Value, indices: Value, element_shape: Value) -> Value:
    return ops.list_gather(items, indices, element_shape)


@tensorflow.op("TensorListScatter", "TensorListScatterV2")
def scatter(x: Value, indices: Value, element_shape: Value, length: Value | None = None) -> Value:
    """A length of -1, like none, means as long as the indices need."""
    length = ops.constant(-1) if length is None else length
    items = ops.list_reserve(ops.maximum(length, 0), element_shape, dtype=x.dtype)
    growing, fixed = (lambda grow=grow: ops.list_scatter(items, indices, x, grow=grow) for grow in (True, False))
    return ops.cond(length < 0, growing, fixed)[0]


@tensorflow.op("TensorListScatterIntoExistingList", to=ops.list_scatter)
def scatter_into(items: Value, x: Value, indices: Value) -> Value:
    return ops.list_scatter(items, indices, x, grow=True)


@tensorflow.op("TensorListSplit", to=ops.list_split)
def split(x: Value, element_shape: Value, sizes: Value) -> Value:
    return ops.list_split(x, sizes, element_shape)


@tensorflow.op("TensorListConcatV2", to=ops.list_concat)
def concat(items: Value, element_shape: Value, hole_sizes: Value) -> Values:
    return ops.list_concat(items, element_shape, None if hole_sizes.shape == (0,) else hole_sizes)


@tensorflow.op("TensorListConcat")
def concat_v1(items: Value, *, element_shape: Shape) -> Values:
    return ops.list_concat(items, element_shape_of(element_shape))


@tensorflow.op("OptionalFromValue", to=ops.optional_of)
def optional_from_value(components: list[Value]) -> Value:
    if len(components) > 1:
        raise UnsupportedError("an optional that holds several tensors is not supported")
    return ops.optional_of(components[0])


@tensorflow.op("OptionalNone", to=ops.optional_none)
def optional_none() -> Value:
    return ops.optional_none(content=Type(dtypes.BOOL))  # the other branch says what it would hold


@tensorflow.op("OptionalGetValue", to=ops.optional_get)
def optional_get_value(optional: Value, *, output_types: tuple[DType, ...]) -> Value:
    check(len(output_types) == 1, f"the optional holds one tensor, not {len(output_types)}")
    check(not optional.type.blank, "the optional is empty")
    return ops.optional_get(optional)
