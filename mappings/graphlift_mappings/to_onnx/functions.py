"""The elementary and special functions."""

from __future__ import annotations

from graphlift import ops
from graphlift.mapping import to_onnx

to_onnx.same(Erf=ops.erf, Tan=ops.tan, Asin=ops.asin, Acos=ops.acos, Atan=ops.atan)
to_onnx.same(Sinh=ops.sinh, Cosh=ops.cosh, Asinh=ops.asinh, Acosh=ops.acosh, Atanh=ops.atanh)
