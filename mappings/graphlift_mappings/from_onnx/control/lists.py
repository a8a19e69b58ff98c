"""Sequences and optionals."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import Type, Value, dtypes
from graphlift.mapping import onnx
from graphlift.ops.helpers import check, empty_list, scalar

onnx.same(SequenceLength=ops.list_length)


def _place(items: Value, position: Value) -> Value:
    """A negative position counts from the end."""
    position = scalar(position).astype(dtypes.INT64)
    if position.static is not None and position.static >= 0:
        return position
    return ops.where(position < 0, position + ops.list_length(items), position)


@onnx.op("SequenceEmpty")
def sequence_empty(*, dtype: int = 1) -> Value:
    return empty_list(to_dtype(dtype))


@onnx.op("SequenceConstruct")
def sequence_construct(first: Value, *rest: Value) -> Value:
    items = empty_list(first.dtype)
    for item in (first, *rest):
        items = ops.list_push(items, item)
    return items


@onnx.op("SequenceAt", to=ops.list_get)
def sequence_at(items: Value, position: Value) -> Value:
    return ops.list_get(items, _place(items, position))


@onnx.op("SequenceInsert", to=ops.list_insert)
def sequence_insert(items: Value, item: Value, position: Value | None = None) -> Value:
    return ops.list_push(items, item) if position is None else ops.list_insert(items, _place(items, position), item)


@onnx.op("SequenceErase", to=ops.list_erase)
def sequence_erase(items: Value, position: Value | None = None) -> Value:
    return ops.list_erase(items, ops.list_length(items) - 1 if position is None else _place(items, position))


@onnx.op("SplitToSequence", to=ops.list_split)
def split_to_sequence(x: Value, split: Value | None = None, *, axis: int, keepdims: int) -> Value:
    if split is None and not keepdims:
        return ops.list_unstack(x, axis=axis)
    sizes = ops.constant(1) if split is None else split.astype(dtypes.INT64)
    if not sizes.rank:
        length = ops.shape(x)[axis]
        sizes = ops.minimum(sizes, length - ops.arange(0, length, sizes))
    return ops.list_split(x, sizes, axis=axis)


@onnx.op("ConcatFromSequence", to=ops.list_concat)
def concat_from_sequence(items: Value, *, axis: int, new_axis: int) -> Value:
    return ops.list_stack(items, axis=axis) if new_axis else ops.list_concat(items, axis=axis)[0]


@onnx.op("Optional", to=ops.optional_of)
def optional(content: Value | None = None, *, type: Type | None = None) -> Value:
    check(content is not None or type, "needs an input or a type")
    return ops.optional_none(content=type) if content is None else ops.optional_of(content)


def is_optional(x: Value) -> bool:
    return x.type.nest[:1] == ("optional",)


@onnx.op("OptionalHasElement", to=ops.optional_has)
def optional_has_element(x: Value | None = None) -> Value:
    return ops.optional_has(x) if x is not None and is_optional(x) else ops.constant(x is not None)


@onnx.op("OptionalGetElement", to=ops.optional_get)
def optional_get_element(x: Value) -> Value:
    return ops.optional_get(x) if is_optional(x) else x
