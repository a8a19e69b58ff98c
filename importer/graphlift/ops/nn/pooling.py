"""Pooling in any number of dimensions. `windows.py` explains the attributes."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT, INT64, REAL
from graphlift.ir.types import product
from graphlift.ops.array.creation import arange
from graphlift.ops.array.shapes import broadcast, expand_dims, reshape, vector
from graphlift.ops.core.definition import composite
from graphlift.ops.math.elementwise import absolute, equal, where
from graphlift.ops.math.reductions import reduce_max, reduce_sum
from graphlift.ops.math.summation import summing_dtype
from graphlift.ops.nn.windows import Ints, Length, Padding, Window, extract_patches, lowest, sum_patches


def _geometry(window: Window) -> dict[str, Any]:
    return {"size": window.size, "ceil_mode": window.ceil_mode, **window.motion}


def _patches(x: Value, window: Window, pad_lowest: bool = False) -> Value:
    return extract_patches(window.last(x), pad_lowest=pad_lowest, **_geometry(window))


def tap_axes(window: Window) -> list[int]:
    """Where the taps lie in the result of `extract_patches`."""
    return list(range(window.rank + 1, 2 * window.rank + 1))


def _pooled(x: Value, *, count_padding: bool = False, p: float = 0, **geometry: Any) -> Type:
    window = Window(**geometry).checked()
    batch, lengths, channels = window.dims(x)
    return x.type.with_shape(window.arrange(batch, window.counts(lengths), channels))


def _reduce_windows(ufunc: np.ufunc, x: Array, window: Window, identity: Any) -> Array:
    """One axis at a time, so that the work grows with the sum of the window's sides and not their product."""
    if ufunc is np.add:
        x = x.astype(summing_dtype(x.dtype, max(window.size)), copy=False)
    for axis, position in enumerate(window.axes):
        length, (before, after) = x.shape[position], window.reach(axis, x.shape[position])
        count, stride = window.count(axis, length), window.strides[axis]
        if count == 1 and window.dilations[axis] == 1:
            whole = x[(slice(None),) * position + (slice(max(window.size[axis] - before, 0)),)]
            x = ufunc.reduce(whole, position, keepdims=True, initial=identity)
            continue
        y = np.full((*x.shape[:position], count, *x.shape[position + 1 :]), identity, x.dtype)
        source, target = x.swapaxes(0, position), y.swapaxes(0, position)
        for offset in range(-before, min(window.spans[axis] - before, length + after), window.dilations[axis]):
            first, stop = max(-(offset // stride), 0), min(-((offset - length) // stride), count)
            if first < stop:  # the windows in which this tap is not padding
                taps = source[first * stride + offset :: stride][: stop - first]
                ufunc(target[first:stop], taps, out=target[first:stop])
        x = y
    return x


@composite(same="x", kinds=REAL, batch_axes={"x": 0}, slides=True)
def max_pool(
    x: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Value:
    """The greatest element of each window, leaving out the padding."""
    window = Window(size, strides, dilations, padding, channels_last, ceil_mode)
    return window.back(reduce_max(_patches(x, window, pad_lowest=True), tap_axes(window)))


max_pool.rule(_pooled)
max_pool.kernel(lambda x, **geometry: _reduce_windows(np.maximum, x, Window(**geometry), lowest(x.dtype)))
max_pool.gradient(lambda g, y, x, **geometry: to_maxima(g, x, Window(**geometry)))


def tap_distances(x: Value, window: Window) -> Value:
    """For the patches of `x`: how far each tap lies from the end of the flattened space. Padding has 0."""
    lengths = window.lengths(x)
    countdown = reshape(arange(math.prod(lengths), 0, -1), vector(1, *lengths, 1))
    return extract_patches(countdown, **_geometry(window))


def first_maximum(patches: Value, distances: Value, window: Window) -> Value:
    """For each patch, the entry of `distances` at its first maximum."""
    axes = tap_axes(window)
    is_maximum = equal(patches, reduce_max(patches, axes, keepdims=True)) | ~equal(patches, patches)
    return reduce_max(where(is_maximum, distances, 0), axes, keepdims=True)


def _first_maxima(x: Value, window: Window) -> tuple[Value, Value]:
    distances = tap_distances(x, window)
    return distances, first_maximum(_patches(x, window, pad_lowest=True), distances, window)


def to_maxima(g: Value, x: Value, window: Window) -> Value:
    """Shaped like `x`: each window's element of `g`, added where that window has its first maximum."""
    shares = where(equal(*_first_maxima(x, window)), expand_dims(window.last(g), tap_axes(window)), 0)
    return window.back(sum_patches(shares, vector(*window.lengths(x)), **_geometry(window)))


def from_maxima(values: Value, x: Value, window: Window) -> Value:
    """The adjoint of `to_maxima`: for each window, the element of `values` where `x` has its first maximum."""
    chosen = where(equal(*_first_maxima(x, window)), _patches(values, window), 0)
    return window.back(reduce_sum(chosen, tap_axes(window)))


@composite(same="x", kinds=REAL, slides=True)
def argmax_pool(
    x: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Value:
    """Where each window's first maximum lies, as an index into the flattened spatial axes."""
    window = Window(size, strides, dilations, padding, channels_last, ceil_mode)
    distance = reduce_max(_first_maxima(x, window)[1], tap_axes(window))
    return window.back(math.prod(window.lengths(x)) - distance)


argmax_pool.rule(lambda x, **geometry: _pooled(x, **geometry).with_dtype(INT64))


@composite(same="x", kinds=REAL, batch_axes={"x": 0}, slides=True)
def sum_pool(
    x: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Value:
    """The sum of each window."""
    window = Window(size, strides, dilations, padding, channels_last, ceil_mode)
    return window.back(reduce_sum(_patches(x, window), tap_axes(window)))


sum_pool.rule(_pooled)
sum_pool.kernel(lambda x, **geometry: _reduce_windows(np.add, x, Window(**geometry), 0))


def tap_counts(window: Window, lengths: list[Length], count_padding: bool) -> Value:
    """How many taps of each window read the data, or the data and its padding. It broadcasts against the result."""
    counts: list[Value] = []
    for axis, length in enumerate(lengths):
        taps, (before, after) = window.taps(axis, length), window.pads(axis, length)
        counted = taps < length + before + after if count_padding else (taps >= before) & (taps < length + before)
        others = [other for other in range(window.rank + 2) if other != window.axes[axis]]
        counts.append(expand_dims(reduce_sum(counted.astype(INT64), [1]), others))
    return reduce(lambda a, b: a * b, counts)


@composite(same="x", kinds=FLOAT, slides=True)
def average_pool(
    x: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    ceil_mode: bool = False,
    count_padding: bool = False,
    channels_last: bool = False,
) -> Value:
    """The mean of each window. With `count_padding`, the padding counts as zeros; an overhang never counts."""
    window = Window(size, strides, dilations, padding, channels_last, ceil_mode)
    sums = sum_pool(x, channels_last=channels_last, **_geometry(window))
    return sums / tap_counts(window, window.lengths(x), count_padding).astype(x.dtype)


average_pool.rule(_pooled)


def spread_means(g: Value, lengths: list[Length], window: Window) -> Value:
    """The adjoint of `average_pool` on data of these spatial `lengths`, where the padding does not count."""
    shares = window.last(g / tap_counts(window, lengths, count_padding=False).astype(g.dtype))
    patches = broadcast(expand_dims(shares, tap_axes(window)), [*window.size, 1], both_ways=True)
    return window.back(sum_patches(patches, vector(*lengths), **_geometry(window)))


@composite(same="x", kinds=FLOAT, slides=True)
def lp_pool(
    x: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    ceil_mode: bool = False,
    p: float = 2,
    channels_last: bool = False,
) -> Value:
    """The `p`-norm of each window."""
    window = Window(size, strides, dilations, padding, channels_last, ceil_mode)
    return sum_pool(absolute(x) ** p, channels_last=channels_last, **_geometry(window)) ** (1 / p)


lp_pool.rule(_pooled)


for _pool in (max_pool, argmax_pool, sum_pool, average_pool, lp_pool):
    _pool.costs(lambda y, x, size, **_: product([y.type.size, *size]))
