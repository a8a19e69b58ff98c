"""TensorFlow 1's eight-bit graphs, in which a tensor travels with the range that its codes span.

Each op gives codes and their range. The precision of every step is TensorFlow's, so that the codes are the same.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import UINT8, Ints, Values, check, saturated, scalar, size, truncate, vector
from graphlift_mappings.from_tensorflow.linalg.products import matmul
from graphlift_mappings.from_tensorflow.nn.convolution import conv, motion, spatial
from graphlift_mappings.from_tensorflow.quantization.linear import rounded


class _Range(NamedTuple):
    """Codes of `dtype` that span `low` to `high`, shifted by up to half a step so that 0 falls on a code."""

    dtype: DType
    low: Value
    high: Value

    @property
    def first(self) -> float:
        return float(dtypes.bounds(self.dtype)[0])

    @property
    def steps(self) -> float:
        return 2.0 ** (8 * self.dtype.itemsize) - 1

    @property
    def span(self) -> Value:
        return (self.high - self.low).astype(FLOAT64)

    def code(self, x: Value | float) -> Value:
        """The code of `x` as int64. It is not clipped to the range of the dtype."""
        factor, x = self.steps / self.span, x.astype(FLOAT64) if isinstance(x, Value) else x
        offset = rounded(factor * x) - rounded(factor * self.low.astype(FLOAT64))
        return (ops.where(ops.equal(self.span, 0), 0, offset) + self.first).astype(INT64)

    def number(self, code: Value) -> Value:
        step = self.span / self.steps
        start = rounded(self.low / step.astype(FLOAT32)) * step.astype(FLOAT32)
        exact = start.astype(FLOAT64) + (code.astype(FLOAT64) - self.first) * step
        return ops.where(ops.equal(self.span, 0), self.low, exact.astype(FLOAT32))

    def recoded(self, codes: Value, old: _Range) -> Value:
        """Convert codes from the range `old` to this one, by way of float32."""
        step, factor = (old.span / old.steps).astype(FLOAT32), (self.steps / self.span).astype(FLOAT32)
        start = ops.where(ops.equal(old.span, 0), old.low, rounded(old.low / step) * step)
        x, factor = (start - old.first * step) + codes.astype(FLOAT32) * step, ops.where(self.span > 0, factor, 0)
        return saturated(rounded(x * factor) - (rounded(self.low * factor) - self.first), self.dtype)


def _range(codes: Value, low: Value, high: Value) -> _Range:
    return _Range(codes.dtype, scalar(low), scalar(high))


def _product(function: Any, x: Value, y: Value, *bounds: Value) -> Values:
    """The sums are exact in float64. One of their steps is the product of the operands' steps."""
    ranges = _range(x, *bounds[:2]), _range(y, *bounds[2:])
    sums = function(*(v.astype(FLOAT64) - its.code(0.0).astype(FLOAT64) for v, its in zip((x, y), ranges)))
    first, second = ((its.high - its.low) / its.steps for its in ranges)
    return ops.rint(sums).astype(INT64).astype(INT32), first * second * -(2.0**31), first * second * 2.0**31


@tensorflow.op("QuantizedConv2D")
def quantized_conv(x: Value, w: Value, *bounds: Value, strides: Ints, padding: str, dilations: Ints = ()) -> Values:
    return _product(lambda x, w: conv(x, w, **motion(strides, padding, dilations=dilations)), x, w, *bounds)


@tensorflow.op("QuantizedMatMul", hints=["Tactivation"])
def quantized_matmul(a: Value, b: Value, *bounds: Value, transpose_a: bool, transpose_b: bool) -> Values:
    return _product(lambda a, b: matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b), a, b, *bounds)


tensorflow.op("QuantizedMul")(lambda *inputs: _product(ops.multiply, *inputs))


def _range_of_sum(bounds: Values, headroom: int) -> _Range:
    farthest = reduce(ops.maximum, (abs(scalar(bound)) for bound in bounds)) * 2.0**headroom
    return _Range(INT32, -farthest, farthest)


@tensorflow.op("QuantizedBiasAdd")
def quantized_bias_add(x: Value, bias: Value, *bounds: Value) -> Values:
    total = _range_of_sum(bounds, 17)
    x, bias = total.recoded(x, _range(x, *bounds[:2])), total.recoded(bias, _range(bias, *bounds[2:]))
    return ops.bias_add(x, bias) + total.code(0.0).astype(INT32), total.low, total.high


