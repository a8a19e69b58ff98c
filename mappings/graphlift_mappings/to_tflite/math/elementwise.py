"""Arithmetic, comparison and the elementary functions."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT32, INT64
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Op, widened
from graphlift_mappings.to_tflite.array.integers import int32, is_size
from graphlift_mappings.to_tflite.array.ranks import broadcasting

node, same = to_tflite.node, to_tflite.same

_REFINEMENTS = 3  # each gives 22 more bits of a quotient

same(NEG=ops.negative, FLOOR=ops.floor, CEIL=ops.ceil, ROUND=ops.rint, SQRT=ops.sqrt, RSQRT=ops.rsqrt)
same(EXP=ops.exp, LOG=ops.log, SIN=ops.sin, COS=ops.cos, TANH=ops.tanh)


def _binary(op: Op[Value], name: str) -> None:
    to_tflite.op(op, to=name)(lambda *inputs: broadcasting(name, *inputs, like=op(*inputs)))


_binary(ops.add, "ADD")
_binary(ops.subtract, "SUB")
_binary(ops.multiply, "MUL")
_binary(ops.maximum, "MAXIMUM")
_binary(ops.minimum, "MINIMUM")
_binary(ops.where, "SELECT_V2")
_binary(ops.equal, "EQUAL")
_binary(ops.less, "LESS")
_binary(ops.less_equal, "LESS_EQUAL")
_binary(ops.floor_mod, "FLOOR_MOD")


def _is_long(x: Value) -> bool:
    """Whether it is of integers that int32 cannot hold."""
    return x.dtype.kind in "iu" and not np.can_cast(x.dtype, INT32)


@to_tflite.op(ops.absolute, to="ABS")
def absolute(x: Value) -> Value:
    if x.dtype.kind == "u":
        return x
    return ops.maximum(x, -x) if _is_long(x) else node("ABS", x, like=ops.absolute(x))


@to_tflite.op(ops.sign, to="SIGN")
def sign(x: Value) -> Value:
    if dtypes.kind(x.dtype) in dtypes.INTEGER:
        return ops.minimum(x, 1) if x.dtype.kind == "u" else ops.clip(x, -1, 1)
    return node("SIGN", x)


@to_tflite.op(ops.divide, to="DIV")
def divide(x: Value, y: Value) -> Value:
    if not _is_long(x):
        return broadcasting("DIV", x, y, like=ops.divide(x, y))
    if is_size(x) and is_size(y):
        return ops.divide(int32(x), int32(y)).astype(x.dtype)
    below = x // y
    return below + ((below < 0) & ~ops.equal(below * y, x)).astype(x.dtype)


@to_tflite.op(ops.floor_divide, to="FLOOR_DIV")
def floor_divide(x: Value, y: Value) -> Any:
    if dtypes.kind(x.dtype) == "f":  # the kernel stops at a division by zero
        return NotImplemented
    if not _is_long(x):
        return broadcasting("FLOOR_DIV", x, y, like=x // y)
    if is_size(x) and is_size(y):
        return (int32(x) // int32(y)).astype(x.dtype)
    return _long_quotient(x.astype(INT64), y.astype(INT64)).astype(x.dtype)


def _long_quotient(x: Value, y: Value) -> Value:
    """No kernel divides int64. So a float32 estimate is corrected by its remainder, which is exact."""
    divisor, multiple = y.astype(FLOAT32), x - x % y
    quotient = ops.clip(x.astype(FLOAT32) / divisor, -(2.0**63 - 2**40), 2.0**63 - 2**40).astype(INT64)
    for _ in range(_REFINEMENTS):
        quotient += ops.rint((multiple - quotient * y).astype(FLOAT32) / divisor).astype(INT64)
    return quotient


@to_tflite.op(ops.truncate_mod)
def truncate_mod(x: Value, y: Value) -> Value:
    if dtypes.kind(x.dtype) == "f":
        rest = abs(x) % abs(y)
        return ops.where(x < 0, -rest, rest)
    rest = x % y
    return rest if x.dtype.kind == "u" else ops.where(ops.equal(rest, 0) | ops.equal(x < 0, y < 0), rest, rest - y)


@to_tflite.op(ops.power, to="POW")
def power(x: Value, y: Value) -> Any:
    if dtypes.kind(x.dtype) != "f":
        return NotImplemented
    exponent = y.static.item() if y.static is not None and y.type.size == 1 and y.rank <= len(x.shape or ()) else None
    if exponent in (1, 2, 3):
        return reduce(ops.multiply, [widened(x)] * int(exponent)).astype(x.dtype)
    return broadcasting("POW", x, y, like=x**y)


@to_tflite.op(ops.atan2, to="ATAN2")
def atan2(rise: Value, run: Value) -> Value:
    """Its kernel does not broadcast."""
    return node("ATAN2", *(ops.broadcast(a, ops.shape(b), both_ways=True) for a, b in ((rise, run), (run, rise))))


to_tflite.op(ops.atan, to="ATAN2")(lambda x: ops.atan2(x, 1))
to_tflite.op(ops.is_nan, to="NOT_EQUAL")(lambda x: broadcasting("NOT_EQUAL", x, x, like=ops.is_nan(x)))


@to_tflite.op(ops.clip)
def clip(x: Value, low: Value, high: Value) -> Any:
    """As an activation where it is one, which the kernel before it can take in."""
    bounds = [bound.static.item() if bound.static is not None and bound.shape == () else None for bound in (low, high)]
    if x.dtype != FLOAT32:
        return NotImplemented
    if bounds == [0, 6]:
        return ops.relu6(x)
    if bounds == [-1, 1]:
        return node("RELU_N1_TO_1", x)
    if bounds[0] == 0:
        return ops.relu(x) if bounds[1] == math.inf else ops.minimum(ops.relu(x), high)
    return NotImplemented
