"""CRC-32C, fast enough in NumPy to check every weight that is read."""

from __future__ import annotations

from functools import cache

import numpy as np

from graphlift.ir.dtypes import Array

# x^209 + x^144 + x^54 + x^39 + x^14 + 1 is a multiple of the CRC's polynomial, and so is every square of it. So a byte
# can be dropped by XORing it into the five bytes that lie these many units later, if the unit is a power of two.
_TAPS = (65, 155, 170, 195, 209)
_UNITS = (1024, 64, 8)
_PIECE = 4 << 20


def masked_crc32c(*parts: bytes | memoryview) -> int:
    """The checksum of the joined `parts`, masked as TensorFlow stores it."""
    # These four bytes take a zero register to the all-ones start value, which makes the rest linear.
    rest = np.frombuffer(b"\x54\x64\x1f\x64", np.uint8)
    for part in parts:
        for start in range(0, len(part), _PIECE):
            rest = _folded(np.concatenate([rest, np.frombuffer(part[start : start + _PIECE], np.uint8)]), _UNITS[0])
    for unit in _UNITS[1:]:
        rest = _folded(rest, unit)
    table, crc = _table(), 0
    for byte in rest.tobytes():
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _folded(data: Array, unit: int) -> Array:
    """Shorten `data` to at most 209 units that have the same checksum. `data` is overwritten."""
    stop, step = max(len(data) - _TAPS[-1] * unit, 0), _TAPS[0] * unit
    for start in range(0, stop, step):
        dropped = data[start : min(start + step, stop)]
        for tap in _TAPS:
            later = data[start + tap * unit : start + tap * unit + len(dropped)]
            later ^= dropped
    return data[stop:]


@cache
def _table() -> list[int]:
    table = np.arange(256, dtype=np.int64)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * 0x82F63B78
    return list(table.tolist())
