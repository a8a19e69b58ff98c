"""Reductions, running totals, and the greatest and least elements."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.definition import Op, Values
from graphlift.ops.shapes import static_axes, vector
from graphlift_mappings.to_onnx.pooling import global_average_pool

node = to_onnx.node


def _reduction(op: Op[Value], name: str, axes_input_since: int = 18) -> None:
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
        if op is ops.reduce_mean and keepdims and (pooled := global_average_pool(x, known)) is not None:
            return pooled
        axes = vector(axes if known is None else sorted(set(known)))
        if not to_onnx.allows(axes_input_since):
            return node(name, x, axes=axes.require("axes").tolist(), keepdims=int(keepdims))
        noop = 1 if axes.type.size is None else None
        return node(name, x, axes, keepdims=int(keepdims), noop_with_empty_axes=noop, since=axes_input_since)


_reduction(ops.reduce_sum, "ReduceSum", axes_input_since=13)
_reduction(ops.reduce_mean, "ReduceMean")
_reduction(ops.reduce_prod, "ReduceProd")
_reduction(ops.reduce_max, "ReduceMax")
_reduction(ops.reduce_min, "ReduceMin")


@to_onnx.op(ops.cumsum, to="CumSum")
def cumsum(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return node("CumSum", x, ops.reshape(axis.astype(INT64), []), exclusive=int(exclusive), reverse=int(reverse))


@to_onnx.op(ops.cumprod, to="CumProd")
def cumprod(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    along = ops.reshape(axis.astype(INT64), [])
    return node("CumProd", x, along, exclusive=int(exclusive), reverse=int(reverse), since=26)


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
