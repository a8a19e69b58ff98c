"""Chains of pointwise ops. A kernel applies one to each vector of its result, before that is stored."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphlift.runtime.fast import functions
from graphlift.runtime.fast.language import Term, as_term, at_least, at_most, choose
from graphlift.runtime.fast.pointers import offset_of, unravel
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.sizes import Length, is_fixed, may_leave_rest
from graphlift.runtime.fast.tensors import Tensor, merged

# By the name of the op. These take any numbers that their ops do:
FOR_NUMBERS: dict[str, Callable[..., Term]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": lambda x: x * -1,
    "maximum": functions.maximum,
    "minimum": functions.minimum,
    "shift_left": functions.shift_left,
    "shift_right": functions.shift_right,
    "equal": Term.equals,
    "less": operator.lt,
    "less_equal": operator.le,
}
FOR_FLOATS: dict[str, Callable[..., Term]] = {
    "divide": operator.truediv,
    "absolute": functions.absolute,
    "sqrt": functions.sqrt,
    "floor": functions.floor,
    "ceil": functions.ceil,
    "rint": functions.rint,
    "exp": functions.exp,
    "sigmoid": functions.sigmoid,
    "tanh": functions.tanh,
    "erf": functions.erf,
    "is_nan": lambda x: x.differs(x),
}
FOR_ANY: dict[str, Callable[..., Term]] = {
    "where": choose,
    "cast": lambda x: x,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
}
_FUNCTIONS = FOR_NUMBERS | FOR_FLOATS | FOR_ANY | {"at_least": at_least, "at_most": at_most}


class Line(NamedTuple):
    function: str
    operands: tuple[int, ...]  # registers
    dtype: str


@dataclass(frozen=True)
class Formula:
    """Its registers are the kernel's own value, the operands, and one for each line. The last is the result."""

    lines: tuple[Line, ...] = ()

    def __call__(self, *given: Any) -> Term:
        registers: list[Term] = list(given)
        for function, operands, dtype in self.lines:
            registers.append(functions.cast(_FUNCTIONS[function](*(registers[i] for i in operands)), dtype))
        return registers[-1]


class Result(NamedTuple):
    """What a kernel is to fill: `out`, with the `formula` of its own value and the `operands`, which broadcast."""

    out: Tensor
    formula: Formula = Formula()
    operands: Sequence[Tensor] = ()

    @property
    def tensors(self) -> list[Tensor]:
        return [self.out, *(x.broadcast(self.out.dims) for x in self.operands)]

    def by_rows(self) -> Ending:
        """For a kernel whose columns are the last axis."""
        tensors = self.tensors
        dims, strides = merged(self.out.dims[:-1], *(x.strides[:-1] for x in tensors))
        return self.ending((*dims, self.out.dims[-1]), [(*outer, x.strides[-1]) for outer, x in zip(strides, tensors)])

    def ending(self, dims: Sequence[Length], strides: Sequence[Sequence[Length]]) -> Ending:
        """For a kernel that walks through `dims`, with these strides in each of the tensors."""
        walks = [
            Walk(x, [None if is_fixed(stride, 0) else stride for stride in rows], _step(step))
            for x, (*rows, step) in zip((self.out, *self.operands), strides)
        ]
        return Ending(self.formula, dims[:-1], dims[-1], may_leave_rest(dims[-1], LANES), walks[0], walks[1:])


def _step(stride: Length) -> Any:
    if is_fixed(stride, 0):
        return "same"
    return "next" if stride == 1 else stride


class Walk(NamedTuple):
    """How a kernel goes through a tensor."""

    start: Any
    strides: Any  # from row to row along each axis, or None where it stays
    step: Any  # from column to column: "same", "next" or a stride

    def moved(self, coordinates: Sequence[Any]) -> Walk:
        return self._replace(start=self.start + offset_of(coordinates, self.strides))

    def load(self, column: Term, count: Term | None) -> Term:
        if self.step == "same":
            return as_term(self.start[0], lanes=LANES)
        if self.step == "next":
            return self.start.load(column, count)  # type: ignore[no-any-return]
        return (self.start + column * self.step).gather(self.step, count)  # type: ignore[no-any-return]

    def store(self, column: Term, vector: Term, count: Term | None) -> None:
        if isinstance(self.step, str):
            self.start.store(column, vector, count)
        else:
            (self.start + column * self.step).scatter(self.step, vector, count)


class Ending(NamedTuple):
    """A `Result` as a kernel's argument: a grid of `rows`, each of `width` columns."""

    formula: Formula
    rows: Any
    width: Any
    is_ragged: bool  # a row may end in part of a vector
    out: Walk
    operands: Sequence[Walk]

    def at(self, row: Term) -> Ending:
        return self._moved(unravel(row, self.rows))

    def below(self, count: Any) -> Ending:
        """`count` rows further on, which must not pass the end of the grid's last axis."""
        return self._moved([0] * (len(self.rows) - 1) + [count])

    def _moved(self, coordinates: Sequence[Any]) -> Ending:
        return self._replace(out=self.out.moved(coordinates), operands=[x.moved(coordinates) for x in self.operands])

    def finish(self, column: Term, value: Term | None, count: Term | None) -> None:
        """Stores the result for a vector of the kernel's values, of which `count` are within the row."""
        self.out.store(column, self.formula(value, *(x.load(column, count) for x in self.operands)), count)
