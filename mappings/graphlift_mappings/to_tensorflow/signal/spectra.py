"""Fourier transforms and audio features."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import dft_length, fit_axis, from_pairs, move_axis, scalar, to_pairs

node = to_tensorflow.node


@to_tensorflow.op(ops.dft, to="FFT")
def dft(x: Value, length: Value | None, *, axis: int, inverse: bool, onesided: bool) -> Value:
    axis, count = normal_axis(axis, x.rank), dft_length(x, length, axis, inverse, onesided)
    pairs = move_axis(x.astype(dtypes.widened(x.dtype)), axis, -2)
    pairs = pairs if length is None else fit_axis(pairs, -2, count // 2 + 1 if onesided and inverse else count)
    signal, lengths = from_pairs(fit_axis(pairs, -1, 2)), count[None].astype(INT32)
    unsized = signal.type.with_shape([None] * signal.rank)
    if onesided and inverse:
        result = node("IRFFT", signal, lengths, like=unsized.with_dtype(pairs.dtype))[..., None]
    elif onesided:
        result = to_pairs(node("RFFT", pairs[..., 0], lengths, like=unsized))
    else:
        result = to_pairs(node("IFFT" if inverse else "FFT", signal, like=signal))
    return move_axis(result, -2, axis).astype(x.dtype)


@to_tensorflow.op(ops.audio_spectrogram, to="AudioSpectrogram")
def audio_spectrogram(audio: Value, *, window: int, stride: int, squared: bool) -> Any:
    if audio.dtype != FLOAT32:
        return NotImplemented
    return node("AudioSpectrogram", audio, window_size=window, stride=stride, magnitude_squared=squared)


@to_tensorflow.op(ops.mfcc, to="Mfcc")
def mfcc(spectrogram: Value, rate: Value, *, low: float, high: float, bands: int, count: int) -> Any:
    if spectrogram.dtype != FLOAT32 or spectrogram.rank != 3:
        return NotImplemented
    attrs: dict[str, Any] = {"lower_frequency_limit": low, "upper_frequency_limit": high}
    attrs |= {"filterbank_channel_count": bands, "dct_coefficient_count": count}
    return node("Mfcc", spectrogram, scalar(rate).astype(INT32), **attrs)
