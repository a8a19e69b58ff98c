"""Matrix products, and convolutions as products with a view of the windows.

BLAS repacks the weights on every call and needs the windows copied out, and its idle threads spin on the cores that the
other kernels need. Here the weights are packed once, and a tile of the result stays in registers while it is summed.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from graphlift.runtime.fast.formulas import Ending, Formula, Line, Result
from graphlift.runtime.fast.functions import multiply_add, multiply_add_pairs
from graphlift.runtime.fast.language import FLOAT, INT, Term, Variable, as_term, at_most, loop, when
from graphlift.runtime.fast.panels import HEIGHTS, Panels, unpacked_nibbles
from graphlift.runtime.fast.pointers import Pointer, offset_of, spans, unravel, vectors
from graphlift.runtime.fast.pointwise import in_rows, pointwise
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.sizes import Length, computed, example_of, parts
from graphlift.runtime.fast.steps import Step, kernel
from graphlift.runtime.fast.tensors import Tensor, merged

_MOST_ROWS = 264  # in a block, all of which meet one panel before the next
_CACHE = 1 << 15  # elements of the weights that stay in the cache from one block to the next
_PIECE = 1024  # terms that are added one after another
LONGEST = _PIECE**2  # terms in a sum, from which on even its pieces would drift
_AHEAD = 512  # elements, by which the cache is asked for weights before they are needed


class Grid(NamedTuple):
    """Places in a tensor, numbered in order."""

    dims: Any
    strides: Any

    @classmethod
    def of(cls, dims: Sequence[Length], strides: Sequence[Length]) -> Grid:
        fewer, (steps,) = merged(dims, strides)
        return cls(fewer, steps)

    def offset(self, index: Term) -> Any:
        return offset_of(unravel(index, self.dims), self.strides)


class Depth(NamedTuple):
    """The terms of one sum: a run of `length` neighbours at each of the `runs`."""

    runs: Grid
    length: Any
    is_long: bool = False  # the sum is added in pieces, so that it does not drift


def product(steps: list[Step], result: Result, x: Tensor, panels: Panels, depth_axes: int = 1) -> None:
    """The last `depth_axes` of `x` are summed over. Its other axes broadcast to the rows of the result."""
    x = in_rows(steps, x)
    leading, ending, weights = result.out.dims[:-1], result.by_rows(), panels.tensor
    x = x.broadcast([*leading, *x.dims[-depth_axes:]])
    places = Grid.of(leading, x.strides[:-depth_axes])
    dims, strides = Grid.of(x.dims[-depth_axes:], x.strides[-depth_axes:])
    depth = Depth(Grid(dims[:-1], strides[:-1]), dims[-1]) if strides[-1] == 1 else Depth(Grid(dims, strides), 1)
    if panels.block:
        depth = Depth(Grid([x.dims[-1] // panels.block], [panels.block]), panels.block)
    depth = depth._replace(is_long=math.prod(x.dims[-depth_axes:]) > _PIECE and x.dtype == "float32")
    # A matrix is a stretch of rows that share their weights, and that the ending can step through.
    if len(weights.dims) > 3:
        height = leading[-1]
        batch = weights.viewed(weights.dims[:-3], weights.strides[:-3]).broadcast(leading[:-1])
        matrices = Grid.of(batch.dims, batch.strides)
    else:
        height, matrices = ending.rows[-1], Grid((), ())
    tile_height, (count, terms, width) = HEIGHTS[panels.vectors], weights.dims[-3:]
    most = 48 if example_of(count * terms * width) <= _CACHE else _MOST_ROWS
    block = parts(parts(height, parts(height, most)), tile_height) * tile_height
    items = math.prod(leading) // height * parts(height, block) * count
    cost = computed(min, block + 2, height + 2) * (math.prod(x.dims[-depth_axes:]) + 8) * width // 4
    arguments = x, places, depth, weights, matrices, weights.strides[-3], height, block, ending
    steps.append(_product(items, cost, *arguments, across=panels.vectors, kind=panels.kind))


@kernel
def _product(
    start: Term,
    stop: Term,
    x: Pointer,
    places: Grid,
    depth: Depth,
    panels: Pointer,
    matrices: Grid,
    panel_size: Term,
    height: Term,
    block: Term,
    ending: Ending,
    *,
    across: int,
    kind: str,
) -> None:
    """An item is one block of a matrix's rows times one panel, which is `across` vectors wide."""
    width, tile_height = across * LANES, HEIGHTS[across]
    offsets = Pointer.to_scratch(_MOST_ROWS + tile_height, "int64")
    sums = Pointer.to_scratch(tile_height * width, x.dtype)
    for part, first_panel, last_panel in spans(start, stop, parts(ending.width, width)):
        matrix, top = part // parts(height, block), part % parts(height, block) * block
        first_row, rows = matrix * height + top, at_most(height - top, block)
        for row in loop(parts(rows, tile_height) * tile_height):  # those past the end repeat the last
            offsets[row] = places.offset(first_row + at_most(row, rows - 1))
        corner = ending.at(first_row)
        for panel in loop(first_panel, last_panel):
            weights, left = panels + (matrices.offset(matrix) + panel * panel_size), panel * width
            for row in loop(0, rows, tile_height):
                count = at_most(rows - row, tile_height)
                for fitted in tile_heights(count, tile_height):
                    sources = [x + offsets[row + i] for i in range(fitted)]
                    tile(sources, depth, weights, across, kind, sums, width)
                for column, lanes in vectors(left, at_most(left + width, ending.width), ending.is_ragged):
                    for i in loop(count):
                        corner.below(row + i).finish(column, sums.load(i * width + column - left), lanes)


