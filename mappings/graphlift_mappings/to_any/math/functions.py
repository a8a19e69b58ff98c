"""The elementary functions, by formulas that stay accurate over their whole range."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value, dtypes
from graphlift.ir.tracing import as_values
from graphlift.mapping.export import exporting, to_any
from graphlift.ops.helpers import Op, widened

Formula = Callable[..., Any]


def formula(op: Op[Any], precise: bool = False) -> Callable[[Formula], None]:
    """Declare a row for real floats. They are widened to 32 bits or, if `precise`, to the target's widest float."""

    def declare(function: Formula) -> None:
        @to_any.op(op)
        def row(*inputs: Value, **attrs: Any) -> Any:
            dtype, table = inputs[0].dtype, exporting.get()
            if dtype.kind == "c":
                raise UnsupportedError(f"{table.target} has no {op.name} for complex numbers")
            found = function(*(x.astype(table.widest_float) if precise else widened(x) for x in inputs), **attrs)
            if found is NotImplemented:
                return found
            return [y.astype(dtype) if y.dtype.kind == "f" else y for y in as_values(found)]

    return declare


def _huge(x: Value) -> float:
    """A large number whose square is still finite in the dtype of `x`."""
    return math.sqrt(np.finfo(x.dtype).max) / 4


formula(ops.tan)(lambda x: ops.sin(x) / ops.cos(x))
formula(ops.asin)(lambda x: ops.atan(x / ops.sqrt((1 - x) * (1 + x))))
formula(ops.acos)(lambda x: 2 * ops.atan(ops.sqrt((1 - x) / (1 + x))))
formula(ops.sinh)(lambda x: ops.tanh(x) * ops.cosh(x))
formula(ops.atanh)(lambda x: (ops.log1p(x) - ops.log1p(-x)) / 2)


@formula(ops.cos)
def _(x: Value) -> Value:
    """The first formula is accurate near the zeros of the cosine, and the second everywhere else."""
    sine, half = ops.sin(x), ops.sin(x / 2)
    return ops.where((abs(sine) > 0.5) & (abs(x) < _huge(x)), ops.sin(2 * x) / (2 * sine), 1 - 2 * half * half)


@formula(ops.expm1)
def _(x: Value) -> Value:
    """The rounding error of `exp(x)` cancels between `exp(x) - 1` and its logarithm."""
    power = ops.exp(x)
    return ops.where(ops.equal(power, 1), x, (power - 1) * ops.where(abs(x) < 1, x / ops.log(power), 1))


@formula(ops.log1p)
def _(x: Value) -> Value:
    """The rounding error of `1 + x` cancels in the same way."""
    total = 1 + x
    return ops.where(ops.equal(total, 1), x, ops.log(total) * ops.where(abs(x) < 1, x / (total - 1), 1))


@formula(ops.atan)
def _(x: Value) -> Any:
    """For float64: the float32 angle, plus the tangent of what it is off by."""
    if x.dtype != dtypes.FLOAT64:
        return NotImplemented
    rough, x = ops.atan(x.astype(dtypes.FLOAT32)).astype(x.dtype), ops.clip(x, -_huge(x), _huge(x))
    sine, cosine = ops.sin(rough), ops.cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


def has_sign_bit(x: Value) -> Value:
    return x + 1 / x < 0


@formula(ops.atan2)
def _(rise: Value, run: Value) -> Value:
    is_left, is_down = has_sign_bit(run), has_sign_bit(rise)
    slope = ops.where(ops.is_inf(rise) & ops.is_inf(run), 1, abs(rise / run))
    angle = ops.atan(ops.where(ops.equal(rise, 0) & ops.equal(run, 0), 0, slope))
    angle = ops.where(is_left, math.pi - angle, angle)
    return ops.where(is_down, -angle, angle)


@formula(ops.cosh)
def _(x: Value) -> Value:
    root = ops.exp(abs(x) / 2)  # exp(x) overflows a little before cosh(x) does
    return root / 2 * root + 0.5 / root / root


@formula(ops.asinh)
def _(x: Value) -> Value:
    size = abs(x)
    usual = ops.log1p(size + x * x / (1 + ops.sqrt(1 + x * x)))
    return ops.sign(x) * ops.where(size > _huge(x), ops.log(size) + math.log(2), usual)


@formula(ops.acosh)
def _(x: Value) -> Value:
    return ops.where(x > _huge(x), ops.log(x) + math.log(2), ops.log1p(x - 1 + ops.sqrt(x - 1) * ops.sqrt(x + 1)))
