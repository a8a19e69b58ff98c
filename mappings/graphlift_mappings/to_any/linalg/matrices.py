"""Linear algebra, as loops that treat the whole batch in each pass.

A loop's body is typed for any sizes, so each works on whole matrices through masks. A singular matrix stops no run:
it gives infinities or NaN.
"""

from __future__ import annotations

import math

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.helpers import (
    Values,
    count_to,
    diagonal_of,
    eye,
    on_diagonal,
    positions,
    repeat,
    transposed,
    vector,
)
from graphlift_mappings.to_any.math.functions import formula

_MOST_SWEEPS = 60  # Jacobi's method needs about ten


def _row(a: Value, k: Value) -> Value:
    return ops.gather(a, vector(k), axis=-2)


def _column(a: Value, k: Value) -> Value:
    return ops.gather(a, vector(k), axis=-1)


def _taken(a: Value, order: Value, axis: int) -> Value:
    """The rows or columns of `a` in an `order` that may differ from matrix to matrix."""
    return ops.gather_elements(a, ops.broadcast(order, ops.shape(a)), axis=axis)


def _identity(a: Value, size: Value) -> Value:
    return ops.broadcast(eye(size, size, a.dtype), vector(ops.shape(a)[:-2], size, size))


def _eliminate(a: Value) -> Values:
    """Gaussian elimination with partial pivoting: `lu`'s results, the order as a column, and the permutation's sign."""
    rows, columns = positions(a, -2), positions(a, -1)

    def step(k: Value, a: Value, order: Value, sign: Value) -> Values:
        pivot = ops.argmax(ops.where(rows >= k, abs(_column(a, k)), -1), a.rank - 2, keepdims=True)
        swap = ops.where(ops.equal(rows, k), pivot, ops.where(ops.equal(rows, pivot), k, rows))
        a = _taken(a, swap, -2)
        column = _column(a, k)
        factors = ops.divide_no_nan(column, _row(column, k))
        reduced = ops.where(ops.equal(columns, k), factors, a - factors * _row(a, k))
        is_changed = (rows > k) & (columns >= k)
        return ops.where(is_changed, reduced, a), _taken(order, swap, -2), ops.where(ops.equal(pivot, k), sign, -sign)

    batch = ops.shape(a)[:-2]
    order, sign = ops.broadcast(rows, vector(batch, ops.shape(rows))), ops.fill(vector(batch, 1, 1), 1, dtype=a.dtype)
    factors, order, sign = repeat(ops.shape(a)[-1], step, [a, order, sign])
    return factors, order, sign[..., 0, 0]


@formula(ops.lu, precise=True)
def _(a: Value) -> Values:
    factors, order, _ = _eliminate(a)
    return factors, order[..., 0]


@formula(ops.log_determinant, precise=True)
def _(a: Value) -> Values:
    factors, _, sign = _eliminate(a)
    pivots = diagonal_of(factors)
    return sign * ops.reduce_prod(ops.sign(pivots), [-1]), ops.reduce_sum(ops.log(abs(pivots)), [-1])


@formula(ops.determinant)
def _(a: Value) -> Value:
    factors, _, sign = _eliminate(a)
    return sign * ops.reduce_prod(diagonal_of(factors), [-1])


def _for_batch_of(a: Value, b: Value) -> Value:
    return ops.broadcast(b, vector(ops.shape(a)[:-2], 1, 1), both_ways=True)


@formula(ops.triangular_solve, precise=True)
def _(a: Value, b: Value, *, lower: bool) -> Values:
    size, rows = ops.shape(a)[-1], positions(a, -2)

    def step(count: Value, x: Value) -> list[Value]:
        k = count if lower else size - 1 - count
        column = _column(a, k)
        found = _row(x, k) / _row(column, k)
        return [ops.where(rows > k if lower else rows < k, x - column * found, ops.where(ops.equal(rows, k), found, x))]

    return repeat(size, step, [_for_batch_of(a, b)])


@formula(ops.solve, precise=True)
def _(a: Value, b: Value) -> Value:
    factors, order, _ = _eliminate(a)
    halfway = ops.triangular_solve(ops.where(on_diagonal(a), 1, factors), _taken(_for_batch_of(a, b), order, -2))
    return ops.triangular_solve(factors, halfway, lower=False)


