"""Reductions. `axes` is a tensor: omitted, it means every axis, and empty, none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.dtypes import NUMBER, REAL
from graphlift.ops.definition import Gradients, Op, Traits
from graphlift.ops.elementwise import divide, equal, maximum
from graphlift.ops.shapes import broadcast, expand_dims, shape, static_axes


def reduced_type(x: Value, axes: Value | None, *, keepdims: bool, **_: Any) -> Type:
    if x.shape is None:
        return Type(x.dtype, () if axes is None and not keepdims else None)
    gone = range(x.rank) if axes is None else static_axes(axes, x.rank)
    if gone is None:
        count = axes.type.size if axes is not None else None
        rank = x.rank if keepdims else None if count is None or count > x.rank else x.rank - count
        return x.type.with_shape(None if rank is None else [None] * rank)
    return x.type.with_shape(1 if i in gone else dim for i, dim in enumerate(x.shape) if keepdims or i not in gone)


def reduction(name: str, function: Callable[..., Any], kinds: str, gradient: Callable[..., Value]) -> Op[Value]:
    """`function` is like `np.sum`. `gradient(g, y, x, axes)` gets `g` and `y` with the reduced axes kept."""

    def kernel(x: Array, axes: Array | None = None, *, keepdims: bool = False) -> Any:
        axis = None if axes is None else tuple({axis % x.ndim for axis in axes.ravel().tolist()})
        return function(x, axis=axis, keepdims=keepdims)

    def differentiate(g: Value, y: Value, x: Value, axes: Value | None, *, keepdims: bool) -> Gradients:
        if axes is not None and not keepdims:
            g, y = expand_dims(g, axes), expand_dims(y, axes)
        return gradient(g, y, x, axes), None

    op: Op[Value] = Op(name, kernel, Traits(same="x", kinds=kinds, indices="axes"))
    op.infer, op.differentiate = reduced_type, differentiate
    return op


def _extreme(ufunc: np.ufunc, side: int) -> Callable[..., Any]:
    def reduce(x: Array, **options: Any) -> Any:
        empty = (-np.inf, np.inf) if x.dtype.kind == "f" else dtypes.bounds(x.dtype)
        return ufunc.reduce(x, initial=empty[side], **options)

    return reduce


def _mean(x: Array, **options: Any) -> Any:
    sums = np.sum(x, **options)
    count = x.size // max(sums.size, 1)
    return (sums - np.fmod(sums, max(count, 1))) // max(count, 1) if x.dtype.kind in "iu" else sums / count


def _shared_by_ties(g: Value, y: Value, x: Value, axes: Value | None) -> Value:
    chosen = equal(x, y).astype(x.dtype)
    return chosen * g / reduce_sum(chosen, axes, keepdims=True)


def _mean_gradient(g: Value, y: Value, x: Value, axes: Value | None) -> Value:
    return broadcast(g / divide(size(x), maximum(size(y), 1)).astype(g.dtype), shape(x))


def _product_gradient(g: Value, y: Value, x: Value, axes: Value | None) -> Value:
    is_zero = equal(x, 0).astype(x.dtype)
    zeros_elsewhere = reduce_sum(is_zero, axes, keepdims=True) - is_zero
    return g * equal(zeros_elsewhere, 0).astype(x.dtype) * reduce_prod(x + is_zero, axes, keepdims=True) / (x + is_zero)


reduce_sum = reduction("reduce_sum", np.sum, NUMBER, lambda g, y, x, axes: broadcast(g, shape(x)))
reduce_mean = reduction("reduce_mean", _mean, NUMBER, _mean_gradient)
reduce_prod = reduction("reduce_prod", np.prod, NUMBER, _product_gradient)
# On bool, these are `any` and `all`.
reduce_max = reduction("reduce_max", _extreme(np.maximum, 0), "b" + REAL, _shared_by_ties)
reduce_min = reduction("reduce_min", _extreme(np.minimum, 1), "b" + REAL, _shared_by_ties)


def size(x: Value) -> Value:
    """The number of elements, as an int64 scalar."""
    return reduce_prod(shape(x))
