"""Exponentials, reciprocals and roots in fixed point, step for step as the gemmlowp library and LiteRT have them.

A number of `bits` bits with `whole` bits before the point is `raw / 2 ** (bits - 1 - whole)`. Results have none.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.ir import Array, Value
from graphlift.ir.dtypes import INT64
from graphlift_mappings.from_tflite.quantization.fixed_point import (
    Multiplier,
    Numbers,
    bit_length,
    halved,
    look_up,
    maximum,
    power_of_two,
    rounded,
    saturated,
    shift_right,
    times,
    where,
)


def _constant(real: float, bits: int, whole: int = 0) -> int:
    """Narrower constants are rounded from those of 32 bits."""
    return int(halved(np.int64(round(real * 2 ** (31 - whole))), 32 - bits))


def exp(x: Array, whole: int, bits: int = 32) -> Array:
    """For `x` up to 0: a Taylor series for what is over a multiple of 1/4, times a factor for each higher bit."""
    point = bits - 1 - whole
    rest = x % 2 ** (point - 2) - 2 ** (point - 2)
    near = rest * 2**whole + 2 ** (bits - 4)  # how far it is from -1/8
    square = times(near, near, bits)
    higher = halved(times(square, square, bits), 2) + times(square, near, bits)
    series = near + halved(times(higher, _constant(1 / 3, bits), bits) + square, 1)
    start = _constant(math.exp(-1 / 8), bits)
    y = saturated(start + times(start, series, bits), bits)
    for exponent in range(-2, min(whole, 5)):
        factor = _constant(math.exp(-(2.0**exponent)), bits)
        y = np.where((rest - x) >> (point + exponent) & 1, times(y, factor, bits), y)
    return np.where(x == 0, 2 ** (bits - 1) - 1, np.where(x < -32 * 2**point, 0, y))


def _two_over_one_plus(x: Numbers, bits: int) -> Numbers:
    """By Newton's method, for `x` from 0 to 1. The result has two whole bits."""
    half = shift_right(x + 2 ** (bits - 1), 1)
    y = times(half, _constant(-32 / 17, bits, 2), bits) + _constant(48 / 17, bits, 2)
    for _ in range(3):
        y = y + saturated(times(y, 2 ** (bits - 3) - times(half, y, bits), bits) * 4, bits)
    return y


def one_over_one_plus(x: Numbers, bits: int = 32) -> Numbers:
    return saturated(_two_over_one_plus(x, bits) * 2, bits)


def reciprocal(x: Numbers) -> tuple[Numbers, Numbers]:
    """For positive `x`, a fraction of 32 bits and the `length` for which `1 / x` is it over `2 ** (length - 1)`."""
    length = bit_length(x)
    return one_over_one_plus(x * power_of_two(32 - length) - 2**31), length


def short_sigmoid(x: Array) -> Array:
    """Of 16 bits, three of them whole."""
    y = one_over_one_plus(exp(-abs(x), 3, 16), 16)
    return np.where(x == 0, 2**14, np.where(x > 0, y, 2**15 - 1 - y))


def short_tanh(x: Array, whole: int) -> Array:
    y: Array = saturated((_two_over_one_plus(exp(-abs(x), whole + 1, 16), 16) - 2**13) * 4, 16)
    return y * np.sign(x)


def inverse_root(x: Numbers) -> Multiplier:
    """`1 / sqrt(x)` by Newton's method, for whole numbers. Up to 1 it is just below 1."""
    pairs = (29 - bit_length(maximum(x, 2))) // 2  # of bits, by which to bring it between 2 ** 27 and 2 ** 29
    scaled = shift_right(maximum(x, 2) * power_of_two(2 * maximum(pairs, 0)), 2 * maximum(-pairs, 0))
    half = halved(shift_right(scaled, 1), 1)
    y = half * 0 + 2**28
    for _ in range(5):
        cube = saturated(times(times(y, y), y) * 2**6, 32)
        y = saturated((times(y, 3 * 2**27) - times(half, cube)) * 2**3, 32)
    y = times(y, _constant(math.sqrt(0.5), 32)) * power_of_two(maximum(pairs - 11, 0))
    return Multiplier(where(x > 1, y, 2**31 - 1), where(x > 1, -maximum(11 - pairs, 0), 0))


def sampled(function: Callable[[Any], Any], low: Any, high: Any, output_span: Any) -> Array:
    """A function at 513 points as 16-bit codes, each moved by half of what interpolation would miss beside it.

    The bounds' dtype is that of the arithmetic.
    """
    step, factor = (high - low) / 512, 65536 / output_span
    starts = low + np.arange(513).astype(low.dtype) * step
    samples, middles = rounded(function(starts[:-1]) * factor), rounded(function(starts[:-1] + step / 2) * factor)
    errors = rounded((function(starts[1:]) * factor + samples) / 2) - middles
    table = np.append(samples - rounded(errors / 2), rounded(function(np.array([high])) * factor))
    return np.asarray(saturated(np.nan_to_num(table, nan=2**15), 16), INT64)


def interpolated(table: Array, codes: Value) -> Value:
    """A 16-bit code's top nine bits find its place in what `sampled` gives, and the others lie between two entries."""
    place, slopes = shift_right(codes, 7), np.diff(table).astype(np.int16).astype(INT64)
    between: Value = shift_right(look_up(slopes, place, -256) * (codes - place * 128) + 64, 7)
    return look_up(table, place, -256) + between
