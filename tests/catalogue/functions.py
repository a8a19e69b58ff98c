"""Trigonometric and special functions. In float64, their ONNX exports are formulas."""

import numpy as np

from tests.catalogue.case import const, floats, onnx, tf

ANYWHERE = np.float64([-7.3, -0.4, 1e-3, 0.6, 2.5])
WITHIN_ONE = np.float64([-0.95, -0.3, 1e-3, 0.7])
ABOVE_ONE = np.float64([1.05, 2.5, 40.5])
POLES = np.float32([0, -1, -2, 1, 2, np.nan])
SIGNS = np.float32([0.0, -0.0, 1, -1, np.inf, -np.inf])

DOMAINS = {
    **dict.fromkeys(["Tan", "Atan", "Sinh", "Cosh", "Asinh", "Erf"], ANYWHERE),
    **dict.fromkeys(["Asin", "Acos", "Atanh"], WITHIN_ONE),
    "Acosh": ABOVE_ONE,
}

CASES = [
    *(tf(op, x=x).tolerance(1e-12) for op, x in DOMAINS.items()),
    *(onnx(op, x.astype("float32")) for op, x in DOMAINS.items()),
    *(tf(op, x=ANYWHERE).tolerance(1e-12) for op in ["Erfc", "Lgamma", "Digamma"]),
    *(tf(op, x=POLES) for op in ["Lgamma", "Digamma"]),
    tf("Erfc", x=floats(8, low=-4, high=4)),
    tf("Erfinv", x=WITHIN_ONE).tolerance(1e-12),
    tf("Erfinv", x=np.float32([-1, 1, 2, 0, np.nan])),
    tf("Ndtri", x=np.float64([0.01, 0.4, 0.9])).tolerance(1e-12),
    tf("Atan2", y=floats(4, 1), x=floats(4)),
    tf("Atan2", y=SIGNS[:, None], x=SIGNS),
    tf("Zeta", x=const(ABOVE_ONE[:2]), q=np.float64([[0.7], [20]])).tolerance(1e-10),
    tf("Zeta", x=np.float32([0.5, 1, 2, 3, np.nan]), q=np.float32([1, 1, -1, -1, np.nan])).no_gradient(),
    tf("Polygamma", a=const([0, 1, 2], "float64"), x=np.float64([0.7, 2.5, 9])).tolerance(1e-10),
    *(tf(op, a=const(ABOVE_ONE), x=np.float64([[0.3], [5], [44]])).tolerance(1e-10) for op in ("Igamma", "Igammac")),
    tf("Igamma", a=np.float32([1.5]), x=np.float32([2])).no_gradient(),
    tf("Betainc", a=const(ABOVE_ONE), b=const(ABOVE_ONE[::-1]), x=np.float64([0.1, 0.3, 0.97])).tolerance(1e-10),
    tf(
        "Betainc", a=np.float32([0, 1, 0, -1, 2, np.nan]), b=const(np.float32([1, 0, 0, 1, 2, 1])), x=const(0.5)
    ).no_gradient(),
]
