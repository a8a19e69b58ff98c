"""Pooling. What TensorFlow cannot pool on a CPU is left to the ops' bodies."""

from __future__ import annotations

import math
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Op, Window, lowest, padding_name, tap_counts, with_a_row_axis
from graphlift_mappings.to_tensorflow.nn.convolution import for_every_axis


def _in_plain_form(op: Op[Value], x: Value, window: Window, attrs: dict[str, Any]) -> Any:
    """The same pooling a step nearer to the form that TensorFlow has; None if it is there."""
    wide = dtypes.widened(x.dtype)
    if max(window.dilations) > 1 or window.rank > 3 or (window.rank == 3 and wide != dtypes.FLOAT32):
        return NotImplemented
    if not window.channels_last:
        return window.back(op(window.last(x), **{**attrs, "channels_last": True}))
    if window.rank == 1:
        return ops.squeeze(op(ops.expand_dims(x, [1]), **with_a_row_axis(attrs)), [1])
    return op(x.astype(wide), **attrs).astype(x.dtype) if wide != x.dtype else None


def _pool(name: str, x: Value, window: Window, padding: str, like: Value) -> Value:
    ksize, strides = for_every_axis(window.size), for_every_axis(window.strides)
    name += "3D" if window.rank == 3 else ""
    return to_tensorflow.node(name, x, ksize=ksize, strides=strides, padding=padding, like=like.type)


def _padding_name(x: Value, window: Window) -> str | None:
    return None if window.ceil_mode else padding_name(x, window)


@to_tensorflow.op(ops.max_pool, to="MaxPool")
def max_pool(x: Value, **attrs: Any) -> Any:
    window = Window(**attrs)
    if x.dtype.kind == "u" and x.dtype.itemsize > 2:
        return NotImplemented
    if (y := _in_plain_form(ops.max_pool, x, window, attrs)) is not None:
        return y
    padding, like = _padding_name(x, window), ops.max_pool(x, **attrs)
    return _pool("MaxPool", x if padding else window.with_padding(x, lowest(x.dtype)), window, padding or "VALID", like)


@to_tensorflow.op(ops.average_pool, to="AvgPool")
def average_pool(x: Value, *, count_padding: bool, **geometry: Any) -> Any:
    window, attrs = Window(**geometry), {**geometry, "count_padding": count_padding}
    if (y := _in_plain_form(ops.average_pool, x, window, attrs)) is not None:
        return y
    padding, like = _padding_name(x, window), ops.average_pool(x, **attrs)
    if padding == "VALID" or (padding == "SAME" and not count_padding):
        return _pool("AvgPool", x, window, padding, like)
    y = _pool("AvgPool", window.with_padding(x), window, "VALID", like)
    if count_padding and not window.ceil_mode:
        return y
    return y * (math.prod(window.size) / tap_counts(window, window.lengths(x), count_padding).astype(x.dtype))
