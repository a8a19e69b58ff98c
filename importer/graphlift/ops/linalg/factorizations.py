"""Matrix factorisations. Only those of real matrices have gradients.

The sign of an eigenvector, or of a pair of singular vectors, is arbitrary, and engines differ in it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, Dim, Type, Value, dtypes
from graphlift.ir.dtypes import INEXACT, INT64
from graphlift.ops.array.creation import positions
from graphlift.ops.array.diagonals import band
from graphlift.ops.array.shapes import shape
from graphlift.ops.core.definition import Gradients, Op, composite, opaque, primitive
from graphlift.ops.linalg.matrices import SINGULAR, batch_of, matrix_dims, on_diagonal, square_rule, triangular_solve
from graphlift.ops.linalg.products import transposed
from graphlift.ops.math.elementwise import divide_no_nan, equal, where


def _real_gradient(op: Op[Any]) -> Callable[[Callable[..., Gradients]], None]:
    def declare(function: Callable[..., Gradients]) -> None:
        op.gradient(lambda g, y, a, **attrs: [NotImplemented] if a.dtype.kind == "c" else function(g, y, a, **attrs))

    return declare


def _least(rows: Dim, columns: Dim) -> Dim:
    return min(rows, columns) if isinstance(rows, int) and isinstance(columns, int) else None


def _over_transposed(b: Value, upper: Value) -> Value:
    """`b` times the inverse of the transpose of the triangle `upper`."""
    return transposed(triangular_solve(upper, transposed(b), lower=False))


def _gaps(values: Value) -> Value:
    """Element (i, j) is `values[j] - values[i]`."""
    return values[..., None, :] - values[..., None]


def _cholesky(a: Array) -> Array:
    try:
        return np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        return np.stack([_cholesky(part) for part in a]) if a.ndim > 2 else np.tril(np.full_like(a, np.nan))


@primitive(same="a", kinds=INEXACT, whole=True)
def cholesky(a: Array) -> Array:
    """The lower triangular L for which L Lᴴ has the lower triangle of `a`; NaN if that is not positive definite."""
    return _cholesky(a)


cholesky.rule(square_rule)


def cholesky_gradient(g: Value, lower: Value) -> Value:
    """The gradient is symmetric, as in TensorFlow: the input is taken to change on both sides of the diagonal."""
    upper = transposed(lower)
    middle = band(upper @ g, None, 0)
    middle = where(on_diagonal(middle), middle / 2, middle)
    half = _over_transposed(triangular_solve(upper, middle, lower=False), upper)
    return (half + transposed(half)) / 2


_real_gradient(cholesky)(lambda g, y, a: cholesky_gradient(g, y))


@primitive(same="a", kinds=INEXACT, whole=True)
def lu(a: Array) -> Sequence[Array]:
    """L below the diagonal and U on and above it, with partial pivoting; and the rows of `a` that L U holds."""
    import scipy.linalg

    if not a.size:
        return a, np.zeros(a.shape[:-1], INT64)
    if a.dtype.kind == "c":
        return _complex_lu(a)
    places, lower, upper = scipy.linalg.lu(a, p_indices=True, check_finite=False)
    if not upper.diagonal(0, -2, -1).all():
        raise RunError(SINGULAR)
    return np.tril(lower, -1) + upper, np.argsort(places).reshape(a.shape[:-1])


def _complex_lu(a: Array) -> Sequence[Array]:
    """LAPACK would pivot on |real| + |imaginary|, where TensorFlow takes the magnitude."""
    factors, order = a.copy(), np.broadcast_to(np.arange(a.shape[-1]), a.shape[:-1]).copy()
    for at in np.ndindex(a.shape[:-2]):
        matrix, rows = factors[at], order[at]
        for k in range(len(matrix)):
            swap = [k, k + int(np.abs(matrix[k:, k]).argmax())]
            matrix[swap], rows[swap] = matrix[swap[::-1]], rows[swap[::-1]]
            if not matrix[k, k]:
                raise RunError(SINGULAR)
            matrix[k + 1 :, k] /= matrix[k, k]
            matrix[k + 1 :, k + 1 :] -= np.outer(matrix[k + 1 :, k], matrix[k, k + 1 :])
    return factors, order


@lu.rule
def _(a: Value) -> list[Type]:
    batch, size, _ = matrix_dims(a, square=True)
    return [square_rule(a), batch_of(a, batch, size).with_dtype(INT64)]


@_real_gradient(lu)
def _(g: Sequence[Value], y: Sequence[Value], a: Value) -> Gradients:
    factors, order = y
    lower_t, upper = transposed(where(on_diagonal(a), 1, band(factors, None, 0))), band(factors, 0)
    middle = band(lower_t @ g[0], None, -1) + band(g[0] @ transposed(upper), 0)
    in_order = _over_transposed(triangular_solve(lower_t, middle, lower=False), upper)
    return equal(order[..., None, :], positions(a, -2)).astype(a.dtype) @ in_order


@primitive(same="a", kinds=INEXACT, whole=True)
def qr(a: Array, *, full: bool = False) -> Sequence[Array]:
    """Orthonormal columns Q and an upper triangle R whose product is `a`. With `full`, Q is square."""
    return np.linalg.qr(a, "complete" if full else "reduced")


@qr.rule
def _(a: Value, *, full: bool) -> list[Type]:
    batch, rows, columns = matrix_dims(a)
    inner = rows if full else _least(rows, columns)
    return [batch_of(a, batch, rows, inner), batch_of(a, batch, inner, columns)]


@_real_gradient(qr)
def _(g: Sequence[Value], y: Sequence[Value], a: Value, *, full: bool) -> Gradients:
    if full and a.length(-2) > a.length(-1):
        return [NotImplemented]  # the extra columns are arbitrary
    (q, r), inner = y, shape(y[0])[-1]
    # The columns of a wide matrix that lie beyond the square only depend on Q.
    is_beyond = positions(r, -1) >= inner
    g_beyond = where(is_beyond, g[1], 0)
    g_q, square = g[0] + a @ transposed(g_beyond), r[..., :inner]
    middle = square @ transposed(g[1][..., :inner]) - transposed(g_q) @ q
    middle = band(middle, None, 0) + transposed(band(middle, None, -1))
    widen = on_diagonal(r).astype(a.dtype)
    return _over_transposed(g_q + q @ middle, square) @ widen + q @ g_beyond


@primitive(same="a", kinds=INEXACT, whole=True)
def eigh(a: Array) -> Sequence[Array]:
    """The ascending eigenvalues, and the eigenvectors as columns, of the Hermitian matrix with `a`'s lower triangle."""
    return np.linalg.eigh(a)


