"""Finding the elements that are set or distinct."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Values, as_matrix, flat, positions

node = to_onnx.node


@to_onnx.op(ops.nonzero, to="NonZero")
def nonzero(x: Value) -> Value:
    if x.shape == ():  # ONNX Runtime gives a scalar one coordinate
        return ops.nonzero(flat(x))[:, :0]
    x = x if to_onnx.runs("NonZero", x.dtype) else ~ops.equal(x, dtypes.zeros((), x.dtype))
    return ops.transpose(node("NonZero", x, like=Type(INT64, (None if x.shape is None else x.rank, None))), perm=[1, 0])


to_onnx.op(ops.compress, to="Compress")(lambda x, mask, axis: node("Compress", x, mask, axis=axis))


@to_onnx.op(ops.unique, to="Unique")
def unique(x: Value, *, axis: int, sort: bool) -> Values:
    keys, along = x, axis
    if dtypes.widened(x.dtype) == FLOAT32 and x.rank == 1 and not sort:
        keys = _with_distinct_nans(x)
    elif dtypes.kind(x.dtype) == "f":
        keys, along = _told_apart(as_matrix(x, axis)), 0
    elif x.rank > 1 and not x.type.size:  # ONNX Runtime aborts on empty slices
        keys, along = ops.pad(as_matrix(x, axis), [[0, 0], [0, 1]]), 0
    like = [Type(keys.dtype), *[Type(INT64, (None,))] * 3]
    options: dict[str, Any] = {"axis": along if keys.rank > 1 else None, "sorted": int(sort)}
    distinct, first, places, counts = to_onnx.nodes("Unique", keys, like=like, **options)
    return distinct if keys is x else ops.gather(x, first, axis=axis), first, places, counts


def _with_distinct_nans(x: Value) -> Value:
    """ONNX Runtime takes a NaN as equal to anything. Here each is a float64 of its own, too large for a float32."""
    is_nan = ops.is_nan(x)
    return ops.where(is_nan, ops.cumsum(ops.where(is_nan, ops.constant(1e100, FLOAT64), 0), 0), x.astype(FLOAT64))


def _told_apart(rows: Value) -> Value:
    """The same for any floats: a NaN becomes infinity, and its row gets a mark of its own."""
    is_nan = ops.is_nan(rows)
    marks = ops.where(ops.reduce_max(is_nan, [1], keepdims=True), positions(rows, 0) + 1, 0)
    return ops.concat(ops.where(is_nan, float("inf"), rows.astype(FLOAT64)), marks.astype(FLOAT64), axis=1)
