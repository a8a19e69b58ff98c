"""Sizes that differ from call to call.

A program is worked out once, on one example of its inputs' shapes. Arithmetic on a `Size` is recorded on a tape, and so
is the outcome of each comparison. Replaying the tape on other shapes gives every size, or shows that the program does
not hold for them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

Length: TypeAlias = Any  # an int or a Size
_UNCHECKED = object()


class Tape:
    """Its entries are numbered: first the inputs, and then each constant and each result."""

    def __init__(self, examples: Sequence[int]) -> None:
        self.inputs = [Size(self, position, example) for position, example in enumerate(examples)]
        self._entries: list[Any] = list(examples)
        self._lines: list[tuple[int, Callable[..., Any], list[int], Any]] = []
        self._known: dict[Hashable, Size] = {}
        self._by_example: dict[int, Length] = {0: 0, 1: 1}

    def position(self, x: Length) -> int:
        if isinstance(x, Size):
            return x.position
        if x not in self._known:
            self._known[x] = self._new_entry(x)
        return self._known[x].position

    def _new_entry(self, example: Any) -> Size:
        self._entries.append(example)
        return Size(self, len(self._entries) - 1, example)

    def record(
        self, function: Callable[..., Any], *operands: Length, key: Hashable = None, fixed: bool = False
    ) -> Size:
        """`function(*operands)`, which is computed once for each `key`. If `fixed`, a replay must give the same."""
        positions = [self.position(x) for x in operands]
        if (line := (key or function, *positions)) not in self._known:
            self._known[line] = result = self._new_entry(function(*[self._entries[i] for i in positions]))
            self._lines.append((result.position, function, positions, result.example if fixed else _UNCHECKED))
        return self._known[line]

    def unified(self, size: Size) -> Length:
        """An earlier size that equals `size` in the example, and from now on has to. That keeps the tape short."""
        same = self._by_example.setdefault(size.example, size)
        return same if same == size else size  # the comparison is what binds them

    def replay(self, inputs: Sequence[int]) -> list[Any] | None:
        """All entries for these inputs, unless a comparison comes out differently."""
        entries = [*inputs, *self._entries[len(inputs) :]]
        read = entries.__getitem__
        for position, function, operands, expected in self._lines:
            entries[position] = result = function(*map(read, operands))
            if expected is not _UNCHECKED and result != expected:
                return None
        return entries


def _arithmetic(function: Callable[[int, int], int], neutral: int | None, reflected: bool = False) -> Any:
    def apply(self: Size, other: Length) -> Length:
        if not isinstance(other, Size) and other == neutral:
            return self
        if function is operator.mul and is_fixed(other, 0):
            return 0
        return self.tape.record(function, *((other, self) if reflected else (self, other)))

    return apply


def _comparison(function: Callable[[int, int], bool]) -> Any:
    def apply(self: Size, other: Length) -> bool:
        if other is self:
            return function(0, 0)
        return bool(self.tape.record(function, self, other, fixed=True).example)

    return apply


class Size:
    """It does not convert to an int, so that no use of it escapes the tape."""

    __slots__ = ("example", "position", "tape")

    def __init__(self, tape: Tape, position: int, example: Any) -> None:
        self.tape, self.position, self.example = tape, position, example

    def __bool__(self) -> bool:
        return bool(self != 0)

    __add__ = __radd__ = _arithmetic(operator.add, 0)
    __mul__ = __rmul__ = _arithmetic(operator.mul, 1)
    __sub__, __rsub__ = _arithmetic(operator.sub, 0), _arithmetic(operator.sub, None, reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, 1), _arithmetic(operator.floordiv, None, True)
    __mod__ = _arithmetic(operator.mod, None)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


def computed(function: Callable[..., Any], *operands: Length) -> Length:
    """`function(*operands)`, anew in each call. It may compare them as it likes, and that binds no program."""
    size = next((x for x in operands if isinstance(x, Size)), None)
    return function(*operands) if size is None else size.tape.record(function, *operands)


def is_fixed(x: Length, number: int) -> bool:
    """Whether `x` is this number in every call."""
    return not isinstance(x, Size) and x == number


def may_leave_rest(x: Length, divisor: int) -> bool:
    return isinstance(x, Size) or bool(x % divisor)


def example_of(x: Length) -> int:
    """For choices that affect only the speed."""
    return int(x.example if isinstance(x, Size) else x)


def parts(total: Length, each: Length) -> Length:
    """How many parts of `each` cover `total`."""
    return (total + (each - 1)) // each
