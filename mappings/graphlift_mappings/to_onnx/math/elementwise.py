"""Arithmetic, comparison and logic."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, INTEGER, STRING
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, widened

node = to_onnx.node

to_onnx.same(Sub=ops.subtract, Mul=ops.multiply, Div=ops.divide, Max=ops.maximum, Min=ops.minimum)
to_onnx.same(Abs=ops.absolute, Floor=ops.floor, Ceil=ops.ceil, Round=ops.rint)
to_onnx.same(Sqrt=ops.sqrt, Exp=ops.exp, Log=ops.log, Sin=ops.sin, Tanh=ops.tanh)
to_onnx.same(Less=ops.less, LessOrEqual=ops.less_equal)
to_onnx.same_where_it_runs(Cos=ops.cos, Tan=ops.tan, Asin=ops.asin, Acos=ops.acos, Atan=ops.atan, Erf=ops.erf)
to_onnx.same_where_it_runs(Sinh=ops.sinh, Cosh=ops.cosh, Asinh=ops.asinh, Acosh=ops.acosh, Atanh=ops.atanh)

to_onnx.op(ops.rsqrt)(lambda x: node("Reciprocal", ops.sqrt(x), like=x))
to_onnx.op(ops.negative, to="Neg")(lambda x: NotImplemented if x.dtype.kind == "u" else node("Neg", x, like=x))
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
def truncate_mod(x: Value, y: Value) -> Any:
    """ONNX Runtime takes an integer `fmod` through float64, which is too short for 64 bits."""
    return node("Mod", x, y, fmod=1) if dtypes.kind(x.dtype) == "f" else NotImplemented


@to_onnx.op(ops.floor_mod, to="Mod")
def floor_mod(x: Value, y: Value) -> Any:
    return NotImplemented if dtypes.kind(x.dtype) == "f" else node("Mod", x, y)


@to_onnx.op(ops.power, to="Pow")
def power(x: Value, y: Value) -> Any:
    """ONNX Runtime raises integers to a power in float64, which loses their low bits."""
    return NotImplemented if dtypes.kind(x.dtype) in INTEGER else node("Pow", x, y)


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
def where(condition: Value, x: Value, y: Value) -> Any:
    return NotImplemented if x.dtype == BOOL else node("Where", condition, x, y, like=Type(x.dtype))


@to_onnx.op(ops.clip, to="Clip")
def clip(x: Value, low: Value, high: Value) -> Any:
    return node("Clip", x, low, high) if low.shape == high.shape == () else NotImplemented
