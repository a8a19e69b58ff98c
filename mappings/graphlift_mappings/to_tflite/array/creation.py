"""Tensors made from a few numbers."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, FLOAT32, INT32, INT64, STRING
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import scalar
from graphlift_mappings.to_tflite.array.integers import clamped, int32_vector, is_size, one_int32

node = to_tflite.node


@to_tflite.op(ops.fill, to="FILL")
def fill(shape: Value, value: Value, *, dtype: DType) -> Value:
    if dtype not in (FLOAT32, INT32, INT64, BOOL, STRING):
        return ops.broadcast(scalar(value).astype(dtype), shape)
    return node("FILL", int32_vector(shape), scalar(value).astype(dtype), like=Type(dtype))


@to_tflite.op(ops.arange, to="RANGE")
def arange(start: Value, stop: Value, step: Value) -> Any:
    if dtypes.kind(start.dtype) == "f":
        return NotImplemented
    bounds, like = (start, stop, step), ops.arange(start, stop, step)
    is_small = start.dtype == INT32 or all(map(is_size, bounds))
    first, last, stride = (one_int32(x) if is_small else scalar(x).astype(INT64) for x in bounds)
    # The kernel fails where the step leads away from the limit.
    if stride.static is None:
        last = ops.where(stride > 0, ops.maximum(first, last), ops.minimum(first, last))
    else:
        last = (ops.maximum if stride.static > 0 else ops.minimum)(first, last)
    return node("RANGE", first, last, stride, like=like.type.with_dtype(first.dtype)).astype(start.dtype)


@to_tflite.op(ops.one_hot, to="ONE_HOT")
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int, wrap: bool) -> Any:
    if on.dtype not in (FLOAT32, INT32, INT64, BOOL):
        return NotImplemented
    places, count = clamped(indices), one_int32(depth)
    places = ops.where(places < 0, places + count, places) if wrap else places
    axis = axis + indices.rank + 1 if axis < -1 else axis
    return node("ONE_HOT", places, count, scalar(on), scalar(off), axis=axis, like=Type(on.dtype))
