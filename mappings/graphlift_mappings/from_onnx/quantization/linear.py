"""Quantisation, and the products of quantised tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import SourceNode, onnx
from graphlift.ops.helpers import UINT8, Ints, check, move_axis
from graphlift_mappings.from_onnx.nn.convolution import padding_of, with_kernel_shape

onnx.same(since=11, DynamicQuantizeLinear=ops.dynamic_quantize)
onnx.same(since=10, MatMulInteger=ops.integer_matmul, QLinearMatMul=ops.quantized_matmul)


def _is_arithmetic(scale: Value) -> bool:
    """A scale may also be int32 or a bare exponent. Arithmetic is not done in those dtypes."""
    return dtypes.kind(scale.dtype) == "f" and scale.dtype.itemsize > 1


@onnx.op("QuantizeLinear", since=10, to=ops.quantize)
def quantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    node: SourceNode,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Value:
    implied = UINT8 if zero is None else zero.dtype
    dtype = to_dtype(output_dtype) if output_dtype else implied
    check(zero is None or zero.dtype == dtype, f"the zero point must be {dtypes.name(dtype)}, like the result")
    usual = scale.dtype if node.version >= 23 and _is_arithmetic(scale) else FLOAT32
    return ops.quantize(
        *(x, scale, zero),
        dtype=dtype,
        axis=axis,
        block_size=block_size,
        saturate=bool(saturate) or not dtype.name.startswith("float8"),
        quotient_dtype=to_dtype(precision) if precision else usual,
    )


@onnx.op("DequantizeLinear", since=10, to=ops.dequantize)
def dequantize(
    x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Value:
    check(output_dtype or _is_arithmetic(scale), f"a scale of {scale.type} needs an output_dtype")
    dtype = to_dtype(output_dtype) if output_dtype else scale.dtype
    return ops.dequantize(x, scale, zero, dtype=dtype, axis=axis, block_size=block_size)


@onnx.op("ConvInteger", since=10, to=ops.integer_conv)
@onnx.op("QLinearConv", since=10, to=ops.quantized_conv)
def conv(
    x: Value,
    *others: Any,
    node: SourceNode,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
    channels_last: int = 0,
) -> Value:
    """Only ONNX Runtime's own QLinearConv has `channels_last`."""
    op, filters = (ops.integer_conv, 0) if node.op == "ConvInteger" else (ops.quantized_conv, 2)
    inputs = [with_kernel_shape(value, kernel_shape) if i == filters else value for i, value in enumerate(others)]
    x, padding = move_axis(x, -1, 1) if channels_last else x, padding_of(pads, auto_pad)
    y = op(x, *inputs, strides=strides, dilations=dilations, padding=padding, groups=group)
    return move_axis(y, 1, -1) if channels_last else y


@onnx.op("DequantizePacked", since=29, to=ops.dequantize_gguf)
def dequantize_packed(x: Value, *, format: str, shape: Sequence[int], output_dtype: int = 1) -> Value:
    check(
        format.startswith("gguf:") and format.islower(),
        f"format must be gguf: and then a name in lower case, not {format!r}",
    )
    return ops.dequantize_gguf(x, format=format.removeprefix("gguf:"), dims=shape).astype(to_dtype(output_dtype))
