"""Tensors made from a few numbers."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT32, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import scalar, vector
from graphlift.passes.integer_ranges import is_never_negative

node = to_onnx.node


@to_onnx.op(ops.fill, to="ConstantOfShape")
def fill(shape: Value, value: Value, *, dtype: DType) -> Value:
    if value.static is not None and dtype.kind in "biuf" and dtype.isbuiltin == 1:
        return node("ConstantOfShape", vector(shape), value=value.static.astype(dtype).reshape(1), like=Type(dtype))
    return node("Expand", scalar(value).astype(dtype), vector(shape))


@to_onnx.op(ops.arange, to="Range")
def arange(start: Value, stop: Value, step: Value) -> Any:
    if dtypes.kind(start.dtype) == "f":
        return NotImplemented
    dtype = INT32 if start.dtype == INT32 else INT64
    first, last, stride = (scalar(x).astype(dtype) for x in (start, stop, step))
    # ONNX Runtime turns a Gather by a Range into a Slice, where negative bounds mean something else.
    if not (is_never_negative(start) and is_never_negative(step)):
        return (-node("Range", -first, -last, -stride)).astype(start.dtype)
    return node("Range", first, last if is_never_negative(stop) else ops.maximum(last, 0), stride).astype(start.dtype)


@to_onnx.op(ops.one_hot, to="OneHot")
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int, wrap: bool) -> Any:
    if not wrap or on.dtype not in (FLOAT32, INT64) or depth.entries() == (0,):
        return NotImplemented
    values = ops.stack(scalar(off), scalar(on))
    return node("OneHot", indices.astype(INT64), depth.astype(INT64), values, axis=axis, like=Type(on.dtype))
