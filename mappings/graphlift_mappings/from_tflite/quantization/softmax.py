"""Integer softmax, and its logarithm."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.operands import Coded, Quantization
from graphlift.ir import Array, Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import tflite
from graphlift.ops.helpers import check
from graphlift_mappings.from_tflite.quantization.fixed_point import (
    Multiplier,
    bit_length,
    halved,
    look_up,
    power_of_two,
    saturated,
    shift_right,
    times,
)
from graphlift_mappings.from_tflite.quantization.functions import (
    exp,
    interpolated,
    one_over_one_plus,
    reciprocal,
    sampled,
)

_WHOLE = 5  # bits before the point in an exponent
_SUM_WHOLE = 12  # and in the sum of the exponentials


def _below_top(x: Coded) -> Value:
    codes = x.codes.astype(INT64)
    return codes - ops.reduce_max(codes, [-1], keepdims=True)


def _exponents(factor: float) -> tuple[Array, Array]:
    """For each distance from -255 to 0, the exponent that it stands for, and whether that is near enough to count."""
    multiplier = Multiplier.of(min(factor * 2 ** (31 - _WHOLE), 2.0**31 - 1))
    check(multiplier.exponent >= 0 and factor > 0, f"beta times the input's scale is {factor:.3g}, which is too small")
    distances = np.arange(-255, 1)
    counts = distances >= -(((2**_WHOLE - 1) << (31 - _WHOLE)) >> multiplier.exponent)
    return multiplier(np.where(counts, distances, 0)), counts


def _exponentials(distances: Value, factor: float) -> tuple[Value, Value]:
    exponents, counts = _exponents(factor)
    terms = look_up(np.where(counts, exp(exponents, _WHOLE), 0), distances, -255)
    return terms, ops.reduce_sum(halved(terms, _SUM_WHOLE), [-1], keepdims=True)


@tflite.integer("SOFTMAX")
def softmax(x: Coded, *, beta: float, result: Quantization) -> Any:
    """The result's codes span 0 to 1, whatever scale it declares."""
    if x.dtype.itemsize > 1:
        return _short_softmax(_below_top(x), x.scale * np.float32(beta)).astype(result.dtype)
    terms, total = _exponentials(_below_top(x), beta * float(x.scale))
    fraction, length = reciprocal(total)
    shares = halved(times(terms, fraction), length + (_SUM_WHOLE - 1 - 8 * result.dtype.itemsize))
    least, most = dtypes.bounds(result.dtype)
    return ops.minimum(shares + least, most).astype(result.dtype)


def _short_softmax(distances: Value, factor: np.float32) -> Any:
    """From a table of exp between -10 and 0, and one of 1 / (1 + x) between 0 and 1."""

    def table(function: Any, span: float, first: int) -> Array:
        step, unit = np.float64(span / 65535), np.float64(2 / 65535)
        return sampled(function, step * first, step * (first + 65535), unit * 32767 + unit * 32768)

    exponents = saturated(Multiplier.of(float(factor) / (10 / 65535))(distances) + 32767, 16)
    terms = interpolated(table(np.exp, 10, -65535), exponents)
    total = ops.reduce_sum(terms, [-1], keepdims=True)
    length = bit_length(total)
    over_one = shift_right(total * power_of_two(31 - length) + 2**13, 14) - 3 * 2**15
    inverse = interpolated(table(lambda v: 1 / (1 + v), 1, 0), saturated(over_one, 16))
    return ops.clip(shift_right(terms * inverse + power_of_two(length - 2), length - 1), 0, 32767)


@tflite.integer("LOG_SOFTMAX")
def log_softmax(x: Coded, *, result: Quantization) -> Any:
    """The result's codes are sixteenths, with 0 as the highest."""
    check(x.dtype.itemsize == 1, f"the codes must have 8 bits, not be {x.dtype}")
    distances, (exponents, counts) = _below_top(x), _exponents(float(x.scale))
    logarithm = _log(_exponentials(distances, float(x.scale))[1])
    sixteenths = halved(look_up(exponents, distances, -255) - logarithm, 31 - _WHOLE - 4)
    least, most = dtypes.bounds(result.dtype)
    return ops.where(look_up(counts, distances, -255), ops.maximum(sixteenths + most, least), least).astype(
        result.dtype
    )


def _log(total: Value) -> Any:
    """Of a sum of exponentials, as an exponent. A power of the root of 2 is taken out, and the rest is rational."""

    def constant(real: float) -> int:
        return round(real * 2**31)

    half_root, centre, unit = constant(math.sqrt(0.5)), 0.5**0.25, 2 ** (30 - _WHOLE)  # with a whole bit to spare
    room, more_room = 31 - bit_length(total), 31 - bit_length(times(total, half_root))
    rest = saturated(ops.minimum(times(total * power_of_two(room), half_root) * 2, total * power_of_two(more_room)), 32)
    power = ops.maximum((_SUM_WHOLE - 1 - room) * unit + unit // 4, (_SUM_WHOLE - more_room) * unit - unit // 4)

    mean, distance = shift_right(rest + constant(centre) + 1, 1), (rest - constant(centre)) * 2
    square = times(distance, distance)
    above = times(distance, rest) + times(times(distance, square), constant(11 / 240 / centre))
    inner = distance + times(square, constant(1 / 20 / centre)) + constant(2 * centre - 1 / centre)
    inverse = one_over_one_plus(times(mean, inner) + times(distance, constant(1 / 4 / centre)))
    return saturated((times(power, constant(math.log(2))) + times(halved(above, _WHOLE + 1), inverse)) * 2, 32)
