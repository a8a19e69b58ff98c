"""The special functions, as series and continued fractions. All but erf and erfc use the target's widest float."""

from __future__ import annotations

import math
from collections.abc import Callable
from math import inf, nan, pi

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.helpers import erfc_of_positive, full_like, polynomial, zeros_like
from graphlift_mappings.to_any.math.functions import formula

# The even Bernoulli numbers, by index. With them, the asymptotic series reach float64's precision from `_FAR` on.
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6, 16: -3617 / 510}
_FAR = 12
_MOST_TERMS = 10**6  # a continued fraction needs a few times the root of its parameters


@formula(ops.erfc)
def _(x: Value) -> Value:
    tail: Value = erfc_of_positive(abs(x), ops.exp)
    return ops.where(x < 0, 2 - tail, tail)


@formula(ops.erf)
def _(x: Value) -> Value:
    taylor = [2 / math.sqrt(pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in reversed(range(12))]
    return ops.where(abs(x) < 0.5, x * polynomial(x * x, taylor), ops.sign(x) * (1 - ops.erfc(abs(x))))


def _erf_root(value: Value, rest: Value) -> Value:
    """Where erf is `value`, for `rest = 1 - value`. Halley's method refines Winitzki's estimate."""
    is_small = value < 0.5
    logarithm = ops.where(is_small, ops.log1p(-value * value), ops.log(rest * (1 + value)))
    half = 2 / (pi * 0.147) + logarithm / 2
    estimate = ops.sqrt(ops.maximum(ops.sqrt(half * half - logarithm / 0.147) - half, 0))

    def step(count: Value, x: Value) -> list[Value]:
        excess = ops.where(is_small, ops.erf(x) - value, rest - ops.erfc(x))
        return [count + 1, x - ops.divide_no_nan(excess, 2 / math.sqrt(pi) * ops.exp(-x * x) + x * excess)]

    return ops.where(ops.equal(rest, 0), inf, ops.while_loop(lambda count, _: count < 5, step, [0, estimate])[1])


formula(ops.erfinv, precise=True)(lambda x: ops.sign(x) * _erf_root(abs(x), 1 - abs(x)))


@formula(ops.ndtri, precise=True)
def _(p: Value) -> Value:
    return math.sqrt(2) * ops.sign(p - 0.5) * _erf_root(abs(2 * p - 1), 2 * ops.minimum(p, 1 - p))


def _is_pole(x: Value) -> Value:
    return (x <= 0) & ops.equal(x, ops.floor(x))


def _shifted(x: Value) -> tuple[Value, Value, Value]:
    """For `x` reflected to the positive side: a far point, the steps up to it, and the angle of the reflection."""
    positive = ops.where(x < 0, 1 - x, x)
    return positive + _FAR, positive[..., None] + list(range(_FAR)), pi * (x - ops.rint(x))


@formula(ops.lgamma, precise=True)
def _(x: Value) -> Value:
    far, steps, angle = _shifted(x)
    series = polynomial(1 / (far * far), [b / (n * (n - 1)) for n, b in reversed(_BERNOULLI.items())]) / far
    found = (far - 0.5) * ops.log(far) - far + math.log(2 * pi) / 2 + series - ops.reduce_sum(ops.log(steps), [-1])
    found = ops.where(x < 0, math.log(pi) - ops.log(abs(ops.sin(angle))) - found, found)
    return ops.where(ops.equal(x, 1) | ops.equal(x, 2), 0, ops.where(ops.is_inf(x) | _is_pole(x), inf, found))


@formula(ops.digamma, precise=True)
def _(x: Value) -> Value:
    far, steps, angle = _shifted(x)
    series = polynomial(1 / (far * far), [b / n for n, b in reversed(_BERNOULLI.items())]) / (far * far)
    found = ops.log(far) - 0.5 / far - series - ops.reduce_sum(1 / steps, [-1])
    return ops.where(
        _is_pole(x), ops.where(x < 0, nan, full_like(x, -inf)), ops.where(x < 0, found - pi / ops.tan(angle), found)
    )


@formula(ops.zeta, precise=True)
def _(x: Value, q: Value) -> Value:
    """The first terms, and the Euler-Maclaurin formula for the rest."""
    start = ops.where(_is_pole(q), 1, q)
    count, total = ops.while_loop(
        lambda count, _: ops.reduce_max(ops.minimum(start, 0) + count < _FAR),
        lambda count, total: [count + 1, total + (start + count) ** -x],
        [ops.constant(0, x.dtype), zeros_like(x + q)],
    )
    far = start + count
    rest, factor = 0.5 + far / (x - 1), x / far
    for n, bernoulli in _BERNOULLI.items():
        rest, factor = rest + bernoulli / math.factorial(n) * factor, factor * (x + n - 1) * (x + n) / (far * far)
    total = total + ops.where(ops.equal(far**-x, 0), 0, far**-x * rest)
    total = ops.where(_is_pole(q), ops.where(ops.equal(x % 2, 0), inf, full_like(x, nan)), total)
    return ops.where(x < 1, nan, ops.where(ops.equal(x, 1), inf, total))


@formula(ops.polygamma, precise=True)
def _(n: Value, x: Value) -> Value:
    derivative = (2 * (n % 2) - 1) * ops.exp(ops.lgamma(n + 1)) * ops.zeta(n + 1, x)
    return ops.where(ops.equal(n, 0), ops.digamma(x), ops.where((n > 0) & ops.equal(n % 1, 0), derivative, nan))


def _continued_fraction(first: Value, terms: Callable[[Value], tuple[Value, Value | float]]) -> Value:
    """`first + a₁ / (b₁ + a₂ / (b₂ + …))`, where `terms(n)` gives aₙ and bₙ, by Lentz's method."""
    floats = np.finfo(first.dtype)

    def nonzero(x: Value) -> Value:
        return ops.where(ops.equal(x, 0), float(floats.tiny) * 1e8, x)

    def step(n: Value, is_moving: Value, total: Value, upper: Value, lower: Value) -> list[Value]:
        a, b = terms(n)
        upper, lower = nonzero(b + a / upper), 1 / nonzero(b + a * lower)
        change = ops.where(is_moving, upper * lower, 1)
        return [n + 1, abs(change - 1) > 4 * float(floats.eps), total * change, upper, lower]

    start = [ops.constant(1, first.dtype), ops.equal(first, first), nonzero(first), nonzero(first), zeros_like(first)]
    _, is_moving, total, *_ = ops.while_loop(
        lambda n, moving, *_: ops.reduce_max(moving) & (n < _MOST_TERMS), step, start
    )
    return ops.where(is_moving, nan, total)


def _incomplete_gamma(a: Value, x: Value, upper: bool) -> Value:
    """Each of the two functions has a fraction that converges quickly where it is the smaller."""
    is_far = x > a + 1

    def terms(n: Value) -> tuple[Value, Value]:
        near = ops.where(ops.equal(n % 2, 0), n / 2, -a - (n - 1) / 2) * x
        return ops.where(is_far, n * (a - n), near), ops.where(is_far, x + 2 * n + 1 - a, a + n)

    part = ops.exp(a * ops.log(x) - x - ops.lgamma(a)) / _continued_fraction(ops.where(is_far, x + 1 - a, a), terms)
    part = ops.where((x >= 0) & (ops.is_inf(x) ^ ops.is_inf(a)), 0, part)
    return ops.where(a > 0, ops.where(is_far ^ upper, 1 - part, part), nan)


formula(ops.igamma, precise=True)(
    lambda a, x: ops.where(ops.equal(x, 0) & ~ops.is_nan(a), 0, _incomplete_gamma(a, x, False))
)
formula(ops.igammac, precise=True)(lambda a, x: _incomplete_gamma(a, x, True))


@formula(ops.betainc, precise=True)
def _(a: Value, b: Value, x: Value) -> Value:
    front = ops.exp(a * ops.log(x) + b * ops.log1p(-x) + ops.lgamma(a + b) - ops.lgamma(a) - ops.lgamma(b))
    is_mirrored = x > (a + 1) / (a + b + 2)  # the fraction converges quickly on one side of the mean
    p, q, y = ops.where(is_mirrored, b, a), ops.where(is_mirrored, a, b), ops.where(is_mirrored, 1 - x, x)

    def terms(n: Value) -> tuple[Value, float]:
        m = n // 2
        return ops.where(ops.equal(n % 2, 0), m * (q - m), -(p + m) * (p + q + m)) * y / ((p + n - 1) * (p + n)), 1

    part = front / p / _continued_fraction(full_like(front, 1), terms)
    inside = ops.where(ops.equal(a * b, 0), ops.equal(a, 0).astype(x.dtype), ops.where(is_mirrored, 1 - part, part))
    return ops.where((a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1), inside, nan)


def _scaled_bessel(x: Value, order: int) -> Value:
    """Poisson's integral by the midpoint rule, which is exact to rounding up to 40, and from there on the series."""
    size, angles = abs(x), (np.arange(32) + 0.5) * pi / 32
    heights = ops.exp(size[..., None] * (np.cos(angles) - 1).astype(x.dtype))
    near = ops.reduce_sum(heights * (np.sin(angles) ** (2 * order) / 32).astype(x.dtype), [-1])
    series = np.cumprod([1, *(((2 * k - 1) ** 2 - 4 * order) / (8 * k) for k in range(1, 12))])
    far = polynomial(1 / size, series[::-1].tolist()) / ops.sqrt(2 * pi * size)
    return ops.where(size < 40, near * x, far * ops.sign(x)) if order else ops.where(size < 40, near, far)


formula(ops.bessel_i0e, precise=True)(lambda x: _scaled_bessel(x, 0))
formula(ops.bessel_i1e, precise=True)(lambda x: _scaled_bessel(x, 1))
