"""The diagonals of matrices."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import scalar


@to_onnx.op(ops.band, to="Trilu")
def band(x: Value, low: Value | None, high: Value | None) -> Any:
    if not (to_onnx.allows(14) and to_onnx.runs("Trilu", x.dtype)):
        return NotImplemented
    for upper, bound in (1, low), (0, high):
        if bound is not None:
            # ONNX Runtime adds the row number to the bound, which must not overflow.
            k = ops.clip(scalar(bound).astype(dtypes.INT64), -(2**62), 2**62)
            x = to_onnx.node("Trilu", x, k, upper=upper, like=x, since=14)
    return x
