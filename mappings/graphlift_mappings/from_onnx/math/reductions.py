"""Reductions, running totals, and the greatest and least elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import onnx
from graphlift.ops.helpers import Op, Values, has_terms, size, vector, widened
from graphlift_mappings.from_onnx.math.elementwise import as_float


def _reduction(
    name: str, function: Callable[..., Value], axes_input_since: int = 18, to: Op[Value] | None = None
) -> None:
    to = function if isinstance(function, Op) else to

    @onnx.op(name, until=axes_input_since - 1, to=to)
    def by_attribute(x: Value, *, axes: Sequence[int] = (), keepdims: int = 1) -> Value:
        return function(x, list(axes) or None, keepdims=bool(keepdims))

    @onnx.op(name, since=axes_input_since, to=to)
    def by_input(x: Value, axes: Value | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Value:
        if axes is None or axes.type.size == 0:
            return function(x, [] if noop_with_empty_axes else None, keepdims=bool(keepdims))
        if axes.type.size is None and not noop_with_empty_axes:
            axes = ops.concat(axes, ops.arange(0, ops.where(size(axes) > 0, 0, size(ops.shape(x))), 1))
        return function(x, axes, keepdims=bool(keepdims))


def _mean(x: Value, axes: Any, *, keepdims: bool) -> Value:
    """ONNX leaves the mean of no elements undefined. In ONNX Runtime it is 0."""
    is_plain = dtypes.kind(x.dtype) != "f" or has_terms(x, None if axes is None else vector(axes))
    return (ops.reduce_mean if is_plain else ops.reduce_mean_or_zero)(x, axes, keepdims=keepdims)


def _norm(x: Value, axes: Any, *, keepdims: bool, p: int, root: bool = False) -> Value:
    if root or dtypes.kind(x.dtype) == "f":
        return ops.reduce_norm(as_float(x), axes, keepdims=keepdims, p=p, root=root).astype(x.dtype)
    return ops.reduce_sum(abs(x) if p == 1 else x * x, axes, keepdims=keepdims)


def _log_sum(x: Value, axes: Any, *, keepdims: bool) -> Value:
    return ops.log(ops.reduce_sum(widened(as_float(x)), axes, keepdims=keepdims)).astype(x.dtype)


def _log_sum_exp(x: Value, axes: Any, *, keepdims: bool) -> Value:
    return ops.reduce_log_sum_exp(as_float(x), axes, keepdims=keepdims).astype(x.dtype)


_reduction("ReduceSum", ops.reduce_sum, axes_input_since=13)
_reduction("ReduceMean", _mean, to=ops.reduce_mean)
_reduction("ReduceProd", ops.reduce_prod)
_reduction("ReduceMax", ops.reduce_max)
_reduction("ReduceMin", ops.reduce_min)
_reduction("ReduceLogSumExp", _log_sum_exp, to=ops.reduce_log_sum_exp)
_reduction("ReduceL1", partial(_norm, p=1), to=ops.reduce_norm)
_reduction("ReduceSumSquare", partial(_norm, p=2), to=ops.reduce_norm)
_reduction("ReduceL2", partial(_norm, p=2, root=True), to=ops.reduce_norm)
_reduction("ReduceLogSum", _log_sum)


def _scan(name: str, op: Op[Value]) -> None:
    @onnx.op(name, to=op)
    def scan(x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
        return op(x, axis, exclusive=bool(exclusive), reverse=bool(reverse))


_scan("CumSum", ops.cumsum)
_scan("CumProd", ops.cumprod)
onnx.op("LogCumSumExp", to=ops.cum_log_sum_exp)(lambda x, *, axis=0: ops.cum_log_sum_exp(x, axis))


def _position(name: str, op: Op[Value]) -> None:
    @onnx.op(name, to=op)
    def position(x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
        return op(x, axis, keepdims=bool(keepdims), last=bool(select_last_index))


_position("ArgMax", ops.argmax)
_position("ArgMin", ops.argmin)


# Unsorted results may come in any order, so sorted ones will do.
@onnx.op("TopK", since=10, to=ops.top_k, hints=["sorted"])
def top_k(x: Value, k: Value, *, axis: int = -1, largest: int = 1) -> Values:
    return ops.top_k(x, k, axis=axis, largest=bool(largest))


onnx.op("TopK", until=9, to=ops.top_k)(lambda x, *, k, axis=-1: ops.top_k(x, k, axis=axis))
