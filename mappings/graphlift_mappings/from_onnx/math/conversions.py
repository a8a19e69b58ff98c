"""Changes of dtype."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.dtypes import STRING
from graphlift.mapping import onnx
from graphlift.ops.helpers import bit_width, check


def _converted(x: Value, dtype: DType, saturate: int, round_mode: str) -> Value:
    if x.dtype == dtype:
        return x
    if dtype == STRING:
        return ops.to_string(x)
    if x.dtype == STRING:
        x = ops.parse_number(x, dtype=dtypes.widened(dtype), truncate=True)
    if dtype.name.startswith("float8"):
        return ops.to_float8(x, dtype=dtype, saturate=bool(saturate), round_mode=round_mode)
    return x.astype(dtype)


@onnx.op("Cast", to=ops.cast)
def cast(x: Value, *, to: int | str, saturate: int = 1, round_mode: str = "up") -> Value:
    return _converted(x, to_dtype(to), saturate, round_mode)


@onnx.op("CastLike", to=ops.cast)
def cast_like(x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    return _converted(x, like.dtype, saturate, round_mode)


@onnx.op("BitCast", to=ops.bitcast)
def bitcast(x: Value, *, to: int) -> Value:
    dtype = to_dtype(to)
    check(bit_width(dtype) == bit_width(x.dtype), f"{x.type} and {dtypes.name(dtype)} differ in width")
    return ops.bitcast(x, dtype=dtype)
