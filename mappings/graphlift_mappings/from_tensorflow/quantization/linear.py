"""TensorFlow's quantisation, real and simulated. The order of the arithmetic is TensorFlow's, so that ties agree."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Codes, bit_exact, check, flat, grid, provided, saturated, spread_parameter, zeros_like


@tensorflow.op("FakeQuantWithMinMaxArgs", to=ops.fake_quantize)
def fake_quantize_fixed(x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Value:
    check(min < max, f"min must be less than max, not {min} and {max}")
    return ops.fake_quantize(x, min, max, bits=num_bits, narrow_range=narrow_range, divides=False)


@tensorflow.op("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", to=ops.fake_quantize)
def fake_quantize(x: Value, low: Value, high: Value, *, node: SourceNode, num_bits: int, narrow_range: bool) -> Value:
    divides = node.op == "FakeQuantWithMinMaxVars"
    return ops.fake_quantize(x, low, high, bits=num_bits, narrow_range=narrow_range, divides=divides)


@tensorflow.op("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")
def fake_quantize_gradient(
    g: Value, x: Value, low: Value, high: Value, *, num_bits: int, narrow_range: bool
) -> list[Value]:
    points = grid(low, high, num_bits, narrow_range)
    sides = (x < points.bottom) & ~points.is_unset, (x > points.top) & ~points.is_unset
    axes = list(range(x.rank - low.rank))
    return [ops.where(sides[0] | sides[1], 0, g), *(ops.reduce_sum(ops.where(side, g, 0), axes) for side in sides)]


@tensorflow.op("FakeQuantWithMinMaxArgsGradient")
def fake_quantize_fixed_gradient(
    g: Value, x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Value:
    points = grid(ops.constant(min), ops.constant(max), num_bits, narrow_range)
    return ops.where((points.bottom <= x) & (x <= points.top), g, 0)


def _along(bound: Value, x: Value, axis: int) -> Value:
    """An axis of -1 means one bound for the whole tensor."""
    check(axis >= -1, f"the axis must be at least -1, not {axis}")
    return ops.reshape(bound, []) if axis == -1 else spread_parameter(bound, x, axis)


def _ordered(low: Value, high: Value) -> Value:
    return provided(low, low <= high, "the range's minimum is above its maximum")


def rounded(x: Value, mode: str = "HALF_AWAY_FROM_ZERO") -> Value:
    if mode == "HALF_TO_EVEN":
        return ops.rint(x)
    below = ops.floor(x)
    is_up = x - below >= 0.5
    if mode != "HALF_UP":
        is_up &= (x >= 0) | (x - below > 0.5)
    return below + is_up.astype(x.dtype)


def _codes_per_unit(code: int, bound: Value) -> Value:
    """The largest factor that keeps `bound` within `code`. A bound on the other side of zero sets no limit."""
    return ops.where(float(code) * bound > 0, float(code) / bound, dtypes.bounds(bound.dtype)[1])


def _within(kept: Value, x: Value, low: Value, high: Value, axis: int) -> Value:
    return ops.where((spread_parameter(low, x, axis) <= x) & (x <= spread_parameter(high, x, axis)), kept, 0)


@tensorflow.op("QuantizeAndDequantizeV4Grad")
def quantize_and_dequantize_gradient(g: Value, x: Value, low: Value, high: Value, *, axis: int) -> list[Value]:
    return [_within(g, x, low, high, axis), zeros_like(low), zeros_like(high)]


@tensorflow.op("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    x: Value,
    low: Value,
    high: Value,
    *,
    node: SourceNode,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    check(0 < num_bits < 63, f"num_bits must be 1 to 62, not {num_bits}")
    check(axis >= -1 and (axis == -1 or axis < x.rank), f"the axis must be -1 or one of {x.type}, not {axis}")
    first = narrow_range - 2 ** (num_bits - 1) if signed_input else 0
    last = 2 ** (num_bits - signed_input) - 1
    proxy = _within(x, x, low, high, axis) if node.op == "QuantizeAndDequantizeV4" else x
    if range_given:
        low, high = _along(_ordered(low, high), x, axis), _along(high, x, axis)
    else:
        others = None if axis == -1 else [other for other in range(x.rank) if other != axis]
        low, high = (extreme(x, others, keepdims=axis != -1) for extreme in (ops.reduce_min, ops.reduce_max))
    from_low, from_high = _codes_per_unit(first, low), _codes_per_unit(last, high)
    low_binds = from_low < from_high
    step = ops.where(low_binds, low / float(first or 1), high / float(last))
    low, high = ops.where(low_binds, low, float(first) * step), ops.where(low_binds, float(last) * step, high)
    inside = ops.maximum(ops.minimum(x, high), low) if range_given else x
    y = rounded(inside * ops.minimum(from_low, from_high), round_mode) * step
    if range_given and num_bits <= 16 and x.dtype == FLOAT32 and step.static is not None and (step.static > 0).all():
        zero = ops.fill(ops.shape(flat(step)), 0 if signed_input else -(2 ** (num_bits - 1)), dtype=FLOAT32)
        codes = Codes(num_bits, signed_input and narrow_range, flat(step), zero, max(axis, 0))
        paired = codes.round_trip(x) if round_mode == "HALF_TO_EVEN" else codes.round_trip(y, is_in_range=True)
        return bit_exact(ops.straight_through(y, proxy), paired)
    return ops.straight_through(y, proxy)


@tensorflow.op("QuantizeAndDequantizeV3")
def quantize_and_dequantize_to_bits(
    x: Value,
    low: Value,
    high: Value,
    bits: Value,
    *,
    node: SourceNode,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    return quantize_and_dequantize(
        x,
        low,
        high,
        node=node,
        signed_input=signed_input,
        num_bits=bits.require("num_bits").item(),
        range_given=range_given,
        narrow_range=narrow_range,
        axis=axis,
    )


def _check_mode(mode: str, axis: int) -> None:
    if mode not in ("SCALED", "MIN_COMBINED", "MIN_FIRST") or (mode == "MIN_FIRST" and axis != -1):
        raise UnsupportedError(f"mode {mode} with axis {axis} is not supported")


@tensorflow.op("QuantizeV2")
def quantize(
    x: Value,
    low: Value,
    high: Value,
    *,
    T: DType,
    mode: str,
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
) -> list[Value]:
    _check_mode(mode, axis)
    if T.itemsize > 2:
        raise UnsupportedError("qint32 is not supported: TensorFlow overflows at the top of its range")
    first, last = dtypes.bounds(T)
    least_span = ops.maximum(ops.maximum(abs(low), abs(high)), 1) * ensure_minimum_range
    low = ops.minimum(_ordered(low, high), 0)
    high = ops.maximum(ops.maximum(high, low + least_span), 0)
    if mode == "SCALED":
        first += narrow_range
        factor = ops.minimum(_codes_per_unit(first, low), _codes_per_unit(last, high))
        low, high = float(first) / factor, float(last) / factor
    else:
        factor = (float(last - first) / (high - low).astype(np.float64)).astype(FLOAT32)
    bottom, top, factor = (_along(parameter, x, axis) for parameter in (low, high, factor))
    if mode == "SCALED":
        codes = rounded(ops.clip(x, bottom, top) * factor, round_mode)
    elif mode == "MIN_COMBINED":
        codes = rounded((ops.clip(x, bottom, top) - bottom) * factor + float(first))
    else:
        codes = rounded(x * factor) - (rounded(bottom * factor) - float(first))
    return [saturated(codes, T), low, high]


@tensorflow.op("Dequantize")
def dequantize(
    x: Value, low: Value, high: Value, *, mode: str, narrow_range: bool = False, axis: int = -1, dtype: DType = FLOAT32
) -> Value:
    _check_mode(mode, axis)
    first, last = map(float, dtypes.bounds(x.dtype))
    codes, low, high = x.astype(FLOAT32), _along(low, x, axis), _along(high, x, axis)
    if mode == "SCALED":
        return (codes * (ops.maximum(low / (first + narrow_range), high / last) if first else high / last)).astype(
            dtype
        )
    step = (high - low) / (last - first)
    if mode == "MIN_FIRST":
        low = ops.where(ops.equal(low, high), low, rounded(low / step) * step)
    return ((codes - first) * step + low).astype(dtype)
