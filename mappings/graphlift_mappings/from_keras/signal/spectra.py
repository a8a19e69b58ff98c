"""Spectrograms and Fourier transforms. Keras 3 passes complex numbers as a real and an imaginary part."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift._limits import limits
from graphlift.formats.keras.calls import LayerCall
from graphlift.ir import Array, Value
from graphlift.mapping import keras
from graphlift.ops.helpers import check, length_of, vector, widened
from graphlift_mappings.from_keras.common import EPSILON, as_tensor, is_channels_last, operation
from graphlift_mappings.from_keras.nn.convolution import convolve

_WINDOWS = {"hann": 0.5, "hamming": 0.54}


def _parts(pairs: Value) -> list[Value]:
    return [pairs[..., 0], pairs[..., 1]]


operation("FFT", to=ops.dft)(lambda x: _parts(ops.dft(ops.stack(*x, axis=-1))))
operation("FFT2")(lambda x: _parts(ops.dft(ops.dft(ops.stack(*x, axis=-1)), axis=-3)))
operation("RFFT")(lambda x, *, fft_length=None: _parts(ops.dft(x[..., None], fft_length, onesided=True)))


@operation("IRFFT")
def inverse_real(x: list[Value], *, fft_length: int | None = None) -> Value:
    return ops.dft(ops.stack(*x, axis=-1), fft_length, inverse=True, onesided=True)[..., 0]


@operation("STFT", to=ops.stft)
def stft(
    x: Value, *, sequence_length: int, sequence_stride: int, fft_length: int, window: Any = "hann", center: bool = True
) -> list[Value]:
    if center:
        x = ops.pad(x, [*[(0, 0)] * (x.rank - 1), (fft_length // 2,) * 2], mode="reflect")
    if isinstance(window, str):
        check(window in _WINDOWS, f"the window must be hann or hamming, not {window!r}")
        # TensorFlow's window is periodic only if its length is even.
        angles = ops.arange(0, sequence_length, 1).astype(x.dtype) * (
            2 * np.pi / (sequence_length - sequence_length % 2)
        )
        window = _WINDOWS[window] - (1 - _WINDOWS[window]) * ops.cos(angles)
    if window is not None:
        spare = fft_length - sequence_length
        window = ops.pad(as_tensor(window, x.dtype), [(spare // 2, spare - spare // 2)])
    signals = ops.reshape(x, vector(-1, length_of(x, -1), 1))
    pairs = ops.stft(signals, sequence_stride, window, fft_length)
    return _parts(ops.reshape(pairs, vector(ops.shape(x)[:-1], ops.shape(pairs)[1:])))


def _mel_weights(bins: int, bands: int, sampling_rate: float, low: float, high: float) -> Array:
    """[bins, bands]: triangles that are evenly spaced on the mel scale."""
    limits.check("tensor_bytes", 32 * bins * bands)

    def mel(hertz: Any) -> Any:
        return 1127 * np.log1p(hertz / 700)

    places, edges = mel(np.linspace(0, sampling_rate / 2, bins))[:, None], np.linspace(mel(low), mel(high), bands + 2)
    rising, falling = (places - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - places) / np.diff(edges)[1:]
    weights: Array = np.maximum(0, np.minimum(rising, falling))
    weights[0] = 0
    return weights


@keras.op("MelSpectrogram")
def mel_spectrogram(
    x: Value,
    *,
    fft_length: int,
    sequence_stride: int,
    sequence_length: int | None,
    window: Any,
    sampling_rate: float,
    num_mel_bins: int,
    min_freq: float,
    max_freq: float | None,
    power_to_db: bool,
    top_db: float,
    mag_exp: float,
    min_power: float,
    ref_power: float,
    layer: LayerCall,
) -> Value:
    x = widened(x.astype(layer.dtype))
    frames: dict[str, Any] = {"sequence_stride": sequence_stride, "fft_length": fft_length}
    real, imaginary = stft(x, sequence_length=sequence_length or fft_length, window=window, **frames)
    power = real * real + imaginary * imaginary
    weights = _mel_weights(fft_length // 2 + 1, num_mel_bins, sampling_rate, min_freq, max_freq or sampling_rate // 2)
    y = (power if mag_exp == 2 else power ** (mag_exp / 2)) @ ops.constant(weights, x.dtype)
    if power_to_db:
        y = ops.log(ops.maximum(y, min_power) / max(abs(ref_power), min_power)) * (10 / np.log(10).item())
        y = ops.maximum(y, ops.reduce_max(y) - top_db)
    return ops.transpose(y, perm=(*range(y.rank - 2), y.rank - 1, y.rank - 2)).astype(layer.dtype)


@keras.op("STFTSpectrogram", hints=["fft_length", "window", "periodic", "scaling"])
def stft_spectrogram(
    x: Value,
    *,
    mode: str,
    frame_length: int,
    frame_step: int | None,
    padding: str,
    expand_dims: bool,
    data_format: str | None,
    layer: LayerCall,
) -> Value:
    """The window and the transform are in its kernels, which training may have changed."""
    is_last = is_channels_last(data_format)
    x = ops.transpose(x, perm=(0, 2, 1)) if is_last else x
    channels, signals = x.length(1), ops.reshape(x, vector(-1, length_of(x, 2), 1))

    def part(name: str) -> Value:
        kernel = layer.weight(f"{name}_kernel", [frame_length, 1, None])
        return convolve(signals, kernel, strides=frame_step or frame_length // 2, padding=padding)

    y = part(mode) if mode in ("real", "imag") else _spectrum(part("real"), part("imag"), mode)
    time, bins = length_of(y, 1), y.length(2)
    y = ops.reshape(y, vector(-1, channels, time, bins))
    if expand_dims:
        return ops.transpose(y, perm=(0, 2, 3, 1)) if is_last else y
    if is_last:
        return ops.reshape(ops.transpose(y, perm=(0, 2, 1, 3)), vector(-1, time, channels * bins))
    return ops.reshape(ops.transpose(y, perm=(0, 1, 3, 2)), vector(-1, channels * bins, time))


def _spectrum(real: Value, imaginary: Value, mode: str) -> Value:
    power = real * real + imaginary * imaginary
    match mode:
        case "angle":
            return ops.atan2(imaginary, real)
        case "stft":
            return ops.concat(real, imaginary, axis=2)
        case "psd":
            return power + ops.pad(power[..., 1:-1], [(0, 0), (0, 0), (1, 1)])
    check(mode in ("magnitude", "log"), f"there is no mode {mode!r}")
    magnitude = ops.sqrt(ops.maximum(power, EPSILON))
    return magnitude if mode == "magnitude" else ops.log(magnitude)
