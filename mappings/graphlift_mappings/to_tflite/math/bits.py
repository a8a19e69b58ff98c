"""Logic and bitwise arithmetic. For integers, TensorFlow Lite has only the exclusive or and the right shift."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Op
from graphlift_mappings.to_tflite.array.ranks import broadcasting

node = to_tflite.node


def _in_words(op: Op[Value], x: Value, y: Value) -> Value:
    """A bitwise op on other integers, as one on int32."""
    if x.dtype.itemsize < 8:
        return op(x.astype(INT32), y.astype(INT32)).astype(x.dtype)
    return ops.bitcast(op(ops.bitcast(x, dtype=INT32), ops.bitcast(y, dtype=INT32)), dtype=x.dtype)


@to_tflite.op(ops.bitwise_xor, to="BITWISE_XOR")
def bitwise_xor(x: Value, y: Value) -> Value:
    if x.dtype.itemsize == 8:
        return _in_words(ops.bitwise_xor, x, y)
    return broadcasting("NOT_EQUAL" if x.dtype == BOOL else "BITWISE_XOR", x, y, like=x ^ y)


@to_tflite.op(ops.bitwise_and, to="LOGICAL_AND")
def bitwise_and(x: Value, y: Value) -> Value:
    if x.dtype == BOOL:
        return broadcasting("LOGICAL_AND", x, y, like=x & y)
    if x.dtype != INT32:
        return _in_words(ops.bitwise_and, x, y)
    # x + y = 2 * (x & y) + (x ^ y). It is halved term by term, so that nothing overflows.
    return ops.shift_right(x, 1) + ops.shift_right(y, 1) + (x % 2) * (y % 2) - ops.shift_right(x ^ y, 1)


@to_tflite.op(ops.bitwise_or, to="LOGICAL_OR")
def bitwise_or(x: Value, y: Value) -> Value:
    return broadcasting("LOGICAL_OR", x, y, like=x | y) if x.dtype == BOOL else (x & y) ^ x ^ y


@to_tflite.op(ops.invert, to="LOGICAL_NOT")
def invert(x: Value) -> Value:
    if x.dtype != BOOL:
        return ops.constant(~np.zeros((), x.dtype)) - x
    if x.node and x.node.op is ops.equal:
        return broadcasting("NOT_EQUAL", *x.node.operands, like=x)
    return node("LOGICAL_NOT", x)


def _count(y: Value) -> Value:
    """A shift's count as int32. All that lie beyond the width, as negative ones do, become the width."""
    width, count = 8 * y.dtype.itemsize, y.astype(INT64)
    return ops.where((count < 0) | (count > width), width, count).astype(INT32)


def _powers_of_two(dtype: DType) -> Value:
    """For each count up to the width."""
    return ops.constant(np.left_shift(np.ones((), dtype), np.arange(8 * dtype.itemsize + 1).astype(dtype)))


@to_tflite.op(ops.shift_left)
def shift_left(x: Value, y: Value) -> Value:
    return x * ops.gather(_powers_of_two(x.dtype), _count(y), wrap=False)


@to_tflite.op(ops.shift_right, to="RIGHT_SHIFT")
def shift_right(x: Value, y: Value) -> Value:
    last, count = 8 * x.dtype.itemsize - 1, _count(y)
    if x.dtype.itemsize == 8:
        halved = x // ops.gather(_powers_of_two(x.dtype), ops.minimum(count, last - 1), wrap=False)
        return ops.where(count < last, halved, -(x < 0).astype(x.dtype))
    moved = broadcasting("RIGHT_SHIFT", x, ops.minimum(count, last).astype(x.dtype), like=ops.shift_right(x, y))
    return moved * (count <= last).astype(x.dtype) if x.dtype.kind == "u" else moved
