"""Circular and hyperbolic functions and their inverses, beyond the sin, cos and tanh of `elementwise`."""

from __future__ import annotations

import numpy as np

from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT, INEXACT
from graphlift.ops.core.definition import Gradients, Op
from graphlift.ops.math.elementwise import binary, rsqrt, unary


def _atan2_gradient(g: Value, angle: Value, rise: Value, run: Value) -> Gradients:
    scaled = g / (rise * rise + run * run)
    return scaled * run, -scaled * rise


tan = unary("tan", np.tan, INEXACT, lambda g, y, x: g * (1 + y * y))
asin = unary("asin", np.arcsin, INEXACT, lambda g, y, x: g * rsqrt(1 - x * x))
acos = unary("acos", np.arccos, INEXACT, lambda g, y, x: -g * rsqrt(1 - x * x))
atan = unary("atan", np.arctan, INEXACT, lambda g, y, x: g / (1 + x * x))
atan2 = binary("atan2", np.arctan2, FLOAT, _atan2_gradient)
sinh = unary("sinh", np.sinh, INEXACT, lambda g, y, x: g * cosh(x))
cosh: Op[Value] = unary("cosh", np.cosh, INEXACT, lambda g, y, x: g * sinh(x))
asinh = unary("asinh", np.arcsinh, INEXACT, lambda g, y, x: g / cosh(y))
acosh = unary("acosh", np.arccosh, INEXACT, lambda g, y, x: g / sinh(y))
atanh = unary("atanh", np.arctanh, INEXACT, lambda g, y, x: g / (1 - x * x))
