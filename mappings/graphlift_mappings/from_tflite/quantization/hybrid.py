"""Ops with quantised weights and float data. Their kernels round the data to 8 bits, each sample over its own range."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.operands import Coded, dequantized
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import transposed, vector
from graphlift_mappings.from_tflite.borrowing import plain
from graphlift_mappings.from_tflite.quantization.fixed_point import rounded


def to_8_bits(x: Value, is_asymmetric: bool, width: Any = None) -> Value:
    """`x` rounded in rows of `width` elements, which by default lie along its last axis."""
    rows = ops.reshape(x, vector(-1, ops.shape(x)[-1] if width is None else width))
    low, high = ops.minimum(ops.reduce_min(rows, [1]), 0), ops.maximum(ops.reduce_max(rows, [1]), 0)
    scale = (high - low) / 255 if is_asymmetric else ops.maximum(-low, high) / 127
    scale = ops.where(scale > 0, scale, 1)
    zero = ops.clip(rounded(-128 - low / scale), -128, 127).astype(np.int8) if is_asymmetric else None
    codes = ops.quantize(rows, scale, zero, dtype=np.int8, axis=0)
    return ops.straight_through(ops.reshape(ops.dequantize(codes, scale, zero, dtype=FLOAT32, axis=0), ops.shape(x)), x)


@tflite.hybrid("FULLY_CONNECTED")
def dense(x: Value, w: Coded, *bias: Any, options: dict[str, Any]) -> Any:
    is_asymmetric = options["asymmetric_quantize_inputs"] or w.quantization.block_size > 0
    return plain("FULLY_CONNECTED", options)(to_8_bits(x, is_asymmetric, w.codes.length(-1)), *dequantized(w, *bias))


@tflite.hybrid("BATCH_MATMUL")
def matmul(x: Value, w: Coded, *, options: dict[str, Any]) -> Any:
    rows = to_8_bits(transposed(x) if options["adj_x"] else x, options["asymmetric_quantize_inputs"])
    return plain("BATCH_MATMUL", options, adj_x=False, result_dtype=FLOAT32)(rows, *dequantized(w))


def _images_to_8_bits(x: Value, is_asymmetric: bool) -> Value:
    return to_8_bits(x, is_asymmetric, ops.reduce_prod(ops.shape(x)[1:]))


@tflite.hybrid("CONV_2D", "DEPTHWISE_CONV_2D")
def conv(x: Value, w: Coded, *bias: Any, node: SourceNode, options: dict[str, Any]) -> Any:
    is_asymmetric = node.op == "DEPTHWISE_CONV_2D" or len(np.unique(w.quantization.scales)) > 1
    return plain(node.op, options)(_images_to_8_bits(x, is_asymmetric), *dequantized(w, *bias))


@tflite.hybrid("TRANSPOSE_CONV")
def conv_transpose(sizes: Value, w: Coded, x: Value, *bias: Any, options: dict[str, Any]) -> Any:
    return plain("TRANSPOSE_CONV", options)(sizes, *dequantized(w, _images_to_8_bits(x, True), *bias))


@tflite.hybrid(
    *("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"),
    *("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"),
)
def recurrent(*inputs: Any, node: SourceNode, options: dict[str, Any]) -> Any:
    """At each step, whatever meets a matrix of weights is rounded."""
    rounding = partial(to_8_bits, is_asymmetric=options["asymmetric_quantize_inputs"])
    return plain(node.op, options, rounding=rounding)(*dequantized(*inputs))
