"""Linear systems and determinants. A matrix is a tensor's last two axes, and the others are a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, Dim, Dims, Type, Value
from graphlift.ir.dtypes import INEXACT
from graphlift.ir.types import broadcast_shapes, merge_dims
from graphlift.ops.array.creation import positions
from graphlift.ops.array.diagonals import band
from graphlift.ops.array.shapes import broadcast, shape
from graphlift.ops.core.definition import Gradients, check, composite, primitive
from graphlift.ops.linalg.products import transposed
from graphlift.ops.math.elementwise import conj, equal, where
from graphlift.ops.math.reductions import reduce_sum

SINGULAR = "a matrix is not invertible"


def matrix_dims(a: Value, square: bool = False) -> tuple[Dims | None, Dim, Dim]:
    """For rules: the batch's shape, and the numbers of rows and columns."""
    if a.shape is None:
        return None, None, None
    check(a.rank >= 2, f"expected a rank of 2 or more, not {a.type}")
    rows, columns = a.shape[-2:]
    if square:
        rows = columns = merge_dims(rows, columns, "the rows and columns of a square matrix")
    return a.shape[:-2], rows, columns


def batch_of(a: Value, batch: Dims | None, *dims: Dim) -> Type:
    return Type(a.dtype, None if batch is None else (*batch, *dims))


def square_rule(a: Value) -> Type:
    batch, size, _ = matrix_dims(a, square=True)
    return batch_of(a, batch, size, size)


def on_diagonal(a: Value) -> Value:
    """A mask of the main diagonal of a matrix of `a`."""
    return equal(positions(a, -1), positions(a, -2))


def diagonal_of(a: Value) -> Value:
    """For each column of `a`, its element on the main diagonal."""
    return reduce_sum(where(on_diagonal(a), a, 0), [-2])


def triangle(a: Value, lower: bool) -> Value:
    return band(a, None, 0) if lower else band(a, 0)


def _system_rule(a: Value, b: Value, **_: Any) -> Type:
    (batch, size, _columns), (other, rows, columns) = matrix_dims(a, square=True), matrix_dims(b)
    return batch_of(a, broadcast_shapes(batch, other), merge_dims(size, rows, "the rows of the two sides"), columns)


@primitive(same="a b", kinds=INEXACT, broadcasts=True, whole=True)
def solve(a: Array, b: Array) -> Array:
    """The `x` for which `a @ x` is `b`. The batches broadcast."""
    try:
        return np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        raise RunError(SINGULAR) from None


solve.rule(_system_rule)


@solve.gradient
def _(g: Value, x: Value, a: Value, b: Value) -> Gradients:
    back = solve(transposed(a), g)
    return -(back @ transposed(x)), back


@primitive(same="a b", kinds=INEXACT, broadcasts=True, whole=True)
def triangular_solve(a: Array, b: Array, *, lower: bool = True) -> Array:
    """`solve`, for the lower or the upper triangle of `a`."""
    size = a.shape[-1]
    x = np.broadcast_to(b, np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:]).copy()
    for i in range(size) if lower else reversed(range(size)):
        row, solved = slice(i, i + 1), slice(0, i) if lower else slice(i + 1, size)
        x[..., row, :] = (x[..., row, :] - a[..., row, solved] @ x[..., solved, :]) / a[..., row, row]
    return x


triangular_solve.rule(_system_rule)


@triangular_solve.gradient
def _(g: Value, x: Value, a: Value, b: Value, *, lower: bool) -> Gradients:
    back = triangular_solve(transposed(a), g, lower=not lower)
    return -triangle(back @ transposed(x), lower), back


@composite(same="a", kinds=INEXACT)
def inverse(a: Value) -> Value:
    """The inverse of each matrix."""
    return solve(a, broadcast(on_diagonal(a).astype(a.dtype), shape(a)))


inverse.rule(square_rule)


def _one_number(a: Value) -> Type:
    return batch_of(a, matrix_dims(a, square=True)[0])


@primitive(same="a", kinds=INEXACT, whole=True)
def determinant(a: Array) -> Array:
    """The determinant of each matrix."""
    return np.asarray(np.linalg.det(a))


determinant.rule(_one_number)
determinant.gradient(lambda g, y, a: (g * y)[..., None, None] * transposed(inverse(a)))


@primitive(same="a", kinds=INEXACT, whole=True)
def log_determinant(a: Array) -> Sequence[Array]:
    """The sign of each determinant, and the logarithm of its magnitude, both in the dtype of `a`."""
    return np.linalg.slogdet(a)


log_determinant.rule(lambda a: [_one_number(a)] * 2)


@log_determinant.gradient
def _(g: Sequence[Value], y: Sequence[Value], a: Value) -> Gradients:
    total = g[1]
    if a.dtype.kind == "c":  # the logarithm moves with the real part of d log det, and the sign with the imaginary
        turn = g[0] * y[0]
        total = (total + conj(total) + turn - conj(turn)) / 2
    return total[..., None, None] * transposed(inverse(a))
