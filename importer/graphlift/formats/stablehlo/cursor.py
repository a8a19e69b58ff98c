"""The primitives of MLIR bytecode: https://mlir.llvm.org/docs/BytecodeFormat/."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from graphlift.errors import ModelError

Item = TypeVar("Item")


def damaged(cause: str) -> ModelError:
    return ModelError(f"the StableHLO module is damaged: {cause}")


class Cursor:
    """Reads `data[position:end]` from the front."""

    __slots__ = ("data", "end", "position")

    def __init__(self, data: memoryview, position: int, end: int) -> None:
        self.data, self.position, self.end = data, position, end

    @property
    def left(self) -> int:
        return self.end - self.position

    def part(self, size: int) -> Cursor:
        """The next `size` bytes, as a cursor of their own."""
        if size > self.left:
            raise damaged(f"expected {size:,} more bytes at byte {self.position:,}, but there are {self.left:,}")
        self.position += size
        return Cursor(self.data, self.position - size, self.position)

    def take(self, size: int) -> memoryview:
        return self.data[self.part(size).position : self.position]

    def byte(self) -> int:
        if self.position >= self.end:
            raise damaged(f"expected more after byte {self.position:,}")
        self.position += 1
        return self.data[self.position - 1]

    def number(self) -> int:
        """An unsigned integer. The trailing zeros of its first byte say how many more bytes it has."""
        if (first := self.byte()) & 1:
            return first >> 1
        if not first:
            return int.from_bytes(self.take(8), "little")
        more = (first & -first).bit_length() - 1
        return (first | int.from_bytes(self.take(more), "little") << 8) >> (more + 1)

    def signed(self) -> int:
        zigzag = self.number()
        return (zigzag >> 1) ^ -(zigzag & 1)

    def flagged(self) -> tuple[int, bool]:
        """A number that has a flag in its lowest bit."""
        both = self.number()
        return both >> 1, bool(both & 1)

    def times(self, count: int) -> range:
        """The positions of `count` items that follow. Each takes a byte at least, which bounds the count."""
        if count > self.left:
            raise damaged(f"expected {count:,} items at byte {self.position:,}, but {self.left:,} bytes are left")
        return range(count)

    def several(self, read: Callable[[], Item]) -> list[Item]:
        """A count, and that many items."""
        return [read() for _ in self.times(self.number())]

    def one_of(self, items: Sequence[Item], what: str) -> Item:
        return pick(items, self.number(), what)

    def section(self) -> tuple[int, Cursor]:
        """A section's code and its content."""
        code, size = self.byte(), self.number()
        if code & 0x80:
            alignment = max(self.number(), 1)
            self.part(-self.position % alignment)
        return code & 0x7F, self.part(size)


def pick(items: Sequence[Item], index: int, what: str) -> Item:
    if index >= len(items):
        raise damaged(f"it refers to {what} {index:,}, but has {len(items):,}")
    return items[index]
