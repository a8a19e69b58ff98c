"""Kernels for windows and for rows. Arrays are float32 and C-contiguous, so an element is 4 bytes on."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import numpy as np
from numba import types

from graphlift.runtime.fast.functions import exp, inlined
from graphlift.runtime.fast.threads import claim, kernel, readable, writable
from graphlift.runtime.fast.vectors import (
    LANES,
    address_of,
    greatest,
    load,
    maximum,
    multiply_add,
    splat,
    sqrt,
    store,
    total,
)

_WIDE = 2 * LANES


@kernel(readable(3), readable(2, types.int32), readable(2), writable(3))
def depthwise(ticket, x, taps, w, out):
    """`x` is [batch, pixels, channels]. `taps[window, tap]` is the pixel that a tap reads, or -1 for padding."""
    channels, zero = x.shape[2], splat(0)
    start, stop = claim(ticket, 0)
    while start < stop:
        image, window = divmod(start, len(taps))
        for item in range(start, stop):
            source, target = address_of(x) + 4 * image * x.shape[1] * channels, address_of(out) + 4 * item * channels
            for channel in range(0, channels, _WIDE):
                low, high, left = zero, zero, channels - channel
                for tap in range(taps.shape[1]):
                    pixel = taps[np.uint64(window), np.uint64(tap)]
                    if pixel >= 0:
                        data = source + 4 * (pixel * channels + channel)
                        weights = address_of(w) + 4 * (tap * channels + channel)
                        low = multiply_add(load(data, left, zero), load(weights, left, zero), low)
                        if left > LANES:
                            rest = left - LANES
                            high = multiply_add(load(data + 64, rest, zero), load(weights + 64, rest, zero), high)
                store(target + 4 * channel, left, low)
                store(target + 4 * channel + 64, left - LANES, high)
            image, window = (image, window + 1) if window + 1 < len(taps) else (image + 1, 0)
        start, stop = claim(ticket, stop - start)


@kernel(readable(3), readable(2, types.int32), writable(3))
def max_pool(ticket, x, taps, out):
    channels, lowest = x.shape[2], splat(-np.inf)
    start, stop = claim(ticket, 0)
    while start < stop:
        for item in range(start, stop):
            image, window = divmod(item, len(taps))
            source, target = address_of(x) + 4 * image * x.shape[1] * channels, address_of(out) + 4 * item * channels
            for channel in range(0, channels, LANES):
                peak, left = lowest, channels - channel
                for tap in range(taps.shape[1]):
                    pixel = taps[window, tap]
                    if pixel >= 0:
                        peak = maximum(peak, load(source + 4 * (pixel * channels + channel), left, lowest))
                store(target + 4 * channel, left, peak)
        start, stop = claim(ticket, stop - start)


@kernel(readable(3), writable(2))
def mean(ticket, x, out):
    """Over the pixels of [batch, pixels, channels]. An item is a vector of one image's channels."""
    (_, pixels, channels), zero = x.shape, splat(0)
    start, stop = claim(ticket, 0)
    while start < stop:
        for item in range(start, stop):
            image, vector = divmod(item, -(-channels // LANES))
            sums, channel = zero, vector * LANES
            for pixel in range(image * pixels, (image + 1) * pixels):
                sums = sums + load(address_of(x) + 4 * (pixel * channels + channel), channels - channel, zero)
            store(address_of(out) + 4 * (image * channels + channel), channels - channel, sums / pixels)
        start, stop = claim(ticket, stop - start)


@kernel(readable(2), writable(2))
def softmax(ticket, x, out):
    width, zero, lowest = x.shape[1], splat(0), splat(-np.inf)
    start, stop = claim(ticket, 0)
    while start < stop:
        for row in range(start, stop):
            source, target = address_of(x) + 4 * row * width, address_of(out) + 4 * row * width
            peak, sums = lowest, zero
            for i in range(0, width, LANES):
                peak = maximum(peak, load(source + 4 * i, width - i, lowest))
            peak = greatest(peak)
            for i in range(0, width, LANES):
                weights = exp(load(source + 4 * i, width - i, lowest) - peak)
                store(target + 4 * i, width - i, weights)
                sums = sums + weights
            _rescale(target, target, width, zero, 1 / total(sums))
        start, stop = claim(ticket, stop - start)


@kernel(readable(2), types.boolean, types.float32, writable(2))
def normalize(ticket, x, centres, epsilon, out):
    """Each row over its root mean square; if it `centres`, once its mean is taken away."""
    width, zero = x.shape[1], splat(0)
    start, stop = claim(ticket, 0)
    while start < stop:
        for row in range(start, stop):
            source, target = address_of(x) + 4 * row * width, address_of(out) + 4 * row * width
            mean, squares = zero, zero
            for _ in range(2 if centres else 0):  # the second pass finds the first one's rounding error
                sums = zero
                for i in range(0, width, LANES):
                    sums = sums + (load(source + 4 * i, width - i, mean) - mean)
                mean = mean + total(sums) / width
            for i in range(0, width, LANES):
                centred = load(source + 4 * i, width - i, mean) - mean
                squares = multiply_add(centred, centred, squares)
            _rescale(source, target, width, mean, 1 / sqrt(total(squares) / width + epsilon))
        start, stop = claim(ticket, stop - start)


@inlined
def _rescale(source, target, width, origin, factor):
    for i in range(0, width, LANES):
        store(target + 4 * i, width - i, (load(source + 4 * i, width - i, origin) - origin) * factor)
