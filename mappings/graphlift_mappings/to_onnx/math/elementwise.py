"""Arithmetic, comparison and logic."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, INTEGER, STRING
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, full_like, widened

node = to_onnx.node

to_onnx.same(Sub=ops.subtract, Mul=ops.multiply, Div=ops.divide, Max=ops.maximum, Min=ops.minimum)
to_onnx.same(Abs=ops.absolute, Floor=ops.floor, Ceil=ops.ceil, Round=ops.rint)
to_onnx.same(Sqrt=ops.sqrt, Exp=ops.exp, Log=ops.log, Sin=ops.sin, Cos=ops.cos, Tanh=ops.tanh)
to_onnx.same(Less=ops.less, LessOrEqual=ops.less_equal)

to_onnx.op(ops.stop_gradient)(lambda x: x)
to_onnx.op(ops.rsqrt)(lambda x: node("Reciprocal", ops.sqrt(x), like=x))
to_onnx.op(ops.negative, to="Neg")(lambda x: 0 - x if x.dtype.kind == "u" else node("Neg", x, like=x))
to_onnx.op(ops.sign, to="Sign")(lambda x: node("Sign", widened(x)).astype(x.dtype))  # for float16, NaN would give 0
to_onnx.op(ops.is_nan, to="IsNaN")(lambda x: node("IsNaN", widened(x), like=Type(BOOL)))
to_onnx.op(ops.is_inf, to="IsInf")(lambda x: node("IsInf", widened(x), like=Type(BOOL)))


@to_onnx.op(ops.add, to="Add")
def add(x: Value, y: Value) -> Value:
    return node("StringConcat", x, y, since=20) if x.dtype == STRING else node("Add", x, y)


@to_onnx.op(ops.equal, to="Equal")
def equal(x: Value, y: Value) -> Value:
    return node("Equal", x, y, like=Type(BOOL), since=19 if x.dtype == STRING else 0)


@to_onnx.op(ops.truncate_mod, to="Mod")
def truncate_mod(x: Value, y: Value) -> Value:
    # ONNX Runtime takes an integer `fmod` through float64, which is too short for 64 bits.
    return node("Mod", x, y, fmod=1) if dtypes.kind(x.dtype) == "f" else x - ops.divide(x, y) * y


@to_onnx.op(ops.floor_mod, to="Mod")
def floor_mod(x: Value, y: Value) -> Value:
    if dtypes.kind(x.dtype) != "f":
        return node("Mod", x, y)
    rest = ops.truncate_mod(x, y)
    return ops.where(ops.sign(rest) * ops.sign(y) < 0, rest + y, rest)


@to_onnx.op(ops.power, to="Pow")
def power(x: Value, y: Value) -> Value:
    """ONNX Runtime raises integers to a power in float64, so they are squared and multiplied instead."""
    if dtypes.kind(x.dtype) not in INTEGER:
        return node("Pow", x, y)
    if y.shape == () and y.static is not None and 1 <= y.static <= 4:
        return reduce(ops.multiply, [x] * int(y.static))

    def step(left: Value, square: Value, total: Value) -> list[Value]:
        half = ops.divide(left, 2)
        return [half, square * square, total * ops.where(ops.equal(half * 2, left), 1, square)]

    *_, total = ops.while_loop(lambda left, *_: ~ops.reduce_min(ops.equal(left, 0)), step, [y, x, full_like(x + y, 1)])
    return ops.where((y < 0) & ~ops.equal(abs(x), 1), 0, total)


@to_onnx.op(ops.floor_divide)
def floor_divide(x: Value, y: Value) -> Value:
    if dtypes.kind(x.dtype) == "f":
        return ops.floor(widened(x) / widened(y)).astype(x.dtype)
    quotient = ops.divide(x, y)
    if x.dtype.kind == "u":
        return quotient
    return quotient - (((x < 0) ^ (y < 0)) & ~ops.equal(quotient * y, x)).astype(x.dtype)


def _logic(op: Op[Value], name: str) -> None:
    @to_onnx.op(op, to=name)
    def logic(*inputs: Value) -> Value:
        return node(name, *inputs) if inputs[0].dtype == BOOL else node(f"Bitwise{name}", *inputs, since=18)


_logic(ops.bitwise_and, "And")
_logic(ops.bitwise_or, "Or")
_logic(ops.bitwise_xor, "Xor")
_logic(ops.invert, "Not")


def _shifted(x: Value, y: Value, direction: str) -> Value:
    """A logical shift. BitShift takes unsigned integers, and before opset 28 only counts below the width."""
    unsigned, width = np.dtype(f"u{x.dtype.itemsize}"), 8 * x.dtype.itemsize
    count = y.astype(unsigned)
    moved = node("BitShift", x.astype(unsigned), count % width, direction=direction)
    return (moved * (count < width).astype(unsigned)).astype(x.dtype)


to_onnx.op(ops.shift_left, to="BitShift")(lambda x, y: _shifted(x, y, "LEFT"))


@to_onnx.op(ops.shift_right, to="BitShift")
def shift_right(x: Value, y: Value) -> Value:
    if x.dtype.kind == "u":
        return _shifted(x, y, "RIGHT")
    return ops.where(x < 0, -1 - _shifted(-1 - x, y, "RIGHT"), _shifted(x, y, "RIGHT"))


@to_onnx.op(ops.where, to="Where")
def where(condition: Value, x: Value, y: Value) -> Value:
    if x.dtype == BOOL:
        return (condition & x) | (~condition & y)
    return node("Where", condition, x, y, like=Type(x.dtype))


@to_onnx.op(ops.clip, to="Clip")
def clip(x: Value, low: Value, high: Value) -> Any:
    return node("Clip", x, low, high) if low.shape == high.shape == () else NotImplemented
