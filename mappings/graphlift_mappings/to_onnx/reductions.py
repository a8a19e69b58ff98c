"""Reductions, running totals, and the greatest and least elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.creation import positions
from graphlift.ops.definition import Op, Values
from graphlift.ops.elementwise import widened
from graphlift.ops.shapes import flat, static_axes, vector

node = to_onnx.node


def _reduction(op: Op[Value], name: str, axes_input_since: int = 18, pool: str = "") -> None:
    @to_onnx.op(op, to=name)
    def reduce(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
        if axes is not None and axes.type.size == 0:
            return x
        if x.dtype == BOOL:
            return op(x.astype(INT32), axes, keepdims=keepdims) > 0
        if axes is None:
            return node(name, x, keepdims=int(keepdims))
        # ONNX Runtime ignores negative axes of an empty tensor.
        known = None if x.shape is None else static_axes(axes, x.rank)
        is_spatial = known is not None and x.rank > 2 and set(known) == set(range(2, x.rank))
        if pool and keepdims and is_spatial and to_onnx.runs(pool, x.dtype) and 0 not in x.dims:
            return node(pool, x)
        axes = vector(axes if known is None else sorted(set(known)))
        if not to_onnx.allows(axes_input_since):
            return node(name, x, axes=axes.require("axes").tolist(), keepdims=int(keepdims))
        noop = 1 if axes.type.size is None else None
        return node(name, x, axes, keepdims=int(keepdims), noop_with_empty_axes=noop, since=axes_input_since)


_reduction(ops.reduce_sum, "ReduceSum", axes_input_since=13)
_reduction(ops.reduce_mean, "ReduceMean", pool="GlobalAveragePool")
_reduction(ops.reduce_prod, "ReduceProd")
_reduction(ops.reduce_max, "ReduceMax", pool="GlobalMaxPool")
_reduction(ops.reduce_min, "ReduceMin")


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
