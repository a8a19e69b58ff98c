"""Finding the elements that are set or distinct, and their places in a sorted row."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values, as_matrix, count_to, flat, size, vector

node = to_tensorflow.node


@to_tensorflow.op(ops.nonzero, to="Where")
def nonzero(x: Value) -> Value:
    if x.shape == ():
        return ops.nonzero(flat(x))[:, :0]
    return node("Where", x if x.dtype == BOOL else ~ops.equal(x, dtypes.zeros((), x.dtype)), like=Type(INT64))


@to_tensorflow.op(ops.unique, to="UniqueWithCountsV2")
def unique(x: Value, *, axis: int, sort: bool) -> Values:
    like = [x.type.with_shape([None] * x.rank), Type(INT64, (None,)), Type(INT64, (None,))]
    distinct, places, counts = to_tensorflow.nodes("UniqueWithCountsV2", x, vector(axis), like=like)
    first = ops.segment_reduce(count_to(size(places)), places, size(counts), reduction="min")
    if not sort:
        return distinct, first, places, counts
    order = _ascending_order(as_matrix(distinct, axis))
    ranks = ops.scatter_nd(order, order[:, None], count_to(size(order)), wrap=False)
    picks = (distinct, order, axis), (first, order, 0), (ranks, places, 0), (counts, order, 0)
    return tuple(ops.gather(source, at, axis=along, wrap=False) for source, at, along in picks)


def _ascending_order(rows: Value) -> Value:
    """By a stable sort on each column, from the last to the first."""
    if rows.dtype == dtypes.STRING:
        raise UnsupportedError("TensorFlow cannot sort strings")
    count, rows = ops.shape(rows)[0], rows.astype(INT32) if rows.dtype == BOOL else rows

    def sorted_by(keys: Value, order: Value) -> Value:
        moves = ops.top_k(ops.gather(keys, order, wrap=False), count, largest=False)[1]
        return ops.gather(order, moves, wrap=False)

    def by_column(left: Value, order: Value) -> Values:
        keys = rows[:, left - 1]
        if dtypes.kind(keys.dtype) != "f":
            return left - 1, sorted_by(keys, order)
        is_nan = ops.is_nan(keys)
        return left - 1, sorted_by(is_nan.astype(INT32), sorted_by(ops.where(is_nan, 0, keys), order))

    if rows.dims[1] == 1:
        return by_column(ops.constant(1), count_to(count))[1]
    return ops.while_loop(lambda left, _: left > 0, by_column, [ops.shape(rows)[1], count_to(count)])[1]


@to_tensorflow.op(ops.searchsorted, to="LowerBound")
def searchsorted(rows: Value, values: Value, *, side: str) -> Any:
    if rows.rank == 1:
        return ops.reshape(ops.searchsorted(rows[None], flat(values)[None], side=side), ops.shape(values))
    if rows.rank > 2:
        return NotImplemented
    return node("LowerBound" if side == "left" else "UpperBound", rows, values, like=Type(INT64))
