"""Convolutions. Those of integers, or in more than three dimensions, are left to the ops' bodies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import to_tflite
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
from graphlift_mappings.to_tflite.array.integers import int32

node = to_tflite.node

_MOST_GROUPS = 64  # that are written as a convolution each


def by_axis(template: str, numbers: Ints) -> dict[str, Any]:
    """Options such as `stride_h`, one for each spatial axis."""
    return {template.format(axis): number for axis, number in zip("dhw"[-len(numbers) :], numbers)}


def _bias(bias: Value | None, channels: int, dtype: DType) -> Value:
    return ops.constant(np.zeros(channels, dtype)) if bias is None else bias


@to_tflite.op(ops.conv, to="CONV_2D")
def conv(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    window, groups = window_of(w, **attrs), attrs["groups"]
    if dtypes.kind(x.dtype) != "f" or window.rank > 3 or 0 in (*w.dims, *(x.shape or ())):
        return NotImplemented
    if (y := in_plain_form(ops.conv, x, w, bias, attrs)) is not None:
        return y
    if window.rank == 3 and groups > 1:
        return add_bias(by_groups(x, w, attrs), bias, window) if groups <= _MOST_GROUPS else NotImplemented
    if (padding := padding_name(x, window)) is None:
        x, padding = window.with_padding(x), "VALID"
    options = {
        "padding": padding,
        **by_axis("stride_{}", window.strides),
        **by_axis("dilation_{}_factor", window.dilations),
    }
    bias = _bias(bias, w.length(-1), w.dtype)
    if window.rank == 3:
        return node("CONV_3D", x, w, bias, **options)
    if groups > 1 and w.dims[2] == 1:
        multiplier = w.length(3) // groups
        return node(
            "DEPTHWISE_CONV_2D", x, ops.transpose(w, perm=(2, 0, 1, 3)), bias, depth_multiplier=multiplier, **options
        )
    return node("CONV_2D", x, ops.transpose(w, perm=(3, 0, 1, 2)), bias, **options)


def _spread_out(x: Value, axes: Sequence[int], gaps: Ints) -> Value:
    """`x` with `gap - 1` zeros between neighbours along each of `axes`."""
    for axis, gap in zip(axes, gaps):
        if gap > 1:
            widths = [[0, (gap - 1) * (other == axis + 1)] for other in range(x.rank + 1)]
            dims = [length_of(x, other) * (gap if other == axis else 1) for other in range(x.rank)]
            spread = ops.reshape(ops.pad(ops.expand_dims(x, [axis + 1]), widths), vector(*dims))
            x = ops.strided_slice(spread, [0], [1 - gap], [axis])
    return x


@to_tflite.op(ops.conv_transpose, to="TRANSPOSE_CONV")
def conv_transpose(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    window, groups = window_of(w, **attrs), attrs["groups"]
    if dtypes.kind(x.dtype) != "f" or window.rank > 3 or 0 in (*w.dims, *(x.shape or ())):
        return NotImplemented
    if (y := in_plain_form(ops.conv_transpose, x, w, bias, attrs)) is not None:
        return y
    if max(window.dilations) > 1:
        filters = _spread_out(w, range(window.rank), window.dilations)
        return ops.conv_transpose(x, filters, bias, **{**attrs, "dilations": ()})
    if groups > 1:
        return _as_plain_convolution(x, w, bias, window, groups)
    crops, same = window.static_pads(x) or (), Window(window.size, window.strides, padding="same")
    is_same = all(
        crop == same.pads(axis, stride) and sum(crop) == taps - stride
        for axis, (crop, taps, stride) in enumerate(zip(crops, window.size, window.strides))
    )
    lengths = [
        n * window.strides[axis] if is_same else transposed_length(window, axis, n)
        for axis, n in enumerate(window.lengths(x))
    ]
    sizes = int32(vector(length_of(x, 0), *lengths, w.length(-2)))
    like = ops.conv_transpose(x, w, **{**attrs, "padding": crops if is_same else ()}).type
    options = {"like": like, "padding": "SAME" if is_same else "VALID", **by_axis("stride_{}", window.strides)}
    is_bias_last = min(map(min, crops)) < 0  # the zeros that are added get it too
    inner = _bias(None if is_bias_last else bias, w.length(-2), w.dtype)
    if window.rank == 3:
        y = node("CONV_3D_TRANSPOSE", sizes, w, x, inner, **options)
    else:
        y = node("TRANSPOSE_CONV", sizes, ops.transpose(w, perm=(2, 0, 1, 3)), x, inner, **options)
    return y if is_same else cropped(y, bias if is_bias_last else None, crops, window)


def _as_plain_convolution(x: Value, w: Value, bias: Value | None, window: Window, groups: int) -> Value:
    """The filters turned round, sliding over data that has zeros for the strides. No kernel transposes in groups."""
    taps, written, read = window.size, w.length(-2), w.length(-1) // groups
    turned = ops.reshape(ops.reshape(w, [-1, written, groups, read])[::-1], [*taps, written, groups, read])
    last = window.rank + 2
    filters = ops.reshape(
        ops.transpose(turned, perm=(*range(window.rank), last, last - 1, last - 2)), [*taps, read, -1]
    )
    margins = [(n - 1 - before, n - 1 - after) for n, (before, after) in zip(taps, window.static_pads(x) or ())]
    data = window.padded(_spread_out(x, window.axes, window.strides), margins)
    return ops.conv(data, filters, bias, groups=groups, channels_last=True)
