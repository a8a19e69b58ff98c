"""The diagonals of matrices."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import to_tensorflow


@to_tensorflow.op(ops.band, to="MatrixBandPart")
def band(x: Value, low: Value | None, high: Value | None) -> Any:
    """TensorFlow's band holds the main diagonal and must fit the matrix, which only a triangle is sure to."""
    if any(bound is not None and bound.entries() != (0,) for bound in (low, high)):
        return NotImplemented
    return to_tensorflow.node("MatrixBandPart", x, *(ops.constant(-1 if side is None else 0) for side in (low, high)))
