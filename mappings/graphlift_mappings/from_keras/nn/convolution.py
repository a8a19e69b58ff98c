"""Convolutions. Keras's kernels are [*taps, in, out] in either data format."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.keras.calls import LayerCall
from graphlift.ir import Value
from graphlift.mapping import keras
from graphlift.ops.helpers import Op, check, filters_to_layout, length_of, vector
from graphlift_mappings.from_keras.common import (
    as_tensor,
    in_each_rank,
    is_channels_last,
    operation,
    per_axis,
    tf_function,
    with_channels_last,
)
from graphlift_mappings.from_keras.nn.activations import activation_of
from graphlift_mappings.from_keras.nn.dense import MERGED


def _motion(w: Value, strides: Any, dilation_rate: Any, data_format: str | None) -> dict[str, Any]:
    return {
        "strides": per_axis(strides, w.rank - 2),
        "dilations": per_axis(dilation_rate, w.rank - 2),
        "channels_last": is_channels_last(data_format),
    }


def _in_layout(w: Value, channels_last: bool) -> Value:
    return w if channels_last else ops.transpose(w, perm=filters_to_layout(w.rank, False))


def _spans(w: Value, dilations: tuple[int, ...]) -> list[int]:
    """How far the kernel reaches along each axis."""
    return [(w.length(axis) - 1) * dilation + 1 for axis, dilation in enumerate(dilations)]


def convolve(
    x: Value,
    w: Value,
    bias: Value | None = None,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    groups: int = 1,
) -> Value:
    if x.shape is not None and x.rank > w.rank:  # further axes in front count as the batch
        batch, rest = ops.shape(x)[: x.rank - w.rank + 1], ops.shape(x)[x.rank - w.rank + 1 :]
        merged = ops.reshape(x, vector(ops.reduce_prod(batch), rest))
        y = convolve(merged, w, bias, strides, padding, data_format, dilation_rate, groups)
        return ops.reshape(y, vector(batch, ops.shape(y)[1:]))
    motion = _motion(w, strides, dilation_rate, data_format)
    paddings = {"valid": (), "same": "same", "causal": tuple((span - 1, 0) for span in _spans(w, motion["dilations"]))}
    check(padding.lower() in paddings, f"the padding must be one of {', '.join(paddings)}, not {padding!r}")
    filters = _in_layout(w, motion["channels_last"])
    return ops.conv(x, filters, bias, padding=paddings[padding.lower()], groups=groups, **motion)


def convolve_depthwise(x: Value, w: Value, bias: Value | None = None, **window: Any) -> Value:
    """`w` is [*taps, channels, copies]."""
    grouped = ops.reshape(w, [*map(w.length, range(w.rank - 2)), 1, w.length(-2) * w.length(-1)])
    return convolve(x, grouped, bias, groups=w.length(-2), **window)


def convolve_transposed(
    x: Value,
    w: Value,
    bias: Value | None = None,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    output_padding: Any = None,
) -> Value:
    """`w` is [*taps, out, in]."""
    check(padding in ("valid", "same"), f"the padding must be valid or same, not {padding!r}")
    motion, crops = _motion(w, strides, dilation_rate, data_format), []
    extras = per_axis(output_padding, w.rank - 2)
    for span, stride, extra in zip(_spans(w, motion["dilations"]), motion["strides"], extras):
        # The result has `last` elements from where the last input element falls.
        if padding == "valid":
            last = max(span, stride) if extra is None else span + extra
        else:
            last = stride if extra is None else span % 2 + extra
        before = max(span - last, 0) // 2 if padding == "same" else 0
        crops.append((before, span - last - before))
    return ops.conv_transpose(x, _in_layout(w, motion["channels_last"]), bias, padding=tuple(crops), **motion)


def _layers(*patterns: str, to: Op[Value] | None = ops.conv) -> Callable[[Callable[..., Value]], None]:
    """Declare rows whose function takes the input, the layer, its bias, the kernel's size and the window."""

    def declare(function: Callable[..., Value]) -> None:
        @keras.op(*in_each_rank(*patterns), to=to, hints=MERGED)
        def row(
            x: Value,
            *,
            kernel_size: Any,
            filters: int | None = None,
            strides: Any = 1,
            padding: str = "valid",
            data_format: str | None = None,
            dilation_rate: Any = 1,
            groups: int = 1,
            depth_multiplier: int = 1,
            output_padding: Any = None,
            activation: Any = None,
            use_bias: bool = True,
            layer: LayerCall,
        ) -> Value:
            window = {
                "strides": strides,
                "padding": padding,
                "data_format": data_format,
                "dilation_rate": dilation_rate,
            }
            window |= {"groups": groups} if groups != 1 else {}
            window |= {"output_padding": output_padding} if output_padding is not None else {}
            bias = layer.weight("bias", [filters]) if use_bias else None
            taps = kernel_size if isinstance(kernel_size, list) else per_axis(kernel_size, x.rank - 2)
            y = function(x.astype(layer.dtype), layer, bias, list(taps), filters, depth_multiplier, **window)
            return activation_of(activation, layer)(y)

    return declare


