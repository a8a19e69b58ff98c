"""Integer arithmetic, comparisons and sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.operands import Coded, Quantization
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.ir.types import normal_axis
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import check, provided, repeat, saturated, spread_parameter
from graphlift_mappings.from_tflite.borrowing import plain
from graphlift_mappings.from_tflite.math.reductions import distinct
from graphlift_mappings.from_tflite.quantization.fixed_point import (
    Multiplier,
    as_codes,
    bit_length,
    halved,
    power_of_two,
    rounded,
    times,
)
from graphlift_mappings.from_tflite.quantization.functions import inverse_root, reciprocal


@tflite.integer("QUANTIZE")
def quantize(x: Coded | Value, *, result: Quantization) -> Any:
    if isinstance(x, Coded):
        return as_codes(Multiplier.between(x.scale, result=result)(x.centred()), result)
    scales, zeros = (spread_parameter(Value.of(each), x, result.axis) for each in (result.scales, result.zeros))
    return saturated(rounded(x.astype(FLOAT32) / scales) + zeros.astype(FLOAT32), result.dtype)


def _on_one_scale(x: Coded, y: Coded, bits: int) -> tuple[Value, Value, float]:
    """Both with `bits` more bits, and the scale that they then share."""
    shared = 2 * float(max(x.scale, y.scale))
    a, b = (Multiplier.of(float(v.scale) / shared)(v.centred() * 2**bits) for v in (x, y))
    return a, b, shared / 2**bits


def exponent_of(scale: np.float32) -> int | None:
    """If the scale is a power of two, or as near one as LiteRT asks."""
    exact = math.log2(scale) if scale else 0.5
    return round(exact) if abs(exact - round(exact)) < 1e-3 else None


@tflite.integer("ADD", "SUB")
def add(
    x: Coded, y: Coded, *, node: SourceNode, result: Quantization, fused_activation_function: str, pot_scale_int16: bool
) -> Any:
    """int16 codes whose scales are powers of two are only shifted."""
    combine, is_short = ops.add if node.op == "ADD" else ops.subtract, result.dtype == np.int16
    first, second, last = (exponent_of(scale) for scale in (x.scale, y.scale, result.scale))
    if is_short and pot_scale_int16 and first is not None and second is not None and last is not None:
        check(max(first, second) <= last, "the result's scale must not be finer than an input's")
        total = combine(halved(x.centred(), last - first), halved(y.centred(), last - second))
    else:
        a, b, scale = _on_one_scale(x, y, 15 if is_short else 20)
        total = Multiplier.between(scale, result=result)(combine(a, b))
    return as_codes(total, result, fused_activation_function)


@tflite.integer("SQUARED_DIFFERENCE")
def squared_difference(x: Coded, y: Coded, *, result: Quantization) -> Any:
    a, b, scale = _on_one_scale(x, y, 0 if result.dtype == np.int16 else 7)
    return as_codes(Multiplier.between(scale, scale, result=result)((a - b) * (a - b)), result)


@tflite.integer("MUL")
def multiply(x: Coded, y: Coded, *, result: Quantization, fused_activation_function: str) -> Any:
    if x.dtype == np.int16 and result.dtype.itemsize == 1:  # as in an LSTM's gates, where the scales are fixed
        return as_codes(halved(times(x.centred(), y.centred(), 16), 8), result, fused_activation_function)
    product = Multiplier.between(x.scale, y.scale, result=result)(x.centred() * y.centred())
    return as_codes(product, result, fused_activation_function)


@tflite.integer("DIV")
def divide(x: Coded, y: Coded, *, result: Quantization, fused_activation_function: str) -> Any:
    """By the divisor's reciprocal, with the dividend shifted to fill 32 bits."""
    divisor = provided(y.centred(), ~ops.equal(y.centred(), 0), "division by zero")
    dividend = ops.where(divisor < 0, -x.centred(), x.centred())
    fraction, length = reciprocal(ops.maximum(abs(divisor), 1))
    room = 31 - bit_length(ops.where(dividend < 0, -dividend - 1, dividend))
    quotient = times(dividend * power_of_two(room), fraction)
    multiplier = Multiplier.of(float(x.scale) / (float(y.scale) * float(result.scale)))
    scaled = Multiplier(multiplier.fraction, 1 - length - room + multiplier.exponent)(quotient)
    return as_codes(scaled, result, fused_activation_function)


@tflite.integer("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
def compare(x: Coded, y: Coded, *, node: SourceNode) -> Any:
    """8-bit codes are compared as multiples of 1/256, and wider ones as they are."""
    a, b = (Multiplier.of(v.scale)(v.centred() * 256) if v.dtype.itemsize == 1 else v.codes for v in (x, y))
    return plain(node.op, {})(a, b)


@tflite.integer("SUM", "MEAN")
def total(x: Coded, axes: Value, *, node: SourceNode, result: Quantization, keep_dims: bool) -> Any:
    sums = ops.reduce_sum(x.centred(), axes := distinct(axes, x.codes), keepdims=keep_dims)
    multiplier = Multiplier.between(x.scale, result=result)
    if node.op == "MEAN":  # the count goes into the multiplier, with as many more bits as it has
        count = ops.maximum(ops.reduce_prod(ops.gather(ops.shape(x.codes), axes)), 1)
        bits = ops.minimum(bit_length(count) - 1, 31 + multiplier.exponent)
        multiplier = Multiplier(power_of_two(bits) * multiplier.fraction // count, -bits + multiplier.exponent)
    return as_codes(multiplier(sums), result)


@tflite.integer("REDUCE_PROD")
def product(x: Coded, axes: Value, *, result: Quantization, keep_dims: bool) -> Any:
    """Each step is scaled by a root of the whole factor, so that none overflows."""
    gone = sorted({normal_axis(axis, x.codes.rank) for axis in axes.require("the axes").flat})
    count, kept = math.prod(map(x.codes.length, gone)), [axis for axis in range(x.codes.rank) if axis not in gone]
    check(count > 0, "there is nothing to multiply")
    multiplier = Multiplier.of(float(x.scale) / float(result.scale) ** (1 / count))
    terms = ops.reshape(ops.transpose(x.centred(), perm=gone + kept), [count, -1])
    (whole,) = repeat(ops.constant(count - 1), lambda done, y: [multiplier.on_wide(y * terms[done + 1])], [terms[0]])
    dims = ops.shape(ops.reduce_max(x.codes, gone, keepdims=keep_dims))
    return as_codes(ops.reshape(multiplier.on_wide(whole), dims), result)


@tflite.integer("L2_NORMALIZATION")
def l2_normalization(x: Coded, *, result: Quantization) -> Any:
    """The result's scale is always 1/128."""
    centred = x.centred()
    factor = inverse_root(ops.reduce_sum(centred * centred, [-1], keepdims=True))
    return as_codes(factor(centred * 128) if x.dtype == np.uint8 else factor.shifted(7)(centred), result)
