"""Convolution in any number of dimensions, and its two adjoints. `windows.py` explains the attributes.

Filters are [out, in / groups, *taps], or [*taps, in / groups, out] with `channels_last`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from graphlift.ir import Dim, Dims, Type, Value
from graphlift.ir.dtypes import NUMBER
from graphlift.ir.types import merge_dims, merge_shapes, product
from graphlift.ops.array.shapes import reshape, transpose, vector
from graphlift.ops.array.slicing import reverse
from graphlift.ops.core.definition import Gradients, check, composite
from graphlift.ops.math.reductions import reduce_sum
from graphlift.ops.nn.biases import bias_add
from graphlift.ops.nn.convolution_kernels import convolve, correlate
from graphlift.ops.nn.windows import (
    Ints,
    Length,
    Padding,
    Pairs,
    Window,
    extract_patches,
    length_of,
    sum_patches,
    to_layout,
)


def filters_to_layout(rank: int, channels_last: bool) -> Ints:
    """The permutation that brings filters into the layout that `channels_last` names, from the other one."""
    return (*range(2, rank), 1, 0) if channels_last else (rank - 1, rank - 2, *range(rank - 2))


def relaid(x: Value, w: Value, channels_last: bool) -> tuple[Value, Value]:
    """Data and filters, transposed into the layout that `channels_last` names from the other one."""
    data, filters = to_layout(w.rank, channels_last), filters_to_layout(w.rank, channels_last)
    return transpose(x, perm=data), transpose(w, perm=filters)


def window_of(w: Value, *, channels_last: bool, groups: int = 1, **motion: Any) -> Window:
    """The window of a convolution with these filters and attributes."""
    taps = range(w.rank - 2) if channels_last else range(2, w.rank)
    return Window(map(w.length, taps), channels_last=channels_last, **motion)


def _filter_channels(w: Value, groups: int, channels_last: bool) -> tuple[Dim, Dim]:
    """How many channels a convolution with these filters reads and writes."""
    reads, writes = w.dims[-2:] if channels_last else w.dims[1::-1]
    check(
        groups > 0 and not (isinstance(writes, int) and writes % groups),
        f"the filters {w.type} cannot be split into {groups} groups",
    )
    return product([reads, groups]), writes


def _result(x: Value, bias: Value | None, window: Window, space: Dims, reads: Dim, writes: Dim) -> Type:
    batch, _, channels = window.dims(x)
    merge_dims(channels, reads, "the channels of the data and of the filters")
    merge_shapes(None if bias is None else bias.shape, (writes,), "the actual and expected shapes of the bias")
    return x.type.with_shape(window.arrange(batch, space, writes))


def _filters_last(w: Value, window: Window) -> Value:
    return w if window.channels_last else transpose(w, perm=filters_to_layout(w.rank, True))


def _by_group(x: Value, groups: int, taps: int = 1) -> Value:
    """[..., *taps, channels] as one matrix for each group, whose rows hold that group's taps and channels."""
    width = length_of(x, -1) // groups
    split = transpose(reshape(x, vector(-1, taps, groups, width)), perm=(2, 0, 1, 3))
    return reshape(split, vector(groups, -1, taps * width))


