"""The right side of a product, cut into panels of a few columns, and stored in the order that a tile reads them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from graphlift.ir import Array
from graphlift.runtime.buffers import aligned
from graphlift.runtime.fast.formulas import Result, Walk
from graphlift.runtime.fast.functions import cast
from graphlift.runtime.fast.language import Term, at_least, at_most, loop, when
from graphlift.runtime.fast.pointers import Pointer, unravel
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.sizes import Length, example_of, parts
from graphlift.runtime.fast.steps import Step, kernel
from graphlift.runtime.fast.tensors import Buffer, Tensor

# The rows of a tile for each width in vectors, the best first: as many sums as the registers hold.
HEIGHTS = {4: 6, 3: 8, 2: 8, 1: 8} if LANES == 16 else {2: 6, 3: 4, 1: 8}


class Panels(NamedTuple):
    tensor: Tensor  # [*batch, panel, depth, column]
    # Or "pairs", where an element is two int16 from neighbouring rows, or "nibbles", as for `nibble_product`.
    kind: str = "floats"
    block: int = 0  # rows of nibbles that share a scale

    @property
    def vectors(self) -> int:
        return int(self.tensor.dims[-1] // LANES)


def _width_for(columns: int) -> int:
    """The columns in a panel: those of the best tile, unless much of the last panel would be empty."""

    def cost(vectors: int) -> float:
        return float(parts(columns, vectors * LANES) * vectors * (1.3 if vectors == 1 else 1))

    least = min(map(cost, HEIGHTS))
    return LANES * next(vectors for vectors in HEIGHTS if cost(vectors) <= 1.1 * least)


_kept = WeakValueDictionary[Hashable, Buffer]()  # shared by the programs that hold them


def packed(weights: Array, arrange: Callable[..., Array], *settings: Hashable, kind: str = "floats") -> Panels:
    """The constant matrices `arrange(weights, *settings)`, which are [*batch, depth, columns]."""
    key = weights.ctypes.data, weights.shape, weights.strides, weights.dtype, arrange, *settings
    if (buffer := _kept.get(key)) is None:
        panels = _in_panels(arrange(weights, *settings))
        buffer = _kept[key] = Buffer(panels.nbytes, panels, weights)
    assert buffer.array is not None
    layout = Tensor.of(buffer.array)
    return Panels(Tensor(buffer, layout.dtype, layout.dims, layout.strides), kind)


def _in_panels(matrices: Array) -> Array:
    *batch, depth, columns = matrices.shape
    width = _width_for(columns)
    dims = *batch, parts(columns, width), depth, width
    panels = aligned(4 * math.prod(dims)).view(matrices.dtype).reshape(dims)
    panels[..., -1, :, :] = 0
    for panel, start in enumerate(range(0, columns, width)):
        panels[..., panel, :, : columns - start] = matrices[..., start : start + width]
    return panels


def as_matrix(weights: Array) -> Array:
    return weights.reshape(-1, weights.shape[-1])


def as_pairs(codes: Array, zeros: tuple[int, ...]) -> Array:
    """Integer weights less the zero point of each column, or of all."""
    centred = codes.astype(np.int16) - np.array(zeros, np.int16)
    return np.stack([centred[::2], centred[1::2]], -1).view(np.int32)[..., 0]


def unpacked_nibbles(words: Pointer, index: Term, block: Term, across: int) -> Iterator[tuple[Term, int, list[Term]]]:
    """Writes a loop over one block of a panel. Yields each row, its place in its word, and its weights as floats."""
    words += index * (2 + block // 8) * across * LANES
    scales, zeros = (
        [words.viewed("float32").load((row * across + j) * LANES) for j in range(across)] for row in (0, 1)
    )
    for word in loop(block // 8):
        loaded = [words.load(((2 + word) * across + j) * LANES) for j in range(across)]
        for place in range(8):
            codes = [cast((x >> 4 * place) & 15, "float32") for x in loaded]
            yield word * 8 + place, place, [(code - zero) * scale for code, zero, scale in zip(codes, zeros, scales)]


def packed_in_each_run(steps: list[Step], matrices: Tensor) -> Panels:
    *batch, depth, columns = matrices.dims
    width = LANES * next(iter(HEIGHTS)) if example_of(columns) > 2 * LANES else 2 * LANES
    out = Tensor.new([*batch, count := parts(columns, width), depth, width])
    source = Result(matrices).ending(matrices.dims, [matrices.strides]).out
    grid: list[Length] = [*batch, count]
    steps.append(_pack(math.prod(grid), depth * width, source, grid, depth, columns, out, width=width))
    return Panels(out)


@kernel
def _pack(
    start: Term, stop: Term, source: Walk, grid: Any, depth: Term, columns: Term, out: Pointer, *, width: int
) -> None:
    """An item is a panel."""
    for item in loop(start, stop):
        *batch, panel = unravel(item, grid)
        for offset in range(0, width, LANES):
            column = panel * width + offset
            # A vector that lies wholly past the end repeats the last column.
            first, left = at_most(column, columns - 1), at_least(columns - column, 1)
            for test, count in ((left >= LANES, None), (left < LANES, left)):
                with when(test):
                    for row in loop(depth):
                        out.store((item * depth + row) * width + offset, source.moved([*batch, row]).load(first, count))
