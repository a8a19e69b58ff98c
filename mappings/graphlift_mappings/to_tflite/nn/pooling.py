"""Pooling. Dilated windows are left to the ops' bodies."""

from __future__ import annotations

import math
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Op, Window, lowest, padding_name, tap_counts, vector, with_a_row_axis
from graphlift_mappings.to_tflite.array.ranks import merged
from graphlift_mappings.to_tflite.nn.convolution import by_axis


def _in_plain_form(op: Op[Value], x: Value, window: Window, attrs: dict[str, Any]) -> Any:
    """The same pooling a step nearer to one over an image with its channels last; None if it is there."""
    if max(window.dilations) > 1 or dtypes.widened(x.dtype) != FLOAT32:
        return NotImplemented
    if not window.channels_last:
        return window.back(op(window.last(x), **{**attrs, "channels_last": True}))
    if window.rank == 1:
        return ops.squeeze(op(ops.expand_dims(x, [1]), **with_a_row_axis(attrs)), [1])
    return _first_axis_apart(op, x, attrs) if window.rank > 2 else None


def _first_axis_apart(op: Op[Value], x: Value, attrs: dict[str, Any]) -> Value:
    """Along the other axes, with the first in the batch. Then along the first, with the others in the channels."""

    def only(axes: slice) -> dict[str, Any]:
        return {name: attr[axes] if isinstance(attr, tuple) else attr for name, attr in attrs.items()}

    planes = op(merged(x, [[0, 1], *([axis] for axis in range(2, x.rank))]), **only(slice(1, None)))
    batch, rest = ops.shape(x)[0], ops.shape(planes)[1:]
    y = op(ops.reshape(planes, vector(ops.shape(x)[:2], ops.reduce_prod(rest))), **only(slice(1)))
    return ops.reshape(y, vector(batch, ops.shape(y)[1], rest))


def _padding_name(x: Value, window: Window) -> str | None:
    """A window that overhangs is padded at the end, which is often just what SAME does."""
    if not window.ceil_mode:
        return padding_name(x, window)
    lengths = window.lengths(x)
    if not all(isinstance(length, int) for length in lengths):
        return None
    reach = tuple(window.reach(axis, length) for axis, length in enumerate(lengths))
    return padding_name(x, Window(window.size, window.strides, padding=reach))


def _pool(name: str, x: Value, window: Window, padding: str, like: Value) -> Value:
    options = {"filter_height": window.size[0], "filter_width": window.size[1], **by_axis("stride_{}", window.strides)}
    return to_tflite.node(name, x, padding=padding, like=like.type, **options)


@to_tflite.op(ops.max_pool, to="MAX_POOL_2D")
def max_pool(x: Value, **attrs: Any) -> Any:
    window = Window(**attrs)
    if x.dtype.kind in "iu" and x.dtype.itemsize < 4:
        return ops.max_pool(x.astype(FLOAT32), **attrs).astype(x.dtype)
    if (y := _in_plain_form(ops.max_pool, x, window, attrs)) is not None:
        return y
    like = ops.max_pool(x, **attrs)
    if padding := _padding_name(x, window):
        return _pool("MAX_POOL_2D", x, window, padding, like)
    return _pool("MAX_POOL_2D", window.with_padding(x, _never_greatest(x, window)), window, "VALID", like)


def _never_greatest(x: Value, window: Window) -> Any:
    """What to pad with. Delegates pad only with zeros, which will do if each window holds one that is no less."""
    pads = window.static_pads(x)
    always_reaches = pads is not None and all(max(pair) < taps for pair, taps in zip(pads, window.size))
    is_rectified = x.node is not None and x.node.op in (ops.relu, ops.relu6)
    return None if is_rectified and always_reaches else lowest(x.dtype)


@to_tflite.op(ops.average_pool, to="AVERAGE_POOL_2D")
def average_pool(x: Value, *, count_padding: bool, **geometry: Any) -> Any:
    window, attrs = Window(**geometry), {**geometry, "count_padding": count_padding}
    if (y := _in_plain_form(ops.average_pool, x, window, attrs)) is not None:
        return y
    padding, like = _padding_name(x, window), ops.average_pool(x, **attrs)
    if padding == "VALID" or (padding == "SAME" and not count_padding):
        return _pool("AVERAGE_POOL_2D", x, window, padding, like)
    y = _pool("AVERAGE_POOL_2D", window.with_padding(x), window, "VALID", like)
    if count_padding and not window.ceil_mode:
        return y
    return y * (math.prod(window.size) / tap_counts(window, window.lengths(x), count_padding).astype(x.dtype))