def _joined(matrices: Value, dims: Sequence[Length], taps: int = 1) -> Value:
    """The inverse of `_by_group`, in the shape `dims`."""
    split = reshape(matrices, vector(matrices.length(0), -1, taps, length_of(matrices, -1) // taps))
    return reshape(transpose(split, perm=(1, 2, 0, 3)), vector(*dims))


def add_bias(y: Value, bias: Value | None, window: Window) -> Value:
    return y if bias is None else bias_add(y, bias, axis=-1 if window.channels_last else 1)


def _bias_gradient(g: Value, bias: Value | None, window: Window) -> Value | None:
    return None if bias is None else reduce_sum(g, [0, *window.axes])


@composite(same="x w bias", kinds=NUMBER, products=True, batch_axes={"x": 0}, slides=True)
def conv(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    groups: int = 1,
    channels_last: bool = False,
) -> Value:
    """The cross-correlation of `x` with the filters `w`, plus one `bias` for each channel of the result."""
    window = window_of(w, strides=strides, dilations=dilations, padding=padding, channels_last=channels_last)
    patches, w = extract_patches(window.last(x), size=window.size, **window.motion), _filters_last(w, window)
    products = _by_group(patches, groups, math.prod(window.size)) @ _by_group(w, groups)
    dims = [*(length_of(patches, axis) for axis in range(window.rank + 1)), length_of(w, -1)]
    return add_bias(window.back(_joined(products, dims)), bias, window)


@conv.rule
def _(x: Value, w: Value, bias: Value | None, *, groups: int, channels_last: bool, **motion: Any) -> Type:
    if w.shape is None:
        return x.type.with_shape(x.shape and (x.shape[0], *[None] * (x.rank - 1)))
    taps = w.shape[:-2] if channels_last else w.shape[2:]
    window = Window((n if isinstance(n, int) else 1 for n in taps), channels_last=channels_last, **motion).checked()
    space = window.counts([length if isinstance(n, int) else None for length, n in zip(window.dims(x)[1], taps)])
    return _result(x, bias, window, space, *_filter_channels(w, groups, channels_last))


conv.kernel(convolve)


@conv.gradient
def _(g: Value, y: Value, x: Value, w: Value, bias: Value | None, **attrs: Any) -> Gradients:
    window = window_of(w, **attrs)
    return (
        _data_gradient(g, x, w, **attrs),
        conv_filter_grad(x, g, size=window.size, **attrs),
        _bias_gradient(g, bias, window),
    )


def _data_gradient(g: Value, x: Value, w: Value, *, groups: int, **attrs: Any) -> Value:
    """Without strides it is a plain convolution with the filters turned round, which engines run faster."""
    window = window_of(w, **attrs)
    rest = [[span - 1 - width for width in pair] for span, pair in zip(window.spans, window.static_pads(x) or ())]
    if {*window.strides} != {1} or min(map(min, rest)) < 0 or not w.type.is_static or not w.type.size:
        return conv_input_grad(g, w, window.lengths(x), groups=groups, **attrs)
    last = _filters_last(w, window)
    taps = reverse(reshape(last, [math.prod(window.size), last.length(-2), groups, -1]), [0])
    turned = reshape(transpose(taps, perm=(0, 3, 2, 1)), [*window.size, -1, groups * last.length(-2)])
    turned = turned if window.channels_last else transpose(turned, perm=filters_to_layout(w.rank, False))
    return conv(g, turned, groups=groups, **{**attrs, "padding": rest})


def transposed_length(window: Window, axis: int, length: Length) -> Length:
    """How far `length` windows reach, before any cropping."""
    return length * window.strides[axis] + (window.spans[axis] - window.strides[axis])


def _gaps(window: Window) -> list[int]:
    """The space between neighbouring windows.

    Counting one after the last window too gives zero windows a length of 0 rather than a negative one.
    """
    return [max(stride - span, 0) for stride, span in zip(window.strides, window.spans)]


@composite(same="x w bias", kinds=NUMBER, products=True, batch_axes={"x": 0}, slides=True)
def conv_transpose(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    groups: int = 1,
    channels_last: bool = False,
) -> Value:
    """The adjoint of `conv` with the same filters, plus `bias`. `padding` crops the result; negative, it adds zeros."""
    window = window_of(w, strides=strides, dilations=dilations, padding=padding, channels_last=channels_last)
    counts, crops = window.lengths(x), window.static_pads(x) or ()
    rows, filters = _by_group(window.last(x), groups), _by_group(w := _filters_last(w, window), groups)
    columns = transpose(filters, perm=(0, 2, 1))
    products = rows * columns if rows.dims[-1] == 1 else rows @ columns
    dims = [length_of(x, 0), *counts, *window.size, length_of(w, -2) * groups]
    lengths = vector(
        *(n * stride + max(span - stride, 0) for n, stride, span in zip(counts, window.strides, window.spans))
    )
    crops = tuple((before, after + gap) for (before, after), gap in zip(crops, _gaps(window)))
    patches = _joined(products, dims, math.prod(window.size))
    y = window.back(sum_patches(patches, lengths, size=window.size, strides=strides, dilations=dilations))
    return cropped(y, bias, crops, window)


@conv_transpose.rule
def _(x: Value, w: Value, bias: Value | None, *, groups: int, **attrs: Any) -> Type:
    window = window_of(w, **attrs).checked(crops=True)
    space = tuple(
        transposed_length(window, axis, n) - sum(window.pads(axis, n)) if isinstance(n, int) else None
        for axis, n in enumerate(window.dims(x)[1])
    )
    check(all(n is None or n >= 0 for n in space), f"the padding {window.padding} is more than the whole result")
    return _result(x, bias, window, space, *_filter_channels(w, groups, window.channels_last)[::-1])


@conv_transpose.gradient
def _(g: Value, y: Value, x: Value, w: Value, bias: Value | None, **attrs: Any) -> Gradients:
    window = window_of(w, **attrs)
    whole, attrs = window.padded(g, window.static_pads(g) or ()), {**attrs, "padding": ()}
    return (
        conv(whole, w, **attrs),
        conv_filter_grad(whole, x, size=window.size, **attrs),
        _bias_gradient(g, bias, window),
    )


def conv_input_grad(g: Value, w: Value, lengths: Sequence[Length], **attrs: Any) -> Value:
    """The gradient of `conv`'s data, which has these spatial `lengths`, from the gradient `g` of its result."""
    window, crops = window_of(w, **attrs).checked(), []
    for axis, (length, count) in enumerate(zip(lengths, window.lengths(g), strict=True)):
        before, after = window.pads(axis, length)
        if isinstance(length, int):
            expected = max(window.count(axis, length), 0)
            count = merge_dims(count if isinstance(count, int) else None, expected, "the numbers of windows")
        if window.strides[axis] > 1:  # the last window may stop short of the end
            after = transposed_length(window, axis, count) - before - length
        crops.append((before, after))
    return conv_cropped(g, w, None, crops, **attrs)


def conv_cropped(x: Value, w: Value, bias: Value | None, crops: Sequence[tuple[Length, Length]], **attrs: Any) -> Value:
    """`conv_transpose`, with `crops` for its padding that need not be known until it runs."""
    if all(isinstance(width, int) for pair in crops for width in pair):
        return conv_transpose(x, w, bias, **{**attrs, "padding": crops})
    gaps = _gaps(window := window_of(w, **attrs))
    whole = conv_transpose(x, w, **{**attrs, "padding": [(0, -gap) for gap in gaps]})
    return cropped(
        whole, bias, [(before, after + gap if gap else after) for (before, after), gap in zip(crops, gaps)], window
    )


def cropped(whole: Value, bias: Value | None, crops: Sequence[tuple[Length, Length]], window: Window) -> Value:
    """The last steps of `conv_transpose`."""
    return add_bias(window.padded(whole, [(-before, -after) for before, after in crops]), bias, window)


@composite(same="x g", kinds=NUMBER, products=True)
def conv_filter_grad(
    x: Value,
    g: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    groups: int = 1,
    channels_last: bool = False,
) -> Value:
    """The gradient of `conv`'s filters, which have `size` taps, from its data and the gradient `g` of its result."""
    window = Window(size, strides, dilations, padding, channels_last)
    patches, g = extract_patches(window.last(x), size=size, **window.motion), window.last(g)
    merge_shapes(g.shape, (*patches.dims[: window.rank + 1], None), "the actual and expected shapes of the gradient")
    products = transpose(_by_group(patches, groups, math.prod(size)), perm=(0, 2, 1)) @ _by_group(g, groups)
    w = _joined(products, [*size, length_of(patches, -1) // groups, length_of(g, -1)])
    return w if channels_last else transpose(w, perm=filters_to_layout(window.rank + 2, False))


@conv_filter_grad.rule
def _(x: Value, g: Value, *, size: Ints, groups: int, **attrs: Any) -> Type:
    window = Window(size, **attrs).checked()
    (batch, lengths, reads), (rows, counts, writes) = window.dims(x), window.dims(g)
    merge_shapes((rows, *counts), (batch, *window.counts(lengths)), "the actual and expected shapes of the gradient")
    is_split = groups > 0 and not any(isinstance(n, int) and n % groups for n in (reads, writes))
    check(is_split, f"the channels of {x.type} and {g.type} cannot be split into {groups} groups")
    reads = reads // groups if isinstance(reads, int) else None
    return x.type.with_shape((*size, reads, writes) if window.channels_last else (writes, reads, *size))


conv_filter_grad.kernel(correlate)


def _multiply_adds(wide: Value, w: Value, channels_last: bool) -> Dim:
    """The number of FLOPs, two for each multiply-add. Each weight is used once at each position of `wide`."""
    if not wide.shape:
        return None
    return product([2, w.type.size, wide.dims[0], *(wide.dims[1:-1] if channels_last else wide.dims[2:])])


conv.costs(lambda y, x, w, bias, channels_last, **_: _multiply_adds(y, w, channels_last))
conv_transpose.costs(lambda y, x, w, bias, channels_last, **_: _multiply_adds(x, w, channels_last))
