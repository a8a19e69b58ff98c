"""Finding the elements that are set, distinct, greatest or least."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, FLOAT32, INT32, INT64, STRING
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Op, Values, count_to, flat, move_axis, reverse, size, vector
from graphlift_mappings.to_tflite.array.integers import one_int32

node, nodes = to_tflite.node, to_tflite.nodes


@to_tflite.op(ops.nonzero, to="WHERE")
def nonzero(x: Value) -> Value:
    if x.shape == ():
        return ops.nonzero(flat(x))[:, :0]
    return node("WHERE", x if x.dtype == BOOL else ~ops.equal(x, dtypes.zeros((), x.dtype)), like=Type(INT64))


@to_tflite.op(ops.unique, to="UNIQUE")
def unique(x: Value, *, axis: int, sort: bool) -> Values:
    if x.rank != 1 or x.dtype == STRING:
        raise UnsupportedError("LiteRT has no UNIQUE but for vectors of numbers")
    keys = _ordered_keys(x) if dtypes.kind(x.dtype) == "f" else x
    like = [Type(keys.dtype, (None,)), Type(INT32, x.shape)]
    distinct, places = nodes("UNIQUE", keys, like=like, idx_out_type="INT32")
    if sort:
        order = ops.top_k(distinct, size(distinct), largest=False)[1]
        places = ops.gather(ops.top_k(order, size(order), largest=False)[1], places, wrap=False)
    first = ops.segment_reduce(count_to(size(x)).astype(INT32), places, size(distinct), reduction="min")
    counts = ops.segment_reduce(ops.fill(ops.shape(x), 1, dtype=INT32), places, size(distinct))
    return ops.gather(x, first, wrap=False), *(found.astype(INT64) for found in (first, places, counts))


def _ordered_keys(x: Value) -> Value:
    """Integers in the order of the floats `x`. Both zeros get the same, and each NaN one of its own, at the end."""
    bits = ops.bitcast(x.astype(FLOAT32), dtype=INT32).astype(INT64)
    return ops.where(ops.is_nan(x), count_to(size(x)) + 2**31, ops.where(bits < 0, -(2**31) - bits, bits))


def _position(op: Op[Value], name: str, extreme: Op[Value]) -> None:
    @to_tflite.op(op, to=name)
    def position(x: Value, axis: Value, *, keepdims: bool, last: bool) -> Value:
        if keepdims:
            return ops.expand_dims(op(x, axis, last=last), vector(axis))
        if last:
            return ops.gather(ops.shape(x), one_int32(axis)) - 1 - op(reverse(x, axis), axis)
        if x.dtype.kind in "iu" and not np.can_cast(x.dtype, INT32):
            return ops.argmax(ops.equal(x, extreme(x, vector(axis), keepdims=True)), axis)
        return node(name, x, one_int32(axis), like=Type(INT64), output_type="INT64")


_position(ops.argmax, "ARG_MAX", ops.reduce_max)
_position(ops.argmin, "ARG_MIN", ops.reduce_min)


@to_tflite.op(ops.top_k, to="TOPK_V2")
def top_k(x: Value, k: Value, *, axis: int, largest: bool) -> Values:
    if normal_axis(axis, x.rank) != x.rank - 1:
        return tuple(move_axis(y, -1, axis) for y in ops.top_k(move_axis(x, axis, -1), k, largest=largest))
    if not largest:
        values, positions = ops.top_k(_order_reversed(x), k)
        return _order_reversed(values), positions
    like = ops.top_k(x, k)[0].type
    values, positions = nodes("TOPK_V2", x, one_int32(k), like=[like, like.with_dtype(INT32)])
    return values, positions.astype(INT64)


def _order_reversed(x: Value) -> Value:
    return ~x if x.dtype.kind in "iu" else -x
