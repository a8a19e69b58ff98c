"""Reductions, running totals, and the greatest and least elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, FLOAT32, INT32, INT64, INTEGER
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, Values, flat, has_terms, positions, size, static_axes, vector, widened

node = to_onnx.node


def _known(x: Value, axes: Value | None) -> list[int] | None:
    """The axes, if they are known, counted from the front: ONNX Runtime ignores negative axes of an empty tensor."""
    found = None if x.shape is None else range(x.rank) if axes is None else static_axes(axes, x.rank)
    return None if found is None else sorted(set(found))


def _reduce(name: str, x: Value, axes: Value | None, keepdims: bool) -> Value:
    since = 13 if name == "ReduceSum" else 18  # when the axes became an input
    if axes is None:
        return node(name, x, keepdims=int(keepdims))
    if axes.type.size == 0:
        return x
    axes = vector(_known(x, axes) or axes)
    if not to_onnx.allows(since):
        return node(name, x, axes=axes.require("axes").tolist(), keepdims=int(keepdims))
    noop = 1 if axes.type.size is None else None
    return node(name, x, axes, keepdims=int(keepdims), noop_with_empty_axes=noop, since=since)


def _is_pooling(x: Value, axes: Value | None, keepdims: bool) -> bool:
    """As a global pooling, a reduction lets ONNX Runtime stay in the layout of its convolutions."""
    is_spatial = x.shape is not None and x.rank > 3 and _known(x, axes) == list(range(2, x.rank))
    return keepdims and is_spatial and 0 not in x.dims and dtypes.widened(x.dtype) == FLOAT32


@to_onnx.op(ops.reduce_sum, to="ReduceSum")
def reduce_sum(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
    """ONNX Runtime sums integers in float64 and saturates, so it is given 32 bits at a time."""
    if dtypes.kind(x.dtype) not in INTEGER:
        return _reduce("ReduceSum", x, axes, keepdims)
    words = x.astype(INT64)
    if x.dtype.itemsize < 8:
        return _reduce("ReduceSum", words, axes, keepdims).astype(x.dtype)
    high = ops.divide(words, 2**32)
    high_sum, low_sum = (_reduce("ReduceSum", part, axes, keepdims) for part in (high, words - high * 2**32))
    return (high_sum * 2**32 + low_sum).astype(x.dtype)


@to_onnx.op(ops.reduce_mean, to="ReduceMean")
def reduce_mean(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
    if _is_pooling(x, axes, keepdims):
        return node("GlobalAveragePool", x)
    is_float, known = dtypes.kind(x.dtype) == "f", _known(x, axes)
    if is_float and has_terms(x, axes):
        return _reduce("ReduceMean", x, axes, keepdims)
    # ONNX Runtime's mean of nothing is 0 rather than NaN.
    sums = ops.reduce_sum(widened(x) if is_float else x.astype(f"{dtypes.kind(x.dtype)}8"), axes, keepdims=keepdims)
    count = size(x) if axes is None else ops.reduce_prod(ops.gather(ops.shape(x), vector(known or axes)))
    return ops.divide(sums, (count if is_float else ops.maximum(count, 1)).astype(sums.dtype)).astype(x.dtype)


@to_onnx.op(ops.reduce_mean_or_zero, to="ReduceMean")
def reduce_mean_or_zero(x: Value, axes: Value | None, *, keepdims: bool) -> Any:
    return _reduce("ReduceMean", x, axes, keepdims) if _known(x, axes) else NotImplemented


# reduce_log_sum_exp is left to its body: ONNX Runtime's ReduceLogSumExp underflows in a row that starts with -inf.
@to_onnx.op(ops.reduce_norm, to="ReduceL2")
def reduce_norm(x: Value, axes: Value | None, *, keepdims: bool, p: int, root: bool) -> Any:
    name = "ReduceL1" if p == 1 else "ReduceL2" if root else "ReduceSumSquare"
    return _reduce(name, widened(x), axes, keepdims).astype(x.dtype) if _known(x, axes) else NotImplemented


def _extreme(op: Op[Value], name: str, pool: str | None = None) -> None:
    @to_onnx.op(op, to=name)
    def extreme(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
        if x.dtype == BOOL:
            return op(x.astype(INT32), axes, keepdims=keepdims) > 0
        return node(pool, x) if pool and _is_pooling(x, axes, keepdims) else _reduce(name, x, axes, keepdims)


_extreme(ops.reduce_max, "ReduceMax", "GlobalMaxPool")
_extreme(ops.reduce_min, "ReduceMin")
to_onnx.op(ops.reduce_prod, to="ReduceProd")(lambda x, axes, *, keepdims: _reduce("ReduceProd", x, axes, keepdims))


@to_onnx.op(ops.cumsum, to="CumSum")
def cumsum(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return node("CumSum", x, ops.reshape(axis.astype(INT64), []), exclusive=int(exclusive), reverse=int(reverse))


def _by_doubling(
    combine: Callable[[Value, Value], Value], neutral: float, x: Value, axis: Value, exclusive: bool, reverse: bool
) -> Value:
    """A running total in log₂(n) passes: each combines an element with one twice as far back as the last did."""
    along = axis.require("the axis").item()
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


@to_onnx.op(ops.cumprod, to="CumProd")
def cumprod(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    if not to_onnx.allows(26):
        return _by_doubling(ops.multiply, 1, x, axis, exclusive, reverse)
    along = ops.reshape(axis.astype(INT64), [])
    return node("CumProd", x, along, exclusive=int(exclusive), reverse=int(reverse), since=26)


@to_onnx.op(ops.cum_log_sum_exp)
def cum_log_sum_exp(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    def log_of_sum(a: Value, b: Value) -> Value:
        return ops.maximum(a, b) + ops.log1p(ops.exp(ops.where(ops.equal(a, b), 0, -abs(a - b))))

    return _by_doubling(log_of_sum, -math.inf, x, axis, exclusive, reverse)


def _position(op: Op[Value], name: str) -> None:
    @to_onnx.op(op, to=name)
    def position(x: Value, axis: Value, *, keepdims: bool, last: bool) -> Value:
        options: dict[str, Any] = {"keepdims": int(keepdims), "select_last_index": 1 if last else None}
        x = x.astype(INT32) if x.dtype == BOOL else x
        return node(name, x, axis=axis.require("the axis").item(), like=Type(INT64), **options)


_position(ops.argmax, "ArgMax")
_position(ops.argmin, "ArgMin")


@to_onnx.op(ops.top_k, to="TopK")
def top_k(x: Value, k: Value, *, axis: int, largest: bool) -> Values:
    return to_onnx.nodes("TopK", x, vector(k), axis=axis, largest=int(largest), like=[Type(x.dtype), Type(INT64)])