@formula(ops.cholesky, precise=True)
def _(a: Value) -> Value:
    columns = positions(a, -1)

    def step(k: Value, a: Value) -> list[Value]:
        column = _column(a, k)
        column = column / ops.sqrt(_row(column, k))
        return [ops.where(columns > k, a - column * transposed(column), ops.where(ops.equal(columns, k), column, a))]

    (factor,) = repeat(ops.shape(a)[-1], step, [a])
    is_definite = ops.reduce_min(diagonal_of(factor) > 0, [-1])[..., None, None]
    return ops.band(ops.where(is_definite, factor, math.nan), None, 0)


@formula(ops.qr, precise=True)
def _(a: Value, *, full: bool) -> Values:
    """By Householder's reflections, with LAPACK's signs."""
    rows, height = positions(a, -2), ops.shape(a)[-2]
    least = ops.minimum(height, ops.shape(a)[-1])

    def along(normal: Value, x: Value) -> Value:
        return ops.reduce_sum(normal * x, [-2], keepdims=True)

    def step(k: Value, q_t: Value, r: Value) -> list[Value]:
        head, tail = _row(_column(r, k), k), ops.where(rows > k, _column(r, k), 0)
        length = ops.sqrt(head * head + along(tail, tail))
        normal = ops.where(ops.equal(rows, k), head + ops.where(head < 0, -length, length), tail)
        scaled = ops.where(ops.equal(along(tail, tail), 0), 0, 2 * normal / along(normal, normal))
        return [x - scaled * along(normal, x) for x in (q_t, r)]

    q_t, r = repeat(least, step, [_identity(a, height), a])
    q_t, r = (x if full else x[..., :least, :] for x in (q_t, r))
    return transposed(q_t), ops.band(r, 0)


def _orthogonalized(a: Value) -> Values:
    """Jacobi's one-sided method: the falling column lengths of `a @ v`, that product, and the rotation `v`."""
    width = ops.shape(a)[-1]
    own, rounding = count_to(width), float(np.finfo(a.dtype).eps)
    noise = rounding**2 * ops.reduce_sum(a * a, [-2, -1], keepdims=True)

    def step(turn: Value, calm: Value, a: Value, v: Value) -> list[Value]:
        partner = (turn - own) % width  # every pair meets once in `width` turns
        other = ops.gather(a, partner, axis=-1)
        mine, theirs, shared = (ops.reduce_sum(x, [-2], keepdims=True) for x in (a * a, other * other, a * other))
        is_skew = (abs(shared) > 8 * rounding * ops.sqrt(mine * theirs)) & (ops.minimum(mine, theirs) > noise)
        is_skew = is_skew & ~ops.equal(partner, own)
        ratio = (theirs - mine) / (2 * shared)
        side = ops.sign(ops.where(ops.equal(ratio, 0), (partner - own).astype(a.dtype), ratio))
        tangent = ops.where(is_skew, side / (abs(ratio) + ops.sqrt(1 + ratio * ratio)), 0)
        turned = [(x - tangent * ops.gather(x, partner, axis=-1)) * ops.rsqrt(1 + tangent * tangent) for x in (a, v)]
        return [turn + 1, ops.where(ops.reduce_max(is_skew), 0, calm + 1), *turned]

    _, _, a, v = ops.while_loop(
        lambda turn, calm, *_: (calm < width) & (turn < _MOST_SWEEPS * width), step, [0, 0, a, _identity(a, width)]
    )
    lengths, order = ops.top_k(ops.sqrt(ops.reduce_sum(a * a, [-2])), width)
    return lengths, _taken(a, order[..., None, :], -1), _taken(v, order[..., None, :], -1)


@formula(ops.svd, precise=True)
def _(a: Value, *, full: bool) -> Values:
    least = ops.reduce_min(ops.shape(a)[-2:])
    lengths, product, v = _orthogonalized(a)
    u, r = ops.qr(product, full=full)  # unlike a division by the lengths, this also works where they are 0
    is_flipped = diagonal_of(transposed(r))[..., None, :] < 0
    return lengths[..., :least], ops.where(is_flipped, -u, u), v if full else v[..., :least]


@formula(ops.eigh, precise=True)
def _(a: Value) -> Values:
    """The eigenvalues of `shift - a` are not negative, so they are its singular values."""
    a = ops.band(a, None, 0) + transposed(ops.band(a, None, -1))
    shift = ops.sqrt(ops.reduce_sum(a * a, [-2, -1], keepdims=True))
    lengths, _, vectors = _orthogonalized(ops.where(on_diagonal(a), shift - a, -a))
    return shift[..., 0] - lengths, vectors
