"""Fourier transforms, windows and the mel scale."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT64, INT64
from graphlift.mapping import onnx
from graphlift.ops.helpers import cosine_window, count_to, scalar


@onnx.op("DFT", until=19, to=ops.dft)
def dft(x: Value, length: Value | None = None, *, axis: int, inverse: int, onesided: int) -> Value:
    return ops.dft(x, length, axis=axis, inverse=bool(inverse), onesided=bool(onesided))


@onnx.op("DFT", since=20, to=ops.dft)
def dft_along(
    x: Value, length: Value | None = None, axis: Value | None = None, *, inverse: int, onesided: int
) -> Value:
    along = -2 if axis is None else axis.require("the axis").item()
    return dft(x, length, axis=along, inverse=inverse, onesided=onesided)


@onnx.op("STFT", to=ops.stft)
def stft(x: Value, step: Value, window: Value | None = None, length: Value | None = None, *, onesided: int) -> Value:
    """PyTorch leaves out the last axis of a real signal, which ONNX Runtime allows."""
    return ops.stft(x[..., None] if x.rank == 2 else x, step, window, length, onesided=bool(onesided))


def _window(size: Value, periodic: int, code: int, *coefficients: float) -> Value:
    size = scalar(size).astype(INT64)
    return cosine_window(size, size if periodic else size - 1, coefficients).astype(to_dtype(code))


@onnx.op("HannWindow")
def hann(size: Value, *, periodic: int, output_datatype: int) -> Value:
    return _window(size, periodic, output_datatype, 0.5, -0.5)


@onnx.op("HammingWindow")
def hamming(
    size: Value, *, periodic: int, output_datatype: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Value:
    return _window(size, periodic, output_datatype, alpha, -beta)


@onnx.op("BlackmanWindow")
def blackman(size: Value, *, periodic: int, output_datatype: int) -> Value:
    return _window(size, periodic, output_datatype, 0.42, -0.5, 0.08)


@onnx.op("MelWeightMatrix")
def mel_weight_matrix(
    bands: Value, length: Value, rate: Value, low: Value, high: Value, *, output_datatype: int
) -> Value:
    """Triangles whose corners are evenly spaced in mels, and then rounded down to whole frequency bins."""
    bands, length, rate, low, high = (scalar(x).astype(FLOAT64) for x in (bands, length, rate, low, high))
    first, last = ops.log(1 + low / 700), ops.log(1 + high / 700)
    hertz = 700 * (ops.exp(first + count_to(bands + 2).astype(FLOAT64) * ((last - first) / (bands + 2))) - 1)
    corners = ops.floor((length + 1) * hertz / rate)
    left, centre, right = corners[:-2], corners[1:-1], corners[2:]
    bins = count_to(length // 2 + 1).astype(FLOAT64)[:, None]
    width = ops.maximum(ops.where(bins < centre, centre - left, right - centre), 1)
    return ops.maximum(1 - abs(bins - centre) / width, 0).astype(to_dtype(output_datatype))