def tile_heights(count: Term, most: int) -> Iterator[int]:
    """Writes a branch for each of a few heights, of which the least that covers `count` rows is taken."""
    heights = [height for height in (1, 2, 4) if height < most] + [most]
    for lower, height in zip([0, *heights], heights):
        with when((count > lower) & (count <= height)):
            yield height


def tile(
    rows: Sequence[Pointer], depth: Depth, panel: Pointer, across: int, kind: str, out: Pointer, stride: Any
) -> None:
    """Stores `rows` times `panel` in rows of `out`."""
    # An addition has to wait for the last one to the same sum, so a low tile keeps several sums for each result.
    ways = max(8 // (len(rows) * across), 1)
    sums, held = _Sums(len(rows), across, ways, kind), Variable(0)
    if depth.is_long:
        sums.store(out, stride)
    for run in loop(math.prod(depth.runs.dims)):
        sources = [row + depth.runs.offset(run) for row in rows]
        for count, terms in _pieces(panel, run, depth, across, ways, kind):
            for k, way, factors in terms:
                sums.add(way % ways, [source + k for source in sources], factors)
            if depth.is_long:
                held.value += count
                with when(held.value >= _PIECE):
                    sums.store(out, stride, adds=True)
                    sums.clear()
                    held.value = 0
    sums.store(out, stride, adds=depth.is_long)


class _Sums:
    """A tile in registers, in one copy for each of the `ways`."""

    def __init__(self, rows: int, across: int, ways: int, kind: str) -> None:
        element = INT if kind == "pairs" else FLOAT
        self._add_product: Callable[..., Term] = multiply_add_pairs if kind == "pairs" else multiply_add
        places = itertools.product(range(rows), range(across))
        self._totals = {place: [Variable(as_term(0, element, LANES)) for _ in range(ways)] for place in places}

    def add(self, way: int, numbers: Sequence[Pointer], factors: Sequence[Term]) -> None:
        for (row, column), totals in self._totals.items():
            number = as_term(numbers[row][0], lanes=LANES)
            totals[way].value = self._add_product(number, factors[column], totals[way].value)

    def clear(self) -> None:
        for total in itertools.chain(*self._totals.values()):
            total.value = 0

    def store(self, out: Pointer, stride: Any, adds: bool = False) -> None:
        for (row, column), (first, *others) in self._totals.items():
            place, total = row * stride + column * LANES, sum((other.value for other in others), first.value)
            out.store(place, total + out.load(place) if adds else total)


# Writes a loop over some rows of a panel, and yields each row's number, the way that it belongs to, and its weights.
Rows: TypeAlias = Iterator[tuple[Term, int, list[Term]]]


def _pieces(panel: Pointer, run: Term, depth: Depth, across: int, ways: int, kind: str) -> Iterator[tuple[Term, Rows]]:
    """The parts of one run, each with its length."""
    if kind == "nibbles":
        yield depth.length, unpacked_nibbles(panel, run, depth.length, across)
        return
    weights = panel + run * depth.length * across * LANES
    for start in loop(0, depth.length, _PIECE) if depth.is_long else [as_term(0)]:
        count = at_most(depth.length - start, _PIECE) if depth.is_long else depth.length
        yield count, _plain_rows(weights, start, count, across, ways)


def _plain_rows(weights: Pointer, start: Term, count: Term, across: int, ways: int) -> Rows:
    """Each way has a stretch of the panel to itself, since memory delivers several streams sooner than one."""

    def loaded(row: Term) -> list[Term]:
        for line in range(0, across * LANES, 16) if ways == 1 else ():
            weights.prefetch(row * across * LANES + line + _AHEAD)
        return [weights.load((row * across + j) * LANES) for j in range(across)]

    for step in loop(start, start + (stretch := count // ways)):
        for way in range(ways):
            yield (row := way * stretch + step), way, loaded(row)
    for row in loop(start + ways * stretch, start + count) if ways > 1 else ():
        yield row, 0, loaded(row)


def centred_pairs(steps: list[Step], codes: Tensor, zero: Tensor) -> Tensor:
    """`codes - zero` as int16, with each two neighbours along the last axis as one element."""
    centred = Tensor.new(codes.dims, "int16")
    pointwise(steps, Result(centred, Formula((Line("subtract", (1, 2), "int16"),)), [codes, zero]))
    pairs = Tensor.new([*codes.dims[:-1], codes.dims[-1] // 2], "int32")
    return Tensor(centred.buffer, "int32", pairs.dims, pairs.strides)
