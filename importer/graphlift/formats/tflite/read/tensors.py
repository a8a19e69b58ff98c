"""A file's tensors: their types, their quantisation and their stored values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.files import beside, map_file
from graphlift.formats.tflite import schema
from graphlift.formats.tflite.flatbuffer import Table
from graphlift.formats.tflite.operands import Quantization
from graphlift.formats.tflite.read.sparsity import densified
from graphlift.ir import Array, DType, Type, dtypes
from graphlift.ir.graph import MAX_RANK

_PACKED = {"INT4": 4, "UINT4": 4, "INT2": 2}  # bits. These are read as a byte each


def item(items: Sequence[Any] | None, index: int, what: str) -> Any:
    count = 0 if items is None else len(items)
    if items is None or not 0 <= index < count:
        raise ModelError(f"the file is damaged: it refers to {what} {index}, but has {count}")
    return items[index]


class Storage:
    """Where the tensors' bytes are: in the flatbuffer, behind it, or in files beside it."""

    def __init__(self, model: Table, data: memoryview, path: Path | None) -> None:
        self._model, self._data, self._path = model, data, path
        self._external = {buffer["id"]: buffer for buffer in model["external_buffers"] or ()}
        self._files: dict[str, memoryview] = {}

    def holds(self, tensor: Table) -> bool:
        if tensor["external_buffer"] or not tensor["buffer"]:
            return bool(tensor["external_buffer"])
        buffer = item(self._model["buffers"], tensor["buffer"], "buffer")
        return bool(buffer["size"]) if buffer["offset"] > 1 else buffer["data"] is not None and len(buffer["data"]) > 0

    def bytes_of(self, tensor: Table) -> Array:
        if number := tensor["external_buffer"]:
            if (buffer := self._external.get(number)) is None:
                raise ModelError(f"the file is damaged: it has no external buffer {number}")
            if buffer["packing"] not in (None, "", "unpacked"):
                raise UnsupportedError(f"weights that are packed as {buffer['packing']!r} are not supported")
            group = item(self._model["external_buffer_groups"], buffer["group"], "group of buffers")
            return _part(self.file(group["name"] or ""), buffer["offset"], buffer["length"])
        buffer = self._model["buffers"][tensor["buffer"]]
        return self.behind(buffer["offset"], buffer["size"]) if buffer["offset"] > 1 else np.asarray(buffer["data"])

    def behind(self, offset: int, size: int) -> Array:
        """A flatbuffer ends at 2 GB, so a larger file keeps its weights after it."""
        return _part(self._data, offset, size)

    def file_names(self) -> list[str]:
        return sorted({group["name"] for group in self._model["external_buffer_groups"] or () if group["name"]})

    def file(self, name: str) -> memoryview:
        if self._path is None:
            raise ModelError(f"its weights are in {name!r}, so the model must be opened by its path")
        if name not in self._files:
            self._files[name] = map_file(beside(self._path, name))
        return self._files[name]


def _part(data: memoryview, offset: int, size: int) -> Array:
    if offset + size > len(data):
        raise ModelError(f"the weights are cut short: they should end at byte {offset + size:,} of {len(data):,}")
    return np.frombuffer(data, np.uint8, size, offset)


