"""A difference as noise on a signal."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from graphlift.ir import Array


class Energies(NamedTuple):
    """Sums of squares, which can be added up over samples."""

    wanted: float = 0.0
    got: float = 0.0
    noise: float = 0.0  # of the difference between the two

    @classmethod
    def of(cls, got: Array, want: Array, gaps: Array) -> Energies:
        """`gaps` is 0 where both sides hold the same NaN or infinity, which then counts for neither."""
        return cls(_energy(want), _energy(got), _sum_of_squares(gaps))

    def plus(self, other: Energies) -> Energies:
        return Energies(self.wanted + other.wanted, self.got + other.got, self.noise + other.noise)

    @property
    def snr(self) -> float:
        """The signal-to-noise ratio, in decibels. At 20 dB, the error is a tenth of the signal."""
        if not self.noise:
            return math.inf
        if not (self.wanted and math.isfinite(self.noise)):
            return -math.inf
        return 10 * (math.log10(self.wanted) - math.log10(self.noise))

    @property
    def cosine(self) -> float:
        if not self.noise:
            return 1.0
        norms = math.sqrt(self.wanted) * math.sqrt(self.got)
        if not (norms and math.isfinite(self.noise + norms)):
            return 0.0
        return max(-1.0, min(1.0, (self.wanted + self.got - self.noise) / (2 * norms)))


def _energy(array: Array) -> float:
    array = np.abs(array) if array.dtype.kind == "c" else array
    energy = _sum_of_squares(array)
    return energy if math.isfinite(energy) else _sum_of_squares(array[np.isfinite(array)])


def _sum_of_squares(array: Array) -> float:
    flat = array.ravel("K")
    return float(np.einsum("i,i", flat, flat, dtype=np.float64))