@_layers("Conv{}D")
def conv(x: Value, layer: LayerCall, bias: Any, taps: list[int], filters: int, _copies: int, **window: Any) -> Value:
    return convolve(x, layer.weight("kernel", [*taps, None, filters]), bias, **window)


@_layers("Conv{}DTranspose", to=ops.conv_transpose)
def transposed(x: Value, layer: LayerCall, bias: Any, taps: list[int], filters: int, _: int, **window: Any) -> Value:
    return convolve_transposed(x, layer.weight("kernel", [*taps, filters, None]), bias, **window)


@_layers("DepthwiseConv{}D")
def depthwise(x: Value, layer: LayerCall, bias: Any, taps: list[int], _: None, copies: int, **window: Any) -> Value:
    return convolve_depthwise(x, layer.weight("kernel", [*taps, None, copies]), bias, **window)


@_layers("SeparableConv{}D", to=None)
def separable(
    x: Value, layer: LayerCall, bias: Any, taps: list[int], filters: int, copies: int, **window: Any
) -> Value:
    y = convolve_depthwise(x, layer.weight("depthwise_kernel", [*taps, None, copies]), **window)
    pointwise = layer.weight("pointwise_kernel", [*[1] * len(taps), None, filters])
    return convolve(y, pointwise, bias, data_format=window["data_format"])


@keras.op("LocallyConnected1D", "LocallyConnected2D")
def locally_connected(
    x: Value,
    *,
    filters: int,
    kernel_size: list[int],
    strides: list[int],
    padding: str,
    data_format: str | None = None,
    activation: Any = None,
    use_bias: bool = True,
    implementation: int = 1,
    layer: LayerCall,
) -> Value:
    if implementation != 1 or padding != "valid":
        raise UnsupportedError(f"only implementation 1 is supported, not {implementation} with {padding} padding")
    rank, is_last = len(kernel_size), is_channels_last(data_format)

    def apply(x: Value) -> Value:
        patches = ops.extract_patches(x, size=kernel_size, strides=strides)
        space = [patches.length(1 + axis) for axis in range(rank)]
        if not is_last:  # the kernel then has the channels before the taps
            patches = ops.transpose(patches, perm=(*range(rank + 1), 2 * rank + 1, *range(rank + 1, 2 * rank + 1)))
        kernel = layer.weight("kernel", [math.prod(space), None, filters])
        by_place = ops.transpose(ops.reshape(patches, [-1, math.prod(space), kernel.length(1)]), perm=(1, 0, 2))
        return ops.reshape(ops.transpose(by_place @ kernel, perm=(1, 0, 2)), vector(length_of(x, 0), *space, filters))

    y = with_channels_last(apply, x, data_format)
    if use_bias:  # with channels first, Keras reshapes it where it should transpose it
        y = y + ops.reshape(layer.weight("bias"), [y.length(axis) for axis in range(1, y.rank)])
    return activation_of(activation, layer)(y)


@operation("Conv", to=ops.conv)
def conv_operation(x: Any, kernel: Any, *, strides: Any, padding: str, data_format: str, dilation_rate: Any) -> Value:
    x, w = as_tensor(x), as_tensor(kernel)
    groups = x.length(-1 if is_channels_last(data_format) else 1) // w.length(-2)
    return convolve(x, w, None, strides, padding, data_format, dilation_rate, groups)


@operation("DepthwiseConv")
def depthwise_operation(
    x: Any, kernel: Any, *, strides: Any, padding: str, data_format: str, dilation_rate: Any
) -> Value:
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilation_rate": dilation_rate}
    return convolve_depthwise(as_tensor(x), as_tensor(kernel), **window)


@operation("ConvTranspose", to=ops.conv_transpose)
def transposed_operation(
    x: Any, kernel: Any, *, strides: Any, padding: str, output_padding: Any, data_format: str, dilation_rate: Any
) -> Value:
    window = strides, padding, data_format, dilation_rate, output_padding
    return convolve_transposed(as_tensor(x), as_tensor(kernel), None, *window)


def tf_window(setting: Any, rank: int) -> tuple[int, ...]:
    """A setting of tf.nn for channels-last data: one number, one for each spatial axis, or one for every axis."""
    settings = [setting] if not isinstance(setting, list) else setting
    settings = settings[1:-1] if len(settings) == rank + 2 else settings
    return per_axis(settings[0] or 1 if len(settings) == 1 else settings, rank)


@tf_function("compat.v1.nn.conv2d", to=ops.conv, hints=["use_cudnn_on_gpu"])
def tf_conv(
    x: Value, filter: Any, strides: Any, padding: str, data_format: str = "NHWC", dilations: Any = None
) -> Value:
    check(data_format in ("NHWC", None), f"the data format {data_format} is not supported")
    w = as_tensor(filter, x.dtype)
    return convolve(
        x, w, None, tf_window(strides, 2), padding, None, tf_window(dilations, 2), x.length(-1) // w.length(2)
    )


@tf_function("nn.bias_add", to=ops.bias_add)
def bias_add(x: Value, bias: Any, data_format: str | None = None) -> Value:
    return ops.bias_add(x, as_tensor(bias, x.dtype), axis=1 if (data_format or "").startswith("NC") else -1)
