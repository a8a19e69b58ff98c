"""Convolutions, as TensorFlow runs them on a CPU and as TensorFlow Lite takes them. The rest is left to the bodies."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import (
    Ints,
    Window,
    add_bias,
    by_groups,
    cropped,
    in_plain_form,
    length_of,
    padding_name,
    transposed_length,
    vector,
    window_of,
)
from graphlift_mappings.to_any.nn.convolution import has_open_size, motion_of
from graphlift_mappings.to_tensorflow.array.shapes import with_sizes

node = to_tensorflow.node

_MOST_GROUPS = 64  # that are written as a convolution each


def for_every_axis(numbers: Ints) -> list[int]:
    return [1, *numbers, 1]


def _through_the_batch(x: Value, w: Value, window: Window, groups: int) -> Value:
    """A dilated convolution as a plain one, of one image for each position within a gap."""
    widths, crops = [], []
    for axis, length in enumerate(window.lengths(x)):
        before, after = window.pads(axis, length)
        extra = -(before + length + after) % window.dilations[axis]
        widths += [before, after + extra]
        crops += [0, extra]
    images = ops.space_to_batch(x, window.dilations, ops.reshape(vector(*widths), [-1, 2]))
    y = ops.conv(images, w, groups=groups, channels_last=True)
    return ops.batch_to_space(y, window.dilations, ops.reshape(vector(*crops), [-1, 2]))


def _sampled(x: Value, w: Value, window: Window, groups: int) -> Value:
    """A strided convolution as some of the results of one that has no strides."""
    y = ops.conv(window.with_padding(x), w, dilations=window.dilations, groups=groups, channels_last=True)
    return y[:, *(slice(None, None, stride) for stride in window.strides)]


def _unbiased(x: Value, w: Value, window: Window, is_depthwise: bool, attrs: dict[str, Any]) -> Value:
    groups, is_dilated = attrs["groups"], max(window.dilations) > 1
    if groups > 1 and not is_depthwise:
        return by_groups(x, w, attrs)  # TensorFlow's optimiser would fuse it into a kernel that refuses groups
    # On a CPU, the 3-d and depthwise kernels refuse dilations, and the depthwise one wants equal strides.
    if is_dilated and (is_depthwise or window.rank == 3):
        return (_sampled if max(window.strides) > 1 else _through_the_batch)(x, w, window, groups)
    if is_depthwise and len(set(window.strides)) > 1:
        return _sampled(x, w, window, groups)
    written: dict[str, Any] = {"like": ops.conv(x, w, **attrs).type, "strides": for_every_axis(window.strides)}
    if (padding := padding_name(x, window)) is None:
        x, padding = window.with_padding(x), "VALID"
    if is_depthwise:
        return node("DepthwiseConv2dNative", x, ops.reshape(w, [*window.size, groups, -1]), padding=padding, **written)
    return node(f"Conv{window.rank}D", x, w, padding=padding, dilations=for_every_axis(window.dilations), **written)


def _of_open_size(x: Value, w: Value, bias: Value | None, attrs: dict[str, Any]) -> Any:
    """A convolution whose filters have a size that is known only when it runs."""
    if (y := in_plain_form(ops.conv, x, w, bias, attrs)) is not None:
        return y
    window = motion_of(w, **attrs)
    is_dilated_volume = window.rank == 3 and max(window.dilations) > 1
    if attrs["padding"] not in ((), "same") or attrs["groups"] > 1 or window.rank > 3 or is_dilated_volume:
        return NotImplemented
    written: dict[str, Any] = {"strides": for_every_axis(window.strides), "dilations": for_every_axis(window.dilations)}
    written |= {"padding": "SAME" if attrs["padding"] else "VALID", "like": ops.conv(x, w, **attrs).type}
    return add_bias(node(f"Conv{window.rank}D", x, w, **written), bias, window)


@to_tensorflow.op(ops.conv, to="Conv2D")
def conv(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    if has_open_size(w, attrs["channels_last"]):
        return _of_open_size(x, w, bias, attrs)
    window, groups = window_of(w, **attrs), attrs["groups"]
    is_depthwise = groups > 1 and window.rank < 3 and w.dims[-2 if window.channels_last else 1] == 1
    if dtypes.kind(x.dtype) != "f" or window.rank > 3 or (groups > _MOST_GROUPS and not is_depthwise):
        return NotImplemented
    if (y := in_plain_form(ops.conv, x, w, bias, attrs)) is not None:
        return y
    if x.shape is not None and not isinstance(x.dims[-1], int) and isinstance(w.dims[-2], int):
        x = with_sizes(x, (*x.dims[:-1], w.length(-2) * groups))
    return add_bias(_unbiased(x, w, window, is_depthwise, attrs), bias, window)


@to_tensorflow.op(ops.conv_transpose, to="Conv2DBackpropInput")
def conv_transpose(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    window = window_of(w, **attrs)
    if dtypes.kind(x.dtype) != "f" or window.rank > 3 or attrs["groups"] > 1 or max(window.dilations) > 1:
        return NotImplemented
    if (y := in_plain_form(ops.conv_transpose, x, w, bias, attrs)) is not None:
        return y
    crops, same = window.static_pads(x) or (), Window(window.size, window.strides, padding="same")
    is_same = all(
        crop == same.pads(axis, stride) and sum(crop) == span - stride
        for axis, (crop, span, stride) in enumerate(zip(crops, window.spans, window.strides))
    )
    lengths = [
        n * window.strides[axis] if is_same else transposed_length(window, axis, n)
        for axis, n in enumerate(window.lengths(x))
    ]
    y = node(
        "Conv2DBackpropInput" if window.rank == 2 else "Conv3DBackpropInputV2",
        vector(length_of(x, 0), *lengths, length_of(w, -2)).astype(dtypes.INT32),
        w,
        x,
        like=ops.conv_transpose(x, w, **{**attrs, "padding": crops if is_same else ()}).type,
        strides=for_every_axis(window.strides),
        padding="SAME" if is_same else "VALID",
    )
    return cropped(y, bias, [(0, 0)] * window.rank if is_same else crops, window)
