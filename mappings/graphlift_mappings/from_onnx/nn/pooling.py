"""Pooling and unpooling."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import onnx
from graphlift.mapping.table import SourceNode
from graphlift.ops.helpers import Ints, Values, Window, axes_from, flat, length_of, vector
from graphlift_mappings.from_onnx.nn.convolution import padding_of


def geometry_of(
    size: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str, ceil_mode: int
) -> dict[str, Any]:
    padding = padding_of(pads, auto_pad)
    overhangs = bool(ceil_mode) and not isinstance(padding, str)
    return {"size": size, "strides": strides, "dilations": dilations, "padding": padding, "ceil_mode": overhangs}


@onnx.op("MaxPool", to=ops.max_pool)
def max_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
    node: SourceNode,
) -> Value | Values:
    geometry = geometry_of(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    if node.outputs == 1:
        return ops.max_pool(x, **geometry)
    positions, lengths = ops.argmax_pool(x, **geometry), Window(kernel_shape, channels_last=False).lengths(x)
    if storage_order:  # the first spatial axis counts fastest
        steps = [(math.prod(lengths[axis + 1 :]), n, math.prod(lengths[:axis])) for axis, n in enumerate(lengths)]
        positions = reduce(ops.add, [positions // old % length * new for old, length, new in steps])
    planes = ops.arange(0, length_of(x, 0) * length_of(x, 1), 1)
    starts = ops.reshape(planes * math.prod(lengths), vector(ops.shape(x)[:2], *[1] * len(lengths)))
    return ops.max_pool(x, **geometry), positions + starts


@onnx.op("AveragePool", to=ops.average_pool)
def average_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    geometry = geometry_of(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    return ops.average_pool(x, count_padding=bool(count_include_pad), **geometry)


@onnx.op("LpPool", to=ops.lp_pool)
def lp_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: float = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    return ops.lp_pool(x, p=p, **geometry_of(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode))


onnx.op("GlobalAveragePool")(lambda x: ops.reduce_mean(x, axes_from(x, 2), keepdims=True))
onnx.op("GlobalMaxPool")(lambda x: ops.reduce_max(x, axes_from(x, 2), keepdims=True))


@onnx.op("GlobalLpPool")
def global_lp_pool(x: Value, *, p: float = 2) -> Value:
    sums = ops.reduce_sum(abs(x.astype(dtypes.widened(x.dtype))) ** p, axes_from(x, 2), keepdims=True)
    return (sums ** (1 / p)).astype(x.dtype)


@onnx.op("MaxUnpool")
def max_unpool(
    x: Value, positions: Value, dims: Value | None = None, *, kernel_shape: Ints, pads: Ints = (), strides: Ints = ()
) -> Value:
    """The positions count through the whole result, as MaxPool's count through its whole input."""
    window = Window(kernel_shape, strides, (), padding_of(pads), channels_last=False).checked()
    if dims is None:
        reaches = [(n - 1) * stride + size for n, stride, size in zip(window.lengths(x), window.strides, window.size)]
        dims = vector(ops.shape(x)[:2], *(n - sum(window.pads(axis, n)) for axis, n in enumerate(reaches)))
    zeros = ops.fill(vector(ops.reduce_prod(dims)), 0, dtype=dtypes.INT64)
    # Windows that overlap can name a position twice. Only one of those values is kept, so only it gets the gradient.
    order = ops.arange(0, length_of(flat(x), 0), 1)
    sources = ops.scatter_elements(zeros, flat(positions), order + 1, wrap=False)
    y = ops.gather(ops.pad(flat(x), [[1, 0]]), sources)
    return ops.reshape(y, vector(dims))
