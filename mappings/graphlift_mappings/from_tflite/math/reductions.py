"""Reductions, running totals, and the greatest and least elements."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Value
from graphlift.ir.types import normal_axis
from graphlift.mapping import tflite
from graphlift.ops.helpers import Op, Values, scalar
from graphlift_mappings.from_tflite.borrowing import borrow


def distinct(axes: Value, x: Value) -> Value:
    """An axis may be named twice."""
    if axes.static is None or x.shape is None or len(axes.static.flat) < 2:
        return axes
    return ops.constant(sorted({normal_axis(axis, x.rank) for axis in axes.static.flat}), axes.dtype)


def _reduction(name: str, op: Op[Value]) -> None:
    tflite.op(name, to=op)(lambda x, axes, *, keep_dims: op(x, distinct(axes, x), keepdims=keep_dims))


_reduction("SUM", ops.reduce_sum)
_reduction("MEAN", ops.reduce_mean)
_reduction("REDUCE_PROD", ops.reduce_prod)
_reduction("REDUCE_MAX", ops.reduce_max)
_reduction("REDUCE_MIN", ops.reduce_min)
_reduction("REDUCE_ANY", ops.reduce_max)
_reduction("REDUCE_ALL", ops.reduce_min)


def _position(name: str, op: Op[Value]) -> None:
    @tflite.op(name, to=op, hints=["output_type"])
    def row(x: Value, axis: Value, *, result_dtype: DType) -> Value:
        return op(x, scalar(axis)).astype(result_dtype)


_position("ARG_MAX", ops.argmax)
_position("ARG_MIN", ops.argmin)


@tflite.op("CUMSUM", to=ops.cumsum)
def cumsum(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return ops.cumsum(x, scalar(axis), exclusive=exclusive, reverse=reverse)


@tflite.op("TOPK_V2", to=ops.top_k)
def top_k(x: Value, k: Value, *, result_dtypes: list[DType]) -> Values:
    values, positions = ops.top_k(x, scalar(k))
    return values, positions.astype(result_dtypes[-1])


def _segments(name: str, reduction: str) -> None:
    @tflite.op(name, to=ops.segment_reduce)
    def row(x: Value, ids: Value, count: Value) -> Value:
        return ops.segment_reduce(x, ids, scalar(count), reduction=reduction)


_segments("UNSORTED_SEGMENT_SUM", "add")
_segments("UNSORTED_SEGMENT_PROD", "multiply")
_segments("UNSORTED_SEGMENT_MAX", "max")
_segments("UNSORTED_SEGMENT_MIN", "min")
borrow(SEGMENT_SUM="SegmentSum")
