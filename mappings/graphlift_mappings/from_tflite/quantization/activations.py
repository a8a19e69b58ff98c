"""Integer activations and elementary functions. Most are a table with an entry for each code."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.operands import Coded, Quantization
from graphlift.ir import Array, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT64
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import check, provided
from graphlift_mappings.from_tflite.quantization.arithmetic import exponent_of
from graphlift_mappings.from_tflite.quantization.fixed_point import (
    Multiplier,
    as_codes,
    every_code,
    halved,
    look_up,
    rounded,
    saturated,
    shift_right,
    times,
    truncated,
)
from graphlift_mappings.from_tflite.quantization.functions import interpolated, inverse_root, sampled


def _tabulated(x: Coded, function: Callable[[Array], Any], result: Quantization) -> Value:
    """`function` goes from the centred codes to the result's."""
    codes = every_code(x.dtype)
    with np.errstate(all="ignore"):
        return look_up(as_codes(function(codes - x.zero), result), x.codes, int(codes[0]))


def _from_floats(x: Coded, function: Callable[[Array], Any], result: Quantization) -> Value:
    """A float32 function as LiteRT tabulates it: for each 8-bit code, or for every 128th of the 16-bit ones."""
    if x.dtype.itemsize == 1:
        return _tabulated(
            x, lambda codes: rounded(function(codes.astype(FLOAT32) * x.scale) * (1 / result.scale)), result
        )
    (low, high), (least, most) = (
        [side.scale * np.float32(end - side.zero) for end in dtypes.bounds(x.dtype)] for side in (x, result)
    )
    with np.errstate(all="ignore"):
        return interpolated(sampled(function, low, high, most - least), x.codes.astype(INT64)).astype(result.dtype)


def _in_c(function: Callable[[Any], Any]) -> Callable[[Array], Array]:
    """As C's library has it for float32: all but exactly rounded, which NumPy's own float32 functions are not."""
    return lambda x: np.asarray(function(x.astype(FLOAT64)), FLOAT32)


_exp, _tanh, _log, _erfc = _in_c(np.exp), _in_c(np.tanh), _in_c(np.log), _in_c(np.vectorize(math.erfc))


