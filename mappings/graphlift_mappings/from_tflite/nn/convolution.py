"""Convolutions. Data has its channels last, and two-dimensional filters are [out, height, width, in]."""

from __future__ import annotations

import struct
from typing import Any

from graphlift import ops
from graphlift.errors import ModelError
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import Padding, check, conv_cropped, transposed_length, window_of, with_rank
from graphlift_mappings.from_tflite.nn.activations import activated

# The depth multiplier follows from the shapes, and LiteRT goes by those.
HINTS = ("quantized_bias_type", "depth_multiplier")


def padding_of(name: str) -> Padding:
    check(name in ("SAME", "VALID"), f"the padding must be SAME or VALID, not {name}")
    return "same" if name == "SAME" else ()


def raw_options(data: bytes, count: int) -> tuple[Any, ...]:
    """MediaPipe's ops have a C struct for options: a padding, and then `count` more integers."""
    if len(data) < 4 * (count + 1):
        raise ModelError(f"its options must have {4 * (count + 1)} bytes, not {len(data)}")
    padding, *numbers = struct.unpack_from(f"<{count + 1}i", data)
    return {1: "SAME", 2: "VALID"}.get(padding, str(padding)), *numbers


@tflite.op("CONV_2D", "DEPTHWISE_CONV_2D", to=ops.conv, hints=HINTS)
def conv_2d(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    node: SourceNode,
    padding: str,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
    fused_activation_function: str,
) -> Value:
    """Depthwise filters are [1, height, width, out]."""
    check(w.rank == 4, f"the filters must have rank 4, not {w.type}")
    w = ops.transpose(w, perm=(1, 2, 3, 0) if node.op == "CONV_2D" else (1, 2, 0, 3))
    x = with_rank(x, 4)
    is_known = isinstance(x.dims[-1], int) or node.op == "DEPTHWISE_CONV_2D"
    groups = x.length(-1) // max(w.length(2), 1) if is_known else 1  # a guess, which the convolution checks as it runs
    motion = {"strides": (stride_h, stride_w), "dilations": (dilation_h_factor, dilation_w_factor)}
    y = ops.conv(x, w, bias, padding=padding_of(padding), groups=groups, channels_last=True, **motion)
    return activated(y, fused_activation_function)


def _transposed(sizes: Value, w: Value, x: Value, bias: Value | None = None, **motion: Any) -> Value:
    """The adjoint of a convolution with the filters `w`, whose data would have the shape `sizes`."""
    window, crops = window_of(w, channels_last=True, **motion).checked(), []
    merge_shapes(sizes.shape, (w.rank,), "the length of the result's shape and the filters' rank")
    known = sizes.entries() or (None,) * w.rank
    for axis, count in enumerate(window.lengths(x)):
        length = known[axis + 1] if isinstance(known[axis + 1], int) else sizes[axis + 1].astype(INT64)
        before = window.pads(axis, length)[0]
        crops.append((before, transposed_length(window, axis, count) - before - length))
    return conv_cropped(x, w, bias, crops, channels_last=True, **motion)


@tflite.op("TRANSPOSE_CONV", to=ops.conv_transpose, hints=HINTS)
def transpose_conv(
    sizes: Value,
    w: Value,
    x: Value,
    bias: Value | None = None,
    *,
    padding: str,
    stride_h: int,
    stride_w: int,
    fused_activation_function: str,
) -> Value:
    w = ops.transpose(w, perm=(1, 2, 0, 3))
    y = _transposed(sizes, w, x, bias, strides=(stride_h, stride_w), padding=padding_of(padding))
    return activated(y, fused_activation_function)


@tflite.custom("Convolution2DTransposeBias")
def transpose_conv_with_bias(x: Value, w: Value, bias: Value, *, custom_options: bytes) -> Value:
    """MediaPipe's. It crops what a convolution would pad the data with, rather than the result."""
    padding, stride_w, stride_h = raw_options(custom_options, 2)
    w = ops.transpose(w, perm=(1, 2, 0, 3))
    motion: dict[str, Any] = {"strides": (stride_h, stride_w), "channels_last": True}
    window = window_of(w, padding=padding_of(padding), **motion).checked()
    return conv_cropped(x, w, bias, [window.pads(*pair) for pair in enumerate(window.lengths(x))], **motion)


@tflite.op("CONV_3D", to=ops.conv)
@tflite.op("CONV_3D_TRANSPOSE", to=ops.conv_transpose)
def conv_3d(
    *inputs: Any,
    node: SourceNode,
    padding: str,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    dilation_d_factor: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
    fused_activation_function: str,
) -> Value:
    """The filters are as in TensorFlow. The transposed op takes the result's shape, and then `w` and `x`."""
    motion: dict[str, Any] = {
        "strides": (stride_d, stride_h, stride_w),
        "dilations": (dilation_d_factor, dilation_h_factor, dilation_w_factor),
        "padding": padding_of(padding),
    }
    if node.op == "CONV_3D":
        return activated(ops.conv(*inputs, channels_last=True, **motion), fused_activation_function)
    return activated(_transposed(*inputs, **motion), fused_activation_function)
