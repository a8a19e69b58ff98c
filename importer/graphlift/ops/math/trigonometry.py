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


tan = unary("tan", np.tan, INEXACT, lambda g, y, x: g * (1 + y * y), doc="The tangent of `x` radians.")
asin = unary("asin", np.arcsin, INEXACT, lambda g, y, x: g * rsqrt(1 - x * x), doc="The inverse sine.")
acos = unary("acos", np.arccos, INEXACT, lambda g, y, x: -g * rsqrt(1 - x * x), doc="The inverse cosine.")
atan = unary("atan", np.arctan, INEXACT, lambda g, y, x: g / (1 + x * x), doc="The inverse tangent.")
atan2 = binary("atan2", np.arctan2, FLOAT, _atan2_gradient, doc="The angle whose tangent is `x / y`, from -π to π.")
sinh = unary("sinh", np.sinh, INEXACT, lambda g, y, x: g * cosh(x), doc="The hyperbolic sine.")
cosh: Op[Value] = unary("cosh", np.cosh, INEXACT, lambda g, y, x: g * sinh(x), doc="The hyperbolic cosine.")
asinh = unary("asinh", np.arcsinh, INEXACT, lambda g, y, x: g / cosh(y), doc="The inverse hyperbolic sine.")
acosh = unary("acosh", np.arccosh, INEXACT, lambda g, y, x: g / sinh(y), doc="The inverse hyperbolic cosine.")
atanh = unary("atanh", np.arctanh, INEXACT, lambda g, y, x: g / (1 - x * x), doc="The inverse hyperbolic tangent.")
