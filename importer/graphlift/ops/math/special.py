"""Special functions. They are SciPy's, imported on first use, except the float32 erf and erfc that GELU needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from graphlift.ir import Array, DType, Value
from graphlift.ir.dtypes import FLOAT
from graphlift.ops.core.definition import Gradients, Op
from graphlift.ops.math.elementwise import elementwise, equal, exp, log, log1p, sign, unary, where

# A minimax fit of atanh(erf(x)) / x as a polynomial in x², highest power first, for x² up to `ERF_FLAT`.
ERF_FIT = (1.41853437e-7, -5.66849482e-6, 8.76374303e-5, -6.19784887e-4, -1.91830598e-4, 0.102769056, 1.12837927)
ERF_FLAT = 20.0
BLOCK = 2**15  # elements, so that the passes over one block stay in the cache
_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _scipy(name: str) -> Callable[..., Any]:
    def call(*arrays: Array | None) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*arrays)

    return call


def blockwise(fill: Callable[[Array, Array], object], x: Array, out: Array | None = None) -> Array:
    """A pointwise `fill(x, out)` of many passes, applied to pieces of `x` that stay in the cache."""
    out = np.empty(x.shape, x.dtype) if out is None else out
    inputs, outputs = x.reshape(-1), out.reshape(-1)
    for start in range(0, x.size, BLOCK):
        fill(inputs[start : start + BLOCK], outputs[start : start + BLOCK])
    return out


def polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Of an array or a value, with the highest power first."""
    total = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    total += coefficients[-1]
    return total


def erf_kernel(x: Array, out: Array | None = None) -> Any:
    """For float32, within 3e-7 of the true value, relatively."""
    if x.dtype != np.float32:
        return _scipy("erf")(x, out)
    return blockwise(lambda x, out: np.tanh(polynomial((x * x).clip(0, ERF_FLAT), ERF_FIT) * x, out), x, out)


@cache
def _erfc_fit(dtype: DType) -> list[float]:
    """`erfc(x) exp(x²) (x + 3)` as a polynomial in `1 / (x + 3)`, up to where erfc underflows."""
    degree, last = (9, 10) if dtype == np.float32 else (20, 26)

    def scaled(points: Array) -> Array:
        return np.array([math.erfc(x) * math.exp(x * x) * (x + 3) for x in 1 / points - 3])

    fit = np.polynomial.Chebyshev.interpolate(scaled, degree, [1 / (last + 3), 1 / 3])
    return fit.convert([0, 1 / 3], np.polynomial.Polynomial).coef[::-1].tolist()  # type: ignore[no-any-return]


def erfc_of_positive(x: Any, exp: Callable[[Any], Any]) -> Any:
    """For an array or a value. Unlike `1 - erf(x)`, it keeps its relative precision in the tail."""
    near = 1 / (x + 3)
    return polynomial(6 * near - 1, _erfc_fit(x.dtype)) * near * exp(-(x * x))


def _erfc(x: Array) -> Any:
    if x.dtype != np.float32:
        return _scipy("erfc")(x)
    # Adding 2 or 0 and taking the magnitude is quicker than choosing between 2 - tail and tail.
    return blockwise(lambda x, out: np.abs(np.float32(2) * (x < 0) - erfc_of_positive(abs(x), np.exp), out), x)


def _at_poles(x: Array) -> Any:
    return (x <= 0) & (x == np.floor(x))


def _digamma(x: Array) -> Any:
    return np.where(x == 0, -np.inf, _scipy("digamma")(x))


def _zeta(x: Array, q: Array) -> Any:
    has_no_limit = _at_poles(q) & (x % 2 != 0) & (x != 1)  # the two sides of such a pole disagree
    return np.where(has_no_limit, np.nan, _scipy("zeta")(x, q))


def _polygamma(n: Array, x: Array) -> Any:
    order = n.astype(np.float64)
    derivative = (-1) ** (order + 1) * _scipy("gamma")(order + 1) * _zeta(order + 1, x)
    return np.where(n == 0, _digamma(x), np.where((n > 0) & (n == np.floor(n)), derivative, np.nan))


