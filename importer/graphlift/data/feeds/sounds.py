"""A WAV file as a feed. It is never resampled, cut or mixed down, since a model does not say how."""

from __future__ import annotations

import struct
import warnings
from dataclasses import dataclass

import numpy as np

from graphlift.data.feeds.user_files import Input, UserFile
from graphlift.errors import InputError
from graphlift.ir import Array, dtypes

SUFFIXES = (".wav",)


@dataclass(frozen=True)
class SoundFile(UserFile):
    def as_feed(self, input: Input) -> Array:
        if input.type.dtype == dtypes.STRING:
            return self.encoded(input)
        samples = self._samples()
        if input.takes_real_numbers:
            return _arranged(input.coded(_from_minus_one_to_one(samples)), input)
        if samples.dtype != input.type.dtype:
            raise InputError(f"{input}, but the file's samples are {samples.dtype}")
        return _arranged(samples, input)

    def _samples(self) -> Array:
        """[time, channels]"""
        from scipy.io import wavfile

        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Chunk")  # tags, which editors add
                warnings.filterwarnings("error", "Reached EOF")
                samples: Array = wavfile.read(self.path)[1]
        except (
            ValueError,
            EOFError,
            ArithmeticError,
            UnboundLocalError,
            struct.error,
            wavfile.WavFileWarning,
        ) as error:
            raise InputError(f"cannot be read as WAV: {error}") from None
        return samples[:, None] if samples.ndim == 1 else samples


def _from_minus_one_to_one(samples: Array) -> Array:
    if samples.dtype.kind == "f":
        return samples
    half = 2.0 ** (8 * samples.itemsize - 1)
    return (samples - half * (samples.dtype.kind == "u")) / half


def _arranged(samples: Array, input: Input) -> Array:
    """Time goes along the input's one long axis, or else along its last open one."""
    (length, channels), shape = samples.shape, input.type.shape or ()
    long = [axis for axis, size in enumerate(shape) if isinstance(size, int) and size > max(channels, 2)]
    unknown = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
    if len(long) > 1 or not (long or unknown):
        raise InputError(f"{input}, which does not tell where a sound's samples go: give the array as a .npy file")
    time = (long or unknown)[-1]
    if long and shape[time] != length:
        raise InputError(f"{input}, but the file has {length:,} samples: cut or pad it, and check its sample rate")
    places = [axis for axis, size in enumerate(shape) if size == channels and axis != time]
    if channels > 1 and len(places) != 1:
        raise InputError(f"{input}, but the file has {channels} channels: mix it down, or give it as a .npy file")
    sizes = {time: length} | dict.fromkeys(places, channels)
    ordered = samples.T if places and places[0] < time else samples
    return np.ascontiguousarray(ordered).reshape([sizes.get(axis, 1) for axis in range(len(shape))])
