"""Reading and writing the diagonals of matrices."""

from __future__ import annotations

from typing import NamedTuple

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import END, check, count_to, flat, provided, scalar, vector


class _Band(NamedTuple):
    """How TensorFlow packs the diagonals `low` to `high` of a matrix: one to a row, the highest first."""

    low: int
    high: int
    rows: Value
    columns: Value
    align: str  # where a short diagonal lies in its row: above the main one, then below it

    def length(self, number: Value) -> Value:
        return ops.minimum(self.rows + ops.minimum(number, 0), self.columns - ops.maximum(number, 0))

    @property
    def width(self) -> Value:
        return ops.minimum(self.rows + min(self.high, 0), self.columns - max(self.low, 0))

    @property
    def dims(self) -> Value:
        return vector([self.high - self.low + 1] if self.high > self.low else [], self.width)

    def offset(self, number: Value) -> Value | int:
        if self.low == self.high:
            return 0
        above, below = (int(side == "RIGHT") for side in self.align.split("_"))
        return (self.width - self.length(number)) * ops.where(number >= 0, above, below)

    def inside(self, x: Value) -> Value:
        """`x`, provided that the matrix has these diagonals."""
        for number in {self.low, self.high} - {0}:
            x = provided(x, (number > -self.rows) & (number < self.columns), f"there is no diagonal {number}")
        return x


def _range(k: Value | None) -> tuple[int, int]:
    numbers = [0] if k is None else k.require("k").ravel().tolist()
    check(len(numbers) in (1, 2) and numbers[0] <= numbers[-1], f"k is {numbers}, which is no range of diagonals")
    return numbers[0], numbers[-1]


def _band_of(x: Value, k: Value | None, align: str) -> _Band:
    check(x.shape is None or x.rank >= 2, f"{x.type} holds no matrices")
    return _Band(*_range(k), ops.shape(x)[-2], ops.shape(x)[-1], align)


def _picked(x: Value, inner: int, places: Value, is_there: Value, filler: Value | None) -> Value:
    """From each block of the last `inner` axes of `x`, the elements at `places`; `filler` where there are none."""
    batch, count = ops.shape(x)[:-inner], ops.reduce_prod(ops.shape(x)[-inner:])
    last = ops.fill(vector(batch, 1), dtypes.zeros((), x.dtype) if filler is None else filler, dtype=x.dtype)
    elements = ops.concat(ops.reshape(x, vector(batch, count)), last, axis=-1)
    return ops.gather(elements, ops.where(is_there, places, count), axis=-1, wrap=False)


def _unpacked(diagonals: Value, band: _Band, filler: Value | None) -> tuple[Value, Value]:
    """The matrices that have these diagonals, and a mask of the band."""
    row, column = count_to(band.rows)[:, None], count_to(band.columns)
    number = column - row
    places = (band.high - number) * band.width + ops.minimum(row, column) + band.offset(number)
    in_band, inner = (number >= band.low) & (number <= band.high), 1 + (band.high > band.low)
    return _picked(diagonals, inner, places, in_band, filler), in_band


@tensorflow.op("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def diagonals_of(x: Value, k: Value | None = None, filler: Value | None = None, *, align: str = "LEFT_LEFT") -> Value:
    band = _band_of(x, k, align)
    number = ops.constant(band.low) if band.low == band.high else ops.arange(band.high, band.low - 1, -1)[:, None]
    step = count_to(band.width) - band.offset(number)
    places = (step - ops.minimum(number, 0)) * band.columns + step + ops.maximum(number, 0)
    return _picked(band.inside(x), 2, places, (step >= 0) & (step < band.length(number)), filler)


@tensorflow.op("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def with_diagonals(x: Value, diagonals: Value, k: Value | None = None, *, align: str = "LEFT_LEFT") -> Value:
    band = _band_of(x, k, align)
    wanted = vector(ops.shape(x)[:-2], band.dims)
    check(diagonals.rank == wanted.length(0), f"diagonals of {diagonals.type} do not fit {x.type}")
    diagonals = provided(diagonals, ops.equal(ops.shape(diagonals), wanted), "the diagonals do not fit the matrices")
    matrices, in_band = _unpacked(diagonals, band, None)
    return ops.where(in_band, matrices, band.inside(x))


@tensorflow.op("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def from_diagonals(
    diagonals: Value,
    k: Value | None = None,
    rows: Value | None = None,
    columns: Value | None = None,
    filler: Value | None = None,
    *,
    align: str = "LEFT_LEFT",
) -> Value:
    (low, high), dims = _range(k), ops.shape(diagonals)
    if high > low:
        diagonals = provided(diagonals, ops.equal(dims[-2], high - low + 1), "k does not match the number of diagonals")
    least = vector(dims[-1] - min(high, 0), dims[-1] + max(low, 0))
    sizes = vector(-1 if rows is None else rows, -1 if columns is None else columns)
    is_open = ops.equal(sizes, -1)
    sizes = ops.where(ops.reduce_min(is_open), ops.reduce_max(least), ops.where(is_open, least, sizes))
    fits = (sizes >= least) & ops.reduce_max(ops.equal(sizes, least))
    diagonals = provided(diagonals, fits, "the numbers of rows and columns do not fit the diagonals")
    return _unpacked(diagonals, _Band(low, high, sizes[0], sizes[1], align), filler)[0]


@tensorflow.op("Diag")
def diagonal_tensor(x: Value) -> Value:
    check(x.shape != (), "a scalar is no diagonal")
    return ops.reshape(from_diagonals(flat(x)), vector(ops.shape(x), ops.shape(x)))


@tensorflow.op("DiagPart")
def tensor_diagonal(x: Value) -> Value:
    check(x.rank and x.rank % 2 == 0, f"{x.type} has no diagonal: its rank must be even")
    half, other = ops.shape(x)[: x.rank // 2], ops.shape(x)[x.rank // 2 :]
    x, count = provided(x, ops.equal(half, other), "the two halves of the shape differ"), ops.reduce_prod(half)
    return ops.reshape(ops.gather(flat(x), count_to(count) * (count + 1), wrap=False), half)


@tensorflow.op("MatrixBandPart", to=ops.band)
def band_part(x: Value, below: Value, above: Value) -> Value:
    """A negative count keeps all diagonals on its side."""
    low, high = (ops.where(count < 0, END, scalar(count).astype(INT64)) for count in (below, above))
    return ops.band(x, None if low.entries() == (END,) else -low, None if high.entries() == (END,) else high)