@eigh.rule
def _(a: Value) -> list[Type]:
    batch, size, _ = matrix_dims(a, square=True)
    return [batch_of(a, batch, size), square_rule(a)]


@_real_gradient(eigh)
def _(g: Sequence[Value], y: Sequence[Value], a: Value) -> Gradients:
    values, vectors = y
    middle = where(on_diagonal(a), g[0][..., None], divide_no_nan(transposed(vectors) @ g[1], _gaps(values)))
    both_sides = vectors @ middle @ transposed(vectors)
    return band(both_sides, None, 0) + transposed(band(both_sides, 1))


@opaque(same="a", kinds=INEXACT, whole=True)
def eig(a: Array) -> Sequence[Array]:
    """The complex eigenvalues of any square matrix, and its eigenvectors as unit columns.

    Those of a complex matrix rise in magnitude, as in TensorFlow. For a real one, the order is arbitrary.
    """
    if not np.isfinite(a).all():
        raise RunError("a matrix that holds an infinity or a NaN has no eigenvalues")
    values, vectors = np.linalg.eig(a)
    if a.dtype.kind != "c":
        return values, vectors
    order = np.argsort(abs(values), stable=True)
    return np.take_along_axis(values, order, -1), np.take_along_axis(vectors, order[..., None, :], -1)


@eig.rule
def _(a: Value) -> list[Type]:
    batch, size, _ = matrix_dims(a, square=True)
    dtype = np.result_type(dtypes.widened(a.dtype), np.complex64)
    return [batch_of(a, batch, size).with_dtype(dtype), square_rule(a).with_dtype(dtype)]


@primitive(same="a", kinds=INEXACT, whole=True)
def svd(a: Array, *, full: bool = False) -> Sequence[Array]:
    """The descending singular values s, and U and V, for which `a` is U diag(s) Vᴴ. With `full`, U and V are square."""
    u, values, adjoint = np.linalg.svd(a, full_matrices=full)
    return values, u, adjoint.mT.conj()


@svd.rule
def _(a: Value, *, full: bool) -> list[Type]:
    batch, rows, columns = matrix_dims(a)
    count = _least(rows, columns)
    return [batch_of(a, batch, count), *(batch_of(a, batch, n, n if full else count) for n in (rows, columns))]


@_real_gradient(svd)
def _(g: Sequence[Value], y: Sequence[Value], a: Value, *, full: bool) -> Gradients:
    if full and a.length(-2) != a.length(-1):
        return [NotImplemented]  # the extra vectors are arbitrary
    (values, u, v), (g_values, g_u, g_v) = y, g
    as_row, within_u, within_v = values[..., None, :], transposed(u) @ g_u, transposed(v) @ g_v
    turns = (within_u - transposed(within_u)) * as_row + values[..., None] * (within_v - transposed(within_v))
    middle = where(on_diagonal(turns), g_values[..., None], divide_no_nan(turns, _gaps(values * values)))
    left = u @ middle + divide_no_nan(g_u - u @ within_u, as_row)
    return left @ transposed(v) + u @ transposed(divide_no_nan(g_v - v @ within_v, as_row))


@composite(same="a", kinds=INEXACT)
def singular_values(a: Value) -> Value:
    """The first result of `svd`."""
    return svd(a)[0]


singular_values.kernel(lambda a: np.linalg.svd(a, compute_uv=False))
