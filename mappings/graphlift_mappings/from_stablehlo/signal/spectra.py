"""Fourier transforms over the last axes."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, check, from_pairs, to_pairs


@stablehlo.op("fft", to=ops.dft)
def fft(x: Value, *, fft_type: str, fft_length: Ints) -> Value:
    check(0 < len(fft_length) <= x.rank, f"cannot transform {len(fft_length)} axes of {x.type}")
    *others, last = range(x.rank - len(fft_length), x.rank)
    is_inverse = fft_type in ("IFFT", "IRFFT")
    pairs = ops.dft(x[..., None], axis=last, onesided=True) if fft_type == "RFFT" else to_pairs(x)
    for axis in others if fft_type in ("RFFT", "IRFFT") else (*others, last):
        pairs = ops.dft(pairs, axis=axis, inverse=is_inverse)
    if fft_type == "IRFFT":
        return ops.dft(pairs, fft_length[-1], axis=last, inverse=True, onesided=True)[..., 0]
    return from_pairs(pairs)
