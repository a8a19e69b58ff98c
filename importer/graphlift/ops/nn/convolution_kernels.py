"""Convolution on NumPy: one matrix product per block of windows, or one `einsum` where each group has one channel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from graphlift.ir import Array
from graphlift.ops.nn.windows import Window

# Windows are copied into a matrix this many elements at a time: enough for BLAS, and little enough for the cache.
_BLOCK = 1 << 20
_MANY_ROWS = _MANY_CHANNELS = _LONG_FILTER = 128


def convolve(x: Array, w: Array, bias: Array | None, **attrs: Any) -> Array:
    return convolution(w.shape, **attrs)(x, w, bias)


def convolution(filters: tuple[Any, ...], *, groups: int, channels_last: bool, **motion: Any) -> Callable[..., Array]:
    """The kernel for filters of this shape: `function(x, w, bias, y=None)` fills and returns `y`."""
    window = Window(filters[:-2] if channels_last else filters[2:], channels_last=channels_last, **motion)
    reads, writes = filters[-2:] if channels_last else filters[1::-1]
    is_depthwise = groups > 1 and reads == 1
    is_unpadded = isinstance(window.padding, str) or not any(map(any, window.padding))
    is_product = channels_last and groups == 1 and is_unpadded and {*window.size, *window.strides} == {1}
    # In float32 a silent band of an audio filter bank is lost in rounding, and models take its logarithm.
    is_filter_bank = groups == reads == 1 and math.prod(window.size) == max(window.size, default=0) >= _LONG_FILTER

    def run(x: Array, w: Array, bias: Array | None, y: Array | None = None) -> Array:
        if y is None:
            y = np.empty(window.arrange(len(x), window.counts([x.shape[i] for i in window.axes]), writes), x.dtype)
        if not (y.size and w.size):
            y[...] = 0
        elif is_filter_bank and x.dtype == np.float32:
            y[...] = run(x.astype(np.float64), w.astype(np.float64), None)
        elif is_product:
            np.matmul(x.reshape(-1, reads), w.reshape(reads, writes), y.reshape(-1, writes))
        elif not is_depthwise:
            (_multiply_rows if channels_last else _multiply_columns)(window.view(x), w, groups, y)
        elif channels_last:
            _depthwise(window.view(x), w, y)
        else:
            x, w = np.ascontiguousarray(np.moveaxis(x, 1, -1)), np.moveaxis(w, (0, 1), (-1, -2))
            y[...] = np.moveaxis(convolve(x, w, None, groups=groups, channels_last=True, **motion), -1, 1)
        if bias is not None and y.size:
            _add_bias(y, bias, channels_last)
        return y

    return run


def _add_bias(y: Array, bias: Array, channels_last: bool) -> None:
    if not channels_last:
        y += bias.reshape(-1, *[1] * (y.ndim - 2))
    elif y.size < _MANY_ROWS * len(bias):
        y += bias
    else:  # NumPy pays for each row, so a few long ones are quicker
        rows = y.reshape(-1, y.shape[-2] * len(bias))
        rows += bias[None].repeat(y.shape[-2], 0).ravel()


def _blocks(patches: Array) -> Iterator[tuple[slice, slice]]:
    """Ranges of the batch and of the first spatial axis that cover `patches`, each a block or less if it can be."""
    batch, rows = patches.shape[:2]
    step = max(_BLOCK // math.prod(patches.shape[2:]), 1)
    if patches.flags.c_contiguous:  # nothing is copied
        yield slice(None), slice(None)
    elif step >= rows:
        yield from ((slice(i, i + step // rows), slice(None)) for i in range(0, batch, step // rows))
    else:
        step = math.ceil(rows / math.ceil(rows / step))
        yield from ((slice(i, i + 1), slice(j, j + step)) for i in range(batch) for j in range(0, rows, step))


def _multiply_rows(patches: Array, w: Array, groups: int, y: Array) -> None:
    """Channels last: a window is a row."""
    depth, width = math.prod(w.shape[:-1]), w.shape[-1] // groups
    filters = w.reshape(depth, groups, width).swapaxes(0, 1)
    for block in _blocks(patches):
        part = patches[block]
        rows = np.moveaxis(part.reshape(*part.shape[:-1], groups, -1), -2, 0).reshape(groups, -1, depth)
        np.matmul(rows, filters, out=y[block].reshape(-1, groups, width).swapaxes(0, 1))


def _multiply_columns(patches: Array, w: Array, groups: int, y: Array) -> None:
    """Channels first: a window is a column."""
    rank, depth = w.ndim - 2, math.prod(w.shape[1:])
    filters = w.reshape(groups, -1, depth)
    for images, rows in _blocks(patches):
        part = patches[images, rows].transpose(0, -1, *range(rank + 1, 2 * rank + 1), *range(1, rank + 1))
        columns = part.reshape(len(part), groups, depth, -1)
        np.matmul(filters, columns, out=y[images, :, rows].reshape(len(part), *filters.shape[:2], -1))


def _depthwise(patches: Array, w: Array, y: Array) -> None:
    rank, channels = w.ndim - 2, patches.shape[-1]
    windows, taps, inner = list(range(rank + 1)), list(range(rank + 1, 2 * rank + 1)), 2 * rank + 1
    w = w.reshape(*w.shape[:rank], channels, -1)
    if w.shape[-1] == 1 and channels < _MANY_CHANNELS and patches.strides[rank] == channels * patches.strides[-1]:
        # Neighbouring windows are neighbours in memory, so einsum's inner loop can run over a whole row of them.
        width = patches.shape[rank]
        dims = (*patches.shape[:rank], 1, *patches.shape[rank + 1 : -1], width * channels)
        patches, w = as_strided(patches, dims, patches.strides), np.tile(w, (width, 1))
    y = y.reshape(*patches.shape[: rank + 1], *w.shape[-2:])
    for copy in range(w.shape[-1]):
        np.einsum(patches, [*windows, *taps, inner], w[..., copy], [*taps, inner], [*windows, inner], out=y[..., copy])


def correlate(x: Array, g: Array, *, groups: int, channels_last: bool, **geometry: Any) -> Array:
    """The filters' gradient, one tap at a time, so that the windows are never all copied at once."""
    if not channels_last:
        x, g = (np.ascontiguousarray(np.moveaxis(data, 1, -1)) for data in (x, g))
        return np.moveaxis(correlate(x, g, groups=groups, channels_last=True, **geometry), (-1, -2), (0, 1))
    window = Window(**geometry)
    patches, reads, writes = window.view(x), x.shape[-1] // groups, g.shape[-1] // groups
    w = np.zeros((*window.size, reads, groups, writes), x.dtype)
    places = list(range(window.rank + 2))
    for tap in np.ndindex(window.size) if w.size and g.size else ():
        if reads == writes == 1:  # summed in two steps, which keeps float32 from drifting
            rows = np.einsum(patches[..., *tap, :], places, g, places, places[-2:])
            w[tap][0, :, 0] = rows.sum(0)
        else:
            columns = patches[..., *tap, :].reshape(-1, groups, reads).transpose(1, 2, 0)
            w[tap] = (columns @ g.reshape(-1, groups, writes).swapaxes(0, 1)).swapaxes(0, 1)
    return w.reshape(*window.size, reads, g.shape[-1])
