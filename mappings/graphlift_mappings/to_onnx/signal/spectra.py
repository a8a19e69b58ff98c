"""Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import dft_length, fit_axis, frame_length, scalar


@to_onnx.op(ops.dft, to="DFT")
def dft(x: Value, length: Value | None, *, axis: int, inverse: bool, onesided: bool) -> Value:
    axis, attrs = normal_axis(axis, x.rank), dict[str, Any](inverse=int(inverse), onesided=int(onesided))
    count = None if length is None else dft_length(x, length, axis, inverse, onesided)
    if count is not None and onesided and inverse:  # ONNX Runtime would read the frequencies beyond these too
        x = fit_axis(x, axis, count // 2 + 1)
    # Opset 20 turned the axis into an input, and changed its default from 1 to -2.
    if axis == 1 == x.rank - 2:
        return to_onnx.node("DFT", x, count, since=17, **attrs)
    if to_onnx.allows(20):
        return to_onnx.node("DFT", x, count, np.int64(axis), since=20, **attrs)
    return to_onnx.node("DFT", x, count, axis=axis, since=17, **attrs)


@to_onnx.op(ops.stft, to="STFT")
def stft(x: Value, step: Value, window: Value | None, length: Value | None, *, onesided: bool) -> Value:
    inputs = scalar(step).astype(INT64), window, frame_length(x, window, length)
    return to_onnx.node("STFT", x, *inputs, onesided=int(onesided), since=17)
