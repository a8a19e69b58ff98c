"""The diagonals of matrices."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import Value
from graphlift.ir.types import merge_shapes
from graphlift.mapping import onnx
from graphlift.ops.helpers import eye


@onnx.op("Trilu", to=ops.band)
def triangle(x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    bound = ops.constant(0) if k is None else k
    return ops.band(x, bound, None) if upper else ops.band(x, None, bound)


@onnx.op("EyeLike")
def eye_like(x: Value, *, dtype: int | None = None, k: int = 0) -> Value:
    merge_shapes(x.shape, (None, None), "the actual and expected shapes of the input")
    return eye(ops.shape(x)[0], ops.shape(x)[1], x.dtype if dtype is None else to_dtype(dtype), k)
