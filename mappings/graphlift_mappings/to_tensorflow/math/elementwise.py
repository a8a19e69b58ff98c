"""Arithmetic, comparison, logic and the elementary and special functions."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32, INT64, STRING
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Op

node, same = to_tensorflow.node, to_tensorflow.same

_ADDING = (ops.add, ops.subtract, ops.negative, ops.maximum, ops.minimum, ops.divide, ops.floor_divide)
_MOST_STEPS, _SMALL = 32, 1 << 16

same(Sub=ops.subtract)
same(Maximum=ops.maximum, Minimum=ops.minimum, Neg=ops.negative, Sign=ops.sign, DivNoNan=ops.divide_no_nan)
same(Floor=ops.floor, Ceil=ops.ceil, Round=ops.rint, Sqrt=ops.sqrt, Rsqrt=ops.rsqrt, TruncateMod=ops.truncate_mod)
same(Exp=ops.exp, Expm1=ops.expm1, Log=ops.log, Log1p=ops.log1p)
same(Sin=ops.sin, Cos=ops.cos, Tan=ops.tan, Asin=ops.asin, Acos=ops.acos, Atan=ops.atan, Atan2=ops.atan2)
same(Sinh=ops.sinh, Cosh=ops.cosh, Tanh=ops.tanh, Asinh=ops.asinh, Acosh=ops.acosh, Atanh=ops.atanh)
same(Erf=ops.erf, Erfc=ops.erfc, Erfinv=ops.erfinv, Ndtri=ops.ndtri, Zeta=ops.zeta, Betainc=ops.betainc)
same(Lgamma=ops.lgamma, Digamma=ops.digamma, Polygamma=ops.polygamma, Igamma=ops.igamma, Igammac=ops.igammac)
same(Equal=ops.equal, Less=ops.less, LessEqual=ops.less_equal, IsNan=ops.is_nan, IsInf=ops.is_inf)
same(BesselI0e=ops.bessel_i0e, BesselI1e=ops.bessel_i1e)
same(SelectV2=ops.where, StopGradient=ops.stop_gradient)

to_tensorflow.op(ops.floor_divide, to="FloorDiv")(lambda x, y: _divided("FloorDiv", x, y))
to_tensorflow.op(ops.floor_mod, to="FloorMod")(lambda x, y: _divided("FloorMod", x, y))
to_tensorflow.op(ops.multiply, to="Mul")(lambda x, y: node("Mul", _unfused(x, y), _unfused(y, x)))


@to_tensorflow.op(ops.add, to="AddV2")
def add(x: Value, y: Value) -> Value:
    return node("Add", x, y) if x.dtype == STRING else node("AddV2", _past_its_bias(x, y), _past_its_bias(y, x))


def _past_its_bias(x: Value, shift: Value) -> Value:
    """TensorFlow's optimiser swaps a bias with a constant that is the same for all channels, and then fails."""
    may_have_bias = x.node and x.node.op in (ops.conv, ops.conv_transpose, ops.gemm, ops.bias_add)
    is_swapped = shift.is_constant and shift.rank > 1 and shift.dims[-1] == 1
    return node("Snapshot", x) if may_have_bias and is_swapped else x


@to_tensorflow.op(ops.divide, to="RealDiv")
def divide(x: Value, y: Value) -> Value:
    return _divided("Div", x, y) if x.dtype.kind in "iu" else node("RealDiv", _unfused(x, y), y)


def _unfused(x: Value, scale: Value) -> Value:
    """TensorFlow's optimiser would fuse a scale that was left on purpose, and can abort if there are two."""
    is_bare_convolution = x.node and x.node.op is ops.conv and x.node.inputs[2] is None
    return node("Snapshot", x) if is_bare_convolution and scale.is_constant else x


def _divided(name: str, x: Value, y: Value) -> Value:
    """TensorFlow Lite does not divide int64, which is what ONNX computes an image's sizes in."""
    if x.dtype == INT64 and _is_image_size(x) and _is_image_size(y):
        return node(name, x.astype(INT32), y.astype(INT32)).astype(INT64)
    return node(name, x, y)


def _is_image_size(x: Value) -> bool:
    """Whether a few steps that don't multiply make `x` of small numbers and the dimensions of images."""
    pending = [x]
    for _ in range(_MOST_STEPS):
        value = pending.pop()
        if value.static is not None:
            if value.static.dtype.kind != "i" or ((value.static < -_SMALL) | (value.static > _SMALL)).any():
                return False
        elif value.node and (value.node.op.traits.moves or value.node.op in _ADDING):
            pending += [y for i, y in enumerate(value.node.inputs) if y is not None and value.node.op.is_data(i)]
        elif not (value.node and value.node.op is ops.shape and len(value.node.operands[0].shape or ()) > 2):
            return False
        if not pending:
            return True
    return False


@to_tensorflow.op(ops.power, to="Pow")
def power(x: Value, y: Value) -> Value:
    """TensorFlow refuses negative powers of integers."""
    if dtypes.kind(x.dtype) != "i" or (y.static is not None and (y.static >= 0).all()):
        return node("Pow", x, y)
    return ops.where((y < 0) & ~ops.equal(abs(x), 1), 0, node("Pow", x, abs(y)))


@to_tensorflow.op(ops.absolute, to="Abs")
def absolute(x: Value) -> Value:
    if x.dtype.kind == "u":
        return x
    return node("ComplexAbs" if x.dtype.kind == "c" else "Abs", x, like=Type(dtypes.real_part(x.dtype)))


def _logic(op: Op[Value], on_bool: str, on_integers: str) -> None:
    to_tensorflow.op(op, to=on_integers)(lambda x, *y: node(on_bool if x.dtype == BOOL else on_integers, x, *y))


_logic(ops.bitwise_and, "LogicalAnd", "BitwiseAnd")
_logic(ops.bitwise_or, "LogicalOr", "BitwiseOr")
_logic(ops.bitwise_xor, "NotEqual", "BitwiseXor")


@to_tensorflow.op(ops.invert, to="LogicalNot")
def invert(x: Value) -> Value:
    """TensorFlow's optimiser rewrites `not a < b` as `a >= b`, which is wrong for NaN."""
    if x.node and x.node.op in (ops.less, ops.less_equal) and dtypes.kind(x.node.operands[0].dtype) == "f":
        return ops.equal(x, False)
    return node("LogicalNot" if x.dtype == dtypes.BOOL else "Invert", x)


def _shift(op: Op[Value], name: str) -> None:
    @to_tensorflow.op(op, to=name)
    def shift(x: Value, y: Value) -> Value:
        """TensorFlow limits the count to the width less one, so a count beyond that takes a second step."""
        last = 8 * x.dtype.itemsize - 1
        is_beyond = (y < 0) | (y > last)
        return node(name, node(name, x, ops.where(is_beyond, last, y)), is_beyond.astype(x.dtype))


_shift(ops.shift_left, "LeftShift")
_shift(ops.shift_right, "RightShift")


@to_tensorflow.op(ops.clip)
def clip(x: Value, low: Value, high: Value) -> Any:
    bounds = [bound.static.item() for bound in (low, high) if bound.static is not None and bound.shape == ()]
    return ops.relu6(x) if bounds == [0, 6] else NotImplemented
