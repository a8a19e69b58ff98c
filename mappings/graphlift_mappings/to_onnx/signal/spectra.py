"""Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import dft_length, fit_axis, frame_length, positions, scalar


@to_onnx.op(ops.dft, to="DFT")
def dft(x: Value, length: Value | None, *, axis: int, inverse: bool, onesided: bool) -> Value:
    axis, attrs = normal_axis(axis, x.rank), dict[str, Any](inverse=int(inverse), onesided=int(onesided))
    if onesided and inverse and to_onnx.is_for_oldest_runtime:
        return _from_half_spectrum(x, dft_length(x, length, axis, inverse, onesided), axis)
    count = None if length is None else dft_length(x, length, axis, inverse, onesided)
    if count is not None and onesided and inverse:  # ONNX Runtime would read the frequencies beyond these too
        x = fit_axis(x, axis, count // 2 + 1)
    # Opset 20 turned the axis into an input, and changed its default from 1 to -2.
    if axis == 1 == x.rank - 2:
        return to_onnx.node("DFT", x, count, since=17, **attrs)
    if to_onnx.allows(20):
        return to_onnx.node("DFT", x, count, np.int64(axis), since=20, **attrs)
    return to_onnx.node("DFT", x, count, axis=axis, since=17, **attrs)


def _from_half_spectrum(x: Value, count: Value, axis: int) -> Value:
    """The inverse of a one-sided transform, by a two-sided one whose other half is zeros.

    A frequency that has a mirror image counts twice, and the real part of the result is then the same.
    """
    half = fit_axis(x, axis, count // 2 + 1)
    has_no_mirror = ops.equal(positions(half, axis) * 2 % count, 0)
    doubled = half * ops.where(has_no_mirror, 1, ops.constant(2, x.dtype))
    return ops.dft(doubled, count, axis=axis, inverse=True)[..., :1]


@to_onnx.op(ops.stft, to="STFT")
def stft(x: Value, step: Value, window: Value | None, length: Value | None, *, onesided: bool) -> Any:
    if to_onnx.is_for_oldest_runtime and not onesided and x.dims[-1] != 1:  # it misreads a complex signal
        return NotImplemented
    inputs = scalar(step).astype(INT64), window, frame_length(x, window, length)
    return to_onnx.node("STFT", x, *inputs, onesided=int(onesided), since=17)
