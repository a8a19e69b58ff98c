"""Quantisation. What ONNX Runtime has no kernel for is written as arithmetic."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.onnx.runtime_kernels import DEFAULT, has_kernel, type_variables
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.mapping import to_onnx
from graphlift.mapping.export import asked_version
from graphlift.ops.helpers import decoded_now, is_per_tensor, scalar, window_of
from graphlift_mappings.to_onnx.nn.convolution import padded_attributes

# The first opset that has each type of code, where that is later than 13.
_SINCE = {"float8": 19, "int16": 21, "uint16": 21, "int4": 21, "uint4": 21, "float4": 23, "int2": 25, "uint2": 25}
_CODE_PAIRS = (("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8"))

to_onnx.op(ops.dequantize_gguf)(decoded_now)


def _linear(op: str, x: Value, scale: Value, zero: Value | None, result: DType, since: int, **attrs: Any) -> Any:
    """The floats on either side are float32, which every opset reads in the same way."""
    code = result if op == "QuantizeLinear" else x.dtype
    if is_per_tensor(scale):
        scale, zero = scalar(scale), None if zero is None else scalar(zero)
        attrs |= {"axis": None, "block_size": None}
    since = max(since, _SINCE.get(code.name.split("_")[0], 13), 21 if attrs["block_size"] else 0)
    opset, types = asked_version.get() or max(since, DEFAULT), [x.dtype, FLOAT32, code, result]
    if opset < since or not has_kernel(op, opset, type_variables(op, opset, 3, 1), list(map(Type, types))):
        return NotImplemented
    return to_onnx.node(op, x, scale.astype(FLOAT32), zero, like=x.type.with_dtype(result), since=since, **attrs)


@to_onnx.op(ops.quantize, to="QuantizeLinear")
def quantize(
    x: Value,
    scale: Value,
    zero: Value | None,
    *,
    dtype: DType,
    axis: int,
    block_size: int,
    saturate: bool,
    quotient_dtype: DType,
) -> Any:
    if quotient_dtype != FLOAT32:  # ONNX Runtime divides in float32, whatever the node asks for
        return NotImplemented
    attrs: dict[str, Any] = {"axis": axis, "block_size": block_size or None, "saturate": None if saturate else 0}
    since = 0 if saturate else 19
    if zero is None and dtype == np.int8:
        zero = ops.fill(ops.shape(scale), 0, dtype=dtype)
    elif zero is None and dtype != np.uint8:
        attrs["output_dtype"], since = dtype, 21
    return _linear("QuantizeLinear", x.astype(FLOAT32), scale, zero, dtype, since, **attrs)


@to_onnx.op(ops.dequantize, to="DequantizeLinear")
def dequantize(x: Value, scale: Value, zero: Value | None, *, dtype: DType, axis: int, block_size: int) -> Any:
    is_offset = zero is not None and (zero.static is None or zero.static.any())
    if dtype == np.float64 or (is_offset and x.dtype.name.startswith(("int32", "float"))):
        return NotImplemented
    y = _linear("DequantizeLinear", x, scale, zero, FLOAT32, 0, axis=axis, block_size=block_size or None)
    return y if y is NotImplemented else y.astype(dtype)


@to_onnx.op(ops.dynamic_quantize, to="DynamicQuantizeLinear")
def dynamic_quantize(x: Value) -> Any:
    return to_onnx.nodes("DynamicQuantizeLinear", x.astype(FLOAT32), like=ops.dynamic_quantize(x))


def _are_per_tensor(*parameters: Value | None) -> bool:
    return all(parameter is None or is_per_tensor(parameter) for parameter in parameters)


@to_onnx.op(ops.integer_matmul, to="MatMulInteger")
def integer_matmul(a: Value, b: Value, a_zero: Value | None, b_zero: Value | None) -> Any:
    if not _are_per_tensor(a_zero) or (b_zero is not None and b_zero.rank > 1):
        return NotImplemented
    return to_onnx.node("MatMulInteger", a, b, a_zero, b_zero, like=Type(INT32))


def _runs_on(x: Value, w: Value, zero: Value) -> bool:
    """Whether ONNX Runtime's QLinear products take these codes."""
    return x.dtype == zero.dtype and (x.dtype.name, w.dtype.name) in _CODE_PAIRS


@to_onnx.op(ops.quantized_matmul, to="QLinearMatMul")
def quantized_matmul(
    a: Value, a_scale: Value, a_zero: Value, b: Value, b_scale: Value, b_zero: Value, scale: Value, zero: Value
) -> Any:
    if not (_runs_on(a, b, zero) and _are_per_tensor(a_scale, a_zero, scale, zero) and b_scale.rank < 2):
        return NotImplemented
    a_scale, b_scale, scale = (x.astype(FLOAT32) for x in (a_scale, b_scale, scale))
    return to_onnx.node("QLinearMatMul", a, a_scale, a_zero, b, b_scale, b_zero, scale, zero)


def _convolution(op: str, x: Value, w: Value, *inputs: Value | None, like: DType, groups: int, **motion: Any) -> Any:
    if (written := padded_attributes(x, window_of(w, channels_last=False, **motion))) is None:
        return NotImplemented
    return to_onnx.node(op, x, *inputs, like=Type(like), group=groups, **written)


@to_onnx.op(ops.integer_conv, to="ConvInteger")
def integer_conv(x: Value, w: Value, x_zero: Value | None, w_zero: Value | None, **attrs: Any) -> Any:
    if not _are_per_tensor(x_zero, w_zero):
        return NotImplemented
    return _convolution("ConvInteger", x, w, w, x_zero, w_zero, like=INT32, **attrs)


@to_onnx.op(ops.quantized_conv, to="QLinearConv")
def quantized_conv(x: Value, *others: Any, **attrs: Any) -> Any:
    _, _, w, _, w_zero, _, zero, _ = others
    # ONNX Runtime takes a zero point for each filter only if all are the same.
    is_uniform = is_per_tensor(w_zero) or (w_zero.static is not None and len(np.unique(w_zero.static)) == 1)
    if not (_runs_on(x, w, zero) and is_uniform):
        return NotImplemented
    return _convolution("QLinearConv", x, w, *others, like=zero.dtype, **attrs)
