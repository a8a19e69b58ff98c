"""Tensors and types, from their protos."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats import wire
from graphlift.formats.files import beside, map_file
from graphlift.formats.onnx.schema import Proto, TypeProto
from graphlift.formats.onnx.types import to_code, to_dtype
from graphlift.ir import Array, Dim, DType, Type, dtypes
from graphlift.ir.graph import MAX_RANK

_EXTERNAL = 1
_PACKED_BITS = {
    "uint4": 4,
    "int4": 4,
    "float4_e2m1fn": 4,
    "uint2": 2,
    "int2": 2,
    "float6_e2m3fn": 6,
    "float6_e3m2fn": 6,
}
# Where elements go when not in `raw_data`. All others go in `int32_data`, as bit patterns.
_FIELDS = {
    "float32": ("float_data", "f4"),
    "complex64": ("float_data", "f4"),
    "float64": ("double_data", "f8"),
    "complex128": ("double_data", "f8"),
    "int64": ("int64_data", "i8"),
    "uint32": ("uint64_data", "u4"),
    "uint64": ("uint64_data", "u8"),
}
# Left to guess, NumPy takes a list with both small and huge integers for floats.
_LISTED_AS = {"float_data": "f4", "double_data": "f8", "int32_data": "i4", "int64_data": "i8", "uint64_data": "u8"}


def decode_type(proto: Proto) -> Type | None:
    """None where the file leaves it out."""
    kind = proto.WhichOneof("kind")
    if kind in ("list", "optional", "map"):
        item = decode_type(getattr(proto, kind).item)
        return item and item.inside("string_map" if proto.map.key_type == to_code(dtypes.STRING) else kind)
    if kind != "tensor" or not proto.tensor.elem_type:
        return None
    shape = tuple(map(_dimension, proto.tensor.shape.dim)) if proto.tensor.HasField("shape") else None
    return Type(to_dtype(proto.tensor.elem_type), shape)


def _dimension(proto: Proto) -> Dim:
    # Some exporters write -1 or "?" for a dimension that they leave open.
    if proto.HasField("dim_value"):
        return proto.dim_value if proto.dim_value >= 0 else None
    return None if proto.dim_param in ("", "?") else str(proto.dim_param)


def encode_type(type: Type) -> Proto:
    if type.nest[:1] in (("map",), ("string_map",)):
        key = to_code(dtypes.INT64 if type.nest[0] == "map" else dtypes.STRING)
        return TypeProto(map={"key_type": key, "item": encode_type(type.element)})
    if type.nest:
        return TypeProto(**{type.nest[0]: {"item": encode_type(type.element)}})
    dims = [{"dim_value": dim} if isinstance(dim, int) else {} for dim in type.shape or ()]
    return TypeProto(tensor={"elem_type": to_code(type.dtype), "shape": None if type.shape is None else {"dim": dims}})


def is_sparse(tensor: Proto) -> bool:
    return hasattr(tensor, "indices")


def external_parts(tensor: Proto) -> list[Proto]:
    """What a dense or sparse tensor keeps in other files."""
    parts = (tensor.values, tensor.indices) if is_sparse(tensor) else (tensor,)
    return [part for part in parts if part.data_location == _EXTERNAL]


def location(tensor: Proto) -> str:
    """The file that holds an external tensor."""
    return str({entry.key: entry.value for entry in tensor.external_data}.get("location", ""))


def tensor_type(tensor: Proto) -> Type:
    """The type of a dense or sparse tensor, found without reading its data."""
    if len(tensor.dims) > MAX_RANK or min(tensor.dims, default=0) < 0:
        raise ModelError(f"{list(tensor.dims)!s:.80} is not a shape")
    return Type(to_dtype((tensor.values if is_sparse(tensor) else tensor).data_type), tuple(tensor.dims))


def stored_bytes(type: Type) -> int:
    return -(-(type.size or 0) * _PACKED_BITS.get(type.dtype.name, 8 * type.dtype.itemsize) // 8)


class Storage:
    """Where a model's tensors are: in its protos, in the buffer that those were parsed from, or in files beside it."""

    def __init__(self, data: memoryview, path: Path | None) -> None:
        self._data, self._path = data, path
        self._files: dict[str, memoryview] = {}

    def array(self, tensor: Proto) -> Array:
        """A dense or sparse tensor as a read-only array, without a copy where it is stored as NumPy would."""
        type = tensor_type(tensor)
        limits.check("tensor_bytes", type.nbytes or 0)
        if math.prod(dim or 1 for dim in tensor.dims) * type.dtype.itemsize >= 1 << 63:
            raise ModelError(f"the type {type} is impossible, even for an empty tensor")
        array = (self._scattered if is_sparse(tensor) else self._flat)(tensor, type).reshape(tuple(tensor.dims))
        array.flags.writeable = False
        return array

    def files(self, tensors: Iterable[Proto]) -> dict[str, memoryview]:
        """The files beside the model that hold these external tensors, or any that was read before."""
        for tensor in tensors:
            self._external(tensor)
        return dict(sorted(self._files.items()))

    def _flat(self, tensor: Proto, type: Type) -> Array:
        dtype, count = type.dtype, type.size or 0
        if tensor.HasField("segment"):
            raise UnsupportedError("a tensor that is stored in segments is not supported")
        if dtype == dtypes.STRING:
            _check_fits(type, len(tensor.string_data), count, "strings")
            return np.array(list(tensor.string_data), object)
        bits = _PACKED_BITS.get(dtype.name)
        if tensor.data_location == _EXTERNAL:
            raw = np.frombuffer(self._external(tensor), np.uint8)
        elif payload := wire.payload(tensor, "raw_data", self._data):
            raw = np.frombuffer(payload, np.uint8)
        else:
            field, unit = _FIELDS.get(dtype.name, ("int32_data", f"u{dtype.itemsize}"))
            raw = np.array(getattr(tensor, field), _LISTED_AS[field]).astype(f"<{unit}").view(np.uint8)
            if bits == 6:  # 6-bit elements are packed only in `raw_data`
                _check_fits(type, raw.size, count, "elements")
                return (raw & 0x3F).view(dtype)
        _check_fits(type, raw.size, stored_bytes(type), "bytes")
        if bits:
            return _unpack(raw, bits)[:count].view(dtype)
        return raw.astype(bool) if dtype == dtypes.BOOL else _from_little_endian(raw, dtype)

    def _external(self, tensor: Proto) -> memoryview:
        entries, name = {entry.key: entry.value for entry in tensor.external_data}, location(tensor)
        if self._path is None:
            raise ModelError(f"its data is in the file {name!r}, so the model must be loaded by its path")
        size = stored_bytes(tensor_type(tensor))
        try:
            offset, length = int(entries.get("offset") or 0), int(entries.get("length") or size)
        except ValueError:
            raise ModelError("the offset and length of its external data must be numbers") from None
        try:
            if not size:
                beside(self._path, name)  # an empty file cannot be mapped, but it must still be the model's own
                return memoryview(b"")
            if name not in self._files:
                self._files[name] = map_file(beside(self._path, name))
        except ModelError as error:
            raise ModelError(f"its external data: {error}") from None
        data = self._files[name]
        if not 0 <= offset <= offset + length <= len(data):
            raise ModelError(f"its {length:,} bytes at offset {offset:,} are not in {name!r} ({len(data):,} bytes)")
        return data[offset : offset + length]

    def _scattered(self, tensor: Proto, type: Type) -> Array:
        values, indices, shape = self.array(tensor.values), self.array(tensor.indices), tuple(tensor.dims)
        if (
            values.ndim != 1
            or indices.dtype.kind != "i"
            or indices.shape not in [values.shape, (len(values), len(shape))]
        ):
            raise ModelError(
                f"sparse values of shape {values.shape} do not fit {indices.dtype} indices {indices.shape}"
            )
        dense = dtypes.zeros(shape, type.dtype)
        target, columns = (dense.reshape(-1), indices[:, None]) if indices.ndim == 1 else (dense, indices)
        if ((columns < 0) | (columns >= target.shape)).any():
            raise ModelError(f"a sparse index lies outside {type}")
        target[tuple(columns.T)] = values
        return dense


def _check_fits(type: Type, found: int, needed: int, unit: str) -> None:
    if found != needed:
        raise ModelError(f"it holds {found:,} {unit}, but {type} takes {needed:,}")


def _from_little_endian(raw: Array, dtype: DType) -> Array:
    return raw.view(dtype) if np.little_endian else raw.view(dtype).byteswap()


def _unpack(raw: Array, bits: int) -> Array:
    """A byte for each element of a stream of `bits`-wide ones, lowest bits first."""
    if 8 % bits == 0:
        return np.stack([raw >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)], axis=-1).ravel()
    stream = np.unpackbits(raw, count=raw.size * 8 // bits * bits, bitorder="little")
    return np.packbits(stream.reshape(-1, bits), axis=-1, bitorder="little").ravel()
