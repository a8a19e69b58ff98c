"""Reading and writing the diagonals of matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import END, check, count_to, eye, fit_axis, flat, on_diagonal, provided, scalar, size, vector


class _Band(NamedTuple):
    """How TensorFlow packs the diagonals `low` to `high` of a matrix: one to a row, the highest first."""

    low: Value
    high: Value
    rows: Value
    columns: Value
    align: str  # where a short diagonal lies in its row: above the main one, then below it

    def length(self, number: Value) -> Value:
        return ops.minimum(self.rows + ops.minimum(number, 0), self.columns - ops.maximum(number, 0))

    @property
    def width(self) -> Value:
        return ops.minimum(self.rows + ops.minimum(self.high, 0), self.columns - ops.maximum(self.low, 0))

    @property
    def dims(self) -> Value:
        """A single diagonal has no axis for the diagonals."""
        return vector(self.high - self.low + 1, self.width)[2 - _packed_rank(self.low, self.high) :]

    def offset(self, number: Value) -> Value | int:
        if self.low is self.high:
            return 0
        above, below = (int(side == "RIGHT") for side in self.align.split("_"))
        return (self.width - self.length(number)) * ops.where(number >= 0, above, below)

    def inside(self, x: Value) -> Value:
        """`x`, provided that the matrix has these diagonals."""
        for number in dict.fromkeys([self.low, self.high]):
            if number.entries() != (0,):
                is_there = (number > -self.rows) & (number < self.columns) | ops.equal(number, 0)
                x = provided(x, is_there, f"there is no diagonal {'k' if number.static is None else number.static}")
        return x


def _range(k: Value | None) -> tuple[Value, Value]:
    """The lowest and the highest diagonal. They are one object where they are known to be the same."""
    k = vector(0 if k is None else k)
    check(k.type.size in (1, 2, None), f"k must be one number or two, not {k.type}")
    if k.static is not None:
        low, high = k.static[[0, -1]].tolist()
        check(low <= high, f"k must be [low, high] with low <= high, not {k.static.tolist()}")
        return (first := ops.constant(low)), first if low == high else ops.constant(high)
    if k.type.size == 1:
        return (first := scalar(k)), first
    k = provided(k, (k[0] <= k[-1]) & (size(k) <= 2), "k must be one number, or [low, high] with low <= high")
    return k[0], k[-1]


def _packed_rank(low: Value, high: Value) -> Any:
    """How many axes the diagonals of one matrix have: a number if that is known, and otherwise a value."""
    rank = ops.constant(1) if low is high else 1 + (low < high).astype(INT64)
    return rank if rank.static is None else rank.static.item()


def _is_main(k: Value | None) -> bool:
    return k is None or (k.static is not None and k.static.size in (1, 2) and not k.static.any())


def _band_of(x: Value, k: Value | None, align: str) -> _Band:
    check(x.shape is None or x.rank >= 2, f"expected a rank of 2 or more, not {x.type}")
    return _Band(*_range(k), ops.shape(x)[-2], ops.shape(x)[-1], align)


def _picked(x: Value, inner: Value | int, places: Value, is_there: Value, filler: Value | None) -> Value:
    """From each block of the last `inner` axes of `x`, the elements at `places`; `filler` where there are none."""
    batch, count = ops.shape(x)[:-inner], ops.reduce_prod(ops.shape(x)[-inner:])
    last = ops.fill(vector(batch, 1), dtypes.zeros((), x.dtype) if filler is None else filler, dtype=x.dtype)
    elements = ops.concat(ops.reshape(x, vector(batch, count)), last, axis=-1)
    return ops.gather(elements, ops.where(is_there, places, count), axis=-1, wrap=False)


def _unpacked(diagonals: Value, inner: Value | int, band: _Band, filler: Value | None) -> tuple[Value, Value]:
    """The matrices whose diagonals are the last `inner` axes of `diagonals`, and a mask of the band."""
    row, column = count_to(band.rows)[:, None], count_to(band.columns)
    number = column - row
    places = (band.high - number) * band.width + ops.minimum(row, column) + band.offset(number)
    in_band = (number >= band.low) & (number <= band.high)
    return _picked(diagonals, inner, places, in_band, filler), in_band


@tensorflow.op("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def diagonals_of(x: Value, k: Value | None = None, filler: Value | None = None, *, align: str = "LEFT_LEFT") -> Value:
    band = _band_of(x, k, align)
    number = band.low if band.low is band.high else ops.arange(band.high, band.low - 1, -1)[:, None]
    step = count_to(band.width) - band.offset(number)
    places = (step - ops.minimum(number, 0)) * band.columns + step + ops.maximum(number, 0)
    found = _picked(band.inside(x), 2, places, (step >= 0) & (step < band.length(number)), filler)
    has_known_rank = isinstance(_packed_rank(band.low, band.high), int)
    return found if has_known_rank else ops.reshape(found, vector(ops.shape(x)[:-2], band.dims))


@tensorflow.op("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def with_diagonals(x: Value, diagonals: Value, k: Value | None = None, *, align: str = "LEFT_LEFT") -> Value:
    band, inner = _band_of(x, k, align), diagonals.rank - (x.rank - 2)
    wanted = vector(ops.shape(x)[:-2], band.dims)
    check(inner in (1, 2) and wanted.type.size in (diagonals.rank, None), f"{diagonals.type} do not fit {x.type}")
    fits = ops.equal(ops.shape(diagonals), ops.ensure_shape(wanted, dims=(diagonals.rank,)))
    number = _only_number(diagonals)
    diagonals = provided(diagonals if number is None else number, fits, "the diagonals do not fit the matrices")
    if _is_main(k) and number is not None and x.node and _is_zero(_only_number(x)):  # as in tf.eye
        return ops.band(ops.broadcast(diagonals, x.node.operands[0]), 0, 0)
    if _is_main(k):
        along_columns = diagonals if number is not None else fit_axis(diagonals, -1, band.columns)[..., None, :]
        return ops.where(on_diagonal(x), along_columns, x)
    if number is not None:
        diagonals = ops.broadcast(diagonals, wanted)
    matrices, in_band = _unpacked(diagonals, inner, band, None)
    return ops.where(in_band, matrices, band.inside(x))


def _is_zero(x: Value | None) -> bool:
    return x is not None and x.static is not None and not x.static.any()


def _only_number(x: Value) -> Value | None:
    """The number that `x` is filled with, if it was made so."""
    return scalar(x.node.operands[1]).astype(x.dtype) if x.node and x.node.op is ops.fill else None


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
    sizes = vector(-1 if rows is None else rows, -1 if columns is None else columns)
    if _is_main(k) and sizes.entries() == (-1, -1):
        rest = dtypes.zeros((), diagonals.dtype) if filler is None else scalar(filler)
        return ops.where(eye(dims[-1], dims[-1], dtypes.BOOL), diagonals[..., None], rest)
    if low is not high:
        fits = ops.equal(low, high) | ops.equal(vector(1, dims)[-2], high - low + 1)
        diagonals = provided(diagonals, fits, "k does not match the number of diagonals")
    least = vector(dims[-1] - ops.minimum(high, 0), dims[-1] + ops.maximum(low, 0))
    is_open = ops.equal(sizes, -1)
    sizes = ops.where(ops.reduce_min(is_open), ops.reduce_max(least), ops.where(is_open, least, sizes))
    fits = (sizes >= least) & ops.reduce_max(ops.equal(sizes, least))
    diagonals = provided(diagonals, fits, "the numbers of rows and columns do not fit the diagonals")
    return _unpacked(diagonals, _packed_rank(low, high), _Band(low, high, sizes[0], sizes[1], align), filler)[0]


@tensorflow.op("Diag")
def diagonal_tensor(x: Value) -> Value:
    check(x.shape != (), "the diagonal must have a rank of 1 or more, not 0")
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
