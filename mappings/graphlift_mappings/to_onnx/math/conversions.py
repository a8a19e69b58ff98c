"""Changes of dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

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


def _same_width(x: Value, dtype: DType) -> Value:
    if x.dtype == dtype or "f" not in dtypes.kind(x.dtype) + dtypes.kind(dtype):
        return x.astype(dtype)  # integers wrap around
    return to_onnx.node("BitCast", x, to=dtype, like=x.type.with_dtype(dtype), since=26)


@to_onnx.op(ops.bitcast, to="BitCast")
def bitcast(x: Value, *, dtype: DType) -> Value:
    """BitCast keeps the width, so words are cut or joined by arithmetic."""
    if "c" in (x.dtype.kind, dtype.kind):
        raise UnsupportedError("ONNX has no arithmetic on complex numbers")
    old, new = x.dtype.itemsize, dtype.itemsize
    if old == new:
        return _same_width(x, dtype)
    words = _same_width(x, np.dtype(f"u{old}")).astype(np.uint64)
    places = [256**offset for offset in range(0, max(old, new), min(old, new))]
    if new < old:
        words = ops.divide(words[..., None], places)
    else:
        words = sum((words[..., i] * place for i, place in enumerate(places) if i), words[..., 0])
    return _same_width(words.astype(f"u{new}"), dtype)
