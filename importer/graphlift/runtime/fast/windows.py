"""Ops on sliding windows, with the channels last and any number of spatial axes."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from graphlift.ops.nn.windows import Window
from graphlift.runtime.fast.formulas import Ending, Formula, Line, Result
from graphlift.runtime.fast.functions import maximum, multiply_add
from graphlift.runtime.fast.language import FLOAT, Term, Variable, as_term, at_most, choose, loop
from graphlift.runtime.fast.pointers import Pointer, offset_of, spans, unravel, vectors
from graphlift.runtime.fast.pointwise import contiguous, copy, number, padded, pointwise
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.sizes import example_of, parts
from graphlift.runtime.fast.steps import Step, kernel
from graphlift.runtime.fast.tensors import Tensor


def windows_of(steps: list[Step], x: Tensor, window: Window) -> Tensor:
    """[batch, *windows, *taps, channels], as a view of `x` once that is padded with zeros."""
    lengths, axes = x.dims[1:-1], range(window.rank)
    x = padded(steps, x, window.arrange((0, 0), map(window.reach, axes, lengths), (0, 0)), number(0))
    x = contiguous(steps, x)
    moves = [stride * step for stride, step in zip(x.strides[1:], window.strides)]
    taps = [stride * gap for stride, gap in zip(x.strides[1:], window.dilations)]
    dims = x.dims[0], *map(window.count, axes, lengths), *window.size, x.dims[-1]
    return x.viewed(dims, [x.strides[0], *moves, *taps, 1])


def add_patches(steps: list[Step], out: Tensor, patches: Tensor, window: Window) -> None:
    """The reverse of `windows_of`, for windows with no padding: each tap is added where it would be read."""
    counts = patches.dims[1 : 1 + window.rank]
    covers = window.size == window.strides and set(window.dilations) == {1}
    covers = covers and all(count * taps == length for count, taps, length in zip(counts, window.size, out.dims[1:]))
    if not covers:
        copy(steps, number(0), out)
    for taps in itertools.product(*map(range, window.size)):
        source, target = patches, out
        for axis, tap in enumerate(taps):
            source = source.sliced(1 + window.rank + axis, tap, 1)
            target = target.sliced(1 + axis, tap * window.dilations[axis], counts[axis], window.strides[axis])
        source = source.viewed(target.dims, [*source.strides[: 1 + window.rank], source.strides[-1]])
        pointwise(steps, Result(target, operands=[source]) if covers else Result(target, _ADDITION, [target, source]))


_ADDITION = Formula((Line("add", (1, 2), "float32"),))


class _Geometry(NamedTuple):
    lengths: Any  # of the data
    strides: Any  # in memory, of the batch and each spatial axis
    before: Any  # the padding
    counts: Any  # of the batch, and of the windows along each axis


def by_channel(steps: list[Step], result: Result, x: Tensor, window: Window, how: str, w: Tensor | None = None) -> None:
    """Combines each channel's own taps: `how` is "max", "sum", or "product" for a sum of products with `w`."""
    x, counts = contiguous(steps, x), result.out.dims[:-1]
    before = [window.pads(axis, length)[0] for axis, length in enumerate(x.dims[1:-1])]
    geometry = _Geometry(x.dims[1:-1], x.strides[:-1], before, counts)
    filler = Tensor.of(np.full(x.dims[-1], -np.inf if how == "max" else 0, np.float32))
    pixels = min((8, 7), key=lambda pixels: parts(example_of(counts[-1]), pixels) * pixels)
    items, cost = math.prod(counts[:-1]) * parts(counts[-1], pixels), pixels * x.dims[-1] * math.prod(window.size) // 2
    motion = {"size": window.size, "strides": window.strides, "dilations": window.dilations}
    filters = w and contiguous(steps, w)
    steps.append(
        _by_channel(items, cost, x, geometry, filler, filters, result.by_rows(), how=how, pixels=pixels, **motion)
    )


@kernel
def _by_channel(
    start: Term,
    stop: Term,
    x: Pointer,
    geometry: _Geometry,
    filler: Pointer,
    w: Pointer | None,
    ending: Ending,
    *,
    how: str,
    pixels: int,
    size: tuple[int, ...],
    strides: tuple[int, ...],
    dilations: tuple[int, ...],
) -> None:
    """An item is so many `pixels` of one line of the result. Their windows overlap, and share what they load."""
    lines, length, channels = math.prod(size[:-1]), geometry.counts[-1], ending.width
    readers: dict[int, list[tuple[int, int]]] = {}  # of each column of the data: which pixels, by which of their taps
    for pixel, tap in itertools.product(range(pixels), range(size[-1])):
        readers.setdefault(pixel * strides[-1] + tap * dilations[-1], []).append((pixel, tap))
    columns = sorted(readers)
    sources, results = Pointer.to_scratch(lines * len(columns), "int64"), Pointer.to_scratch(pixels * LANES)

    def find_sources(image: Term, corner: list[Term]) -> None:
        for line in loop(lines):
            place = [at + tap * gap for at, tap, gap in zip(corner, unravel(line, size[:-1]), dilations)]
            is_inside = as_term(True, "i1")
            for at, limit in zip(place, geometry.lengths):
                is_inside &= at.is_below(limit)
            row = x + offset_of([image, *place], geometry.strides[:-1])
            limit = choose(is_inside, geometry.lengths[-1], 0)
            for i, column in enumerate(corner[-1] + column for column in columns):
                source = choose(column.is_below(limit), (row + column * channels).address, filler.address)
                sources[line * len(columns) + i] = source

    def combine(channel: Term, count: Term | None) -> None:
        totals = [Variable(as_term(-math.inf if how == "max" else 0, FLOAT, LANES)) for _ in range(pixels)]
        for line in loop(lines):
            taps = range(size[-1])
            weights = [w.load((line * size[-1] + tap) * channels + channel, count) if w else 1 for tap in taps]
            for i, column in enumerate(columns):
                data = Pointer(sources[line * len(columns) + i], "float32").load(channel, count)
                for pixel, tap in readers[column]:
                    total = totals[pixel].value
                    totals[pixel].value = (
                        maximum(total, data) if how == "max" else multiply_add(data, weights[tap], total)
                    )
        for pixel, variable in enumerate(totals):
            results.store(pixel * LANES, variable.value)

    for line, first, last in spans(start, stop, parts(length, pixels)):
        (image, *place), target = unravel(line, geometry.counts[:-1]), ending.at(line * length)
        for left in loop(first * pixels, last * pixels, pixels):
            find_sources(image, [at * step - pad for at, step, pad in zip([*place, left], strides, geometry.before)])
            for channel, count in vectors(0, channels, ending.is_ragged):
                combine(channel, count)
                for done in loop(at_most(length - left, pixels)):
                    target.below(left + done).finish(channel, results.load(done * LANES), count)
