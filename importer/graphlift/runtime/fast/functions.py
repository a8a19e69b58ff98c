"""Functions of vectors. The elementary ones are within a few units in the last place of a float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.ops.math.special import ERF_FIT, ERF_FLAT
from graphlift.runtime.fast.language import (
    BOOL,
    FLOAT,
    INT,
    Term,
    alike,
    as_term,
    at_least,
    at_most,
    call,
    choose,
    instruction,
)
from graphlift.runtime.fast.pointers import ELEMENTS
from graphlift.runtime.fast.processor import has

_ROUNDER = 1.5 * 2**23  # adding it leaves an integer in the low bits
_LOG_2 = (0.693359375, math.log(2) - 0.693359375)  # the first part is so short that its multiples are exact
_EXPM1_SERIES = tuple(1 / math.factorial(n) for n in range(7, 1, -1))
_UNDERFLOW, _OVERFLOW = -104.0, 89.0
_PAIR_INSTRUCTIONS = {8: has("avx2") and "x86.avx2.pmadd.wd", 16: has("avx512bw") and "x86.avx512.pmaddw.d.512"}


def _built_in(name: str) -> Callable[..., Term]:
    def function(*operands: Any) -> Term:
        terms = alike(*operands)
        result: Term = call(f"{name}.{terms[0].suffix}", terms[0], *terms)
        return result

    return function


multiply_add, absolute, sqrt, floor, ceil, rint = map(_built_in, ("fmuladd", "fabs", "sqrt", "floor", "ceil", "rint"))


def multiply_add_pairs(a: Term, b: Term, total: Term) -> Term:
    """Each lane of `a` and `b` holds two int16, whose two products are added to that lane of `total`."""
    a, b = (x.converted("bitcast", "i16", 2 * x.lanes) for x in (a, b))
    if name := _PAIR_INSTRUCTIONS.get(total.lanes):  # LLVM joins it with the addition where the processor has VNNI
        sums: Term = call(name, total, a, b)
        return total + sums
    products = a.converted("sext", INT) * b.converted("sext", INT)
    return total + (products.shuffled(range(0, a.lanes, 2)) + products.shuffled(range(1, a.lanes, 2)))


def maximum(a: Term, b: Term) -> Term:
    """A NaN on either side spreads, as in NumPy."""
    return choose(b.differs(b), b, at_least(a, b))


def minimum(a: Term, b: Term) -> Term:
    return choose(b.differs(b), b, at_most(a, b))


def shift_right(x: Term, count: Term) -> Term:
    """As in NumPy, a count that is out of range shifts all bits out."""
    last = 31 if x.element == INT else 63
    return x >> choose(count.is_below(last), count, last)


def shift_left(x: Term, count: Term) -> Term:
    return choose(count.is_below(32 if x.element == INT else 64), x << count, 0)


def across(x: Term, combine: Callable[[Term, Term], Term]) -> Term:
    """The lanes of `x`, combined pairwise into one number."""
    while x.lanes > 1:
        x = combine(x.shuffled(range(x.lanes // 2)), x.shuffled(range(x.lanes // 2, x.lanes)))
    return instruction(f"extractelement {x}, i32 0", x.element)


def cast(x: Term, dtype: str) -> Term:
    stored, held, widening = ELEMENTS[dtype]
    if held == BOOL:
        return x if x.element == BOOL else x.differs(0)
    x = x.converted("zext", INT) if x.element == BOOL else x
    if held == FLOAT:
        return x if x.is_float else x.converted("sitofp", FLOAT)
    if x.is_float:  # a number that is out of range gives what the processor makes of it, as in NumPy
        x = instruction(f"freeze {x.converted('fptosi', held)}", held, x.lanes)
    elif x.element != held:
        x = x.converted("trunc" if held == INT else "sext", held)
    return x.converted("trunc", stored).converted(widening, INT) if widening else x


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    total = as_term(coefficients[0], FLOAT)
    for coefficient in coefficients[1:]:
        total = multiply_add(total, x, coefficient)
    return total


def _reduced(x: Term) -> tuple[Term, Term]:
    """The integer n and the small m for which exp(x) is 2**n * (1 + m)."""
    shifted = multiply_add(x, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    rest = multiply_add(n, -_LOG_2[1], multiply_add(n, -_LOG_2[0], x))
    integer = shifted.converted("bitcast", INT) - as_term(_ROUNDER, FLOAT).converted("bitcast", INT)
    return integer, multiply_add(_polynomial(rest, _EXPM1_SERIES), rest * rest, rest)


def _power_of_two(n: Term) -> Term:
    return ((n + 127) << 23).converted("bitcast", FLOAT)


def exp(x: Term) -> Term:
    # Lanes that would underflow are kept out of the arithmetic, where they take a hundred times as long.
    vanishes = x < _UNDERFLOW
    n, m = _reduced(choose(vanishes, 0, at_most(x, _OVERFLOW)))
    half = n >> 1  # 2**n itself may be no float32
    return choose(vanishes, 0, (m + 1) * _power_of_two(half) * _power_of_two(n - half))


def sigmoid(x: Term) -> Term:
    n, m = _reduced(at_most(at_least(x * -1, -20), _OVERFLOW))
    half = _power_of_two(n - 1)  # of 2**n, which may be no float32
    return 1 / multiply_add(multiply_add(half, m, half), 2, 1)


def tanh(x: Term) -> Term:
    n, m = _reduced(at_most(at_least(x, -10), 10) * 2)
    scale = _power_of_two(n)
    expm1 = multiply_add(scale, m, scale - 1)
    return expm1 / (expm1 + 2)


def erf(x: Term) -> Term:
    return tanh(_polynomial(at_most(x * x, ERF_FLAT), ERF_FIT) * x)
