"""Arithmetic and logic, element by element."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from graphlift import ops
from graphlift.formats.stablehlo.tables import COMPOSITE, CUSTOM_CALL
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import BOOL, INT64
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Op, bit_width, truncate, widened
from graphlift_mappings.from_stablehlo.array.broadcasting import pointwise


def _declare(name: str, function: Callable[..., Value], domain: str = "") -> None:
    counterpart = function if isinstance(function, Op) else None
    stablehlo.op(name, domain=domain, to=counterpart)(lambda *inputs: pointwise(function, *inputs))


def _also_on_bool(arithmetic: Op[Value], logic: Op[Value]) -> Callable[[Value, Value], Value]:
    return lambda x, y: logic(x, y) if x.dtype == BOOL else arithmetic(x, y)


def _both(x: Value, y: Value) -> Value:
    """JAX starts a mask from one that lets everything through."""
    return y if x.dtype == BOOL and x.shape == () and x.entries() == (True,) else x & y


def _dividing(op: Op[Value], by_zero: Callable[[Value], Value | int]) -> Callable[[Value, Value], Value]:
    """An integer divided by zero is no error in XLA: the quotient has every bit set, and all of `x` remains."""

    def divide(x: Value, y: Value) -> Value:
        if dtypes.kind(y.dtype) not in dtypes.INTEGER or (y.static is not None and y.static.all()):
            return op(x, y)
        is_zero = ops.equal(y, 0)
        return ops.where(is_zero, by_zero(x), op(x, ops.where(is_zero, 1, y)))

    return divide


def _all_ones(x: Value) -> int:
    return -1 if dtypes.kind(x.dtype) == "i" else int(dtypes.bounds(x.dtype)[1])


def _round_half_away(x: Value) -> Value:
    whole = truncate(x)
    return ops.where(abs(x - whole) >= 0.5, whole + ops.sign(x), whole)


def _cube_root(x: Value) -> Value:
    return (ops.sign(widened(x)) * abs(widened(x)) ** (1 / 3)).astype(x.dtype)


def _shift_right(kind: str, x: Value, count: Value) -> Value:
    """Whether the sign is repeated is up to the op, and not to the dtype."""
    dtype = dtypes.as_dtype(f"{kind}{bit_width(x.dtype)}")
    return ops.shift_right(x.astype(dtype), count.astype(dtype)).astype(x.dtype)


def _bits(x: Value) -> Value:
    """Along a new last axis, from the lowest."""
    return ops.shift_right(x.astype(INT64)[..., None], np.arange(bit_width(x.dtype))) & 1


def _leading_zeros(x: Value) -> Value:
    length = ops.reduce_max(_bits(x) * np.arange(1, bit_width(x.dtype) + 1), [-1])
    return (bit_width(x.dtype) - length).astype(x.dtype)


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "abs": ops.absolute,
    "add": _also_on_bool(ops.add, ops.bitwise_or),
    "and": _both,
    "atan2": ops.atan2,
    "cbrt": _cube_root,
    "ceil": ops.ceil,
    "complex": ops.make_complex,
    "cosine": ops.cos,
    "count_leading_zeros": _leading_zeros,
    "divide": _dividing(ops.divide, _all_ones),
    "exponential": ops.exp,
    "exponential_minus_one": ops.expm1,
    "floor": ops.floor,
    "imag": lambda x: ops.imag(x) if x.dtype.kind == "c" else ops.fill(ops.shape(x), 0, dtype=x.dtype),
    "is_finite": lambda x: ~(ops.is_nan(x) | ops.is_inf(x)),
    "log": ops.log,
    "log_plus_one": ops.log1p,
    "logistic": ops.sigmoid,
    "maximum": _also_on_bool(ops.maximum, ops.bitwise_or),
    "minimum": _also_on_bool(ops.minimum, ops.bitwise_and),
    "multiply": _also_on_bool(ops.multiply, ops.bitwise_and),
    "negate": ops.negative,
    "not": ops.invert,
    "or": ops.bitwise_or,
    "popcnt": lambda x: ops.reduce_sum(_bits(x), [-1]).astype(x.dtype),
    "power": ops.power,
    "real": lambda x: ops.real(x) if x.dtype.kind == "c" else x,
    "remainder": _dividing(ops.truncate_mod, lambda x: x),
    "round_nearest_afz": _round_half_away,
    "round_nearest_even": ops.rint,
    "rsqrt": ops.rsqrt,
    "shift_left": ops.shift_left,
    "shift_right_arithmetic": partial(_shift_right, "int"),
    "shift_right_logical": partial(_shift_right, "uint"),
    "sign": ops.sign,
    "sine": ops.sin,
    "sqrt": ops.sqrt,
    "subtract": ops.subtract,
    "tan": ops.tan,
    "tanh": ops.tanh,
    "xor": ops.bitwise_xor,
}
for _name, _function in _FUNCTIONS.items():
    _declare(_name, _function)

# JAX first wrote these as custom calls, and now as composites.
for _op in (ops.acos, ops.acosh, ops.asin, ops.asinh, ops.atanh, ops.cosh, ops.erf, ops.sinh):
    _declare(f"chlo.{_op.name}", _op, COMPOSITE)
for _op in (ops.erf, ops.tan):
    _declare(f"mhlo.{_op.name}", _op, CUSTOM_CALL)
