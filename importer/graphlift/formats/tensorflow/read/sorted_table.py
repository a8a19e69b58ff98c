"""The sorted key-value table, in LevelDB's layout, that indexes a checkpoint."""

from __future__ import annotations

from collections.abc import Iterator

from graphlift._limits import limits
from graphlift.errors import ModelError
from graphlift.formats.tensorflow.cursor import Cursor
from graphlift.formats.tensorflow.read.checksum import masked_crc32c

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48


def read_table(data: memoryview) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or data[-len(MAGIC) :] != MAGIC:
        raise ModelError("it is cut short, or is not a checkpoint's index")
    footer = Cursor(data[-_FOOTER_BYTES:])
    _block(data, footer)  # The index of metadata blocks, which checkpoints leave empty.
    handles = dict.fromkeys(handle for _, handle in _entries(_block(data, footer)))
    return {key: value for handle in handles for key, value in _entries(_block(data, Cursor(handle)))}


def _block(data: memoryview, handle: Cursor) -> bytes:
    cursor = Cursor(data, handle.varint())
    contents, compression = cursor.take(handle.varint()), cursor.take(1)
    if cursor.fixed(4) != masked_crc32c(contents, compression):
        raise ModelError("it is damaged: a block does not match its checksum")
    if compression not in (b"\0", b"\1"):
        raise ModelError(f"a block has the unknown compression type {compression[0]}")
    return _unsnappy(contents) if compression[0] else contents


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    restarts = int.from_bytes(block[-4:], "little")
    cursor, key = Cursor(block[: -4 * (restarts + 1)]), b""
    while cursor:
        shared, fresh, size = cursor.varint(), cursor.varint(), cursor.varint()
        key = key[:shared] + cursor.take(fresh)
        yield key, cursor.take(size)


def _unsnappy(data: bytes) -> bytes:
    cursor, result = Cursor(data), bytearray()
    limits.check("tensor_bytes", expected := cursor.varint())
    while cursor:
        size, kind = divmod(cursor.fixed(1), 4)
        if kind == 0:
            result += cursor.take((cursor.fixed(size - 59) if size >= 60 else size) + 1)
            continue
        if kind == 1:
            back, size = (size >> 3) << 8 | cursor.fixed(1), (size & 7) + 4
        else:
            back, size = cursor.fixed(2 if kind == 2 else 4), size + 1
        if not 0 < back <= len(result):
            raise ModelError("it is damaged: a compressed block refers to bytes before its start")
        start = len(result) - back
        result += (result[start : start + size] * -(-size // back))[:size]
    if len(result) != expected:
        raise ModelError(f"it is damaged: a compressed block expands to {len(result):,} bytes, not {expected:,}")
    return bytes(result)
