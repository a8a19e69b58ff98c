"""erfc and erf in float32, which JAX writes as the polynomials that XLA approximates them by.

They are read as the functions that they stand for. The steps have no usable gradient: near 0, an unused one overflows.
"""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.passes.matching import Pattern, made_by, named, number


def _polynomial(x: Pattern, *coefficients: float) -> Pattern:
    """By Horner's rule, from the highest power down. Older versions start from a zero."""
    first, *others = (number(coefficient, rtol=2e-7) for coefficient in coefficients)
    total = first | 0 * x + first
    for coefficient in others:
        total = total * x + coefficient
    return total


def _below(x: Pattern, bound: float, then: Pattern | float, otherwise: Pattern) -> Pattern:
    return made_by(ops.where, made_by(ops.less, x, number(bound, rtol=2e-7)), then, otherwise)


_X = named("x").where(lambda x: x.dtype == FLOAT32)
_SIZE, _SQUARE = made_by(ops.absolute, _X), _X * _X
_EXPONENT = made_by(ops.negative, _SQUARE)

_SMALL = (7.85386146e-5, -8.0101937e-4, 5.18832775e-3, -2.68538129e-2, 0.112835854, -0.37612626, 1.12837911)
_MIDDLE = (
    2.32682e-2, -0.138703942, 0.368742466, -0.582473278, 0.621000468, -0.494451523, 0.340488, -0.274112701, 0.563825965,
)  # fmt: skip
_LARGE = (-10.477664, 12.9772, -7.49551868, 2.92101908, -1.01526523, 0.42184633, -0.282076746, 0.564189494)
_SCALED = _below(_SIZE, 2, _polynomial(1 / _SQUARE, *_MIDDLE), _polynomial(1 / _SQUARE, *_LARGE))
_TAIL = _below(_EXPONENT, -88.7228394, 0, made_by(ops.exp, _EXPONENT) * (1 / _SIZE) * _SCALED)
_ERFC = _below(_SIZE, 1, 1 - _X * _polynomial(_SQUARE, *_SMALL), _below(_X, 0, 2 - _TAIL, _TAIL))

# Until 2024, when erf became a call.
_CLIPPED = made_by(ops.clip, _X, -4, 4)
_ABOVE = (
    -2.72614225801306e-10, 2.77068142495902e-08, -2.10102402082508e-06, -5.69250639462346e-05, -7.34990630326855e-04,
    -2.95459980854025e-03, -1.60960333262415e-02,
)  # fmt: skip
_BENEATH = (
    -1.45660718464996e-05,
    -2.13374055278905e-04,
    -1.68282697438203e-03,
    -7.37332916720468e-03,
    -1.42647390514189e-02,
)
_ERF = _CLIPPED * _polynomial(_CLIPPED * _CLIPPED, *_ABOVE) / _polynomial(_CLIPPED * _CLIPPED, *_BENEATH)
_SPELLINGS = {ops.erfc: _ERFC, ops.erf: made_by(ops.clip, _ERF, -1, 1)}


def as_error_function(y: Value) -> Value:
    """One op in place of `y`, if that is the last step of one."""
    for op, spelling in _SPELLINGS.items():
        if (found := spelling.match(y)) and found["x"].shape == y.shape:
            x: Value = found["x"]
            return op(x)
    return y
