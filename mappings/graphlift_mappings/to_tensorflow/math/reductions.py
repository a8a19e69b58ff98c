"""Reductions, running totals, and the greatest and least elements."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Op, Values, move_axis, size, static_axes, vector, widened

node = to_tensorflow.node


def _scalar(x: Value) -> Value:
    return (x if x.shape == () else ops.reshape(x, [])).astype(INT32)


def _reduction(op: Op[Value], name: str, on_bool: str = "") -> None:
    @to_tensorflow.op(op, to=name)
    def reduce(x: Value, axes: Value | None, *, keepdims: bool) -> Value:
        if axes is None:
            axes = ops.arange(0, size(ops.shape(x)), 1)
        elif x.shape is not None and (known := static_axes(axes, x.rank)) is not None:
            axes = vector(sorted(set(known)))  # TensorFlow refuses repeats
        return node(on_bool if x.dtype == BOOL else name, x, axes.astype(INT32), keep_dims=keepdims)


_reduction(ops.reduce_sum, "Sum")
_reduction(ops.reduce_mean, "Mean")
_reduction(ops.reduce_prod, "Prod")
_reduction(ops.reduce_max, "Max", on_bool="Any")
_reduction(ops.reduce_min, "Min", on_bool="All")


def _scan(op: Op[Value], name: str) -> None:
    @to_tensorflow.op(op, to=name)
    def scan(x: Value, axis: Value, **attrs: Any) -> Value:
        """TensorFlow would keep the running total in a narrow float."""
        return node(name, widened(x), _scalar(axis), **attrs).astype(x.dtype)


_scan(ops.cumsum, "Cumsum")
_scan(ops.cumprod, "Cumprod")
_scan(ops.cum_log_sum_exp, "CumulativeLogsumexp")


def _position(op: Op[Value], name: str) -> None:
    @to_tensorflow.op(op, to=name)
    def position(x: Value, axis: Value, *, keepdims: bool, last: bool) -> Value:
        searched = node("ReverseV2", x, vector(axis)) if last else x
        found = node(name, searched, _scalar(axis), like=op(x, axis))
        found = ops.gather(ops.shape(x), _scalar(axis)) - 1 - found if last else found
        return ops.expand_dims(found, vector(axis)) if keepdims else found


_position(ops.argmax, "ArgMax")
_position(ops.argmin, "ArgMin")


@to_tensorflow.op(ops.top_k, to="TopKV2")
def top_k(x: Value, k: Value, *, axis: int, largest: bool) -> Values:
    if axis != -1:
        return tuple(move_axis(y, -1, axis) for y in ops.top_k(move_axis(x, axis, -1), k, largest=largest))
    if not largest:
        values, positions = ops.top_k(_order_reversed(x), k)
        return _order_reversed(values), positions
    values, positions = to_tensorflow.nodes("TopKV2", x, _scalar(k), like=[Type(x.dtype), Type(INT32)])
    return values, positions.astype(INT64)


def _order_reversed(x: Value) -> Value:
    return ~x if x.dtype.kind in "iu" else -x
