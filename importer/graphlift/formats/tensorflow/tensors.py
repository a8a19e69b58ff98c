"""TensorFlow's dtypes, shapes and tensors as NumPy's."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, cast

import numpy as np

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.tensorflow.cursor import Cursor
from graphlift.formats.tensorflow.op_defs import RESOURCE, VARIANT
from graphlift.formats.tensorflow.protos import REF_OFFSET
from graphlift.ir import Array, DType, Shape, dtypes
from graphlift.ir.graph import MAX_RANK
from graphlift.ir.types import show

# Gives a TensorProto's `tensor_content`, which may have been left in the mapped file.
Content: TypeAlias = Callable[[Any], bytes | memoryview]

# By DataType number. The quantised types come last: they are read as the integers that they are stored as.
DTYPE_NAMES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "string", 8: "complex64", 9: "int64",
    10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128", 19: "float16", 22: "uint32", 23: "uint64",
    24: "float8_e5m2", 25: "float8_e4m3fn", 26: "float8_e4m3fnuz", 27: "float8_e4m3b11fnuz", 28: "float8_e5m2fnuz",
    29: "int4", 30: "uint4", 31: "int2", 32: "uint2", 33: "float4_e2m1fn",
    11: "int8", 12: "uint8", 13: "int32", 15: "int16", 16: "uint16",
}  # fmt: skip

# Stand-ins, which no op accepts, for the two DataTypes whose values are not tensors.
RESOURCE_DTYPE: DType = np.dtype([("resource", "V1")])
VARIANT_DTYPE: DType = np.dtype([("variant", "V1")])

# The field that lists a dtype's elements, and the type that they are listed as. The rest use `int_val` or `float8_val`.
_LISTS = {
    "float32": ("float_val", "f4"), "float64": ("double_val", "f8"), "int64": ("int64_val", "i8"),
    "uint32": ("uint32_val", "u4"), "uint64": ("uint64_val", "u8"), "bool": ("bool_val", "?"),
    "complex64": ("scomplex_val", "f4"), "complex128": ("dcomplex_val", "f8"), "string": ("string_val", "O"),
    "float16": ("half_val", "i4"), "bfloat16": ("half_val", "i4"),
}  # fmt: skip


@cache
def decode_dtype(number: int) -> DType:
    plain = number - REF_OFFSET if number > REF_OFFSET else number
    if plain in (RESOURCE, VARIANT):
        return RESOURCE_DTYPE if plain == RESOURCE else VARIANT_DTYPE
    if plain not in DTYPE_NAMES:
        raise ModelError(f"{number} is not one of TensorFlow's dtypes")
    return dtypes.as_dtype(DTYPE_NAMES[plain])


def is_tensor_dtype(dtype: DType) -> bool:
    return dtype is not RESOURCE_DTYPE and dtype is not VARIANT_DTYPE


def decode_shape(proto: Any) -> Shape:
    if proto.unknown_rank:
        return None
    if len(proto.dim) > MAX_RANK:
        raise UnsupportedError(f"a shape has {len(proto.dim)} dimensions, and NumPy allows {MAX_RANK}")
    return tuple([dim.size if dim.size >= 0 else None for dim in proto.dim])


def stored_shape(proto: Any) -> tuple[int, ...]:
    """The shape of a tensor whose elements are in the file."""
    shape = decode_shape(proto)
    if shape is None or None in shape:
        raise ModelError(f"a stored tensor cannot have the shape {show(shape)}")
    return cast(tuple[int, ...], shape)


def from_bytes(data: bytes | memoryview, dtype: DType, shape: tuple[int, ...]) -> Array:
    """A view of `data`."""
    if len(data) != (expected := math.prod(shape) * dtype.itemsize):
        raise ModelError(f"a tensor of {dtype.name}{show(shape)} needs {expected:,} bytes, but has {len(data):,}")
    if dtype == dtypes.BOOL:
        return np.asarray(np.frombuffer(data, np.uint8).reshape(shape) != 0)
    return np.frombuffer(data, dtype).reshape(shape)


def decode_tensor(proto: Any, content: Content) -> Array:
    dtype, shape = decode_dtype(proto.dtype), stored_shape(proto.tensor_shape)
    if not is_tensor_dtype(dtype):
        raise UnsupportedError("a constant that holds a resource or a variant is not supported")
    if math.prod(max(dim, 1) for dim in shape) * dtype.itemsize >= 1 << 63:
        raise ModelError(f"no tensor can have the shape {show(shape)}")
    if len(data := content(proto)):
        return _packed_strings(data, shape) if dtype == dtypes.STRING else from_bytes(data, dtype, shape)

    listed, size = _listed(proto, dtype), math.prod(shape)
    if len(listed) == size:
        return listed.reshape(shape)
    if len(listed) > max(size, 1):
        raise ModelError(f"a tensor of shape {show(shape)} lists {len(listed):,} elements")
    # The last element listed is repeated to the end. Where it is the only one, that takes no memory.
    if len(listed) <= 1:
        return np.broadcast_to(listed.reshape(()) if len(listed) else dtypes.zeros((), dtype), shape)
    limits.check("folded_bytes", size * dtype.itemsize)
    return np.concatenate([listed, np.broadcast_to(listed[-1:], size - len(listed))]).reshape(shape)


def _packed_strings(data: bytes | memoryview, shape: tuple[int, ...]) -> Array:
    """Each string's length as a varint, and then all the strings."""
    cursor = Cursor(data)
    lengths = [cursor.varint() for _ in range(math.prod(shape))]
    if sum(lengths) != (left := len(data) - cursor.position):
        raise ModelError(f"the lengths of a tensor's strings add up to {sum(lengths):,} bytes, but it has {left:,}")
    return np.array([cursor.take(length) for length in lengths], object).reshape(shape)


def _listed(proto: Any, dtype: DType) -> Array:
    field, stored = _LISTS.get(dtypes.name(dtype), ("float8_val" if dtypes.kind(dtype) == "f" else "int_val", "i4"))
    items = getattr(proto, field)[:]
    if not items and (misplaced := [other.name for other, _ in proto.ListFields() if other.name.endswith("_val")]):
        raise ModelError(f"a tensor of {dtypes.name(dtype)} lists its elements in {misplaced[0]}, not in {field}")
    if isinstance(items, bytes):
        return np.frombuffer(items, dtype)
    elements = np.array(items, stored)
    if dtype.kind == "c" and len(elements) % 2:
        raise ModelError("a complex tensor lists half an element")
    if field == "half_val":
        return elements.astype(np.uint16).view(dtype)
    return elements.view(dtype) if dtype.kind == "c" else elements.astype(dtype, copy=False)
