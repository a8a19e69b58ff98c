"""Arithmetic, comparison, logic and the elementary functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import compatible, normal_axis
from graphlift.mapping import onnx
from graphlift.ops.helpers import Op, check

onnx.same(Neg=ops.negative, Abs=ops.absolute, Sign=ops.sign, Floor=ops.floor, Ceil=ops.ceil, Round=ops.rint)
onnx.same(Sqrt=ops.sqrt, Exp=ops.exp, Expm1=ops.expm1, Log=ops.log, Log1p=ops.log1p)
onnx.same(Sin=ops.sin, Cos=ops.cos, Tan=ops.tan, Asin=ops.asin, Acos=ops.acos, Atan=ops.atan)
onnx.same(Sinh=ops.sinh, Cosh=ops.cosh, Tanh=ops.tanh, Asinh=ops.asinh, Acosh=ops.acosh, Atanh=ops.atanh)
onnx.same(LessOrEqual=ops.less_equal, IsNaN=ops.is_nan, Where=ops.where, Not=ops.invert)
onnx.same(BitwiseAnd=ops.bitwise_and, BitwiseOr=ops.bitwise_or, BitwiseXor=ops.bitwise_xor, BitwiseNot=ops.invert)

onnx.op("GreaterOrEqual")(lambda a, b: a >= b)
onnx.op("Reciprocal")(lambda x: 1 / x)
onnx.op("Erf", to=ops.erf)(lambda x: ops.erf(as_float(x)).astype(x.dtype))
onnx.op("Max", to=ops.maximum)(lambda first, *rest: reduce(ops.maximum, rest, first))
onnx.op("Min", to=ops.minimum)(lambda first, *rest: reduce(ops.minimum, rest, first))
onnx.op("Sum")(lambda first, *rest: reduce(ops.add, rest, first))
onnx.op("Mean")(lambda first, *rest: reduce(ops.add, rest, first) / (1 + len(rest)))
onnx.op("Mod")(lambda a, b, *, fmod=0: ops.truncate_mod(a, b) if fmod else ops.floor_mod(a, b))


def as_float(x: Value) -> Value:
    """For the functions that ONNX also allows on integers."""
    return x if dtypes.kind(x.dtype) == "f" else x.astype(dtypes.FLOAT64)


def _power(x: Value, y: Value) -> Value:
    """The exponent may have a dtype of its own."""
    kinds = dtypes.kind(x.dtype) + dtypes.kind(y.dtype)
    if x.dtype == y.dtype or (y.static is not None and _holds(x, y.static)):
        return x ** y.astype(x.dtype)
    common = dtypes.FLOAT64 if "f" in kinds else dtypes.INT64
    return (x.astype(common) ** y.astype(common)).astype(x.dtype)


def _holds(x: Value, numbers: dtypes.Array) -> bool:
    with np.errstate(all="ignore"):
        return np.array_equal(numbers.astype(x.dtype).astype(numbers.dtype), numbers)


def _binary(name: str, function: Callable[[Value, Value], Value], to: Op[Value] | None = None) -> None:
    to = function if isinstance(function, Op) else to
    onnx.op(name, since=7, to=to)(lambda a, b: function(a, b))

    @onnx.op(name, until=6, to=to)
    def along_axis(a: Value, b: Value, *, broadcast: int = 0, axis: int | None = None) -> Value:
        """`b` lies along the dimensions of `a` from `axis` on, and by default along its last ones."""
        check(broadcast or compatible(a.shape, b.shape), f"{a.type} and {b.type} differ, and broadcast is not set")
        if broadcast and axis is not None and b.type.size != 1:
            b = ops.expand_dims(b, range(b.rank, a.rank - normal_axis(axis, a.rank)))
        return function(a, b)


_binary("Add", ops.add)
_binary("Sub", ops.subtract)
_binary("Mul", ops.multiply)
_binary("Div", ops.divide)
_binary("Pow", _power, ops.power)
_binary("Equal", ops.equal)
_binary("Less", ops.less)
_binary("Greater", lambda a, b: a > b)
_binary("And", ops.bitwise_and)
_binary("Or", ops.bitwise_or)
_binary("Xor", ops.bitwise_xor)


@onnx.op("BitShift")
def bit_shift(x: Value, y: Value, *, direction: str) -> Value:
    check(direction in ("LEFT", "RIGHT"), f"direction must be LEFT or RIGHT, not {direction!r}")
    return ops.shift_left(x, y) if direction == "LEFT" else ops.shift_right(x, y)


@onnx.op("IsInf", to=ops.is_inf)
def is_inf(x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    found, x = ops.is_inf(x), x.astype(dtypes.widened(x.dtype))
    found = found if detect_negative else found & (x > 0)
    return found if detect_positive else found & (x < 0)


@onnx.op("Clip", since=11, to=ops.clip)
def clip(x: Value, low: Value | float | None = None, high: Value | float | None = None) -> Value:
    lowest, highest = dtypes.bounds(x.dtype)
    return ops.clip(x, lowest if low is None else low, highest if high is None else high)


onnx.op("Clip", until=10, to=ops.clip)(lambda x, *, min=None, max=None: clip(x, min, max))