@tflite.integer("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def clamp(x: Coded, *, node: SourceNode, result: Quantization) -> Any:
    return as_codes(Multiplier.between(x.scale, result=result)(x.centred()), result, node.op)


@tflite.integer("ABS")
def absolute(x: Coded, *, result: Quantization) -> Any:
    return as_codes(Multiplier.between(x.scale, result=result)(abs(x.centred())), result)


@tflite.integer("LEAKY_RELU")
def leaky_relu(x: Coded, *, alpha: float, result: Quantization) -> Any:
    above, below = (Multiplier.between(x.scale, slope, result=result) for slope in (1, alpha))
    return as_codes(ops.where((centred := x.centred()) < 0, below(centred), above(centred)), result)


@tflite.integer("PRELU")
def prelu(x: Coded, slope: Coded, *, result: Quantization) -> Any:
    check(slope.dtype.itemsize == 1, f"the slopes must have 8 bits, not be {slope.dtype}")
    above, below = (Multiplier.between(x.scale, factor, result=result) for factor in (1, slope.scale))
    return as_codes(ops.where((centred := x.centred()) < 0, below(centred * slope.centred()), above(centred)), result)


@tflite.integer("HARD_SWISH")
def hard_swish(x: Coded, *, result: Quantization) -> Value:
    """In 16 bits: the input on the result's scale, times its ramp from 0 at -3 to 1 at 3."""
    check(x.dtype.itemsize == 1, f"the codes must have 8 bits, not be {x.dtype}")
    scale, slope = (Multiplier.of(x.scale / 128 / unit) for unit in (result.scale, np.float32(3 / 32768)))
    check(scale.exponent <= 0, "the result's scale is too fine for the input's")

    def function(centred: Array) -> Any:
        fine, doublings = centred * 128, max(int(slope.exponent), 0)
        ramp = times(saturated(fine * 2 ** max(doublings - 1, 0), 16), slope.short_fraction, 16)
        ramp = saturated(ramp * 2, 16) if doublings else halved(ramp, -slope.exponent)
        product = truncated(((ramp + 2**15) >> 1) * times(fine, scale.short_fraction, 16), 2**15)
        return halved(product, -scale.exponent)

    return _tabulated(x, function, result)


def _sigmoid_table() -> Array:
    """At steps of 1/24, each raised by half of what interpolation would miss beside it."""
    start, middle, end = (2**16 / (1 + np.exp(-(np.arange(255) + part) / 24)) for part in (0, 0.5, 1))
    return np.append(np.rint(start + (middle - (start + end) / 2) / 2), 0xFFFF).astype(INT64)


@tflite.integer("LOGISTIC", "TANH")
def sigmoid(x: Coded, *, node: SourceNode, result: Quantization) -> Any:
    """For 16 bits, both interpolate in one table."""
    is_tanh = node.op == "TANH"
    if x.dtype.itemsize == 1:
        return _from_floats(x, _tanh if is_tanh else lambda v: 1 / (1 + _exp(-v)), result)
    exponent, factor, shift = exponent_of(x.scale), float(x.scale) * 4096 * 3, 0
    if exponent == -12 or (exponent == -11 and is_tanh):
        factor = 3 * 2 ** (exponent + 12)
    else:
        while factor <= 32767 / 2 and shift <= 30:
            factor, shift = factor * 2, shift + 1
    places = shift_right(x.centred() * int(factor) + 2**shift // 2, shift)
    table, bits = _sigmoid_table(), 8 if is_tanh else 9
    index = ops.minimum(shift_right(abs(places), bits), 255)
    starts = np.append(table[:-1] << bits, 0xFFFF << 8 if is_tanh else 0x7FFF << 10)
    slopes = np.append(np.diff(table), 0)
    y = look_up(starts, index, 0) + look_up(slopes, index, 0) * (abs(places) % 2**bits)
    if is_tanh:
        return shift_right(ops.where(places < 0, 2**23 - 1 - y, y - 2**23) + 2**7, 8).astype(result.dtype)
    return shift_right(ops.where(places < 0, 2**25 - 1 - y, y) + 2**9, 10).astype(result.dtype)


tflite.integer("EXP")(lambda x, *, result: _from_floats(x, _exp, result))
tflite.integer("ELU")(lambda x, *, result: _from_floats(x, lambda v: np.where(v < 0, _in_c(np.expm1)(v), v), result))


@tflite.integer("GELU")
def gelu(x: Coded, *, approximate: bool, result: Quantization) -> Value:
    def by_tanh(v: Array) -> Any:
        return (
            0.5
            * v
            * (1 + _tanh(np.float32(math.sqrt(2 / math.pi)) * (v + np.float32(0.044715) * _in_c(lambda u: u**3)(v))))
        )

    return _from_floats(
        x, by_tanh if approximate else lambda v: 0.5 * v * _erfc(v * -np.float32(math.sqrt(0.5))), result
    )


@tflite.integer("LOG")
def log(x: Coded, *, result: Quantization) -> Value:
    least = np.float32(dtypes.bounds(result.dtype)[0] - result.zero) * result.scale
    return _from_floats(x, lambda v: np.where(v > 0, _log(v), least), result)


def _not_negative(x: Coded) -> Coded:
    return Coded(provided(x.codes, x.codes >= x.zero, "it takes the root of a negative number"), x.quantization)


@tflite.integer("SQRT")
def sqrt(x: Coded, *, result: Quantization) -> Any:
    return as_codes(ops.floor(ops.sqrt(_not_negative(x).centred(FLOAT32) * x.scale) / result.scale), result)


@tflite.integer("RSQRT")
def rsqrt(x: Coded, *, result: Quantization) -> Value:
    """Zero gives the highest code."""
    if x.dtype.itemsize > 1:
        return _from_floats(_not_negative(x), lambda v: np.where(v > 0, 1 / np.sqrt(v), 32767 * result.scale), result)
    scale = Multiplier.of(1 / np.float64(np.sqrt(x.scale) * result.scale)).shifted(-20)
    return _tabulated(
        _not_negative(x), lambda codes: np.where(codes > 0, scale(inverse_root(codes).shifted(20)(1)), 256), result
    )
