"""Changes of dtype."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import POWERS_OF_TWO

_ARRIVALS = {
    POWERS_OF_TWO: 24,
    "float8": 19,
    "int4": 21,
    "uint4": 21,
    "float4": 23,
    "int2": 25,
    "uint2": 25,
    "float6_": 28,
}


def _first_opset(dtype: DType) -> int:
    """The first opset whose Cast takes `dtype`."""
    return next((opset for prefix, opset in _ARRIVALS.items() if dtype.name.startswith(prefix)), 0)


def _cast(x: Value, dtype: DType, **options: Any) -> Value:
    if "c" in (x.dtype.kind, dtype.kind):
        raise UnsupportedError("ONNX has no arithmetic on complex numbers")
    since = max(map(_first_opset, (x.dtype, dtype)))
    return to_onnx.node("Cast", x, to=dtype, like=x.type.with_dtype(dtype), since=since, **options)


@to_onnx.op(ops.cast, to="Cast")
def cast(x: Value, *, dtype: DType) -> Value:
    if dtype.name.startswith("float8"):
        return to_float8(x, dtype=dtype, saturate=False, round_mode="nearest")
    return _cast(x, dtype)


@to_onnx.op(ops.to_float8, to="Cast")
def to_float8(x: Value, *, dtype: DType, saturate: bool, round_mode: str) -> Value:
    return _cast(x, dtype, saturate=int(saturate), round_mode=round_mode if dtype.name == POWERS_OF_TWO else None)


@to_onnx.op(ops.bitcast, to="BitCast")
def bitcast(x: Value, *, dtype: DType) -> Any:
    """BitCast keeps the width, and between integers a Cast does the same."""
    kinds = dtypes.kind(x.dtype) + dtypes.kind(dtype)
    if x.dtype == dtype or x.dtype.itemsize != dtype.itemsize or "f" not in kinds or "c" in kinds:
        return NotImplemented
    if not to_onnx.allows(26):
        return NotImplemented
    return to_onnx.node("BitCast", x, to=dtype, like=x.type.with_dtype(dtype), since=26)