@tensorflow.op("QuantizedAdd")
def quantized_add(x: Value, y: Value, *bounds: Value) -> Values:
    """As in TensorFlow, a single number is converted directly, and a tensor by the line through its codes 0 and 1."""
    total = _range_of_sum(bounds, 14)

    def widened(codes: Value, its: _Range, is_single: Value) -> Value:
        zero, one = (total.code(its.number(ops.constant(code))) for code in (0, 1))
        return ops.where(is_single, total.code(its.number(codes)), zero + codes.astype(INT64) * (one - zero))

    is_single = ops.equal(size(x), 1)
    first = widened(x, _range(x, *bounds[:2]), is_single)
    second = widened(y, _range(y, *bounds[2:]), ops.equal(size(y), 1) & ~is_single)
    return (first + second).astype(INT32), total.low, total.high


@tensorflow.op("QuantizedRelu", "QuantizedRelu6")
def quantized_relu(x: Value, low: Value, high: Value, *, node: SourceNode) -> Values:
    zero, six = (saturated(_range(x, low, high).code(bound).astype(FLOAT64), x.dtype) for bound in (0.0, 6.0))
    return ops.maximum(x, zero) if node.op == "QuantizedRelu" else ops.clip(x, zero, six), scalar(low), scalar(high)


@tensorflow.op("QuantizedMaxPool", "QuantizedAvgPool")
def quantized_pool(
    x: Value, low: Value, high: Value, *, node: SourceNode, ksize: Ints, strides: Ints, padding: str
) -> Values:
    window = {"size": spatial("ksize", ksize, True), **motion(strides, padding)}
    if node.op == "QuantizedMaxPool":
        return ops.max_pool(x, **window), scalar(low), scalar(high)
    ones = ops.fill(vector(1, ops.shape(x)[1:3], 1), 1, dtype=FLOAT32)
    sums, counts = (ops.sum_pool(v, **window).astype(INT32) for v in (x.astype(FLOAT32), ones))
    return ops.divide(sums, counts).astype(x.dtype), scalar(low), scalar(high)


tensorflow.op("QuantizedReshape")(lambda x, dims, low, high: (ops.reshape(x, dims), scalar(low), scalar(high)))


@tensorflow.op("QuantizedConcat")
def quantized_concat(axis: Value, parts: list[Value], lows: list[Value], highs: list[Value]) -> Values:
    ranges = list(map(_range, parts, lows, highs))
    low = ops.minimum(reduce(ops.minimum, (its.low for its in ranges)), 0)
    high = reduce(ops.maximum, (its.high for its in ranges))
    if parts[0].dtype.kind == "i":
        low, high = -(farthest := ops.maximum(-low, abs(high))), farthest
    whole = _Range(parts[0].dtype, low, high)
    recoded = (
        ops.where(ops.equal(its.low, low) & ops.equal(its.high, high), part, whole.recoded(part, its))
        for part, its in zip(parts, ranges)
    )
    return ops.concat(*recoded, axis=axis.require("the axis").item()), low, high


@tensorflow.op("RequantizationRange")
def requantization_range(x: Value, low: Value, high: Value) -> Values:
    its = _range(x, low, high)
    return ops.minimum(its.number(ops.reduce_min(x)), 0), its.number(ops.reduce_max(x))


@tensorflow.op("Requantize")
def requantize(x: Value, low: Value, high: Value, new_low: Value, new_high: Value) -> Values:
    """From 32 bits to 8, in fixed point with 16 bits after the point."""
    check(x.dtype == np.int32, f"the codes must be qint32, not {x.type}")
    old, new = _range(x, low, high), _Range(UINT8, scalar(new_low), scalar(new_high))

    def whole(number: Value) -> Value:
        return ops.where(ops.equal(new.span, 0), 0, truncate(number)).astype(INT64)

    centre = ((old.low + old.high) / 2 * (255 / new.span).astype(FLOAT32)) * 2.0**16
    offset = whole(centre) - whole(rounded(new.low.astype(FLOAT64) * 255 * 2**16 / new.span))
    scaled = ops.shift_right(x.astype(INT64) * whole(255.0 * 2**16 * old.span / new.span), 32)
    return ops.clip(ops.shift_right(scaled + offset + 2**15, 16), 0, 255).astype(UINT8), new.low, new.high


tensorflow.op("QuantizeDownAndShrinkRange")(lambda *inputs: requantize(*inputs, *requantization_range(*inputs)))
