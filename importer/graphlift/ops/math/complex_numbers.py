"""Putting complex numbers together, and taking them apart.

The gradient that flows through z = x + iy is ∂/∂x - i ∂/∂y, as in JAX. TensorFlow's is its conjugate.
"""

from __future__ import annotations

import numpy as np

from graphlift.ir import Array, DType, Value, dtypes
from graphlift.ir.dtypes import FLOAT, INEXACT
from graphlift.ops.core.definition import Op, check, composite
from graphlift.ops.math.elementwise import binary, unary
from graphlift.ops.math.trigonometry import atan2


def _made_of(part: DType) -> DType:
    check(part.name in ("float32", "float64"), f"there is no complex dtype of {dtypes.name(part)} parts")
    return np.dtype(f"c{2 * part.itemsize}")


def _joined(x: Array, y: Array) -> Array:
    result = np.empty(np.broadcast_shapes(x.shape, y.shape), _made_of(x.dtype))
    result.real, result.imag = x, y  # x + 1j * y would turn an infinite y into a NaN real part
    return result


make_complex = binary("make_complex", _joined, FLOAT, lambda g, z, x, y: (real(g), -imag(g)), _made_of, doc="`x + iy`.")
real: Op[Value] = unary(
    "real", np.real, "c", lambda g, y, x: make_complex(g, 0), dtypes.real_part, doc="The real part."
)
imag: Op[Value] = unary(
    "imag", np.imag, "c", lambda g, y, x: make_complex(0, -g), dtypes.real_part, doc="The imaginary part."
)


@composite(same="x", kinds=INEXACT, pointwise=True, steps="x")
def angle(x: Value) -> Value:
    """The argument of `x`, from -π to π."""
    return atan2(imag(x), real(x)) if x.dtype.kind == "c" else atan2(0, x)
