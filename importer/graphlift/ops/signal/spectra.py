"""Fourier transforms and audio features. A signal's last axis is (real,) or (real, imaginary), as in ONNX."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT, FLOAT64, INT64
from graphlift.ir.types import normal_axis
from graphlift.ops.array.creation import arange, check_scalar
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import reshape, scalar, shape, stack, transpose, vector
from graphlift.ops.array.slicing import pad
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import Gradients, check, composite, constant, primitive
from graphlift.ops.image.sampling import dims_like
from graphlift.ops.math.complex_numbers import imag, make_complex, real
from graphlift.ops.math.elementwise import cos, equal, floor, log, maximum, sqrt, where
from graphlift.ops.math.reductions import reduce_sum


@primitive(same="x", kinds=FLOAT, indices="length")
def dft(
    x: Array, length: Array | None = None, *, axis: int = -2, inverse: bool = False, onesided: bool = False
) -> Array:
    """The discrete Fourier transform along `axis`, of a signal cut or padded to `length`.

    `onesided` keeps only the half of a real signal's spectrum that is not redundant, or with `inverse` starts from it.
    """
    signal = x[..., 0] if x.shape[-1] == 1 else np.ascontiguousarray(x).view(np.result_type(x, np.complex64))[..., 0]
    transform = getattr(np.fft, "i" * inverse + "r" * onesided + "fft")
    result: Array = transform(signal, None if length is None else length.item(), axis % x.ndim)
    return result[..., None].view(result.real.dtype)


@dft.rule
def _(x: Value, length: Value | None, *, axis: int, inverse: bool, onesided: bool) -> Type:
    if x.shape is None:
        return x.type
    axis, dims = normal_axis(axis, x.rank), list(x.shape)
    check(axis < x.rank - 1, "the last axis holds real and imaginary parts, and is not transformed")
    parts = (1,) if onesided and not inverse else (1, 2)
    check(
        not isinstance(dims[-1], int) or dims[-1] in parts,
        f"the last axis of {x.type} must have a length in {list(parts)}",
    )
    count = dims[axis]
    if length is not None:
        check_scalar(length, "length")
        count = None if length.static is None else length.static.item()
    elif onesided and inverse:
        count = 2 * (count - 1) if isinstance(count, int) else None
    check(not isinstance(count, int) or count > 0, f"the length must be positive, not {count}")
    if onesided and not inverse:
        count = count // 2 + 1 if isinstance(count, int) else None
    dims[axis], dims[-1] = count, 1 if onesided and inverse else 2
    return x.type.with_shape(dims)


dft.separates(lambda position, at, x, length, axis, **_: None if position else at != axis % x.rank)


def to_pairs(z: Value) -> Value:
    """Complex numbers as a signal."""
    return stack(real(z), imag(z), axis=-1)


def from_pairs(x: Value) -> Value:
    return make_complex(x[..., 0], x[..., 1])


def dft_length(x: Value, length: Value | None, axis: int, inverse: bool, onesided: bool) -> Value:
    """The length of the whole signal, as a scalar."""
    if length is not None:
        return scalar(length).astype(INT64)
    return (shape(x)[axis] - 1) * 2 if onesided and inverse else shape(x)[axis]


def fit_axis(x: Value, axis: int, length: Value | int) -> Value:
    """`x` cut, or padded with zeros, to `length` along `axis`."""
    extra = length - shape(x)[axis]
    if extra.static is not None and extra.static == 0:
        return x
    axis = normal_axis(axis, x.rank)
    return pad(x, reshape(vector([0] * (2 * axis + 1), extra, [0] * 2 * (x.rank - axis - 1)), [-1, 2]))


@dft.gradient
def _(g: Value, y: Value, x: Value, length: Value | None, *, axis: int, inverse: bool, onesided: bool) -> Gradients:
    count = dft_length(x, length, axis, inverse, onesided)
    back = dft(g, count, axis=axis, inverse=not inverse, onesided=onesided and inverse)
    back = back / count.astype(g.dtype) if inverse else back * count.astype(g.dtype)
    if onesided and inverse:  # all but the first and the middle frequency also stand for their mirror images
        index = reshape(arange(0, count // 2 + 1, 1), [-1] + [1] * (x.rank - 1 - axis % x.rank))
        back = where(equal(index * 2 % count, 0), back, back * 2)
    return fit_axis(back, axis, shape(x)[axis])[..., : shape(x)[-1]], None


def _frames(x: Value, length: Value | int, step: Value | int) -> Value:
    """The windows along axis 1, which becomes [frames, length]."""
    starts = arange(0, maximum(shape(x)[1] - length + 1, 0), step)
    return gather(x, starts[:, None] + arange(0, length, 1), axis=1)


def frame_length(x: Value, window: Value | None, length: Value | None) -> Value:
    if length is not None:
        return scalar(length).astype(INT64)
    return shape(x)[1] if window is None else shape(window)[0]


@composite(same="x window", kinds=FLOAT, indices="step length")
def stft(
    x: Value, step: Value, window: Value | None = None, length: Value | None = None, *, onesided: bool = True
) -> Value:
    """The transforms of the frames of `x`, [batches, samples, parts], each `length` long and times `window`."""
    dims_like(x, (None,) * 3, "the signal")
    frames = _frames(x, frame_length(x, window, length), scalar(step).astype(INT64))
    return dft(frames if window is None else frames * window[:, None], onesided=onesided)


@stft.kernel
def _(x: Array, step: Array, window: Array | None, length: Array | None, *, onesided: bool) -> Array:
    """In float64: in float32 a silent band may cancel to exactly 0, and vocoders divide by it to get a phase."""
    default = x.shape[1] if window is None else len(window)
    size = default if length is None else length.item()
    starts = np.arange(0, max(x.shape[1] - size + 1, 0), step.item())
    frames = x.astype(FLOAT64)[:, starts[:, None] + np.arange(size)]
    assert dft.compute
    spectrum: Array = dft.compute(frames if window is None else frames * window[:, None], onesided=onesided)
    return spectrum


def cosine_window(size: Value, period: Value, coefficients: tuple[float, ...]) -> Value:
    """Hann, Hamming and Blackman windows: a sum of harmonics."""
    angle = arange(0, size, 1).astype(FLOAT64) * (2 * math.pi) / period.astype(FLOAT64)
    return sum((cos(angle * k) * a for k, a in enumerate(coefficients[1:], 1)), constant(coefficients[0], FLOAT64))


@composite(same="audio", kinds=FLOAT)
def audio_spectrogram(audio: Value, *, window: int, stride: int, squared: bool = False) -> Value:
    """Magnitudes [channels, frames, frequencies] of [samples, channels], under a Hann window padded to a power of 2."""
    check(window > 1 and stride > 0, f"needs a window above 1 and a positive stride, not {window} and {stride}")
    frames = _frames(transpose(audio, perm=(1, 0)), window, stride)
    frames = frames * cosine_window(constant(window), constant(window), (0.5, -0.5)).astype(audio.dtype)
    spectrum = dft(frames[..., None], 1 << (window - 1).bit_length(), onesided=True)
    power = reduce_sum(spectrum * spectrum, [-1])
    return power if squared else sqrt(power)


@composite(same="spectrogram", kinds=FLOAT, indices="rate")
def mfcc(
    spectrogram: Value, rate: Value, *, low: float = 20.0, high: float = 4000.0, bands: int = 40, count: int = 13
) -> Value:
    """The first `count` cepstral coefficients of squared magnitudes, over mel `bands` from `low` to `high` hertz."""
    check(0 <= low < high, f"the frequencies must rise from 0 on, but are {low} and {high}")
    check(0 < count <= bands, f"the number of coefficients must be from 1 to {bands}, the number of bands, not {count}")
    frequencies = shape(spectrogram)[-1]
    index = arange(0, frequencies, 1).astype(FLOAT64)[:, None]
    width = scalar(rate).astype(FLOAT64) / 2 / (frequencies - 1).astype(FLOAT64)
    width = provided(
        width,
        floor(high / width) < frequencies.astype(FLOAT64),
        f"the upper frequency, {high} Hz, is above half the sample rate",
    )
    first, last = (math.log1p(hertz / 700) for hertz in (low, high))
    place = (log(index * width / 700 + 1) - first) * ((bands + 1) / (last - first))
    used = (index >= floor(low / width + 1.5)) & (index <= floor(high / width))
    triangles = where(used, maximum(1 - abs(place - np.arange(1.0, bands + 1)), 0), 0).astype(spectrogram.dtype)
    cosines: Any = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(count)) * math.pi / bands) * math.sqrt(2 / bands)
    return log(maximum(sqrt(spectrogram) @ triangles, 1e-12)) @ constant(cosines, spectrogram.dtype)
