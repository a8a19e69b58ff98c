"""Arithmetic, comparison and logic: Keras 3's operations, and the TensorFlow functions of Keras 2's op layers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ops.helpers import check, truncate
from graphlift_mappings.from_keras.common import alike, as_bool, as_float, as_tensor, operation, promoted, tf_function

Function = Callable[..., Value]


def _is_finite(x: Value) -> Value:
    return ~(ops.is_nan(x) | ops.is_inf(x))


def _in_floats(function: Function) -> Function:
    return lambda *operands: function(*map(as_float, operands))


def _in_bools(function: Function) -> Function:
    return lambda *operands: function(*map(as_bool, operands))


def _keeping_integers(function: Function) -> Function:
    return lambda x: function(x) if dtypes.kind(x.dtype) == "f" else x


def _divide(x: Value, y: Value) -> Value:
    """TensorFlow's, which divides 32-bit integers in float64."""
    if dtypes.kind(x.dtype) not in "iu":
        return x / y
    dtype = dtypes.FLOAT64 if x.dtype.itemsize > 2 else dtypes.FLOAT32
    return x.astype(dtype) / y.astype(dtype)


# Keras 3's classes, TensorFlow's functions, and what they compute.
_UNARY: list[tuple[str, str, Function]] = [
    ("Abs Absolute", "math.abs", ops.absolute),
    ("Fabs", "", _in_floats(ops.absolute)),
    ("Negative", "math.negative", ops.negative),
    ("Sign", "math.sign", ops.sign),
    ("Square", "math.square", lambda x: x * x),
    ("Reciprocal", "math.reciprocal", _in_floats(lambda x: 1 / x)),
    ("Floor", "math.floor", _in_floats(ops.floor)),
    ("Ceil", "math.ceil", _in_floats(ops.ceil)),
    ("Trunc", "", _keeping_integers(truncate)),
    ("", "math.round math.rint", _keeping_integers(ops.rint)),
    ("Exp2", "", _in_floats(lambda x: 2.0**x)),
    ("Log2", "", _in_floats(lambda x: ops.log(x) / math.log(2))),
    ("Log10", "", _in_floats(lambda x: ops.log(x) / math.log(10))),
    ("Cbrt", "", _in_floats(lambda x: ops.sign(x) * abs(x) ** (1 / 3))),
    ("Deg2rad", "", _in_floats(lambda x: x * (math.pi / 180))),
    ("Rad2deg", "", _in_floats(lambda x: x * (180 / math.pi))),
    ("Isnan", "math.is_nan", _in_floats(ops.is_nan)),
    ("Isinf", "math.is_inf", _in_floats(ops.is_inf)),
    ("Isfinite", "math.is_finite", _in_floats(_is_finite)),
    ("LogicalNot", "math.logical_not", _in_bools(ops.invert)),
    ("BitwiseInvert BitwiseNot", "bitwise.invert __operators__.invert", ops.invert),
    ("Copy", "identity", lambda x: x),
    ("StopGradient", "stop_gradient", ops.stop_gradient),
    ("Real", "math.real", lambda x: ops.real(x) if x.dtype.kind == "c" else x),
    ("Imag", "math.imag", lambda x: ops.imag(x) if x.dtype.kind == "c" else x * 0),
]
for _name in "exp expm1 log log1p sqrt rsqrt sin cos tan sinh cosh tanh erf erfc erfinv lgamma".split():  # noqa: SIM905
    _UNARY.append((_name.capitalize(), f"math.{_name}", _in_floats(getattr(ops, _name))))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _UNARY.append((f"Arc{_name}", f"math.a{_name}", _in_floats(getattr(ops, f"a{_name}"))))

