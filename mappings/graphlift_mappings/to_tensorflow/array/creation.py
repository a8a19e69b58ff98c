"""Tensors made from a few numbers."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import arange_by_counting, scalar
from graphlift_mappings.to_tensorflow.array.shapes import index, sizes_of

node = to_tensorflow.node


@to_tensorflow.op(ops.fill, to="Fill")
def fill(shape: Value, value: Value, *, dtype: DType) -> Value:
    return node("Fill", sizes_of(shape), scalar(value).astype(dtype), like=Type(dtype))


@to_tensorflow.op(ops.arange, to="Range")
def arange(start: Value, stop: Value, step: Value) -> Value:
    if dtypes.kind(start.dtype) == "f":
        return arange_by_counting(start, stop, step)
    first, last, stride = (index(scalar(x)) for x in (start, stop, step))
    # TensorFlow fails where the step leads away from the limit.
    up, down = ops.maximum(first, last), ops.minimum(first, last)
    if stride.static is None:
        last = ops.where(stride > 0, up, down)
    elif stride.static > 0:
        last = up
    else:
        last = down
    return node("Range", first, last, stride).astype(start.dtype)


@to_tensorflow.op(ops.lin_space, to="LinSpace")
def lin_space(start: Value, stop: Value, num: Value, *, dtype: DType) -> Any:
    if dtype not in (FLOAT32, FLOAT64):
        return NotImplemented
    return node("LinSpace", scalar(start).astype(dtype), scalar(stop).astype(dtype), scalar(num).astype(INT32))


@to_tensorflow.op(ops.one_hot, to="OneHot")
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int, wrap: bool) -> Value:
    indices, depth = index(indices), scalar(depth)
    if wrap:
        indices = ops.where(indices < 0, indices + depth.astype(indices.dtype), indices)
    axis = axis + indices.rank + 1 if axis < -1 else axis
    return node("OneHot", indices, depth.astype(INT32), scalar(on), scalar(off), axis=axis, like=Type(on.dtype))