@dataclass(eq=False)
class Tensor:
    """Nothing is checked until it is used, so that a graph can be cut around what is not supported."""

    name: str
    index: int
    table: Table
    storage: Storage
    siblings: Sequence[Tensor]
    tells_rank: bool  # in older files, a tensor without dimensions is always a scalar

    @property
    def is_variable(self) -> bool:
        return bool(self.table["is_variable"])

    @property
    def is_resource(self) -> bool:
        return bool(self.table["type"] == "RESOURCE")

    @property
    def is_plain(self) -> bool:
        return self.table["type"] not in ("RESOURCE", "VARIANT")

    @cached_property
    def is_stored(self) -> bool:
        return self.storage.holds(self.table)

    @cached_property
    def dtype(self) -> DType:
        spelled = self.table["type"]
        return schema.to_dtype(f"{spelled[:-1]}8" if spelled in _PACKED and self.is_stored else spelled)

    @cached_property
    def dims(self) -> tuple[int, ...]:
        """As allocated at first, where an open size is 1."""
        dims = self._vector("shape")
        if min(dims, default=0) < 0:
            raise ModelError(f"the tensor {self.name!r} has the shape {list(dims)}")
        return dims

    @property
    def type(self) -> Type:
        dims = self._vector("shape_signature") or self._vector("shape")
        if not dims and self.tells_rank and not self.table["has_rank"] and not self.is_stored:
            return Type(self.dtype)
        return Type(self.dtype, tuple(None if dim < 0 else dim for dim in dims))

    def _vector(self, field: str) -> tuple[int, ...]:
        vector = self.table[field]
        if vector is not None and len(vector) > MAX_RANK:
            raise ModelError(f"the tensor {self.name!r} has {len(vector):,} dimensions; the most is {MAX_RANK}")
        return () if vector is None else tuple(vector.tolist())

    @cached_property
    def quantization(self) -> Quantization | None:
        given = self.table["quantization"]
        if given is None or "INT" not in self.table["type"]:
            return None
        if given["details_type"] != "NONE":
            return self._by_blocks(given)
        scales, zeros, axis = given["scale"], given["zero_point"], given["quantized_dimension"]
        if scales is None or not len(scales) or (not scales.any() and self.dtype.itemsize > 2):
            return None
        if zeros is None or len(zeros) not in (1, len(scales)):
            raise ModelError(f"the tensor {self.name!r} does not have a zero point for each of its scales")
        low, high = dtypes.bounds(self.dtype)
        if not (np.isfinite(scales).all() and scales.min() >= 0 and low <= zeros.min() and zeros.max() <= high):
            raise ModelError(f"the tensor {self.name!r} has a scale or a zero point that is out of range")
        if len(scales) == 1:
            return Quantization(self.dtype, np.array(scales[0]), np.array(zeros[0]))
        axis = axis if len(self.dims) > 1 else 0  # old converters gave a bias the axis of its filters
        if not 0 <= axis < len(self.dims) or self.dims[axis] != len(scales):
            raise ModelError(f"the tensor {self.name!r} is {self.type}, but has {len(scales)} scales for axis {axis}")
        return Quantization(self.dtype, np.array(scales), np.array(np.broadcast_to(zeros, scales.shape)), axis)

    @property
    def is_coded(self) -> bool:
        """Whether it makes its op a quantised one. Wider integers have scales only as the biases of narrow ones.

        A scale of 0 is what converters give both to plain integers and to weights that are all zero.
        """
        return self.quantization is not None and self.dtype.itemsize <= 2 and bool(self.quantization.scales.any())

    def _by_blocks(self, given: Table) -> Quantization:
        details = given["details"]
        if given["details_type"] != "BlockwiseQuantization" or not details or details["block_shape"] is not None:
            raise UnsupportedError(f"the tensor {self.name!r} has a {given['details_type']}, which is not supported")

        def by_block(index: int, dtype: DType) -> Array:
            return np.reshape(item(self.siblings, index, "tensor").array().astype(dtype), (*self.dims[:-1], -1))

        scales = by_block(details["scales"], dtypes.FLOAT32)
        has_zeros = details["zero_points"] >= 0
        zeros = by_block(details["zero_points"], dtypes.INT64) if has_zeros else np.zeros(scales.shape, np.int64)
        return Quantization(self.dtype, scales, zeros, len(self.dims) - 1, details["block_size"])

    def blank(self) -> Array:
        """What a variable holds at first."""
        limits.check("tensor_bytes", math.prod(self.dims) * self.dtype.itemsize)
        is_offset = self.quantization is not None and self.dtype == np.int8  # LiteRT clears any other to zero bytes
        return np.full(self.dims, self.quantization.zero if self.quantization and is_offset else 0, self.dtype)

    def array(self) -> Array:
        """The stored value: a view of the file, unless it is text, sparse or packed."""
        count = math.prod(self.dims)
        if not self.is_stored:
            if count:
                raise ModelError(f"dangling name: the tensor {self.name!r} is no input, and nothing gives it a value")
            return dtypes.zeros(self.dims, self.dtype)
        data, bits = self.storage.bytes_of(self.table), _PACKED.get(self.table["type"], 8 * self.dtype.itemsize)
        if self.dtype == dtypes.STRING:
            return self._strings(data, count).reshape(self.dims)
        if self.table["sparsity"]:
            limits.check("tensor_bytes", count * self.dtype.itemsize)
            return densified(self._numbers(data, len(data) * 8 // bits, bits), self.dims, self.table["sparsity"])
        if len(data) * 8 < count * bits:
            raise ModelError(f"the tensor {self.name!r} is {self.type}, but has only {len(data):,} bytes")
        return self._numbers(data, count, bits).reshape(self.dims)

    def _numbers(self, data: Array, count: int, bits: int) -> Array:
        if bits < 8:  # the first is in the lowest bits. Moved to the top and back, each gets its sign
            tops = data[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
            return np.asarray(tops.view(self.dtype).ravel()[:count] >> (8 - bits))
        return np.asarray(data[:count] != 0) if self.dtype == dtypes.BOOL else np.frombuffer(data, self.dtype, count)

    def _strings(self, data: Array, count: int) -> Array:
        """Their number, where each starts and the last one ends, and then the text."""
        header = np.frombuffer(data, "<i4", min(count + 2, len(data) // 4)).astype(np.int64)
        if len(header) < count + 2 or header[0] != count or (np.diff([0, *header[1:], len(data)]) < 0).any():
            raise ModelError(f"the tensor {self.name!r} does not hold the {count} strings that it declares")
        return np.array([data[start:end].tobytes() for start, end in pairwise(header[1:])], object)
