"""The QLinear ops of ONNX Runtime's `com.microsoft` domain: a float op between a dequantisation and a quantisation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import onnx
from graphlift.ops.helpers import Ints, check, move_axis, requantized, vector
from graphlift_mappings.from_onnx.nn.convolution import padding_of
from graphlift_mappings.from_onnx.nn.microsoft import MICROSOFT
from graphlift_mappings.from_onnx.nn.pooling import geometry_of
from graphlift_mappings.from_onnx.quantization import linear as quantization

onnx.op("QuantizeLinear", domain=MICROSOFT, to=ops.quantize)(quantization.quantize)
onnx.op("DequantizeLinear", domain=MICROSOFT, to=ops.dequantize)(quantization.dequantize)
onnx.op("QLinearConv", domain=MICROSOFT, to=ops.quantized_conv)(quantization.conv)


def _on_codes(function: Callable[..., Value], count: int, *inputs: Any) -> Value:
    """`inputs` are `count` triples of codes, scale and zero point, and then the result's scale and zero point."""
    check(len(inputs) - 3 * count in (1, 2), f"takes {3 * count + 2} inputs, not {len(inputs)}")
    reals = [ops.dequantize(*inputs[start : start + 3], dtype=FLOAT32) for start in range(0, 3 * count, 3)]
    return ops.quantize(function(*reals), *inputs[3 * count :], dtype=inputs[0].dtype)


def _channels_first(function: Callable[[Value], Value], channels_last: int) -> Callable[[Value], Value]:
    return (lambda x: move_axis(function(move_axis(x, -1, 1)), 1, -1)) if channels_last else function


onnx.op("QLinearAdd", domain=MICROSOFT)(lambda *inputs: _on_codes(ops.add, 2, *inputs))
onnx.op("QLinearMul", domain=MICROSOFT)(lambda *inputs: _on_codes(ops.multiply, 2, *inputs))
onnx.op("QLinearSigmoid", domain=MICROSOFT)(lambda *inputs: _on_codes(ops.sigmoid, 1, *inputs))


@onnx.op("QLinearLeakyRelu", domain=MICROSOFT)
def leaky_relu(*inputs: Value | None, alpha: float = 0.01) -> Value:
    return _on_codes(lambda x: ops.leaky_relu(x, alpha=alpha), 1, *inputs)


@onnx.op("QLinearWhere", domain=MICROSOFT)
def where(condition: Value, *inputs: Value | None) -> Value:
    return _on_codes(lambda x, y: ops.where(condition, x, y), 2, *inputs)


@onnx.op("QLinearConcat", domain=MICROSOFT)
def concat(scale: Value, zero: Value, *inputs: Value, axis: int) -> Value:
    return _on_codes(lambda *parts: ops.concat(*parts, axis=axis), len(inputs) // 3, *inputs, scale, zero)


@onnx.op("QLinearReduceMean", domain=MICROSOFT)
def reduce_mean(*inputs: Value | None, axes: Sequence[int], keepdims: int) -> Value:
    return _on_codes(lambda x: ops.reduce_mean(x, axes, keepdims=bool(keepdims)), 1, *inputs)


@onnx.op("QLinearGlobalAveragePool", domain=MICROSOFT)
def global_average_pool(*inputs: Value | None, channels_last: int = 0) -> Value:
    return _on_codes(
        _channels_first(lambda x: ops.reduce_mean(x, range(2, x.rank), keepdims=True), channels_last), 1, *inputs
    )


@onnx.op("QLinearAveragePool", domain=MICROSOFT)
def average_pool(
    *inputs: Value | None,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    window = {"size": kernel_shape, "strides": strides, "padding": padding_of(pads, auto_pad)}

    def pool(x: Value) -> Value:
        """Unlike AveragePool, it counts even what `ceil_mode` adds beyond the padding."""
        if count_include_pad:
            return ops.sum_pool(x, **window, ceil_mode=bool(ceil_mode)) / math.prod(kernel_shape)
        return ops.average_pool(x, **window, ceil_mode=bool(ceil_mode))

    return _on_codes(_channels_first(pool, channels_last), 1, *inputs)


@onnx.op("QLinearSoftmax", domain=MICROSOFT)
def softmax(
    x: Value, x_scale: Value, x_zero: Value | None, scale: Value, zero: Value, *, opset: int, axis: int = -1
) -> Value:
    """ONNX Runtime rounds the number of codes for a probability of 1 down."""
    real, dims = ops.dequantize(x, x_scale, x_zero, dtype=FLOAT32), ops.shape(x)
    if opset < 13:
        real, axis = ops.reshape(real, vector(ops.reduce_prod(dims[:axis]), ops.reduce_prod(dims[axis:]))), -1
    return requantized(ops.reshape(ops.softmax(real, axis=axis), dims), ops.floor(1 / scale), zero)


@onnx.op("NhwcMaxPool", domain=MICROSOFT, to=ops.max_pool)
def max_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    return ops.max_pool(
        x, channels_last=True, **geometry_of(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    )
