"""Convolutions, and putting patches back into an image."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.types import merge_shapes
from graphlift.mapping import onnx
from graphlift.ops.helpers import Ints, Padding, check, conv_cropped, transposed_length, window_of

_AUTO_PADS: dict[str, Padding] = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower", "VALID": ()}


def padding_of(pads: Ints, auto_pad: str = "NOTSET") -> Padding:
    """ONNX's attributes as graphlift's `padding`."""
    if auto_pad in ("NOTSET", ""):
        check(not len(pads) % 2, f"pads {pads} must have a start and an end for each axis")
        return tuple(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :]))
    check(auto_pad in _AUTO_PADS, f"auto_pad must be NOTSET, SAME_UPPER, SAME_LOWER or VALID, not {auto_pad!r}")
    check(not any(pads), f"pads {pads} and auto_pad {auto_pad} cannot be used together")
    return _AUTO_PADS[auto_pad]


def with_kernel_shape(w: Value, kernel_shape: Ints) -> Value:
    """The filters, with their shape refined by `kernel_shape`."""
    if not kernel_shape:
        return w
    dims = merge_shapes(w.shape, (None, None, *kernel_shape), "the filters' shape and kernel_shape")
    return w if dims == w.shape else ops.ensure_shape(w, dims=(None, None, *kernel_shape))


@onnx.op("Conv", to=ops.conv)
def conv(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    w, padding = with_kernel_shape(w, kernel_shape), padding_of(pads, auto_pad)
    return ops.conv(x, w, bias, strides=strides, dilations=dilations, padding=padding, groups=group)


@onnx.op("ConvTranspose", to=ops.conv_transpose)
def conv_transpose(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    w, padding = with_kernel_shape(w, kernel_shape), padding_of(pads, auto_pad)
    attrs: dict[str, Any] = {"strides": strides, "dilations": dilations, "channels_last": False}
    window = window_of(w, padding=padding, **attrs).checked()
    extras, crops = output_padding or (0,) * window.rank, []
    check(len(extras) == window.rank, f"output_padding {extras}: expected {window.rank} widths")
    check(
        len(output_shape) in (0, window.rank, window.rank + 2),
        f"output_shape must have {window.rank} or {window.rank + 2} entries, not {len(output_shape)}",
    )
    for axis, (length, extra) in enumerate(zip(window.lengths(x), extras)):
        if output_shape:
            total = transposed_length(window, axis, length) + extra - output_shape[axis - window.rank]
        elif isinstance(padding, str):
            total = window.spans[axis] - window.strides[axis] + extra
        else:
            before, after = window.pads(axis, length)
            crops.append((before, after - extra))
            continue
        # Where the asked shape is larger than the result, all the extra zeros go at the end.
        cut = ops.maximum(total, 0) if isinstance(total, Value) else max(total, 0)
        before = cut // 2 if padding == "same" else cut - cut // 2
        crops.append((before, total - before - extra))
    return conv_cropped(x, w, bias, crops, groups=group, **attrs)


@onnx.op("DeformConv", to=ops.deform_conv)
def deform_conv(
    x: Value,
    w: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    w, motion = with_kernel_shape(w, kernel_shape), {"strides": strides, "dilations": dilations}
    return ops.deform_conv(
        x, w, offsets, bias, mask, padding=padding_of(pads), groups=group, offset_groups=offset_group, **motion
    )


@onnx.op("Col2Im", to=ops.sum_columns)
def columns_to_image(
    x: Value, image_shape: Value, block_shape: Value, *, dilations: Ints = (), pads: Ints = (), strides: Ints = ()
) -> Value:
    return ops.sum_columns(x, image_shape, block_shape, strides=strides, dilations=dilations, padding=padding_of(pads))
