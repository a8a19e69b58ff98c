"""3×3 convolutions by Winograd's F(2×2, 3×3), which takes 16 multiplications for four results instead of 36.

Its transforms only add, subtract and halve, and each result depends on its own window alone. It rounds about as much as
the plain sum does, but differently. Larger tiles would be quicker still, at ten times the error.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.ir import Array
from graphlift.ops.nn.windows import Window
from graphlift.runtime.fast.formulas import Ending, Result
from graphlift.runtime.fast.functions import across
from graphlift.runtime.fast.language import FLOAT, Term, Variable, as_term, at_most, loop, when
from graphlift.runtime.fast.panels import packed
from graphlift.runtime.fast.pointers import Pointer, offset_of, unravel, vectors
from graphlift.runtime.fast.pointwise import contiguous, number, padded
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.products import product
from graphlift.runtime.fast.sizes import Length, example_of, parts
from graphlift.runtime.fast.steps import REFUSAL, Step, kernel
from graphlift.runtime.fast.tensors import Tensor

# With less, the transforms and the larger weights cost more than is saved.
_FEWEST_CHANNELS, _FEWEST_PIXELS = 48, 144


def pays(result: Result, w: Array, window: Window) -> bool:
    is_plain = (window.size, window.strides, window.dilations) == ((3, 3), (1, 1), (1, 1))
    is_wide = all(channels >= _FEWEST_CHANNELS and channels % LANES == 0 for channels in w.shape[-2:])
    return is_plain and is_wide and example_of(math.prod(result.out.dims[:-1])) >= _FEWEST_PIXELS


def convolve(steps: list[Step], result: Result, x: Tensor, w: Array, window: Window) -> None:
    (batch, height, width, writes), reads = result.out.dims, w.shape[-2]
    grid = batch, parts(height, 2), parts(width, 2)
    pads = [window.pads(axis, length) for axis, length in enumerate(x.dims[1:3])]
    whole_tiles = [(before, after + count % 2) for (before, after), count in zip(pads, (height, width))]
    x = contiguous(steps, padded(steps, x, [(0, 0), *whole_tiles, (0, 0)], number(0)))
    tiles = math.prod(grid)
    data, sums = _transformed(tiles, reads), _transformed(tiles, writes)
    steps.append(_transform(tiles, 32 * reads, x, x.strides[:3], grid, data, data.strides[:2]))
    product(steps, Result(sums), data, packed(w, _transformed_filters))
    steps.append(_restore(tiles, 32 * writes, sums, sums.strides[:2], grid, (height, width), result.by_rows(), REFUSAL))


def _transformed(tiles: Length, channels: int) -> Tensor:
    """[16, tiles, channels], stored tile by tile. The gaps keep those from competing for one place in the cache."""
    return Tensor.new([tiles, 16 * channels + 16]).viewed([16, tiles, channels], [channels, 16 * channels + 16, 1])


def _in_both_axes(transform: Callable[..., Sequence[Any]], rows: Sequence[Sequence[Any]]) -> list[Any]:
    columns = [transform(*column) for column in zip(*rows)]
    return [x for row in zip(*columns) for x in transform(*row)]


def _transformed_filters(w: Array) -> Array:
    return np.stack(_in_both_axes(lambda a, b, c: (a, (a + c + b) / 2, (a + c - b) / 2, c), list(w)))


@kernel
def _transform(start: Term, stop: Term, x: Pointer, strides: Any, grid: Any, out: Pointer, steps: Any) -> None:
    """An item is a tile of 4×4 pixels."""
    channels = steps[0]
    for tile in loop(start, stop):
        image, row, column = unravel(tile, grid)
        corner, target = x + offset_of([image, 2 * row, 2 * column], strides), out + tile * steps[1]
        for channel, _ in vectors(0, channels, may_be_ragged=False):
            pixels = [[corner.load(i * strides[1] + j * strides[2] + channel) for j in range(4)] for i in range(4)]
            for k, vector in enumerate(_in_both_axes(lambda a, b, c, d: (a - c, b + c, c - b, b - d), pixels)):
                target.store(k * channels + channel, vector)


@kernel
def _restore(
    start: Term, stop: Term, sums: Pointer, steps: Any, grid: Any, lengths: Any, ending: Ending, refusal: Pointer
) -> None:
    """An item is a tile of 2×2 results. The transforms turn an infinity into NaN, so NumPy gets such data."""
    (height, width), results = lengths, Pointer.to_scratch(4 * LANES)
    zeros = Variable(as_term(0, FLOAT, LANES))  # for as long as all results are finite
    for tile in loop(start, stop):
        (image, row, column), source = unravel(tile, grid), sums + tile * steps[1]
        for channel, _ in vectors(0, ending.width, may_be_ragged=False):
            terms = [[source.load((4 * i + j) * steps[0] + channel) for j in range(4)] for i in range(4)]
            pixels = _in_both_axes(lambda a, b, c, d: (a + b + c, b - c - d), terms)
            zeros.value += sum(pixels[1:], pixels[0]) * 0
            for position, vector in enumerate(pixels):
                results.store(position * LANES, vector)
            for i in loop(at_most(height - 2 * row, 2)):
                line = ending.at((image * height + 2 * row + i) * width + 2 * column)
                for j in loop(at_most(width - 2 * column, 2)):
                    line.below(j).finish(channel, results.load((2 * i + j) * LANES), None)
    with when(across(zeros.value, Term.__add__).differs(0), rarely=True):
        refusal[0] = 1