_BINARY: list[tuple[str, str, Function]] = [
    ("Add", "math.add __operators__.add", ops.add),
    ("Subtract", "math.subtract", ops.subtract),
    ("Multiply", "math.multiply", ops.multiply),
    ("Divide TrueDivide", "", _in_floats(ops.divide)),
    ("", "math.divide math.truediv realdiv", _divide),
    ("DivideNoNan", "math.divide_no_nan", _in_floats(ops.divide_no_nan)),
    ("FloorDivide", "math.floordiv compat.v1.floor_div", ops.floor_divide),
    ("Mod", "math.floormod", ops.floor_mod),
    ("Fmod", "", ops.truncate_mod),
    ("Power", "math.pow", ops.power),
    ("Maximum", "math.maximum", ops.maximum),
    ("Minimum", "math.minimum", ops.minimum),
    ("", "math.squared_difference", lambda x, y: (x - y) * (x - y)),
    ("Arctan2", "", _in_floats(ops.atan2)),
    ("Hypot", "", _in_floats(lambda x, y: ops.sqrt(x * x + y * y))),
    ("Logaddexp", "", _in_floats(lambda x, y: ops.maximum(x, y) + ops.log1p(ops.exp(-abs(x - y))))),
    ("Equal", "math.equal", ops.equal),
    ("NotEqual", "math.not_equal", lambda x, y: ~ops.equal(x, y)),
    ("Less", "math.less", ops.less),
    ("LessEqual", "math.less_equal", ops.less_equal),
    ("Greater", "math.greater", operator.gt),
    ("GreaterEqual", "math.greater_equal", operator.ge),
    ("LogicalAnd", "math.logical_and", _in_bools(ops.bitwise_and)),
    ("LogicalOr", "math.logical_or", _in_bools(ops.bitwise_or)),
    ("LogicalXor", "", _in_bools(ops.bitwise_xor)),
    ("BitwiseAnd", "bitwise.bitwise_and", ops.bitwise_and),
    ("BitwiseOr", "bitwise.bitwise_or", ops.bitwise_or),
    ("BitwiseXor", "bitwise.bitwise_xor", ops.bitwise_xor),
]


def _declare(classes: str, functions: str, function: Function, is_binary: bool) -> None:
    if is_binary:
        operation(*classes.split())(lambda x1, x2: function(*promoted(x1, x2)))
        tf_function(*functions.split())(lambda x, y: function(*alike(x, y)))
    else:
        operation(*classes.split())(tf_function(*functions.split())(lambda x: function(as_tensor(x))))


for _entry in _UNARY:
    _declare(*_entry, is_binary=False)
for _entry in _BINARY:
    _declare(*_entry, is_binary=True)

tf_function("__operators__.eq")(lambda x, other: ops.equal(*alike(x, other)))
tf_function("__operators__.ne")(lambda x, other: ~ops.equal(*alike(x, other)))
tf_function("math.atan2", to=ops.atan2)(lambda y, x: ops.atan2(*alike(y, x)))
tf_function("math.add_n")(lambda inputs: reduce(ops.add, alike(*inputs)))
tf_function("math.scalar_mul", "compat.v1.math.scalar_mul")(lambda scalar, x: ops.multiply(*alike(scalar, x)))
tf_function("dtypes.complex")(lambda real, imag: ops.make_complex(*alike(real, imag)))


@operation("Cast", "ConvertToTensor", "Array", to=ops.cast, hints=["sparse", "ragged"])
@tf_function("cast", "convert_to_tensor", to=ops.cast)
def cast(x: Any, dtype: str | None = None) -> Value:
    return as_tensor(x) if dtype is None else as_tensor(x).astype(dtypes.as_dtype(dtype))


@operation("Clip", to=ops.clip)
def clip(x: Value, *, x_min: Any, x_max: Any) -> Value:
    x = x if x_min is None else ops.maximum(x, as_tensor(x_min, x.dtype))
    return x if x_max is None else ops.minimum(x, as_tensor(x_max, x.dtype))


@tf_function("clip_by_value", to=ops.clip)
def clip_by_value(x: Value, clip_value_min: Any, clip_value_max: Any) -> Value:
    return ops.clip(*alike(x, clip_value_min, clip_value_max))


@operation("Round", to=ops.rint)
def round_to(x: Value, *, decimals: int = 0) -> Value:
    if decimals == 0:
        return _keeping_integers(ops.rint)(x)
    factor = 10.0**decimals
    return (ops.rint(as_float(x) * factor) / factor).astype(x.dtype)


@operation("NanToNum")
def nan_to_num(x: Value, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Value:
    least, most = dtypes.bounds(x.dtype)
    bounded = ops.where(
        x > 0, ops.constant(most if posinf is None else posinf, x.dtype), least if neginf is None else neginf
    )
    return ops.where(ops.is_nan(x), nan, ops.where(ops.is_inf(x), bounded, x))


@operation("Where", to=ops.where)
def where(condition: Any, x1: Any = None, x2: Any = None) -> Value:
    check(x1 is not None and x2 is not None, "only the form with two choices is supported")
    return ops.where(as_bool(condition), *promoted(x1, x2))


@tf_function("where", to=ops.where)
def tf_where(condition: Any, x: Any = None, y: Any = None) -> Value:
    return ops.nonzero(as_tensor(condition)) if x is None else ops.where(as_tensor(condition), *alike(x, y))
