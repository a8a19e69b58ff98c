"""Element types. They are NumPy dtypes; a string tensor is an object array of `bytes`."""

from __future__ import annotations

import importlib
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from graphlift.errors import OpError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

STRING: DType = np.dtype(object)
BOOL: DType = np.dtype(np.bool_)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)

# Sets of kinds, as `kind` spells them.
FLOAT = "f"
INTEGER = "iu"
REAL = "iuf"
INEXACT = "fc"
NUMBER = "iufc"
ANY = "biufcs"

_KIND_NAMES = {"b": "bool", "i": "integer", "u": "unsigned", "f": "float", "c": "complex", "s": "string"}
_NARROW_PREFIXES = ("bfloat16", "float8_", "float6_", "float4_", "int4", "uint4", "int2", "uint2")


def as_dtype(spec: Any) -> DType:
    """The dtype that `spec` names. ml_dtypes is slow to import, so only its own types load it."""
    if isinstance(spec, str) and spec.startswith(_NARROW_PREFIXES):
        import ml_dtypes

        spec = getattr(ml_dtypes, spec, spec)
    try:
        dtype: DType = np.dtype(object if isinstance(spec, str) and spec == "string" else spec)
    except (TypeError, ValueError, SyntaxError):
        raise OpError(f"{spec!r} is not a dtype") from None
    if spec is None or not kind(dtype):
        raise OpError(f"{spec!r} is not a tensor's dtype")
    if kind(dtype) == "s":
        return STRING
    return dtype.newbyteorder("=") if dtype.byteorder == ">" else dtype


@cache
def name(dtype: DType) -> str:
    return "string" if dtype == STRING else dtype.name


@cache
def kind(dtype: DType) -> str:
    """One of b, i, u, f, c and s; unlike `dtype.kind`, it knows the narrow types. '' for what no tensor holds."""
    if dtype.name.startswith(_NARROW_PREFIXES):
        return "f" if "float" in dtype.name else dtype.name[0]
    if dtype.kind in "OSUT":
        return "s"
    return dtype.kind if dtype.kind in "biufc" else ""


def describe_kinds(kinds: str) -> str:
    return " or ".join(_KIND_NAMES[letter] for letter in kinds)


@cache
def widened(dtype: DType) -> DType:
    """The dtype that arithmetic on `dtype` is done in: narrow types are too coarse to accumulate in."""
    if dtype == np.float16 or dtype.name.startswith(_NARROW_PREFIXES):
        return FLOAT32 if kind(dtype) == "f" else INT32
    return dtype


def real_part(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def bounds(dtype: DType) -> tuple[Any, Any]:
    """The least and the greatest finite value."""
    if dtype == BOOL:
        return False, True
    module = importlib.import_module("ml_dtypes" if dtype.name.startswith(_NARROW_PREFIXES) else "numpy")
    if kind(dtype) == "f":
        return float(module.finfo(dtype).min), float(module.finfo(dtype).max)
    return int(module.iinfo(dtype).min), int(module.iinfo(dtype).max)


def as_array(data: Any, dtype: DType | None = None) -> Array:
    """`data` as a tensor. Python floats become float32, and text becomes UTF-8 `bytes`."""
    is_numpy = isinstance(data, np.ndarray | np.generic)
    array = np.asarray(data)
    if dtype is None:
        dtype = FLOAT32 if array.dtype == FLOAT64 and not is_numpy else as_dtype(array.dtype)
    if dtype != STRING:
        return array.astype(dtype, copy=False) if is_numpy else np.asarray(data, dtype)
    # NumPy's own string types drop trailing NULs, so Python strings don't pass through them.
    items = (array if is_numpy else np.asarray(data, object)).ravel().tolist()
    if not all(isinstance(item, str | bytes) for item in items):
        raise OpError("a string tensor holds only str or bytes")
    encoded = [item.encode(errors="surrogateescape") if isinstance(item, str) else item for item in items]
    return np.array(encoded, object).reshape(array.shape)


def zeros(shape: tuple[int, ...], dtype: DType) -> Array:
    """Zeros, or empty strings."""
    return np.full(shape, b"", object) if dtype == STRING else np.zeros(shape, dtype)
