"""The elementary functions, with accurate formulas for those that ONNX or, in float64, ONNX Runtime lacks."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, widened

Formula = Callable[..., Value]
_HUGE = 1e150  # its square is still finite


def formula(op: Op[Value], name: str | None = None) -> Callable[[Formula], None]:
    """Declare a row that writes the node `name` where that runs, and the formula, on widened inputs, elsewhere."""

    def declare(function: Formula) -> None:
        @to_onnx.op(op, to=name)
        def row(*inputs: Value) -> Value:
            if (dtype := inputs[0].dtype).kind == "c":
                raise UnsupportedError("ONNX has no arithmetic on complex numbers")
            if name and to_onnx.runs(name, dtypes.widened(dtype)):
                return to_onnx.node(name, *inputs)
            return function(*map(widened, inputs)).astype(dtype)

    return declare


formula(ops.tan, "Tan")(lambda x: ops.sin(x) / ops.cos(x))
formula(ops.asin, "Asin")(lambda x: ops.atan(x / ops.sqrt((1 - x) * (1 + x))))
formula(ops.acos, "Acos")(lambda x: 2 * ops.atan(ops.sqrt((1 - x) / (1 + x))))
formula(ops.sinh, "Sinh")(lambda x: ops.tanh(x) * ops.cosh(x))
formula(ops.atanh, "Atanh")(lambda x: (ops.log1p(x) - ops.log1p(-x)) / 2)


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


@formula(ops.atan, "Atan")
def _(x: Value) -> Value:
    """The float32 angle, plus the tangent of what it is off by."""
    rough, x = ops.atan(x.astype(dtypes.FLOAT32)).astype(x.dtype), ops.clip(x, -_HUGE, _HUGE)
    sine, cosine = ops.sin(rough), ops.cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


def _has_sign_bit(x: Value) -> Value:
    return x + 1 / x < 0


@formula(ops.atan2)
def _(rise: Value, run: Value) -> Value:
    is_left, is_down = _has_sign_bit(run), _has_sign_bit(rise)
    slope = ops.where(ops.is_inf(rise) & ops.is_inf(run), 1, abs(rise / run))
    angle = ops.atan(ops.where(ops.equal(rise, 0) & ops.equal(run, 0), 0, slope))
    angle = ops.where(is_left, math.pi - angle, angle)
    return ops.where(is_down, -angle, angle)


@formula(ops.cosh, "Cosh")
def _(x: Value) -> Value:
    root = ops.exp(abs(x) / 2)  # exp(x) overflows a little before cosh(x) does
    return root / 2 * root + 0.5 / root / root


@formula(ops.asinh, "Asinh")
def _(x: Value) -> Value:
    size = abs(x)
    usual = ops.log1p(size + x * x / (1 + ops.sqrt(1 + x * x)))
    return ops.sign(x) * ops.where(size > _HUGE, ops.log(size) + math.log(2), usual)


@formula(ops.acosh, "Acosh")
def _(x: Value) -> Value:
    return ops.where(x > _HUGE, ops.log(x) + math.log(2), ops.log1p(x - 1 + ops.sqrt(x - 1) * ops.sqrt(x + 1)))
