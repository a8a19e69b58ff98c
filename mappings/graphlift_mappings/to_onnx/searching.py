"""Finding the elements that are set or distinct."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT64, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.creation import positions
from graphlift.ops.definition import Values
from graphlift.ops.searching import as_matrix
from graphlift.ops.shapes import flat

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
    is_float = dtypes.kind(x.dtype) == "f"
    keys = _told_apart(as_matrix(x, axis)) if is_float else x
    along = 0 if is_float else None if x.shape is not None and x.rank == 1 else axis
    like = [Type(keys.dtype), *[Type(INT64, (None,))] * 3]
    distinct, first, places, counts = to_onnx.nodes("Unique", keys, axis=along, sorted=int(sort), like=like)
    return ops.gather(x, first, axis=axis) if is_float else distinct, first, places, counts


def _told_apart(rows: Value) -> Value:
    """ONNX Runtime takes a NaN as equal to anything. Here it is infinity, and its row has a mark of its own."""
    is_nan = ops.is_nan(rows)
    marks = ops.where(ops.reduce_max(is_nan, [1], keepdims=True), positions(rows, 0) + 1, 0)
    return ops.concat(ops.where(is_nan, float("inf"), rows.astype(FLOAT64)), marks.astype(FLOAT64), axis=1)
