"""Reductions, running totals, and the greatest and least elements."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, FLOAT32, INT32, INT64, INTEGER
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, Values, along_any_axis, has_terms, scalar, static_axes, vector, widened
from graphlift.passes.integer_ranges import range_of

node = to_onnx.node


def _known(x: Value, axes: Value | None) -> list[int] | None:
    """The axes, if they are known, counted from the front: ONNX Runtime ignores negative axes of an empty tensor."""
    if x.shape is None:
        return None
    found = range(x.rank) if axes is None else static_axes(axes, x.rank)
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
    if max(map(abs, range_of(x))) <= 2**32:
        return _reduce("ReduceSum", words, axes, keepdims).astype(x.dtype)
    high = ops.divide(words, 2**32)
    high_sum, low_sum = (_reduce("ReduceSum", part, axes, keepdims) for part in (high, words - high * 2**32))
    return (high_sum * 2**32 + low_sum).astype(x.dtype)


@to_onnx.op(ops.reduce_mean, to="ReduceMean")
def reduce_mean(x: Value, axes: Value | None, *, keepdims: bool) -> Any:
    if _is_pooling(x, axes, keepdims):
        return node("GlobalAveragePool", x)
    if dtypes.kind(x.dtype) == "f" and has_terms(x, axes):  # ONNX Runtime's mean of nothing is 0 rather than NaN
        return _reduce("ReduceMean", x, axes, keepdims)
    return NotImplemented


@to_onnx.op(ops.reduce_mean_or_zero, to="ReduceMean")
def reduce_mean_or_zero(x: Value, axes: Value | None, *, keepdims: bool) -> Any:
    return _reduce("ReduceMean", x, axes, keepdims) if _known(x, axes) else NotImplemented


# reduce_log_sum_exp is left to its body: ONNX Runtime's ReduceLogSumExp underflows in a row that starts with -inf.
@to_onnx.op(ops.reduce_norm, to="ReduceL2")
def reduce_norm(x: Value, axes: Value | None, *, keepdims: bool, p: int, root: bool) -> Any:
    of_squares = "ReduceL2" if root else "ReduceSumSquare"
    name = "ReduceL1" if p == 1 else of_squares
    return _reduce(name, widened(x), axes, keepdims).astype(x.dtype) if _known(x, axes) else NotImplemented


def _extreme(op: Op[Value], name: str, pool: str | None = None) -> None:
    @to_onnx.op(op, to=name)
    def extreme(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
        if x.dtype == BOOL:
            return op(x.astype(INT32), axes, keepdims=keepdims) > 0
        return node(pool, x) if pool and _is_pooling(x, axes, keepdims) else _reduce(name, x, axes, keepdims)


_extreme(ops.reduce_max, "ReduceMax", "GlobalMaxPool")
_extreme(ops.reduce_min, "ReduceMin")


@to_onnx.op(ops.reduce_prod, to="ReduceProd")
def reduce_prod(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
    if x.shape == (1,) and axes is None:  # as the size of a vector is computed
        return x if keepdims else scalar(x)
    return _reduce("ReduceProd", x, axes, keepdims)


@to_onnx.op(ops.cumsum, to="CumSum")
def cumsum(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return node(
        "CumSum",
        x,
        scalar(axis if axis.dtype == INT32 else axis.astype(INT64)),
        exclusive=int(exclusive),
        reverse=int(reverse),
    )


@to_onnx.op(ops.cumprod, to="CumProd")
def cumprod(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Any:
    if not to_onnx.allows(26):
        return NotImplemented
    along = ops.reshape(axis.astype(INT64), [])
    return node("CumProd", x, along, exclusive=int(exclusive), reverse=int(reverse), since=26)


def _position(op: Op[Value], name: str) -> None:
    @to_onnx.op(op, to=name)
    def position(x: Value, axis: Value, *, keepdims: bool, last: bool) -> Value:
        options: dict[str, Any] = {"keepdims": int(keepdims), "select_last_index": 1 if last else None}
        x = x.astype(INT32) if x.dtype == BOOL else x
        return along_any_axis(axis, x, lambda along: node(name, x, axis=along, like=Type(INT64), **options))[0]


_position(ops.argmax, "ArgMax")
_position(ops.argmin, "ArgMin")


@to_onnx.op(ops.top_k, to="TopK")
def top_k(x: Value, k: Value, *, axis: int, largest: bool) -> Values:
    return to_onnx.nodes("TopK", x, vector(k), axis=axis, largest=int(largest), like=[Type(x.dtype), Type(INT64)])
