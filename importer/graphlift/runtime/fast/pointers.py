"""Memory, as a kernel reads and writes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.runtime.fast.language import (
    BOOL,
    FLOAT,
    INDEX,
    INT,
    Term,
    as_term,
    at_least,
    at_most,
    call,
    instruction,
    loop,
    on_stack,
    when,
    write,
)
from graphlift.runtime.fast.processor import LANES

# For each dtype: its element in memory, its element in a register, and the instruction from one to the other.
ELEMENTS = {
    "float32": (FLOAT, FLOAT, ""),
    "int64": (INDEX, INDEX, ""),
    "int32": (INT, INT, ""),
    "int16": ("i16", INT, "sext"),
    "int8": ("i8", INT, "sext"),
    "uint8": ("i8", INT, "zext"),
    "bool": ("i8", BOOL, "trunc"),
}


class Pointer:
    """`pointer[i]` is one element, and `load` and `store` move a vector, or its first `count` lanes."""

    def __init__(self, place: Term, dtype: str) -> None:
        self._place = place.converted("inttoptr", "ptr") if place.element == INDEX else place
        self.dtype = dtype
        self._stored, self._held, self._reading = ELEMENTS[dtype]

    @classmethod
    def to_scratch(cls, count: int, dtype: str = "float32") -> Pointer:
        return cls(on_stack(count * np.dtype(dtype).itemsize), dtype)

    @property
    def address(self) -> Term:
        return self._place.converted("ptrtoint", INDEX)

    def viewed(self, dtype: str) -> Pointer:
        return Pointer(self._place, dtype)

    def __add__(self, offset: Any) -> Pointer:
        return Pointer(
            instruction(f"getelementptr {self._stored}, {self._place}, {as_term(offset)}", "ptr"), self.dtype
        )

    def __getitem__(self, offset: Any) -> Term:
        return self._as_held(instruction(f"load {self._stored}, {(self + offset)._place}, align 1", self._stored))

    def __setitem__(self, offset: Any, value: Any) -> None:
        write(f"store {self._as_stored(as_term(value, self._held))}, {(self + offset)._place}, align 1")

    def read_index(self, offset: Any) -> Term:
        """An integer of any width, as one that counts elements."""
        return self[offset] if self._held == INDEX else self[offset].converted("sext", INDEX)

    def load(self, offset: Any = 0, count: Term | None = None) -> Term:
        """The lanes from `count` on are zero."""
        place, zeros = (self + offset)._place, as_term(0, self._stored, LANES)
        if count is None:
            return self._as_held(instruction(f"load {zeros.type}, {place}, align 1", self._stored, LANES))
        return self._as_held(call(f"masked.load.{zeros.suffix}.p0", zeros, place, _ONE, first_lanes(count), zeros))

    def gather(self, stride: Term, count: Term | None = None) -> Term:
        """As `load`, of elements that lie `stride` apart."""
        vector = Term("poison", self._held, LANES)
        for lane in range(LANES):
            element = self[stride * (lane if count is None else at_most(count - 1, lane))]
            vector = instruction(f"insertelement {vector}, {element}, i32 {lane}", self._held, LANES)
        return vector

    def store(self, offset: Any, vector: Any, count: Term | None = None) -> None:
        place, vector = (self + offset)._place, self._as_stored(as_term(vector, self._held, LANES))
        if count is None:
            write(f"store {vector}, {place}, align 1")
        else:
            call(f"masked.store.{vector.suffix}.p0", None, vector, place, _ONE, first_lanes(count))

    def scatter(self, stride: Term, vector: Term, count: Term | None = None) -> None:
        """As `store`, to elements that lie `stride` apart."""
        vector = as_term(vector, lanes=LANES)
        for lane in reversed(range(LANES)):  # the lanes past `count` go to the last place, before its own lane does
            element = instruction(f"extractelement {vector}, i32 {lane}", vector.element)
            self[stride * (lane if count is None else at_most(count - 1, lane))] = element

    def prefetch(self, offset: Any) -> None:
        """Asks for a line in the second-level cache. The address need not be valid."""
        call("prefetch.p0", None, (self + offset)._place, *(as_term(setting, INT) for setting in (0, 2, 1)))

    def add_atomically(self, amount: Any) -> Term:
        """Returns what was there before."""
        return instruction(f"atomicrmw add {self._place}, {as_term(amount)} seq_cst", INDEX)

    def read_atomically(self) -> Term:
        return instruction(f"load atomic i64, {self._place} acquire, align 8", INDEX)

    def _as_held(self, x: Term) -> Term:
        if self._held == BOOL:
            return x.differs(0)
        return x.converted(self._reading, self._held) if self._reading else x

    def _as_stored(self, x: Term) -> Term:
        return x.converted("zext" if self._held == BOOL else "trunc", self._stored) if self._reading else x


_ONE = as_term(1, INT)


def first_lanes(count: Term) -> Term:
    numbers = Term(f"<{', '.join(f'i32 {lane}' for lane in range(LANES))}>", INT, LANES)
    return numbers < count.converted("trunc", INT)


def vectors(
    start: Any, stop: Term, may_be_ragged: bool = True, step: int = LANES
) -> Iterator[tuple[Term, Term | None]]:
    """Writes a loop over whole vectors, and then its body again for the rest. Yields the offset and the `count`."""
    rest = (stop - start) % LANES if may_be_ragged else as_term(0)
    for offset in loop(start, end := stop - rest, step):
        yield offset, None
    if may_be_ragged:
        with when(rest > 0):
            yield end, rest


def spans(start: Term, stop: Term, width: Term) -> Iterator[tuple[Term, Term, Term]]:
    """Writes a loop over the items from `start` to `stop`, in rows of `width`. Yields a row, and its range of them."""
    for row in loop(start // width, (stop + width - 1) // width):
        yield row, at_least(start - row * width, 0), at_most(stop - row * width, width)


def unravel(index: Term, dims: Sequence[Any]) -> list[Term]:
    """The coordinates of item number `index` of a grid."""
    later: list[Term] = []
    for dim in reversed(dims[1:]):
        index, later = index // dim, [index % dim, *later]
    return [index, *later] if dims else []


def offset_of(coordinates: Sequence[Any], strides: Sequence[Term | None]) -> Any:
    return sum(at * stride for at, stride in zip(coordinates, strides, strict=True) if stride is not None)
