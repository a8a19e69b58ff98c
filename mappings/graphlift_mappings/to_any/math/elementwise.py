"""Arithmetic and logic."""

from __future__ import annotations

from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import full_like, widened
from graphlift.passes.integer_ranges import is_never_negative

to_any.op(ops.stop_gradient)(lambda x: x)
to_any.op(ops.negative)(lambda x: 0 - x if x.dtype.kind in "iu" else x * -1)
to_any.op(ops.rsqrt)(lambda x: 1 / ops.sqrt(x))
to_any.op(ops.is_nan)(lambda x: ~ops.equal(x, x))
to_any.op(ops.is_inf)(lambda x: ops.equal(abs(widened(x)), float("inf")))


@to_any.op(ops.truncate_mod)
def truncate_mod(x: Value, y: Value) -> Any:
    return x - ops.divide(x, y) * y if dtypes.kind(x.dtype) in dtypes.INTEGER else NotImplemented


@to_any.op(ops.floor_mod)
def floor_mod(x: Value, y: Value) -> Value:
    rest = ops.truncate_mod(x, y)
    return ops.where(ops.sign(rest) * ops.sign(y) < 0, rest + y, rest)


@to_any.op(ops.floor_divide)
def floor_divide(x: Value, y: Value) -> Value:
    if dtypes.kind(x.dtype) == "f":
        return ops.floor(widened(x) / widened(y)).astype(x.dtype)
    quotient = ops.divide(x, y)
    if is_never_negative(y):
        return quotient if is_never_negative(x) else quotient - (x < quotient * y).astype(x.dtype)
    return quotient - (((x < 0) ^ (y < 0)) & ~ops.equal(quotient * y, x)).astype(x.dtype)


@to_any.op(ops.power)
def power(x: Value, y: Value) -> Any:
    """Of integers, by squaring and multiplying."""
    if dtypes.kind(x.dtype) not in dtypes.INTEGER:
        return NotImplemented
    if y.shape == () and y.static is not None and 1 <= y.static <= 4:
        return reduce(ops.multiply, [x] * int(y.static))

    def step(left: Value, square: Value, total: Value) -> list[Value]:
        half = ops.divide(left, 2)
        return [half, square * square, total * ops.where(ops.equal(half * 2, left), 1, square)]

    *_, total = ops.while_loop(lambda left, *_: ~ops.reduce_min(ops.equal(left, 0)), step, [y, x, full_like(x + y, 1)])
    return ops.where((y < 0) & ~ops.equal(abs(x), 1), 0, total)


@to_any.op(ops.where)
def where(condition: Value, x: Value, y: Value) -> Any:
    return (condition & x) | (~condition & y) if x.dtype == dtypes.BOOL else NotImplemented
