"""Fourier transforms and audio features."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift.ops.helpers import scalar
from graphlift_mappings.from_tflite.borrowing import borrow

borrow(RFFT2D="RFFT2D")


@tflite.custom("AudioSpectrogram")
def audio_spectrogram(audio: Value, *, window_size: int, stride: int, magnitude_squared: bool = False) -> Value:
    return ops.audio_spectrogram(audio, window=window_size, stride=stride, squared=bool(magnitude_squared))


@tflite.custom("Mfcc")
def mfcc(
    spectrogram: Value,
    rate: Value,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    """LiteRT reads the limits as whole numbers."""
    limits = {"low": float(int(lower_frequency_limit)), "high": float(int(upper_frequency_limit))}
    return ops.mfcc(spectrogram, scalar(rate), bands=filterbank_channel_count, count=dct_coefficient_count, **limits)