def _igamma(a: Array, x: Array) -> Any:
    return np.where((x == 0) & ~np.isnan(a), 0, np.where(a > 0, _scipy("gammainc")(a, x), np.nan))


def _igammac(a: Array, x: Array) -> Any:
    return np.where(a > 0, _scipy("gammaincc")(a, x), np.nan)


def _betainc(a: Array, b: Array, x: Array) -> Any:
    inside = np.where(a * b == 0, a == 0, _scipy("betainc")(a, b, x))
    return np.where((a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1), inside, np.nan)


def _log_power(log_base: Value, exponent: Value) -> Value:
    return where(equal(exponent, 0), 0, exponent * log_base)


def _gamma_density(a: Value, x: Value) -> Value:
    return exp(_log_power(log(x), a - 1) - x - lgamma(a))


def _betainc_gradient(g: Value, y: Value, a: Value, b: Value, x: Value) -> Gradients:
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    return NotImplemented, NotImplemented, g * exp(_log_power(log(x), a - 1) + _log_power(log1p(-x), b - 1) - log_beta)


def _i1e_gradient(g: Value, y: Value, x: Value) -> Value:
    at_zero = equal(x, 0)
    return g * where(at_zero, 0.5, bessel_i0e(x) - y * (sign(x) + 1 / where(at_zero, 1, x)))


erf = unary("erf", erf_kernel, FLOAT, lambda g, y, x: g * _ERF_SLOPE * exp(-x * x), doc="The error function.")
erfc = unary(
    "erfc", _erfc, FLOAT, lambda g, y, x: g * -_ERF_SLOPE * exp(-x * x), doc="`1 - erf(x)`, accurate in the tail."
)
erfinv = unary(
    "erfinv", _scipy("erfinv"), FLOAT, lambda g, y, x: g / _ERF_SLOPE * exp(y * y), doc="The inverse of `erf`."
)
ndtri = unary(
    "ndtri",
    _scipy("ndtri"),
    FLOAT,
    lambda g, y, x: g * math.sqrt(2 * math.pi) * exp(y * y / 2),
    doc="The quantile function of the standard normal distribution.",
)
lgamma = unary(
    "lgamma",
    lambda x: _scipy("gammaln")(np.where(np.isinf(x), np.inf, x)),
    FLOAT,
    lambda g, y, x: g * digamma(x),
    doc="The logarithm of the gamma function's magnitude.",
)
digamma: Op[Value] = unary(
    "digamma", _digamma, FLOAT, lambda g, y, x: g * polygamma(1, x), doc="The derivative of `lgamma`."
)
polygamma: Op[Value] = elementwise(
    "polygamma",
    _polygamma,
    FLOAT,
    lambda g, y, n, x: (None, g * polygamma(n + 1, x)),
    doc="The `n`th derivative of `digamma`.",
)
zeta: Op[Value] = elementwise(
    "zeta", _zeta, FLOAT, lambda g, y, x, q: (NotImplemented, -g * x * zeta(x + 1, q)), doc="Hurwitz's zeta function."
)
igamma = elementwise(
    "igamma",
    _igamma,
    FLOAT,
    lambda g, y, a, x: (NotImplemented, g * _gamma_density(a, x)),
    doc="The regularised lower incomplete gamma function.",
)
igammac = elementwise(
    "igammac",
    _igammac,
    FLOAT,
    lambda g, y, a, x: (NotImplemented, -g * _gamma_density(a, x)),
    doc="The regularised upper incomplete gamma function.",
)
betainc = elementwise("betainc", _betainc, FLOAT, _betainc_gradient, doc="The regularised incomplete beta function.")


bessel_i0e: Op[Value] = unary(
    "bessel_i0e",
    _scipy("i0e"),
    FLOAT,
    lambda g, y, x: g * (bessel_i1e(x) - sign(x) * y),
    doc="The modified Bessel function of order 0, times `exp(-abs(x))`.",
)
bessel_i1e: Op[Value] = unary(
    "bessel_i1e",
    _scipy("i1e"),
    FLOAT,
    _i1e_gradient,
    doc="The modified Bessel function of order 1, times `exp(-abs(x))`.",
)
