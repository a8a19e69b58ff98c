"""Reductions, softmax and normalisation. Sums are kept in float64, so that they do not drift at any length."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphlift.runtime.fast.formulas import Ending, Result
from graphlift.runtime.fast.functions import across, exp, maximum, minimum, sqrt
from graphlift.runtime.fast.language import DOUBLE, FLOAT, Term, Variable, as_term, at_least, at_most, choose, loop
from graphlift.runtime.fast.pointers import Pointer, first_lanes, spans, vectors
from graphlift.runtime.fast.pointwise import contiguous, number
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.sizes import may_leave_rest, parts
from graphlift.runtime.fast.steps import Declined, Step, kernel
from graphlift.runtime.fast.tensors import Tensor


class Reduction(NamedTuple):
    combine: Callable[[Term, Term], Term]
    neutral: float
    element: str = FLOAT


SUM, GREATEST, LEAST = Reduction(operator.add, 0, DOUBLE), Reduction(maximum, -math.inf), Reduction(minimum, math.inf)
_PEAK = Reduction(at_least, -math.inf)  # it may miss a NaN


class _Total:
    """A running reduction in each lane."""

    def __init__(self, reduction: Reduction) -> None:
        self._reduction, self._lanes = reduction, Variable(as_term(reduction.neutral, reduction.element, LANES))

    def include(self, x: Term, count: Term | None = None) -> None:
        x = x if count is None else choose(first_lanes(count), x, self._reduction.neutral)
        x = x.converted("fpext", DOUBLE) if self._reduction.element == DOUBLE else x
        self._lanes.value = self._reduction.combine(x, self._lanes.value)

    def by_lane(self, divisor: Term | None = None) -> Term:
        return _narrowed(self._lanes.value, divisor)

    def overall(self, divisor: Term | None = None) -> Term:
        return _narrowed(across(self._lanes.value, self._reduction.combine), divisor)


def _narrowed(x: Term, divisor: Term | None) -> Term:
    x = x if divisor is None else x / divisor.converted("sitofp", x.element)
    return x.converted("fptrunc", FLOAT) if x.element == DOUBLE else x


def reduce(steps: list[Step], x: Tensor, axes: Sequence[int], out: Tensor, how: Reduction, averages: bool) -> None:
    """`axes` are sorted."""
    before = [axis for axis in range(axes[-1]) if axis not in axes]
    x = contiguous(steps, x.transposed([*before, *axes, *range(axes[-1] + 1, len(x.dims))]))
    outer, inner = math.prod(x.dims[: len(before)]), math.prod(x.dims[axes[-1] + 1 :])
    if (length := math.prod(x.dims[len(before) : axes[-1] + 1])) == 0:
        raise Declined
    if inner == 1:
        steps.append(_reduce_rows(outer, length, x, length, out, how=how, averages=averages))
        return
    together = 1 if may_leave_rest(inner, 2 * LANES) else 2  # a whole line of the cache, where that is easy
    settings = {"how": how, "averages": averages, "together": together, "is_ragged": may_leave_rest(inner, LANES)}
    items = outer * parts(inner, together * LANES)
    steps.append(_reduce_columns(items, length * together * LANES, x, length, inner, out, **settings))


@kernel
def _reduce_rows(start: Term, stop: Term, x: Pointer, width: Term, out: Pointer, *, how: Any, averages: bool) -> None:
    for row in loop(start, stop):
        source, total, whole = x + row * width, _Total(how), width - width % (4 * LANES)
        for column in loop(0, whole, 4 * LANES):
            first, *others = (source.load(column + i * LANES) for i in range(4))
            for other in others:  # among themselves first, since each step of the total waits for the last
                first = how.combine(first, other)
            total.include(first)
        for column, count in vectors(whole, width):
            total.include(source.load(column, count), count)
        out[row] = total.overall(width if averages else None)


@kernel
def _reduce_columns(
    start: Term,
    stop: Term,
    x: Pointer,
    height: Term,
    width: Term,
    out: Pointer,
    *,
    how: Any,
    averages: bool,
    together: int,
    is_ragged: bool,
) -> None:
    """`x` is matrices of [height, width]. An item is a strip of one, `together` vectors wide."""
    strip = together * LANES
    for matrix, first, last in spans(start, stop, parts(width, strip)):
        for column, count in vectors(first * strip, at_most(last * strip, width), is_ragged, strip):
            totals = [_Total(how) for _ in range(together)]
            for row in loop(matrix * height, (matrix + 1) * height):
                for i, total in enumerate(totals):
                    total.include(x.load(row * width + column + i * LANES, count))
            for i, total in enumerate(totals):
                out.store(matrix * width + column + i * LANES, total.by_lane(height if averages else None), count)


def softmax(steps: list[Step], result: Result, x: Tensor) -> None:
    """Along the last axis. The result has to be float32, since the weights wait in it."""
    steps.append(_softmax(math.prod(x.dims[:-1]), 16 * x.dims[-1], contiguous(steps, x), result.by_rows()))


@kernel
def _softmax(start: Term, stop: Term, x: Pointer, ending: Ending) -> None:
    width = ending.width
    for row in loop(start, stop):
        source, line, peaks, sums = x + row * width, ending.at(row), _Total(_PEAK), _Total(SUM)
        for column, count in vectors(0, width, ending.is_ragged):
            peaks.include(source.load(column, count), count)
        peak = peaks.overall()
        for column, count in vectors(0, width, ending.is_ragged):
            line.out.store(column, weights := exp(source.load(column, count) - peak), count)
            sums.include(weights, count)
        total = sums.overall()
        for column, count in vectors(0, width, ending.is_ragged):
            line.finish(column, line.out.load(column, count) / total, count)


def normalize(steps: list[Step], result: Result, x: Tensor, epsilon: float, centres: bool) -> None:
    """Each row over its root mean square; if it `centres`, once its mean is taken away."""
    arguments = contiguous(steps, x), number(epsilon), result.by_rows()
    steps.append(_normalize(math.prod(x.dims[:-1]), 8 * x.dims[-1], *arguments, centres=centres))


@kernel
def _normalize(start: Term, stop: Term, x: Pointer, epsilon: Pointer, ending: Ending, *, centres: bool) -> None:
    width = ending.width
    for row in loop(start, stop):
        source, line, sums, squares = x + row * width, ending.at(row), _Total(SUM), _Total(SUM)
        for column, count in vectors(0, width, ending.is_ragged) if centres else ():
            sums.include(source.load(column, count))
        mean = sums.overall(width) if centres else 0
        for column, count in vectors(0, width, ending.is_ragged):
            centred = source.load(column, count) - mean
            squares.include(centred * centred, count)
        deviation = sqrt(squares.overall(width) + epsilon[0])
        for column, count in vectors(0, width, ending.is_ragged):
            line.finish(column, (source.load(column, count) - mean) / deviation, count)
