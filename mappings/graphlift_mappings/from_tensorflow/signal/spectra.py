"""Fourier transforms and audio features."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import from_pairs, to_pairs


def _transforms(suffix: str, rank: int) -> None:
    """Declare the four transforms over the last `rank` axes. With complex numbers as pairs, the last is axis -2."""

    def over_outer_axes(pairs: Value, lengths: Value | None = None, inverse: bool = False) -> Value:
        for axis in range(rank - 1):
            length = None if lengths is None else lengths[axis]
            pairs = ops.dft(pairs, length, axis=axis - rank - 1, inverse=inverse)
        return pairs

    @tensorflow.op(f"FFT{suffix}", to=ops.dft)
    def forward(x: Value) -> Value:
        return from_pairs(over_outer_axes(ops.dft(to_pairs(x))))

    @tensorflow.op(f"IFFT{suffix}", to=ops.dft)
    def inverse(x: Value) -> Value:
        return from_pairs(ops.dft(over_outer_axes(to_pairs(x), inverse=True), inverse=True))

    @tensorflow.op(f"RFFT{suffix}", to=ops.dft)
    def from_real(x: Value, lengths: Value) -> Value:
        return from_pairs(over_outer_axes(ops.dft(x[..., None], lengths[rank - 1], onesided=True), lengths))

    @tensorflow.op(f"IRFFT{suffix}", to=ops.dft)
    def to_real(x: Value, lengths: Value) -> Value:
        pairs = over_outer_axes(to_pairs(x), lengths, inverse=True)
        return ops.dft(pairs, lengths[rank - 1], inverse=True, onesided=True)[..., 0]


_transforms("", 1)
_transforms("2D", 2)
_transforms("3D", 3)


@tensorflow.op("AudioSpectrogram", to=ops.audio_spectrogram)
def audio_spectrogram(audio: Value, *, window_size: int, stride: int, magnitude_squared: bool) -> Value:
    return ops.audio_spectrogram(audio, window=window_size, stride=stride, squared=magnitude_squared)


@tensorflow.op("Mfcc", to=ops.mfcc)
def mfcc(
    spectrogram: Value,
    rate: Value,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    low, high = lower_frequency_limit, upper_frequency_limit
    return ops.mfcc(spectrogram, rate, low=low, high=high, bands=filterbank_channel_count, count=dct_coefficient_count)
