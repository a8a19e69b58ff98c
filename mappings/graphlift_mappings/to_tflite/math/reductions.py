"""Reductions and running totals."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import BOOL, INT64
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Op, count_to, rank_of, static_axes, vector, widened
from graphlift_mappings.to_tflite.array.integers import int32_vector, one_int32
from graphlift_mappings.to_tflite.array.ranks import merged

node = to_tflite.node

_MOST_AXES = 6  # with more, the default delegate fails to load the model


def _reduction(op: Op[Value], name: str, on_bool: str = "") -> None:
    @to_tflite.op(op, to=name)
    def row(x: Value, axes: Value | None, *, keepdims: bool) -> Any:
        if x.shape == () or (axes is not None and axes.type.size == 0):
            return x
        if op is ops.reduce_mean and dtypes.kind(x.dtype) != "f":
            return _integer_mean(x, axes, keepdims) if x.dtype.kind == "u" and x.dtype.itemsize < 8 else NotImplemented
        axes = count_to(rank_of(x)) if axes is None else axes
        if x.shape is not None and (known := static_axes(axes, x.rank)) is not None:
            if x.rank > _MOST_AXES:
                y = _by_runs(op, widened(x), set(known))
                return (y if keepdims else ops.squeeze(y, known)).astype(x.dtype)
            axes = vector(sorted(set(known)))
        return node(on_bool if x.dtype == BOOL else name, x, int32_vector(axes), keep_dims=keepdims)


def _by_runs(op: Op[Value], x: Value, axes: set[int]) -> Value:
    """One reduction for each run of neighbouring axes, which it keeps."""
    for is_reduced, group in groupby(range(x.rank), axes.__contains__):
        if is_reduced:
            run = list(group)
            y = op(merged(x, [range(run[0]), run, range(run[-1] + 1, x.rank)]), [1])
            x = ops.reshape(y, vector(ops.shape(x)[: run[0]], [1] * len(run), ops.shape(x)[run[-1] + 1 :]))
    return x


def _integer_mean(x: Value, axes: Value | None, keepdims: bool) -> Value:
    return ops.reduce_mean(x.astype(INT64), axes, keepdims=keepdims).astype(x.dtype)


_reduction(ops.reduce_sum, "SUM")
_reduction(ops.reduce_mean, "MEAN")
_reduction(ops.reduce_prod, "REDUCE_PROD")
_reduction(ops.reduce_max, "REDUCE_MAX", on_bool="REDUCE_ANY")
_reduction(ops.reduce_min, "REDUCE_MIN", on_bool="REDUCE_ALL")


@to_tflite.op(ops.cumsum, to="CUMSUM")
def cumsum(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return node("CUMSUM", x, one_int32(axis), exclusive=exclusive, reverse=reverse)
