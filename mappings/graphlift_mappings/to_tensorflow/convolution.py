"""Convolutions, as TensorFlow runs them on a CPU and as TensorFlow Lite takes them. The rest is left to the bodies."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.convolution import add_bias, cropped, relaid, transposed_length, window_of
from graphlift.ops.definition import Op
from graphlift.ops.shapes import vector
from graphlift.ops.windows import Ints, Window, length_of, to_layout

node = to_tensorflow.node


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


@to_tensorflow.op(ops.conv, to="Conv2D")
def conv(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    window, groups = window_of(w, **attrs), attrs["groups"]
    is_dilated, is_strided = max(window.dilations) > 1, max(window.strides) > 1
    if dtypes.kind(x.dtype) != "f" or window.rank > (2 if groups > 1 or (is_dilated and is_strided) else 3):
        return NotImplemented
    if (y := _in_plain_form(ops.conv, x, w, bias, attrs)) is not None:
        return y
    is_depthwise = groups > 1 and w.dims[2] == 1 and len(set(window.strides)) == 1
    # On a CPU, the 3-d kernel refuses dilations and the depthwise one ignores them.
    if is_dilated and not is_strided and (is_depthwise or window.rank == 3):
        return add_bias(_through_the_batch(x, w, window, groups), bias, window)
    result = ops.conv(x, w, **attrs).type
    if (padding := padding_name(x, window)) is None:
        x, padding = window.with_padding(x), "VALID"
    written: dict[str, Any] = {"like": result, "strides": for_every_axis(window.strides), "padding": padding}
    if is_depthwise and not is_dilated:
        y = node("DepthwiseConv2dNative", x, ops.reshape(w, [*window.size, groups, -1]), **written)
    else:
        y = node(f"Conv{window.rank}D", x, w, dilations=for_every_axis(window.dilations), **written)
    return add_bias(y, bias, window)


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
