"""Means and running totals."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import along_any_axis, flat, positions, scalar, size, static_axes, vector, widened


@to_any.op(ops.reduce_mean)
def reduce_mean(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
    """The mean of nothing is NaN for floats, and 0 for integers."""
    is_float = dtypes.kind(x.dtype) == "f"
    sums = ops.reduce_sum(widened(x) if is_float else x.astype(f"{dtypes.kind(x.dtype)}8"), axes, keepdims=keepdims)
    if axes is None:
        count = size(x)
    else:
        known = None if x.shape is None else static_axes(axes, x.rank)
        counted = vector(sorted(set(known)) if known else axes)
        count = ops.gather(ops.shape(x), scalar(counted) if counted.shape == (1,) else counted)
        count = count if count.shape == () else ops.reduce_prod(count)
    return ops.divide(sums, (count if is_float else ops.maximum(count, 1)).astype(sums.dtype)).astype(x.dtype)


def _by_doubling(
    combine: Callable[[Value, Value], Value], neutral: float, x: Value, axis: Value, exclusive: bool, reverse: bool
) -> Value:
    """A running total in log₂(n) passes: each combines an element with one twice as far back as the last did."""
    if axis.static is None:
        return along_any_axis(axis, x, lambda i: _by_doubling(combine, neutral, x, vector(i), exclusive, reverse))[0]
    along = axis.static.item()
    length = ops.shape(x)[along]

    def earlier(totals: Value, distance: Value | int) -> Value:
        places = positions(x, along) + (distance if reverse else -distance)
        moved = ops.gather(totals, flat(ops.clip(places, 0, length - 1)), axis=along)
        return ops.where((places >= 0) & (places < length), moved, neutral)

    _, totals = ops.while_loop(
        lambda distance, _: distance < length,
        lambda distance, totals: [2 * distance, combine(totals, earlier(totals, distance))],
        [1, widened(x)],
    )
    return (earlier(totals, 1) if exclusive else totals).astype(x.dtype)


@to_any.op(ops.cumsum)
def cumsum(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return _by_doubling(ops.add, 0, x, axis, exclusive, reverse)


@to_any.op(ops.cumprod)
def cumprod(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return _by_doubling(ops.multiply, 1, x, axis, exclusive, reverse)


@to_any.op(ops.cum_log_sum_exp)
def cum_log_sum_exp(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    def log_of_sum(a: Value, b: Value) -> Value:
        return ops.maximum(a, b) + ops.log1p(ops.exp(ops.where(ops.equal(a, b), 0, -abs(a - b))))

    return _by_doubling(log_of_sum, -math.inf, x, axis, exclusive, reverse)
