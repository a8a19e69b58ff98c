"""Elementary functions of vectors, each within a few units in the last place of a float32."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import math

from numba.extending import register_jitable

from graphlift.ops.math.special import ERF_FIT, ERF_FLAT
from graphlift.runtime.fast.vectors import as_exponent, maximum, minimum, multiply_add, splat, unless_below

_ROUNDER = 1.5 * 2**23  # adding it leaves an integer in the low bits
_LOG_2 = (0.693359375, math.log(2) - 0.693359375)  # the first part is so short that its multiples are exact
_EXPM1_SERIES = tuple(1 / math.factorial(n) for n in range(7, 1, -1))
_UNDERFLOW, _OVERFLOW = -104.0, 89.0

inlined = register_jitable(forceinline=True)


@inlined
def _polynomial(x, coefficients):
    total = splat(coefficients[0])
    for coefficient in coefficients[1:]:
        total = multiply_add(total, x, coefficient)
    return total


@inlined
def _rounded_product(x, factor):
    return multiply_add(x, factor, _ROUNDER) - _ROUNDER


@inlined
def _power_of_two(n):
    return as_exponent(n + (_ROUNDER + 127))


@inlined
def _reduced(x):
    """The integer n and the small m for which exp(x) is 2**n * (1 + m)."""
    n = _rounded_product(x, 1 / math.log(2))
    rest = multiply_add(n, -_LOG_2[1], multiply_add(n, -_LOG_2[0], x))
    return n, multiply_add(_polynomial(rest, _EXPM1_SERIES), rest * rest, rest)


@inlined
def exp(x):
    # Lanes that would underflow are kept out of the arithmetic, where they take a hundred times as long.
    n, m = _reduced(unless_below(minimum(x, _OVERFLOW), x, _UNDERFLOW))
    half = _rounded_product(n, 0.5)  # 2**n itself may be no float32
    return unless_below((m + 1) * _power_of_two(half) * _power_of_two(n - half), x, _UNDERFLOW)


@inlined
def sigmoid(x):
    return 1 / (exp(x * -1) + 1)


@inlined
def tanh(x):
    n, m = _reduced(minimum(maximum(x, -10), 10) * 2)
    scale = _power_of_two(n)
    expm1 = multiply_add(scale, m, scale - 1)
    return expm1 / (expm1 + 2)


@inlined
def erf(x):
    return tanh(_polynomial(minimum(x * x, ERF_FLAT), ERF_FIT) * x)
