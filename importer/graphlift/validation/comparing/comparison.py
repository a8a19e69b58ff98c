"""How far two results are apart."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from graphlift.ir import Array, DType, Type, dtypes
from graphlift.validation.comparing.energies import Energies

_RTOL = {1: 0.25, 2: 1e-2, 4: 1e-3, 8: 1e-6}  # by the bytes of a float
_SHOWN = 8


class Tolerance(NamedTuple):
    """An element passes where |got − want| ≤ atol + rtol·|want|. By default, atol is rtol·max|want| / 10."""

    rtol: float
    atol: float | None = None


def default_rtol(dtype: DType) -> float:
    return _RTOL[dtypes.real_part(dtype).itemsize] if dtypes.kind(dtype) in "fc" else 0.0


class Element(NamedTuple):
    position: tuple[int, ...]
    got: Any
    want: Any


@dataclass(frozen=True)
class Difference:
    size: int = 0
    mismatched: int = 0  # elements beyond the tolerance
    largest: float = 0.0  # absolute difference
    needed_rtol: float = 0.0  # the least that would have passed
    worst: tuple[Element, ...] = ()
    problem: str = ""  # where elements cannot be compared at all
    non_finite: str = ""  # where there is a NaN or an infinity: candidate, reference or both
    _energies: Energies = field(default=Energies(), repr=False)
    _is_noise: bool = field(default=False, repr=False)  # whether it was judged by its signal-to-noise ratio

    @classmethod
    def total(cls, problem: str) -> Difference:
        return cls(0, 0, math.inf, math.inf, problem=problem, _energies=Energies(noise=math.inf))

    @property
    def passes(self) -> bool:
        return not (self.mismatched or self.problem)

    @property
    def snr(self) -> float:
        """The signal-to-noise ratio, in decibels."""
        return self._energies.snr

    @property
    def cosine(self) -> float:
        """The cosine similarity."""
        return self._energies.cosine

    def __str__(self) -> str:
        if self._is_noise and self.largest and not self.problem:
            return f"signal-to-noise ratio {self.snr:.1f} dB, cosine {self.cosine:.6g}"
        if self.problem or self.passes:
            return self.problem or f"largest difference {self.largest:.3g}"
        by = f", by up to {self.largest:.3g}" if self.largest else ""
        remedy = f"; rtol {self.needed_rtol * 1.01:.3g} would pass" if math.isfinite(self.needed_rtol) else ""
        return f"{self.mismatched:,} of {self.size:,} elements differ{by}{remedy}"


def compare_as_noise(got: Any, want: Any, min_snr: float) -> Difference:
    """As `compare`, but it passes if the signal-to-noise ratio is high enough. Floats may differ in dtype."""
    if all(isinstance(x, np.ndarray) and dtypes.kind(x.dtype) == "f" for x in (got, want)):
        wide = np.result_type(dtypes.widened(got.dtype), dtypes.widened(want.dtype))
        got, want = got.astype(wide, copy=False), want.astype(wide, copy=False)
    difference = compare(got, want, Tolerance(10 ** (-min_snr / 20)))
    mismatched = 0 if difference.snr >= min_snr else max(difference.mismatched, 1)
    return replace(difference, mismatched=mismatched, _is_noise=True)


def compare(got: Any, want: Any, tolerance: Tolerance) -> Difference:
    """Compare tensors, or lists, optionals and maps of them."""
    got, want = (np.asarray(x) if isinstance(x, np.generic) else x for x in (got, want))  # as some engines give rank 0
    if isinstance(got, Mapping) and isinstance(want, Mapping):
        keys = [dtypes.as_array(list(side)).tolist() for side in (got, want)]
        if keys[0] != keys[1]:
            return Difference.total("the keys differ")
        got, want = (dtypes.as_array(np.array(list(side.values())).tolist()) for side in (got, want))
    if isinstance(got, list | tuple) and isinstance(want, list | tuple):
        if len(got) != len(want):
            return Difference.total(f"the list has {len(got)} items, not {len(want)}")
        parts = [compare(*pair, tolerance) for pair in zip(got, want)]
        worst = max(parts, key=lambda part: (not part.passes, part.needed_rtol), default=Difference())
        return replace(worst, _energies=reduce(Energies.plus, (part._energies for part in parts), Energies()))
    if not (isinstance(got, np.ndarray) and isinstance(want, np.ndarray)):
        return Difference() if got is want is None else Difference.total("the two are different kinds of value")
    got, want = dtypes.as_array(got), dtypes.as_array(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return Difference.total(f"it is {Type(got.dtype, got.shape)}, not {Type(want.dtype, want.shape)}")
    if not got.size:
        return Difference()
    with np.errstate(all="ignore"):
        return _compare_floats(got, want, tolerance) if dtypes.kind(got.dtype) in "fc" else _compare_exactly(got, want)


def _compare_exactly(got: Array, want: Array) -> Difference:
    differs = np.asarray(got != want)
    if got.dtype == dtypes.STRING:
        gaps, energies = differs * 0.0, Energies(got.size, got.size, int(differs.sum()))
    else:
        x, y = got.astype(float), want.astype(float)
        energies = Energies.of(x, y, gaps := np.abs(x - y))
    if not differs.any():
        return Difference(got.size, _energies=energies)
    worst = _worst(gaps + 1, differs, got, want)
    return Difference(got.size, int(differs.sum()), float(gaps.max()), math.inf, worst, _energies=energies)


def _compare_floats(got: Array, want: Array, tolerance: Tolerance) -> Difference:
    x, y = (np.atleast_1d(side).astype(dtypes.widened(side.dtype), copy=False) for side in (got, want))
    gaps, magnitudes = np.abs(x - y), np.abs(y)
    largest, scale, non_finite = float(gaps.max()), float(magnitudes.max()), ""
    if not math.isfinite(largest + scale):
        sides = [side for side, array in (("candidate", x), ("reference", y)) if not np.isfinite(array).all()]
        non_finite = "both" if len(sides) == 2 else "".join(sides)
        gaps = np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.where(np.isnan(gaps), np.inf, gaps))
        magnitudes = np.where(np.isfinite(magnitudes), magnitudes, 0)
        largest, scale = float(gaps.max()), float(magnitudes.max())
    difference = Difference(got.size, 0, largest, non_finite=non_finite, _energies=Energies.of(x, y, gaps))
    # Some engines flush subnormal numbers to zero.
    slack = float(np.finfo(x.dtype).tiny) + (tolerance.atol or 0)
    if largest <= slack:
        return difference
    magnitudes += scale / 10 if tolerance.atol is None else 0
    gaps -= slack
    ratios = np.divide(gaps, magnitudes, out=np.zeros_like(gaps), where=gaps > 0)
    if (needed := float(ratios.max())) <= tolerance.rtol:
        return replace(difference, needed_rtol=needed)
    differs = ratios > tolerance.rtol
    return replace(
        difference, mismatched=int(differs.sum()), needed_rtol=needed, worst=_worst(ratios, differs, got, want)
    )


def _worst(badness: Array, differs: Array, got: Array, want: Array) -> tuple[Element, ...]:
    suspects = np.flatnonzero(differs)
    ranks = -np.ravel(badness)[suspects]
    if len(ranks) > _SHOWN:  # sorting them all would take longer than running the model
        is_near = ~(ranks > np.partition(ranks, _SHOWN)[_SHOWN])
        suspects, ranks = suspects[is_near], ranks[is_near]
    chosen = suspects[np.argsort(ranks, kind="stable")[:_SHOWN]].tolist()
    return tuple(
        Element(tuple(map(int, np.unravel_index(i, got.shape))), _shown(got, i), _shown(want, i)) for i in chosen
    )


def _shown(array: Array, index: int) -> Any:
    """A float with no more digits than its dtype has."""
    return float(str(array.flat[index])) if dtypes.kind(array.dtype) == "f" else array.item(index)
