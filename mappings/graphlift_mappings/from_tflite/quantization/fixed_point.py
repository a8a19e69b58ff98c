"""The arithmetic that LiteRT's integer kernels are made of.

Every number is an int64, which holds any product of theirs. The functions take graph values or, to make a table while
a model is read, arrays.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tflite.operands import Quantization
from graphlift.ir import Array, Value, dtypes
from graphlift.ir.dtypes import FLOAT64, INT64
from graphlift.ops.helpers import check

Numbers: TypeAlias = Any  # a Value, an array or an int

_BOUNDS = {"NONE": (None, None), "RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def _either(op: Any, function: Any) -> Any:
    return lambda *operands: (op if any(isinstance(x, Value) for x in operands) else function)(*operands)


shift_right = _either(ops.shift_right, np.right_shift)
maximum, clip, where = _either(ops.maximum, np.maximum), _either(ops.clip, np.clip), _either(ops.where, np.where)
floor = _either(ops.floor, np.floor)


def power_of_two(exponent: Numbers) -> Numbers:
    return ops.shift_left(np.int64(1), exponent) if isinstance(exponent, Value) else np.int64(1) << exponent


def bit_length(x: Numbers) -> Numbers:
    """Of numbers from 0 to 2 ** 32 - 1."""
    reached = (x[..., None] >= power_of_two(np.arange(32))).astype(INT64)
    return ops.reduce_sum(reached, [-1]) if isinstance(x, Value) else reached.sum(-1)


def rounded(x: Numbers) -> Numbers:
    """Floats to the nearest whole number, ties away from zero. In float64, adding the half does not round."""
    whole = floor(abs(x).astype(FLOAT64) + 0.5)
    return where(x < 0, -whole, whole).astype(x.dtype)


def saturated(x: Numbers, bits: int) -> Numbers:
    return clip(x, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def times(a: Numbers, b: Numbers, bits: int = 32) -> Numbers:
    """The product of two fractions of `bits` bits, ties up."""
    return shift_right(a * b + 2 ** (bits - 2), bits - 1)


def halved(x: Numbers, exponent: Numbers) -> Numbers:
    """`x / 2 ** exponent`, ties away from zero."""
    if not isinstance(exponent, Value) and not np.any(exponent):
        return x
    half = shift_right(power_of_two(exponent), 1)
    return shift_right(x + where(x < 0, maximum(half - 1, 0), half), exponent)


def truncated(x: Numbers, divisor: Numbers) -> Numbers:
    """`x / divisor` as C has it, for a positive divisor."""
    return where(x < 0, -(-x // divisor), x // divisor)


class Multiplier(NamedTuple):
    """`fraction * 2 ** (exponent - 31)`: one number, or one for each channel."""

    fraction: Numbers
    exponent: Numbers

    @classmethod
    def of(cls, real: Any) -> Multiplier:
        check(np.all(np.abs(real) < 2.0**31), f"its scales make a factor of {np.max(real):.3g}, which is too large")
        mantissa, exponent = np.frexp(np.asarray(real, FLOAT64))
        fraction = rounded(np.asarray(mantissa * 2**31)).astype(INT64)
        carries = fraction == 2**31
        fraction, exponent = np.where(carries, 2**30, fraction), exponent.astype(INT64) + carries
        return cls(*(np.where(exponent < -31, 0, part) for part in (fraction, exponent)))

    @classmethod
    def between(cls, *scales: Any, result: Quantization) -> Multiplier:
        """From the product of `scales` to the result's, worked out in float64."""
        return cls.of(math.prod(np.asarray(scale, FLOAT64) for scale in scales) / np.float64(result.scale))

    def shifted(self, bits: int) -> Multiplier:
        return Multiplier(self.fraction, self.exponent + bits)

    @property
    def short_fraction(self) -> Numbers:
        return clip(shift_right(self.fraction + 2**15, 16), -(2**15), 2**15 - 1)

    def __call__(self, x: Numbers) -> Numbers:
        """`x` scaled as a 32-bit number is, which rounds twice."""
        fraction = self.fraction * power_of_two(maximum(self.exponent, 0))
        return halved(times(x, fraction), maximum(-self.exponent, 0))

    def on_wide(self, x: Numbers) -> Numbers:
        """`x` scaled as a 64-bit sum is: by 16 bits of the fraction, ties up."""
        check(np.all(self.exponent < 15), "its scales make a factor that is too large")
        return shift_right(x * self.short_fraction + power_of_two(14 - self.exponent), 15 - self.exponent)


def as_codes(centred: Numbers, result: Quantization, activation: str = "NONE") -> Any:
    """Whole numbers, moved by the result's zero point and held within its dtype and a fused activation's bounds."""
    codes = centred + result.zero if result.zero else centred
    return clamped(codes, result, activation).astype(result.dtype)


def clamped(codes: Numbers, result: Quantization, activation: str) -> Numbers:
    if activation not in _BOUNDS:
        raise UnsupportedError(f"the fused activation {activation} is not supported")
    least, most = dtypes.bounds(result.dtype)
    ends = [
        limit if bound is None else int(np.clip(result.zero + rounded(np.float32(bound) / result.scale), least, most))
        for bound, limit in zip(_BOUNDS[activation], (least, most))
    ]
    return clip(codes, *ends)


def every_code(dtype: Any) -> Array:
    least, most = dtypes.bounds(np.dtype(dtype))
    check(most < 2**16, f"the codes must have 8 or 16 bits, not be {np.dtype(dtype)}")
    return np.arange(least, most + 1, dtype=INT64)


def look_up(table: Array, codes: Value, first: int) -> Value:
    """The entry for each code, in a table that starts at the code `first`."""
    return ops.gather(Value.of(table), codes.astype(INT64) - first, wrap=False)
