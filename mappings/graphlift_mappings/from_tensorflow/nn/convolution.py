"""Convolutions and their gradients, and other ops that slide a filter. Filters are [*taps, in, out] in any layout."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.ir import Dim, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import tensorflow
from graphlift.mapping.table import Function
from graphlift.ops.helpers import (
    Ints,
    Op,
    Window,
    check,
    conv_input_grad,
    filters_to_layout,
    length_of,
    provided,
    vector,
)


def is_channels_last(data_format: str) -> bool:
    return not data_format.startswith(("NC", "CHANNELS_FIRST"))


def spatial(name: str, entries: tuple[Any, ...], channels_last: bool, neutral: Any = 1) -> tuple[Any, ...]:
    """The spatial entries of an attribute that has an entry for every axis."""
    others = entries[:1] + (entries[-1:] if channels_last else entries[1:2])
    check(set(others) <= {neutral}, f"{name} must be {neutral} for the batch and the channels, not {entries}")
    return entries[1:-1] if channels_last else entries[2:]


def motion(
    strides: Ints, padding: str, data_format: str = "NHWC", dilations: Ints = (), explicit_paddings: Ints = ()
) -> dict[str, Any]:
    """TensorFlow's attributes of a sliding window as graphlift's."""
    last, pairs = is_channels_last(data_format), tuple(zip(explicit_paddings[::2], explicit_paddings[1::2]))
    check(len(strides) > 2, f"strides {strides} must have an entry for every axis")
    expected = 2 * len(strides) if padding == "EXPLICIT" else 0
    check(len(explicit_paddings) == expected, f"{padding} padding takes {expected} explicit_paddings")
    return {
        "strides": spatial("strides", strides, last),
        "dilations": spatial("dilations", dilations, last),
        "padding": "same" if padding == "SAME" else spatial("explicit_paddings", pairs, last, (0, 0)),
        "channels_last": last,
    }


def spatial_lengths(sizes: Value, rank: int, channels_last: bool) -> list[Any]:
    """The spatial lengths in a shape vector: numbers where they are known."""
    merge_shapes(sizes.shape, (rank + 2,), "the actual and expected shapes of the vector of sizes")
    known = sizes.entries() or (None,) * (rank + 2)
    axes = Window([1] * rank, channels_last=channels_last).axes
    return [known[axis] if isinstance(known[axis], int) else sizes[axis].astype(dtypes.INT64) for axis in axes]


def _convolution(*names: str, to: Op[Value] | None = None) -> Callable[[Function], Function]:
    """Declare rows whose function gets the window's attributes in graphlift's terms."""

    def declare(function: Function) -> Function:
        @tensorflow.op(*names, to=to, hints=["use_cudnn_on_gpu"])
        def row(
            *inputs: Value,
            strides: Ints,
            padding: str,
            data_format: str = "NHWC",
            dilations: Ints = (),
            explicit_paddings: Ints = (),
        ) -> Any:
            return function(*inputs, **motion(strides, padding, data_format, dilations, explicit_paddings))

        return function

    return declare


def _groups(channels: Dim, per_group: Dim) -> int:
    """The number of groups. If either count is unknown, 1 is assumed, and the convolution checks that when it runs."""
    return (
        max(channels // per_group, 1) if isinstance(channels, int) and isinstance(per_group, int) and per_group else 1
    )


def _channels(x: Value, attrs: dict[str, Any]) -> Dim:
    return Window(attrs["strides"], channels_last=attrs["channels_last"]).dims(x)[2]


def _in_layout(w: Value, attrs: dict[str, Any]) -> Value:
    check(w.rank == len(attrs["strides"]) + 2, f"the filters {w.type} do not fit {len(attrs['strides'])} spatial axes")
    return w if attrs["channels_last"] else ops.transpose(w, perm=filters_to_layout(w.rank, False))


def _as_groups(w: Value) -> Value:
    """Depthwise filters [height, width, channels, copies] as those of one group for each channel."""
    check(w.rank == 4, f"the filters must have rank 4, not {w.type}")
    return ops.reshape(w, [w.length(0), w.length(1), 1, w.length(2) * w.length(3)])


def _static_sizes(sizes: Value) -> list[int]:
    return list(sizes.require("the filters' shape").tolist())


@_convolution("Conv2D", "Conv3D", to=ops.conv)
def conv(x: Value, w: Value, groups: int = 0, **attrs: Any) -> Value:
    return ops.conv(x, _in_layout(w, attrs), groups=groups or _groups(_channels(x, attrs), w.dims[-2]), **attrs)


@_convolution("DepthwiseConv2dNative", to=ops.conv)
def depthwise(x: Value, w: Value, **attrs: Any) -> Value:
    return conv(x, _as_groups(w), w.length(2), **attrs)


@tensorflow.op("Conv", to=ops.conv)
def conv_with_batch_dims(
    x: Value,
    w: Value,
    *,
    strides: Ints,
    padding: str,
    data_format: str,
    dilations: Ints,
    explicit_paddings: Ints,
    batch_dims: int,
    groups: int,
) -> Value:
    attrs = motion(strides, padding, data_format, dilations, explicit_paddings)
    if batch_dims == 1:
        return conv(x, w, groups if groups > 1 else 0, **attrs)
    check(x.rank == batch_dims + w.rank - 1, f"{x.type} does not have {batch_dims} batch dimensions")
    batch, rest = ops.shape(x)[:batch_dims], ops.shape(x)[batch_dims:]
    y = conv(ops.reshape(x, vector(ops.reduce_prod(batch), rest)), w, groups if groups > 1 else 0, **attrs)
    return ops.reshape(y, vector(batch, ops.shape(y)[1:]))


@tensorflow.op("FusedPadConv2D")
def pad_conv(x: Value, widths: Value, w: Value, *, mode: str, strides: Ints, padding: str) -> Value:
    return conv(ops.pad(x, widths, mode=mode.lower()), w, **motion(strides, padding))


@_convolution("Conv2DBackpropInput", "Conv3DBackpropInputV2", to=ops.conv_transpose)
def input_gradient(sizes: Value, w: Value, g: Value, groups: int = 0, **attrs: Any) -> Value:
    window = Window(attrs["strides"], channels_last=attrs["channels_last"])
    if sizes.shape == (2,):  # only the height and the width
        sizes = vector(*window.arrange(length_of(g, 0), [sizes], length_of(w, -2) * (groups or 1)))
    lengths = spatial_lengths(sizes, window.rank, window.channels_last)
    known = sizes.entries()
    channels = known[window.channel_axis] if known else None
    y = conv_input_grad(g, _in_layout(w, attrs), lengths, groups=groups or _groups(channels, w.dims[-2]), **attrs)
    merge_shapes(y.shape, known, "the result's shape and input_sizes")
    if groups or isinstance(channels, int):
        return y
    is_one_group = ops.equal(sizes[window.channel_axis].astype(dtypes.INT64), length_of(w, -2))
    return provided(y, is_one_group, "with several groups, the channels in input_sizes must be known")


@_convolution("Conv2DBackpropInputV2")
def input_gradient_by_data(x: Value, w: Value, g: Value, **attrs: Any) -> Value:
    return input_gradient(ops.shape(x), w, g, **attrs)


@_convolution("DepthwiseConv2dNativeBackpropInput", to=ops.conv_transpose)
def depthwise_input_gradient(sizes: Value, w: Value, g: Value, **attrs: Any) -> Value:
    return input_gradient(sizes, _as_groups(w), g, w.length(2), **attrs)


def _filter_gradient(x: Value, g: Value, dims: list[int], groups: int, attrs: dict[str, Any]) -> Value:
    w = ops.conv_filter_grad(x, g, size=dims[:-2], groups=groups, **attrs)
    return ops.reshape(w if attrs["channels_last"] else ops.transpose(w, perm=filters_to_layout(w.rank, True)), dims)


@_convolution("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", to=ops.conv_filter_grad)
def filter_gradient(x: Value, sizes: Value, g: Value, **attrs: Any) -> Value:
    dims = _static_sizes(sizes)
    return _filter_gradient(x, g, dims, _groups(_channels(x, attrs), dims[-2]), attrs)


@_convolution("Conv2DBackpropFilterV2")
def filter_gradient_by_filters(x: Value, w: Value, g: Value, **attrs: Any) -> Value:
    return filter_gradient(x, ops.shape(w), g, **attrs)


@_convolution("DepthwiseConv2dNativeBackpropFilter", to=ops.conv_filter_grad)
def depthwise_filter_gradient(x: Value, sizes: Value, g: Value, **attrs: Any) -> Value:
    dims = _static_sizes(sizes)
    return _filter_gradient(x, g, dims, dims[-2], attrs)


def nhwc_motion(strides: Ints, padding: str, rates: Ints) -> dict[str, Any]:
    attrs = motion(strides, padding, dilations=rates)
    del attrs["channels_last"]
    return attrs


@tensorflow.op("ExtractImagePatches", "ExtractVolumePatches", to=ops.extract_patches)
def extract_patches(x: Value, *, ksizes: Ints, strides: Ints, padding: str, rates: Ints = ()) -> Value:
    size, numbers = spatial("ksizes", ksizes, True), x.astype(dtypes.INT32) if x.dtype == dtypes.BOOL else x
    patches = ops.extract_patches(numbers, size=size, **nhwc_motion(strides, padding, rates))
    dims = vector(ops.shape(patches)[: len(size) + 1], math.prod(size) * length_of(x, -1))
    return ops.reshape(patches, dims).astype(x.dtype)
