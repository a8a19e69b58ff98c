"""Greyscale dilation: a convolution with + for its product and max for its sum."""

from __future__ import annotations

from typing import Any

from graphlift.ir import Value
from graphlift.ir.dtypes import REAL
from graphlift.ir.types import merge_dims
from graphlift.ops.array.shapes import expand_dims, vector
from graphlift.ops.core.definition import Values, composite
from graphlift.ops.math.elementwise import equal, where
from graphlift.ops.math.reductions import reduce_max, reduce_sum
from graphlift.ops.nn.pooling import first_maximum, tap_axes, tap_distances
from graphlift.ops.nn.windows import Ints, Padding, Window, extract_patches, lowest, sum_patches


def _candidates(x: Value, w: Value, **motion: Any) -> tuple[Window, Value, Value]:
    """The window, its taps' distances, and the sum of the data and the filter at each tap."""
    window = Window(map(w.length, range(w.rank - 1)), **motion).checked()
    merge_dims(window.dims(x)[2], w.dims[-1], "the channels of the data and of the filter")
    distances, sums = tap_distances(x, window), extract_patches(x, size=window.size, **motion) + w
    return window, distances, where(distances > 0, sums, lowest(x.dtype))


@composite(same="x w", kinds=REAL)
def dilate(x: Value, w: Value, *, strides: Ints = (), dilations: Ints = (), padding: Padding = ()) -> Value:
    """The greatest of `x + w` in each window, for `x` as [batch, *space, channels] and `w` as [*taps, channels]."""
    window, _, sums = _candidates(x, w, strides=strides, dilations=dilations, padding=padding)
    return reduce_max(sums, tap_axes(window))


def dilate_gradients(g: Value, x: Value, w: Value, **motion: Any) -> Values:
    """The gradients of the data and of the filter. All of a window's gradient goes to its first maximum."""
    window, distances, sums = _candidates(x, w, **motion)
    is_first = equal(distances, first_maximum(sums, distances, window))
    shares = where(is_first, expand_dims(g, tap_axes(window)), 0)
    to_data = sum_patches(shares, vector(*window.lengths(x)), size=window.size, **motion)
    return to_data, reduce_sum(shares, [0, *window.axes])


dilate.gradient(lambda g, y, x, w, **motion: dilate_gradients(g, x, w, **motion))
