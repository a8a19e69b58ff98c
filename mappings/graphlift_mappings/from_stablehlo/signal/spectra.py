"""Fourier transforms over the last axes."""

from __future__ import annotations

import struct

from flatbuffers.number_types import BoolFlags
from flatbuffers.table import Table

from graphlift import ops
from graphlift.errors import OpError
from graphlift.formats.stablehlo.tables import CUSTOM_CALL
from graphlift.ir import Type, Value
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, check, from_pairs, to_pairs

_AXES, _FORWARD = 10, 12  # where the vtable of a DynamicDuccFftDescriptor has these fields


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


@stablehlo.op("dynamic_ducc_fft", domain=CUSTOM_CALL)
def ducc_fft(descriptor: Value, x: Value, *_sizes_and_scale: Value, result: Type) -> Value:
    """What JAX called on a CPU until 2024. The dtypes tell a real transform, and a flatbuffer the rest."""
    try:
        data = descriptor.require("the descriptor").tobytes()
        table = Table(data, int.from_bytes(data[:4], "little"))
        count, is_forward = table.VectorLen(table.Offset(_AXES)), table.GetSlot(_FORWARD, False, BoolFlags)
    except struct.error:
        raise OpError("its descriptor is damaged") from None
    is_real = "f" in (x.dtype.kind, result.dtype.kind)
    check(result.shape and count <= x.rank, f"cannot transform {count} axes of {x.type} into {result}")
    sizes = [Value(result).length(axis) for axis in range(-count, 0)]
    return fft(x, fft_type="I" * (not is_forward) + "R" * is_real + "FFT", fft_length=tuple(sizes))
