"""Normalisation. Most of it is left to the ops' bodies."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Window, per_channel


@to_tflite.op(ops.batch_norm)
def batch_norm(x: Value, *parameters: Value, epsilon: float, channels_last: bool) -> Any:
    """As one product and one sum, unless the mean is so large that the sum would cancel most of the product."""
    if x.dtype != FLOAT32 or any(numbers.static is None for numbers in parameters):
        return NotImplemented
    scale, bias, mean, variance = (numbers.require().astype(np.float64) for numbers in parameters)
    with np.errstate(all="ignore"):
        spread = np.sqrt(variance + epsilon)
        factor, shift = (ops.constant(numbers, FLOAT32) for numbers in (scale / spread, bias - mean * scale / spread))
    if not (np.abs(mean) < 64 * spread).all():
        return NotImplemented
    return x * per_channel(factor, x, channels_last) + per_channel(shift, x, channels_last)


@to_tflite.op(ops.local_response_norm, to="LOCAL_RESPONSE_NORMALIZATION")
def local_response_norm(x: Value, *, size: int, channels_last: bool, **attrs: Any) -> Any:
    if x.rank != 4 or size % 2 == 0:
        return NotImplemented
    layout = Window((1, 1), channels_last=channels_last)
    x = layout.last(x)
    return layout.back(to_tflite.node("LOCAL_RESPONSE_NORMALIZATION", x, radius=size // 2, like=x, **attrs))
