"""LU and QR in LAPACK's packed forms, as loops over the columns.

`ops.lu` and `ops.qr` will not do: JAX goes on to work with the row swaps and the reflectors themselves, and takes the
determinant of a singular matrix from its factors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT32
from graphlift.ops.helpers import Values, adjoint, on_diagonal, positions, vector


def _for_each_column(step: Callable[..., Sequence[Value]], *state: Value) -> Values:
    """`step(k, *state)` for each k along the diagonal. The last of the state has one element for each."""
    count = ops.shape(state[-1])[-1]
    return ops.while_loop(lambda k, *_: k < count, lambda k, *rest: [k + 1, *step(k, *rest)], [0, *state])[1:]


def _zero_for_each(a: Value, dtype: object) -> Value:
    dims = ops.shape(a)
    return ops.fill(vector(dims[:-2], ops.minimum(dims[-2], dims[-1])), 0, dtype=dtype)


def _column(a: Value, k: Value) -> Value:
    return a[..., k][..., None]


def _row(a: Value, k: Value) -> Value:
    return a[..., k, :][..., None, :]


def _parts(x: Value) -> Values:
    return (ops.real(x), ops.imag(x)) if x.dtype.kind == "c" else (x, ops.constant(0, x.dtype))


def packed_lu(a: Value) -> Values:
    """L below the diagonal and U on and above it; and for each step, the row that it swapped in, counted from 1."""
    rows, columns = positions(a, -2), positions(a, -1)

    def eliminate(k: Value, a: Value, swaps: Value) -> Values:
        real, imaginary = _parts(_column(a, k))
        best = ops.argmax(ops.where(rows >= k, abs(real) + abs(imaginary), -1), -2, keepdims=True)
        order = ops.where(ops.equal(rows, k), best, ops.where(ops.equal(rows, best), k, rows))
        a = ops.gather(a, order[..., 0], axis=a.rank - 2, batch_dims=a.rank - 2, wrap=False)
        factors = ops.divide_no_nan(_column(a, k), _row(_column(a, k), k))
        below = ops.where(columns > k, a - factors * _row(a, k), factors)
        swaps = ops.where(ops.equal(positions(swaps, -1), k), best[..., 0].astype(INT32) + 1, swaps)
        return ops.where((rows > k) & (columns >= k), below, a), swaps

    return _for_each_column(eliminate, a, _zero_for_each(a, INT32))


def packed_qr(a: Value) -> Values:
    """R on and above the diagonal and the Householder vectors below it; and the scale of each reflection."""
    rows, columns = positions(a, -2), positions(a, -1)

    def reflect(k: Value, a: Value, scales: Value) -> Values:
        column = ops.where(rows >= k, _column(a, k), 0)
        head, peak = _row(column, k), ops.stop_gradient(ops.reduce_max(abs(column), [-2], keepdims=True))
        real, imaginary = _parts(head)
        is_done = ops.reduce_min(ops.equal(column, 0) | ops.equal(rows, k), [-2], keepdims=True)
        is_done = is_done & ops.equal(imaginary, 0)
        sizes = ops.where(is_done, 1, ops.divide_no_nan(abs(column), peak))  # scaled, so that no square overflows
        norm = ops.where(is_done, 1, peak) * ops.reduce_norm(sizes, [-2], keepdims=True)
        diagonal = ops.where(real < 0, norm, -norm).astype(a.dtype)
        scale = ops.where(is_done, 0, (diagonal - head) / diagonal)
        direction = ops.where(ops.equal(rows, k), 1, column / (head - diagonal))
        reflected = a - adjoint(scale) * direction * (adjoint(direction) @ a)
        a = ops.where(ops.equal(columns, k) & (rows > k), direction, ops.where(columns >= k, reflected, a))
        return a, ops.where(ops.equal(positions(scales, -1), k), scale[..., 0], scales)

    return _for_each_column(reflect, a, _zero_for_each(a, a.dtype))


def householder_product(a: Value, scales: Value) -> Value:
    """The columns of Q, from the results of `packed_qr`."""
    rows, last = positions(a, -2), ops.shape(scales)[-1] - 1

    def reflect(step: Value, q: Value, scales: Value) -> Values:
        k = last - step
        direction = ops.where(rows > k, _column(a, k), ops.equal(rows, k).astype(a.dtype))
        return q - scales[..., k][..., None, None] * direction * (adjoint(direction) @ q), scales

    return _for_each_column(reflect, ops.broadcast(on_diagonal(a).astype(a.dtype), ops.shape(a)), scales)[0]
