"""Convolutions, as TensorFlow runs them on a CPU and as TensorFlow Lite takes them. The rest is left to the bodies."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import (
    Ints,
    Op,
    Window,
    add_bias,
    cropped,
    length_of,
    relaid,
    to_layout,
    transposed_length,
    vector,
    window_of,
)
from graphlift_mappings.to_tensorflow.array.shapes import with_sizes

node = to_tensorflow.node

_MOST_GROUPS = 64  # that are written as a convolution each


def for_every_axis(numbers: Ints) -> list[int]:
    return [1, *numbers, 1]


def padding_name(x: Value, window: Window) -> str | None:
    """TensorFlow's name for the window's padding of `x`, if it has one."""
    pairs = window.static_pads(x)
    if pairs is not None and not any(map(any, pairs)):
        return "VALID"
    same = Window(window.size, window.strides, window.dilations, "same")
    return "SAME" if window.padding == "same" or (pairs is not None and pairs == same.static_pads(x)) else None


def with_a_row_axis(attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a 1-d window, for the same window over an image of one row."""
    firsts = {"size": 1, "strides": 1, "dilations": 1, "padding": (0, 0)}
    return {
        name: (firsts[name], *attr) if name in firsts and isinstance(attr, tuple) and attr else attr
        for name, attr in attrs.items()
    }


def _in_plain_form(op: Op[Value], x: Value, w: Value, bias: Value | None, attrs: dict[str, Any]) -> Value | None:
    """The same convolution a step nearer to the form that TensorFlow has; None if it is there."""
    if not attrs["channels_last"]:
        y = op(*relaid(x, w, True), bias, **{**attrs, "channels_last": True})
        return ops.transpose(y, perm=to_layout(w.rank, False))
    if w.rank == 3:
        return ops.squeeze(op(ops.expand_dims(x, [1]), ops.expand_dims(w, [0]), bias, **with_a_row_axis(attrs)), [1])
    return None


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


def _by_groups(x: Value, w: Value, attrs: dict[str, Any]) -> Value:
    """One convolution for each group. TensorFlow's optimiser fuses a grouped one into a kernel that refuses groups."""
    groups = attrs["groups"]
    parts, filters = (ops.split(y, vector(*[length_of(y, -1) // groups] * groups), axis=-1) for y in (x, w))
    return ops.concat(*(ops.conv(*pair, **{**attrs, "groups": 1}) for pair in zip(parts, filters)), axis=-1)


def _sampled(x: Value, w: Value, window: Window, groups: int) -> Value:
    """A strided convolution as some of the results of one that has no strides."""
    y = ops.conv(window.with_padding(x), w, dilations=window.dilations, groups=groups, channels_last=True)
    return y[:, *(slice(None, None, stride) for stride in window.strides)]


def _unbiased(x: Value, w: Value, window: Window, is_depthwise: bool, attrs: dict[str, Any]) -> Value:
    groups, is_dilated = attrs["groups"], max(window.dilations) > 1
    if groups > 1 and not is_depthwise:
        return _by_groups(x, w, attrs)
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


@to_tensorflow.op(ops.conv, to="Conv2D")
def conv(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    window, groups = window_of(w, **attrs), attrs["groups"]
    is_depthwise = groups > 1 and window.rank < 3 and w.dims[-2 if window.channels_last else 1] == 1
    if dtypes.kind(x.dtype) != "f" or window.rank > 3 or (groups > _MOST_GROUPS and not is_depthwise):
        return NotImplemented
    if (y := _in_plain_form(ops.conv, x, w, bias, attrs)) is not None:
        return y
    if x.shape is not None and not isinstance(x.dims[-1], int) and isinstance(w.dims[-2], int):
        x = with_sizes(x, (*x.dims[:-1], w.length(-2) * groups))
    return add_bias(_unbiased(x, w, window, is_depthwise, attrs), bias, window)


@to_tensorflow.op(ops.conv_transpose, to="Conv2DBackpropInput")
def conv_transpose(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    window = window_of(w, **attrs)
    if dtypes.kind(x.dtype) != "f" or window.rank > 3 or attrs["groups"] > 1 or max(window.dilations) > 1:
        return NotImplemented
    if (y := _in_plain_form(ops.conv_transpose, x, w, bias, attrs)) is not None:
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
