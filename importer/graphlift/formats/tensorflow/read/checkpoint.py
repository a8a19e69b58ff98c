"""A checkpoint bundle: `prefix.index` says where each tensor lies in the `prefix.data-*` shards."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats import wire
from graphlift.formats.files import beside, map_file
from graphlift.formats.tensorflow.cursor import Cursor
from graphlift.formats.tensorflow.protos import BundleEntryProto, BundleHeaderProto
from graphlift.formats.tensorflow.read.checksum import masked_crc32c
from graphlift.formats.tensorflow.read.sorted_table import read_table
from graphlift.formats.tensorflow.tensors import decode_dtype, from_bytes, is_tensor_dtype, stored_shape
from graphlift.ir import Array, dtypes


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{what}: {error.cause}") from None


class Checkpoint:
    """`prefix` is relative to the folder of `model_file`, and no file outside that folder is read."""

    def __init__(self, model_file: Path, prefix: str) -> None:
        self._model_file, self._prefix = model_file, prefix
        self._shards: dict[str, memoryview] = {}
        with _reading(f"{prefix}.index"):
            self._entries = read_table(map_file(beside(model_file, f"{prefix}.index")))
            self._header = wire.parse(BundleHeaderProto, memoryview(self._entries.get(b"", b"")), ())
        if self._header.endianness or self._header.version.min_consumer > 1:
            raise UnsupportedError(f"{prefix}.index is big-endian, or has a newer format than version 1")

    def __contains__(self, key: bytes) -> bool:
        return key in self._entries

    def read(self, key: bytes, part: bytes = b"") -> Array:
        """A tensor or, with a `part` in RestoreV2's notation (`4 3 0,2:-`), a slice of it."""
        with _reading(f"{key.decode(errors='replace')!r} in {self._prefix}.index"):
            entry = self._entry(key)
            tensor = self._assembled(key, entry) if entry.slices else self._stored(entry)
            if not part:
                return tensor
            spans = [span.split(b",") for span in part.split()[-1].split(b":")]
            return tensor[tuple(slice(None) if s == [b"-"] else slice(int(s[0]), int(s[0]) + int(s[1])) for s in spans)]

    def _entry(self, key: bytes) -> Any:
        if key not in self._entries:
            raise ModelError("the checkpoint does not hold it")
        entry = wire.parse(BundleEntryProto, memoryview(self._entries[key]), ())
        if not is_tensor_dtype(decode_dtype(entry.dtype)):
            raise UnsupportedError("a checkpoint entry that holds a variant is not supported")
        return entry

    def _stored(self, entry: Any) -> Array:
        dtype, shape = decode_dtype(entry.dtype), stored_shape(entry.shape)
        if not entry.size and 0 in shape:
            return np.empty(shape, dtype)
        name = f"{self._prefix}.data-{entry.shard_id:05d}-of-{self._header.num_shards:05d}"
        with _reading(name):
            if name not in self._shards:
                self._shards[name] = map_file(beside(self._model_file, name))
            if not 0 <= entry.offset <= entry.offset + entry.size <= len(self._shards[name]):
                raise ModelError(f"it is cut short: {entry.size:,} bytes at {entry.offset:,} lie outside it")
            data = self._shards[name][entry.offset : entry.offset + entry.size]
            tensor, checked = (
                _strings(data, shape) if dtype == dtypes.STRING else (from_bytes(data, dtype, shape), [data])
            )
            if masked_crc32c(*checked) != entry.crc32c:
                raise ModelError("it is damaged: the tensor does not match its checksum")
        return tensor

    def _assembled(self, key: bytes, entry: Any) -> Array:
        """A partitioned variable, whose slices are entries of their own."""
        dtype, shape = decode_dtype(entry.dtype), stored_shape(entry.shape)
        parts = {}
        for piece in entry.slices:
            spans = tuple((span.start, span.length if span.HasField("length") else -1) for span in piece.extent)
            if spans not in parts:
                parts[spans] = self._stored(self._entry(_slice_key(key, spans)))
        if sum(part.size for part in parts.values()) != math.prod(shape):
            raise ModelError("its slices do not add up to the whole tensor")
        limits.check("tensor_bytes", math.prod(shape) * dtype.itemsize)
        whole, filled = np.empty(shape, dtype), np.zeros(shape, bool)
        for spans, part in parts.items():
            where = tuple(slice(None) if length < 0 else slice(start, start + length) for start, length in spans)
            if (
                len(spans) != len(shape)
                or (part.dtype, part.shape) != (dtype, np.shape(whole[where]))
                or filled[where].any()
            ):
                raise ModelError("its slices do not fit together")
            whole[where], filled[where] = part, True
        return whole


def _strings(data: memoryview, shape: tuple[int, ...]) -> tuple[Array, list[bytes | memoryview]]:
    """Decode a string tensor, which is stored as varint lengths, a checksum of those, and the text.

    Also returns the bytes that the entry's own checksum covers.
    """
    cursor = Cursor(data)
    lengths = [cursor.varint() for _ in range(math.prod(shape))]
    rest = data[cursor.position :]
    cursor.take(4)
    strings = np.array([cursor.take(length) for length in lengths], object).reshape(shape)
    return strings, [np.array(lengths, "<u4").tobytes(), rest]


def _slice_key(key: bytes, spans: tuple[tuple[int, int], ...]) -> bytes:
    """The name and extents in TensorFlow's order-preserving code."""
    escaped = b"".join({0: b"\0\xff", 0xFF: b"\xff\0"}.get(byte, bytes([byte])) for byte in key)
    rank = bytes([1, len(spans)]) if spans else b"\0"
    return b"".join([b"\0", escaped, b"\0\1", rank, *(_signed(number) for span in spans for number in span)])


def _signed(number: int) -> bytes:
    """Big-endian, in as few bytes as hold 7 bits each, with that many leading bits flipped."""
    width = (~number if number < 0 else number).bit_length() // 7 + 1
    return ((number % (1 << 8 * width)) ^ (((1 << width) - 1) << 7 * width)).to_bytes(width, "big")
