"""The private ops that TensorFlow's graph optimiser leaves. Their inputs differ between versions, so they come flat."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tensorflow.attributes import defaults
from graphlift.ir import Value
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Ints, check
from graphlift_mappings.from_tensorflow.image.resizing import bilinear
from graphlift_mappings.from_tensorflow.nn.convolution import pad_conv

_COUNTS_AND_TYPES = ("T", "TArgs", "num_args", "num_host_args")
_OPERANDS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4}


def as_op(op: str, node: SourceNode, *inputs: Value, **attrs: Any) -> Value:
    """The first result of another op's row."""
    if (row := tensorflow.find(op, node.version)) is None:
        raise UnsupportedError(f"it holds a {op}, which is not supported")
    results = row.apply(node._replace(op=op, outputs=1), inputs, attrs, defaults(op))
    first: Value = results if isinstance(results, Value) else results[0]
    return first


def _finished(
    y: Value,
    operands: Sequence[Value],
    steps: Sequence[str],
    node: SourceNode,
    epsilon: float,
    alpha: float,
    layout: str,
) -> Value:
    count = sum(_OPERANDS.get(step, 0) for step in steps)
    check(len(operands) == count, f"{', '.join(steps)} take {count} more inputs, not {len(operands)}")
    attrs: dict[str, dict[str, Any]] = {
        "BiasAdd": {"data_format": layout},
        "FusedBatchNorm": {"data_format": layout, "epsilon": epsilon, "is_training": False},
        "LeakyRelu": {"alpha": alpha},
    }
    remaining = iter(operands)
    for step in steps:
        if step in ("GeluExact", "GeluApproximate"):
            y = ops.gelu(y, approximate=step == "GeluApproximate")
        else:
            y = as_op(step, node, y, *(next(remaining) for _ in range(_OPERANDS.get(step, 0))), **attrs.get(step, {}))
    return y


@tensorflow.op("_FusedConv2D", "_FusedDepthwiseConv2dNative", hints=_COUNTS_AND_TYPES)
def fused_convolution(
    x: Value,
    w: Value,
    *operands: Value,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    filter_format: str = "HWIO",
    dilations: Ints = (1, 1, 1, 1),
    fused_ops: Sequence[str] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
    node: SourceNode,
) -> Value:
    if filter_format != "HWIO" or data_format not in ("NHWC", "NCHW"):
        raise UnsupportedError(f"the layouts {data_format} and {filter_format} are not supported")
    window = {"strides": strides, "padding": padding, "explicit_paddings": explicit_paddings, "dilations": dilations}
    y = as_op(node.op.removeprefix("_Fused"), node, x, w, data_format=data_format, **window)
    return _finished(y, operands, fused_ops, node, epsilon, leakyrelu_alpha, data_format)


@tensorflow.op("_FusedMatMul", hints=_COUNTS_AND_TYPES)
def fused_matmul(
    a: Value,
    b: Value,
    *operands: Value,
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: Sequence[str] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
    node: SourceNode,
) -> Value:
    y = as_op("MatMul", node, a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return _finished(y, operands, fused_ops, node, epsilon, leakyrelu_alpha, "NHWC")


@tensorflow.op("_UnaryOpsComposition", hints=_COUNTS_AND_TYPES)
def unary_chain(x: Value, *, op_names: Sequence[str], node: SourceNode) -> Value:
    for op in op_names:
        x = as_op(op, node, x)
    return x


@tensorflow.op("FusedResizeAndPadConv2D")
def resize_pad_conv(
    x: Value,
    size: Value,
    widths: Value,
    w: Value,
    *,
    resize_align_corners: bool,
    mode: str,
    strides: Ints,
    padding: str,
) -> Value:
    resized = bilinear(x, size, align_corners=resize_align_corners, half_pixel_centers=False).astype(x.dtype)
    return pad_conv(resized, widths, w, mode=mode, strides=strides, padding=padding)
