"""ONNX's dtype codes, and what a row gets for a graph attribute."""

from __future__ import annotations

from typing import Protocol

from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value, dtypes

_CODES = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "string": 8, "bool": 9,
    "float16": 10, "float64": 11, "uint32": 12, "uint64": 13, "complex64": 14, "complex128": 15, "bfloat16": 16,
    "float8_e4m3fn": 17, "float8_e4m3fnuz": 18, "float8_e5m2": 19, "float8_e5m2fnuz": 20, "uint4": 21, "int4": 22,
    "float4_e2m1fn": 23, "float8_e8m0fnu": 24, "uint2": 25, "int2": 26, "float6_e2m3fn": 27, "float6_e3m2fn": 28,
}  # fmt: skip
_NAMES = {code: name for name, code in _CODES.items()}
_LABELS = {name.upper(): code for name, code in _CODES.items()} | {"FLOAT": 1, "DOUBLE": 11}


def to_dtype(code: int | str) -> DType:
    """The dtype of a `TensorProto.DataType`, given by number or, as in Cast's first version, by label."""
    number = _LABELS.get(code.upper()) if isinstance(code, str) else code
    if number not in _NAMES:
        raise UnsupportedError(f"{code!r} is not one of ONNX's element types")
    return dtypes.as_dtype(_NAMES[number])


def to_code(dtype: DType) -> int:
    if (name := dtypes.name(dtype)) not in _CODES:
        raise UnsupportedError(f"ONNX has no element type {name}")
    return _CODES[name]


class Subgraph(Protocol):
    """Calling it builds its nodes in the current scope. Its declared types are hints, and None where it has none."""

    @property
    def inputs(self) -> list[Type | None]: ...
    @property
    def outputs(self) -> list[Type | None]: ...
    def __call__(self, *arguments: Value) -> list[Value]: ...
