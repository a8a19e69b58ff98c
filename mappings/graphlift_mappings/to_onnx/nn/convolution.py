"""Convolutions. For dtypes that ONNX Runtime does not convolve, they are left to their bodies: matrix products."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Ints, Op, Pairs, Window, cropped, relaid, to_layout, vector, window_of
from graphlift_mappings.to_any.nn.convolution import has_open_size, motion_of

node = to_onnx.node


def unless_all(numbers: Ints, default: int) -> Ints | None:
    """A list attribute, or None where every entry is the `default`."""
    return numbers if set(numbers) - {default} else None


def window_attributes(window: Window, pairs: Pairs) -> dict[str, Any]:
    return {
        "kernel_shape": window.size,
        "strides": unless_all(window.strides, 1),
        "dilations": unless_all(window.dilations, 1),
        "pads": unless_all(tuple(pair[side] for side in (0, 1) for pair in pairs), 0),
    }


def padded_attributes(x: Value, window: Window) -> dict[str, Any] | None:
    """The window's attributes with its padding, unless ONNX Runtime would get that wrong."""
    if (pairs := window.static_pads(x)) is not None:
        return window_attributes(window, pairs)
    # Its auto_pad ignores dilations, and crops where a window is shorter than its stride.
    if max(window.dilations) > 1 or any(span < stride for span, stride in zip(window.spans, window.strides)):
        return None
    return {**window_attributes(window, ()), "auto_pad": "SAME_UPPER" if window.padding == "same" else "SAME_LOWER"}


def _attributes_for_any_size(window: Window) -> dict[str, Any] | None:
    """As `padded_attributes`, for filters whose size is known only when they run."""
    if not isinstance(window.padding, str):
        return window_attributes(window, window.padding) | {"kernel_shape": None}
    is_plain = window.padding == "same" and set(window.strides + window.dilations) == {1}
    return {"auto_pad": "SAME_UPPER"} if is_plain else None


def _channels_first(op: Op[Value], x: Value, w: Value, bias: Value | None, attrs: dict[str, Any]) -> Value:
    y = op(*relaid(x, w, False), bias, **{**attrs, "channels_last": False})
    return ops.transpose(y, perm=to_layout(w.rank, True))


@to_onnx.op(ops.conv, to="Conv")
def conv(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    if dtypes.widened(x.dtype) != dtypes.FLOAT32:
        return NotImplemented
    if attrs["channels_last"]:
        return _channels_first(ops.conv, x, w, bias, attrs)
    if has_open_size(w, channels_last=False):
        written = _attributes_for_any_size(motion_of(w, **attrs))
    elif (written := padded_attributes(x, window := window_of(w, **attrs))) is None:
        x, written = window.with_padding(x), window_attributes(window, ())
    if written is None:
        return NotImplemented
    return node("Conv", x, w, bias, group=attrs["groups"] if attrs["groups"] > 1 else None, **written)


@to_onnx.op(ops.conv_transpose, to="ConvTranspose")
def conv_transpose(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    if dtypes.widened(x.dtype) != dtypes.FLOAT32:
        return NotImplemented
    if attrs["channels_last"]:
        return _channels_first(ops.conv_transpose, x, w, bias, attrs)
    window = window_of(w, **attrs)
    crops = window.static_pads(x) or ()
    # ONNX adds zeros only at the end, and fewer than a stride.
    if any(before < 0 or -after >= stride for (before, after), stride in zip(crops, window.strides)):
        return cropped(ops.conv_transpose(x, w, **{**attrs, "padding": ()}), bias, crops, window)
    written = window_attributes(window, tuple((before, max(after, 0)) for before, after in crops))
    written["output_padding"] = unless_all(tuple(max(-after, 0) for _, after in crops), 0)
    return node("ConvTranspose", x, w, bias, group=attrs["groups"] if attrs["groups"] > 1 else None, **written)


@to_onnx.op(ops.deform_conv, to="DeformConv")
def deform_conv(x: Value, w: Value, *others: Value | None, groups: int, offset_groups: int, **motion: Any) -> Any:
    window = window_of(w, channels_last=False, **motion)
    if window.rank != 2 or not (to_onnx.allows(19) and to_onnx.runs("DeformConv", dtypes.widened(x.dtype))):
        return NotImplemented
    written = window_attributes(window, window.static_pads(x) or ())
    return node("DeformConv", x, w, *others, group=groups, offset_group=offset_groups, since=19, **written)


@to_onnx.op(ops.sum_columns, to="Col2Im")
def sum_columns(x: Value, lengths: Value, size: Value, *, strides: Ints, dilations: Ints, padding: Pairs) -> Any:
    if not (to_onnx.allows(18) and to_onnx.runs("Col2Im", dtypes.widened(x.dtype))):
        return NotImplemented
    pads = [pair[side] for side in (0, 1) for pair in padding]
    motion: dict[str, Any] = {"strides": strides or None, "dilations": dilations or None, "pads": pads or None}
    return node("Col2Im", x, vector(lengths), vector(size), since=18, **motion)
