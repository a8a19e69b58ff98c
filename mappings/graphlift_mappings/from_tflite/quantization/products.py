"""Integer convolutions and matrix products. The plain row takes the sums, in floats that hold them exactly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.operands import Coded, Quantization
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import check
from graphlift_mappings.from_tflite.borrowing import plain
from graphlift_mappings.from_tflite.quantization.fixed_point import Multiplier, as_codes, rounded


def exact_sums(product: Callable[[Value, Value], Value], x: Coded, w: Coded, axis: int | None = 0) -> Value:
    """`product` of the centred codes, as int64. One result takes the weights of one place along `axis`."""
    check(len(np.unique(w.quantization.zeros)) == 1, "its weights must have one zero point")
    dtype = FLOAT64
    if w.codes.static is not None and axis is not None:
        others = tuple(other for other in range(w.codes.rank) if other != axis)
        heaviest = np.abs(w.codes.static.astype(INT32) - w.zero).sum(others).max(initial=0)
        farthest = max(abs(end - x.zero) for end in dtypes.bounds(x.dtype))
        dtype = FLOAT32 if int(heaviest) * farthest <= 2**24 else FLOAT64
    return ops.rint(product(x.centred(dtype), w.centred(dtype))).astype(INT64)


def plus(sums: Value, bias: Coded | None) -> Value:
    return sums if bias is None else sums + bias.codes.astype(INT64)


def _factors(x: Coded, w: Coded, result: Quantization, axis: int) -> Any:
    scales = w.quantization.scales
    check(scales.size == 1 or w.quantization.axis == axis, f"its weights' scales must lie along axis {axis}")
    return np.float64(x.scale) * scales.astype(FLOAT64) / np.float64(result.scale)


def _convolved(
    product: Callable[[Value, Value], Value],
    x: Coded,
    w: Coded,
    bias: Coded | None,
    result: Quantization,
    axis: int,
    is_wide: bool,
) -> Any:
    sums, multiplier = plus(exact_sums(product, x, w, axis), bias), Multiplier.of(_factors(x, w, result, axis))
    if x.dtype == np.uint8:  # the older kernels round the product of the scales to float32
        multiplier = Multiplier.between(x.scale * w.scale, result=result)
    return multiplier.on_wide(sums) if is_wide and x.dtype == np.int16 else multiplier(sums)


@tflite.integer("CONV_2D", "DEPTHWISE_CONV_2D")
def conv(
    x: Coded,
    w: Coded,
    bias: Coded | None = None,
    *,
    node: SourceNode,
    result: Quantization,
    options: dict[str, Any],
) -> Any:
    """With int16 codes the sums have 64 bits, unless a plain convolution's bias has 32."""
    is_depthwise = node.op == "DEPTHWISE_CONV_2D"
    is_wide = is_depthwise or (options["quantized_bias_type"] != "INT32" and (bias is None or bias.dtype == INT64))
    product = _sums_of(node.op, options)
    scaled = _convolved(product, x, w, bias, result, 3 if is_depthwise else 0, is_wide)
    return as_codes(scaled, result, options["fused_activation_function"])


@tflite.integer("TRANSPOSE_CONV")
def conv_transpose(
    sizes: Value, w: Coded, x: Coded, bias: Coded | None = None, *, result: Quantization, options: dict[str, Any]
) -> Any:
    is_wide = options["quantized_bias_type"] != "INT32" and (bias is None or bias.dtype == INT64)
    product = _sums_of("TRANSPOSE_CONV", options)
    scaled = _convolved(lambda x, w: product(sizes, w, x), x, w, bias, result, 0, is_wide)
    return as_codes(scaled, result, options["fused_activation_function"])


@tflite.integer("FULLY_CONNECTED")
def dense(x: Coded, w: Coded, bias: Coded | None = None, *, result: Quantization, options: dict[str, Any]) -> Any:
    """Alone among the products, its reference kernel scales in float64."""
    check(x.dtype in (result.dtype, np.uint8), f"LiteRT has no kernel from {x.dtype} to {result.dtype}")
    sums = plus(exact_sums(_sums_of("FULLY_CONNECTED", options), x, w), bias)
    scaled = rounded(sums.astype(FLOAT64) * _factors(x, w, result, 0))
    return as_codes(scaled, result, options["fused_activation_function"])


@tflite.integer("BATCH_MATMUL")
def matmul(x: Coded, y: Coded, *, result: Quantization, options: dict[str, Any]) -> Any:
    sums = exact_sums(plain("BATCH_MATMUL", options, result_dtype=INT64), x, y, None)
    if result.dtype == INT32:
        return sums.astype(INT32)
    multiplier = Multiplier.between(x.scale, y.scale, result=result)
    return as_codes(multiplier.on_wide(sums) if x.dtype == np.int16 else multiplier(sums), result)


def _sums_of(op: str, options: dict[str, Any]) -> Callable[..., Value]:
    return plain(op, options, fused_activation_function="NONE")
