"""Reductions. `axes` is a tensor: omitted, it means every axis, and empty, none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT, NUMBER, REAL
from graphlift.ir.types import normal_axis
from graphlift.ops.array.shapes import broadcast, expand_dims, shape, static_axes
from graphlift.ops.core.definition import Gradients, Op, Traits, check, composite
from graphlift.ops.math.elementwise import divide, equal, exp, is_inf, log, maximum, sqrt, stop_gradient, where
from graphlift.ops.math.summation import accurate_sum


def reduced_type(x: Value, axes: Value | None, *, keepdims: bool, **_: Any) -> Type:
    check(axes is None or len(axes.shape or ()) <= 1, "axes must be a scalar or a vector")
    if x.shape is None:
        return Type(x.dtype, () if axes is None and not keepdims else None)
    gone = range(x.rank) if axes is None else static_axes(axes, x.rank)
    if gone is None:
        count = axes.type.size if axes is not None else None
        left = None if count is None or count > x.rank else x.rank - count
        rank = x.rank if keepdims else left
        return x.type.with_shape(None if rank is None else [None] * rank)
    return x.type.with_shape(1 if i in gone else dim for i, dim in enumerate(x.shape) if keepdims or i not in gone)


def reduction(
    name: str, function: Callable[..., Any], kinds: str, gradient: Callable[..., Value], doc: str
) -> Op[Value]:
    """`function` is like `np.sum`. `gradient(g, y, x, axes)` gets `g` and `y` with the reduced axes kept."""

    def kernel(x: Array, axes: Array | None = None, *, keepdims: bool = False) -> Any:
        axis = tuple(range(x.ndim) if axes is None else {normal_axis(i, x.ndim) for i in axes.ravel().tolist()})
        return function(x, axis=axis, keepdims=keepdims)

    def differentiate(g: Value, y: Value, x: Value, axes: Value | None, *, keepdims: bool) -> Gradients:
        if axes is not None and not keepdims:
            kept = axes if x.shape is None or (gone := static_axes(axes, x.rank)) is None else sorted(set(gone))
            g, y = expand_dims(g, kept), expand_dims(y, kept)
        return gradient(g, y, x, axes), None

    op: Op[Value] = Op(name, kernel, Traits(same="x", kinds=kinds, indices="axes", along="axes", apart="x"))
    op.infer, op.differentiate, op.__doc__ = reduced_type, differentiate, doc
    return op


def _extreme(ufunc: np.ufunc, side: int) -> Callable[..., Any]:
    def reduce(x: Array, **options: Any) -> Any:
        empty = (-np.inf, np.inf) if x.dtype.kind == "f" else dtypes.bounds(x.dtype)
        return ufunc.reduce(x, initial=empty[side], **options)

    return reduce


def _mean(x: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
    # A sum of integers must not wrap round before it is divided.
    sums = np.sum(x, axis, keepdims=keepdims) if x.dtype.kind in "iu" else accurate_sum(x, axis, keepdims)
    count = x.size // max(sums.size, 1)
    return (sums - np.fmod(sums, max(count, 1))) // max(count, 1) if x.dtype.kind in "iu" else sums / count


def _shared_by_ties(g: Value, y: Value, x: Value, axes: Value | None) -> Value:
    chosen = equal(x, y).astype(x.dtype)
    return chosen * g / reduce_sum(chosen, axes, keepdims=True)


def _mean_gradient(g: Value, y: Value, x: Value, axes: Value | None) -> Value:
    return broadcast(g / divide(size(x), maximum(size(y), 1)).astype(g.dtype), shape(x))


def split_zeros(x: Value) -> tuple[Value, Value, Value]:
    """For gradients of products, which cannot divide by 0: `x` with 1 for each zero, their mask, and the zeros."""
    is_zero = equal(x, 0)
    return where(is_zero, 1, x), is_zero.astype(x.dtype), where(is_zero, x, 0)


def product_of_zeros(count: Value, total: Value) -> Value:
    """The product of `count` zeros whose sum is `total`.

    A single zero is returned as itself, not as a constant, so that the second derivative is right.
    """
    return where(equal(count, 0), 1, where(equal(count, 1), total, 0))


def _product_gradient(g: Value, y: Value, x: Value, axes: Value | None) -> Value:
    factors, *zeros = split_zeros(x)
    other_zeros = product_of_zeros(*(reduce_sum(part, axes, keepdims=True) - part for part in zeros))
    return g * other_zeros * reduce_prod(factors, axes, keepdims=True) / factors


reduce_sum = reduction(
    "reduce_sum",
    accurate_sum,
    NUMBER,
    lambda g, y, x, axes: broadcast(g, shape(x)),
    doc="The sum over `axes`; by default, over all.",
)
reduce_mean = reduction(
    "reduce_mean", _mean, NUMBER, _mean_gradient, doc="The mean over `axes`. Integers round towards zero."
)
reduce_prod = reduction("reduce_prod", np.prod, NUMBER, _product_gradient, doc="The product over `axes`.")
reduce_max = reduction(
    "reduce_max",
    _extreme(np.maximum, 0),
    "b" + REAL,
    _shared_by_ties,
    doc="The largest element along `axes`. On bool, whether any holds.",
)
reduce_min = reduction(
    "reduce_min",
    _extreme(np.minimum, 1),
    "b" + REAL,
    _shared_by_ties,
    doc="The smallest element along `axes`. On bool, whether all hold.",
)


@composite(same="x", kinds=FLOAT, indices="axes", along="axes")
def reduce_log_sum_exp(x: Value, axes: Value | None = None, *, keepdims: bool = False) -> Value:
    """`log(sum(exp(x)))`, without overflow."""
    peak = stop_gradient(reduce_max(x, axes, keepdims=True))
    peak = where(is_inf(peak), 0, peak)
    sums = reduce_sum(exp(x - peak), axes, keepdims=keepdims)
    return log(sums) + (peak if keepdims else reduce_sum(peak, axes))


@composite(same="x", kinds=FLOAT, indices="axes", along="axes")
def reduce_norm(x: Value, axes: Value | None = None, *, keepdims: bool = False, p: int = 2, root: bool = True) -> Value:
    """The L1 or L2 norm, by `p`. Without `root`, the final square root is left out."""
    check(p in (1, 2), f"p must be 1 or 2, not {p}")
    sums = reduce_sum(abs(x) if p == 1 else x * x, axes, keepdims=keepdims)
    return sqrt(sums) if root and p == 2 else sums


@composite(same="x", kinds=FLOAT, indices="axes", along="axes")
def reduce_mean_or_zero(x: Value, axes: Value | None = None, *, keepdims: bool = False) -> Value:
    """The mean, which for no elements is 0 rather than NaN."""
    mean = reduce_mean(x, axes, keepdims=keepdims)
    return mean if has_terms(x, axes) else where(size(x) > 0, mean, 0)


for _op in (reduce_log_sum_exp, reduce_norm, reduce_mean_or_zero):
    _op.rule(reduced_type)


def has_terms(x: Value, axes: Value | None) -> bool:
    """Whether each result of a reduction is known to come from at least one element."""
    if x.shape is None:
        return False
    gone = range(x.rank) if axes is None else static_axes(axes, x.rank)
    return gone is not None and all(isinstance(x.dims[axis], int) and x.dims[axis] for axis in gone)


def size(x: Value) -> Value:
    """The number of elements, as an int64 scalar."""
    return reduce_prod(shape(x))
