"""Arithmetic, comparison and logic, element by element, with NumPy's broadcasting.

A complex op's gradient multiplies by the derivative itself, not by its conjugate, so one rule serves real and complex.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import ANY, BOOL, FLOAT, INEXACT, INTEGER, NUMBER, REAL
from graphlift.ir.graph import OPERATORS
from graphlift.ir.types import broadcast_shapes
from graphlift.ops.core.definition import Gradients, Op, Traits, check, composite, primitive, zero_gradient

Derivative = Callable[..., Gradients] | None
ResultType = Callable[[DType], DType]


def pointwise_rule(result: ResultType = lambda dtype: dtype) -> Callable[..., Type]:
    """The rule of an op whose inputs broadcast together, and whose dtype follows from the first's."""
    return lambda *inputs, **_: Type(
        result(inputs[0].dtype), broadcast_shapes(*(x.shape for x in inputs if x is not None))
    )


def elementwise(
    name: str,
    kernel: Callable[..., Any],
    kinds: str,
    gradient: Derivative = None,
    result: ResultType = np.dtype,
    doc: str = "",
    **traits: Any,
) -> Op[Value]:
    """An op whose inputs, the kernel's parameters, share a dtype and broadcast together."""
    inputs = kernel.__code__.co_varnames[: kernel.__code__.co_argcount]
    op: Op[Value] = Op(name, kernel, Traits(same=" ".join(inputs), kinds=kinds, pointwise=True, **traits))
    op.infer, op.differentiate, op.__doc__ = pointwise_rule(result), gradient, doc
    return op


def unary(
    name: str,
    function: Callable[..., Any],
    kinds: str,
    gradient: Derivative = None,
    result: ResultType = np.dtype,
    **traits: Any,
) -> Op[Value]:
    """An op of one input. `gradient(g, y, x)` gives x's from the result `y` and its gradient `g`."""
    return _calling(function, elementwise(name, lambda x: function(x), kinds, gradient, result, **traits))


def binary(
    name: str,
    function: Callable[..., Any],
    kinds: str,
    gradient: Derivative = None,
    result: ResultType = np.dtype,
    **traits: Any,
) -> Op[Value]:
    """An op of two inputs. `gradient(g, z, x, y)` gives both of theirs."""
    return _calling(function, elementwise(name, lambda x, y: function(x, y), kinds, gradient, result, **traits))


def _calling(function: Callable[..., Any], op: Op[Value]) -> Op[Value]:
    op.ufunc = function if isinstance(function, np.ufunc) else None
    return op


def comparison(name: str, function: Callable[..., Any], kinds: str, **traits: Any) -> Op[Value]:
    return binary(name, function, kinds, result=lambda _: BOOL, **traits)


def _by_nonzero(function: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Any]:
    """NumPy answers an integer division by zero with 0."""

    def checked(x: Array, y: Array) -> Any:
        if y.dtype.kind in INTEGER and x.size and not y.all():
            raise RunError("integer division by zero")
        return function(x, y)

    return checked


