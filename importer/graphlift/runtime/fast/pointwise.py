"""Kernels that compute nothing of their own: a formula alone, copying, padding and gathering."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.runtime.fast.formulas import Ending, Result
from graphlift.runtime.fast.language import Term, at_most, choose, loop, when
from graphlift.runtime.fast.pointers import Pointer, spans, unravel, vectors
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.sizes import Length, example_of, parts
from graphlift.runtime.fast.steps import REFUSAL, Step, kernel
from graphlift.runtime.fast.tensors import Tensor, merged


def pointwise(steps: list[Step], result: Result) -> None:
    if result.out.size == 0:
        return
    dims, strides = merged(result.out.dims, *(x.strides for x in result.tensors))
    if len(dims) > 1 and example_of(dims[-1]) < min(LANES // 2, example_of(dims[-2])):  # rows too short for a vector
        dims, *strides = ((*axes[:-2], axes[-1], axes[-2]) for axes in (dims, *strides))
    items = math.prod(dims[:-1]) * parts(dims[-1], LANES)
    steps.append(_pointwise(items, LANES * (1 + len(result.formula.lines)), result.ending(dims, strides)))


@kernel
def _pointwise(start: Term, stop: Term, ending: Ending) -> None:
    """An item is a vector."""
    for row, first, last in spans(start, stop, parts(ending.width, LANES)):
        line = ending.at(row)
        for column, count in vectors(first * LANES, at_most(last * LANES, ending.width), ending.is_ragged):
            line.finish(column, None, count)


def copy(steps: list[Step], source: Tensor, target: Tensor) -> Tensor:
    pointwise(steps, Result(target, operands=[source]))
    return target


def contiguous(steps: list[Step], x: Tensor) -> Tensor:
    return x if x.is_contiguous else copy(steps, x, Tensor.new(x.dims, x.dtype))


def reshaped(steps: list[Step], x: Tensor, dims: Sequence[Length]) -> Tensor:
    return x.reshaped(dims) or reshaped(steps, contiguous(steps, x), dims)


def in_rows(steps: list[Step], x: Tensor) -> Tensor:
    """`x`, with neighbours along the last axis as neighbours in memory."""
    return x if x.strides[-1] == 1 else contiguous(steps, x)


def number(value: float, dtype: str = "float32") -> Tensor:
    return Tensor.of(np.array(value, dtype))


def padded(steps: list[Step], x: Tensor, widths: Sequence[Sequence[Length]], filler: Tensor) -> Tensor:
    """`x` with `widths[axis] = (before, after)` more elements. A negative width crops."""
    dims = [before + dim + after for dim, (before, after) in zip(x.dims, widths)]
    inside = out = Tensor.new(dims, x.dtype)
    for axis, (before, after) in enumerate(widths):
        kept = x.dims[axis] + min(before, 0) + min(after, 0)
        if kept <= 0:
            return copy(steps, filler, out)
        x, before = x.sliced(axis, 0 - min(before, 0), kept), max(before, 0)
        copy(steps, filler, inside.sliced(axis, 0, before))
        copy(steps, filler, inside.sliced(axis, before + kept, max(after, 0)))
        inside = inside.sliced(axis, before, kept)
    if all(before <= 0 and after <= 0 for before, after in widths):
        return x
    copy(steps, x, inside)
    return out


def gather(steps: list[Step], result: Result, x: Tensor, indices: Tensor, axis: int, wraps: bool) -> None:
    """Along an axis that is not the last."""
    grid = math.prod(x.dims[:axis]), indices.size, math.prod(x.dims[axis + 1 : -1])
    arguments = contiguous(steps, x), x.dims[axis], contiguous(steps, indices), grid, result.by_rows(), REFUSAL
    steps.append(_gather(math.prod(grid), x.dims[-1], *arguments, wraps=wraps))


@kernel
def _gather(
    start: Term,
    stop: Term,
    x: Pointer,
    length: Term,
    indices: Pointer,
    grid: Any,
    ending: Ending,
    refusal: Pointer,
    *,
    wraps: bool,
) -> None:
    """An item is a row of the result. The `grid` counts those before the axis, along it and after it."""
    for group, first, last in spans(start, stop, grid[2]):
        outer, position = unravel(group, grid[:2])
        index = indices.read_index(position)
        index = choose(index < 0, index + length, index) if wraps else index
        with when((index < 0) | (index >= length), rarely=True):
            refusal[0] = 1
        with when((index >= 0) & (index < length)):
            for inner in loop(first, last):
                source = x + ((outer * length + index) * grid[2] + inner) * ending.width
                line = ending.at(group * grid[2] + inner)
                for column, count in vectors(0, ending.width, ending.is_ragged):
                    line.finish(column, source.load(column, count), count)
