"""Changes of dtype."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.mapping import to_tflite

node = to_tflite.node


@to_tflite.op(ops.cast, to="CAST")
def cast(x: Value, *, dtype: DType) -> Value:
    if x.dtype == dtype:
        return x
    # From a float, CAST saturates where other engines wrap round.
    if dtypes.kind(x.dtype) == "f" and dtype.kind in "iu" and dtype not in (INT32, INT64):
        return x.astype(INT32 if dtype.itemsize < 4 else INT64).astype(dtype)
    return node("CAST", x, like=Type(dtype))


@to_tflite.op(ops.bitcast, to="BITCAST")
def bitcast(x: Value, *, dtype: DType) -> Value:
    if x.dtype == BOOL:
        return ops.bitcast(x.astype("uint8"), dtype=dtype)
    if dtype == BOOL:
        return ops.bitcast(x, dtype="uint8").astype(BOOL)
    return node("BITCAST", x, like=Type(dtype))