def _divide(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in INTEGER else x / y


def _floor_divide(x: Array, y: Array) -> Any:
    return x // y if x.dtype.kind in INTEGER else np.floor(x / y)


def _power(x: Array, y: Array) -> Any:
    if y.ndim == 0 and y == 3:  # GELU's cube: pow is many times slower
        return x * x * x
    if y.dtype.kind == "i" and (y < 0).any():  # NumPy refuses these; they round towards zero, as quotients do
        return np.where(y < 0, _by_nonzero(_divide)(np.ones_like(x), np.where(y < 0, x, 1)), x) ** np.abs(y)
    return np.power(x, y)


def _power_gradient(g: Value, z: Value, x: Value, y: Value) -> Gradients:
    has_logarithm = ~equal(x, 0) if x.dtype.kind == "c" else x > 0
    return g * y * x ** (y - 1), g * z * log(where(has_logarithm, x, 1))


def _absolute_gradient(g: Value, y: Value, x: Value) -> Value:
    return g.astype(x.dtype) * conj(sign(x)) if x.dtype.kind == "c" else g * sign(x)


def _sign_gradient(g: Value, y: Value, x: Value) -> Gradients:
    if x.dtype.kind != "c":
        return [None]
    return where(equal(x, 0), 0, (g - conj(g * y * y)) / (2 * absolute(x)).astype(x.dtype))


def _to_winner(x_wins: Value, g: Value) -> Gradients:
    return where(x_wins, g, 0), where(x_wins, 0, g)


add = binary("add", np.add, NUMBER + "s", lambda g, z, x, y: (g, g), commutes=True, doc="`x + y`, which joins strings.")
subtract = binary("subtract", np.subtract, NUMBER, lambda g, z, x, y: (g, -g), doc="`x - y`.")
multiply = binary("multiply", np.multiply, NUMBER, lambda g, z, x, y: (g * y, g * x), commutes=True, doc="`x * y`.")
divide = binary(
    "divide",
    _by_nonzero(_divide),
    NUMBER,
    lambda g, z, x, y: (g / y, -g * z / y),
    doc="`x / y`. Integers divide towards zero, as in C.",
)
floor_divide = binary(
    "floor_divide", _by_nonzero(_floor_divide), REAL, zero_gradient, steps="x y", doc="`x / y`, rounded down."
)
floor_mod = binary(
    "floor_mod",
    _by_nonzero(np.mod),
    REAL,
    lambda g, z, x, y: (g, -g * (x // y)),
    steps="x y",
    doc="The remainder with the sign of `y`.",
)
truncate_mod = binary(
    "truncate_mod",
    _by_nonzero(np.fmod),
    REAL,
    lambda g, z, x, y: (g, -g * rint((x - z) / y)),
    steps="x y",
    doc="The remainder with the sign of `x`.",
)
power = binary("power", _power, NUMBER, _power_gradient, doc="`x ** y`.")
maximum = binary(
    "maximum",
    np.maximum,
    REAL,
    lambda g, z, x, y: _to_winner(x >= y, g),
    commutes=True,
    doc="The larger of `x` and `y`, or NaN if either is.",
)
minimum = binary(
    "minimum",
    np.minimum,
    REAL,
    lambda g, z, x, y: _to_winner(x <= y, g),
    commutes=True,
    doc="The smaller of `x` and `y`, or NaN if either is.",
)

negative = unary("negative", np.negative, NUMBER, lambda g, y, x: -g, doc="`-x`.")
absolute = unary("absolute", np.abs, NUMBER, _absolute_gradient, dtypes.real_part, doc="The magnitude of `x`.")
sign = unary("sign", np.sign, NUMBER, _sign_gradient, steps="x", doc="`x / abs(x)`, and 0 at 0.")
conj: Op[Value] = unary("conj", np.conj, "c", lambda g, y, x: conj(g), doc="The complex conjugate.")
floor = unary("floor", np.floor, FLOAT, zero_gradient, steps="x", doc="`x` rounded down.")
ceil = unary("ceil", np.ceil, FLOAT, zero_gradient, steps="x", doc="`x` rounded up.")
rint: Op[Value] = unary("rint", np.rint, FLOAT, zero_gradient, steps="x", doc="`x` rounded, with halves to even.")
sqrt = unary("sqrt", np.sqrt, INEXACT, lambda g, y, x: g * 0.5 / y, doc="The square root.")
rsqrt = unary("rsqrt", lambda x: 1 / np.sqrt(x), INEXACT, lambda g, y, x: g * -0.5 * y * y * y, doc="`1 / sqrt(x)`.")
exp = unary("exp", np.exp, INEXACT, lambda g, y, x: g * y, doc="The exponential.")
log = unary("log", np.log, INEXACT, lambda g, y, x: g / x, doc="The natural logarithm.")
expm1 = unary("expm1", np.expm1, INEXACT, lambda g, y, x: g * exp(x), doc="`exp(x) - 1`, accurate near 0.")
log1p = unary("log1p", np.log1p, INEXACT, lambda g, y, x: g / (1 + x), doc="`log(1 + x)`, accurate near 0.")
sin = unary("sin", np.sin, INEXACT, lambda g, y, x: g * cos(x), doc="The sine of `x` radians.")
cos: Op[Value] = unary("cos", np.cos, INEXACT, lambda g, y, x: -g * sin(x), doc="The cosine of `x` radians.")
tanh = unary("tanh", np.tanh, INEXACT, lambda g, y, x: g * (1 - y * y), doc="The hyperbolic tangent.")

equal = comparison("equal", np.equal, ANY, commutes=True, doc="Whether `x` equals `y`.")
less = comparison("less", np.less, REAL, doc="`x < y`.")
less_equal = comparison("less_equal", np.less_equal, REAL, doc="`x <= y`.")
is_nan = unary("is_nan", np.isnan, FLOAT, result=lambda _: BOOL, steady=True, doc="Whether `x` is NaN.")
is_inf = unary("is_inf", np.isinf, FLOAT, result=lambda _: BOOL, doc="Whether `x` is infinite.")

bitwise_and = binary("bitwise_and", np.bitwise_and, "biu", commutes=True, doc="`x & y`: on bool, the logical and.")
bitwise_or = binary("bitwise_or", np.bitwise_or, "biu", commutes=True, doc="`x | y`: on bool, the logical or.")
bitwise_xor = binary("bitwise_xor", np.bitwise_xor, "biu", commutes=True, doc="`x ^ y`: on bool, whether they differ.")
invert = unary("invert", np.invert, "biu", doc="`~x`: on bool, the logical not.")
shift_left = binary(
    "shift_left", np.left_shift, INTEGER, doc="`x << y`. A count that is negative, or the width or more, gives 0."
)
shift_right = binary(
    "shift_right", np.right_shift, INTEGER, doc="`x >> y`. A negative or too large count shifts every bit out."
)

stop_gradient = unary("stop_gradient", lambda x: x, ANY, zero_gradient, doc="`x`, through which no gradient flows.")


@primitive(same="x y", pointwise=True, raw=True)
def where(condition: Array, x: Array, y: Array) -> Array:
    """`x` where `condition` holds, and `y` elsewhere."""
    return np.where(condition, x, y)


@where.rule
def _(condition: Value, x: Value, y: Value) -> Type:
    check(condition.dtype == BOOL, f"the condition must be bool, not {condition.type}")
    return Type(x.dtype, broadcast_shapes(condition.shape, x.shape, y.shape))


where.gradient(lambda g, z, condition, x, y: (None, *_to_winner(condition, g)))


@composite(same="x low high", kinds=REAL, pointwise=True)
def clip(x: Value, low: Value, high: Value) -> Value:
    """`x` limited to [low, high]; `high` where the bounds cross."""
    return minimum(maximum(x, low), high)


clip.kernel(lambda x, low, high: np.clip(x, low, high))


@composite(same="x y", kinds=NUMBER, pointwise=True, steps="y")
def divide_no_nan(x: Value, y: Value) -> Value:
    """`x / y`, and 0 where `y` is 0."""
    is_zero = equal(y, 0)
    return where(is_zero, 0, divide(x, where(is_zero, 1, y)))


def truncate(x: Value) -> Value:
    """`x` rounded towards zero."""
    return where(x < 0, ceil(x), floor(x))


@primitive(same="x", kinds="biufc", pointwise=True, raw=True)
def cast(x: Array, *, dtype: DType) -> Array:
    """`x` in another dtype. Floats become integers by truncation, and complex numbers lose their imaginary part."""
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        x = x.real
    return x.astype(dtypes.widened(x.dtype), copy=False).astype(dtype, copy=False)


@cast.rule
def _(x: Value, *, dtype: DType) -> Type:
    check(dtype != dtypes.STRING, "numbers are not cast to strings")
    return x.type.with_dtype(dtype)


cast.costs(lambda y, x, dtype: 0)
cast.gradient(lambda g, y, x, dtype: g.astype(x.dtype))
cast.knows(lambda x, dtype: x.partial if x.dtype.kind == "i" and dtype in (dtypes.INT32, dtypes.INT64) else None)


def widened(x: Value) -> Value:
    """`x` in the dtype that arithmetic on it is done in, for a composition that should round only once."""
    return x.astype(dtypes.widened(x.dtype))


def _true_divide(x: Any, y: Any) -> Value:
    quotient: Value = divide(x, y)
    check(dtypes.kind(quotient.dtype) in INEXACT, "/ is for floats: use //, or ops.divide to round towards zero")
    return quotient


OPERATORS.update({op.name: op for op in (add, subtract, multiply, floor_divide, floor_mod, power, negative, absolute)})
OPERATORS.update({op.name: op for op in (less, less_equal, bitwise_and, bitwise_or, bitwise_xor, invert, cast)})
OPERATORS.update(true_divide=_true_divide)
