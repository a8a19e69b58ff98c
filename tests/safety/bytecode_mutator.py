"""Damage to StableHLO's bytecode that keeps its sections whole, so that it gets past the parser."""

import struct

from graphlift.formats.stablehlo.cursor import Cursor
from tests.safety.mutators import INTEGERS

ATTRIBUTES, OPERATIONS, PROPERTIES = 2, 4, 8


def change_bytecode(data, rng):
    """One index, size or axis becomes another."""
    cursor, sections = Cursor(memoryview(data), data.index(0) + 1, len(data)), {}
    while cursor.left:
        code, sections[code] = cursor.section()
    section = sections[rng.choice([code for code in (ATTRIBUTES, OPERATIONS, PROPERTIES) if code in sections])]
    at = rng.randrange(section.position, section.end)
    # A list of axes holds small numbers in eight bytes each.
    starts = range(section.position, section.end - 7)
    wide = [i for i in starts if data[i + 1 : i + 8] == bytes(7) and data[i - 1] | data[i]]
    if wide and rng.random() < 0.7:
        at, new = rng.choice(wide), struct.pack("<q", rng.choice(INTEGERS))
    else:
        new = bytes([rng.choice([data[at] + 2, data[at] - 2, 2 * rng.randrange(20) + 1]) % 256])
    return data[:at] + new + data[at + len(new) :]
