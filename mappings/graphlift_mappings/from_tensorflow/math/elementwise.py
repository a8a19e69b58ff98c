"""Arithmetic, comparison, logic and the elementary and special functions."""

from __future__ import annotations

from functools import reduce

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import compatible, merge_shapes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import check, provided, sum_of, truncate, vector

tensorflow.same(Add=ops.add, AddV2=ops.add, Sub=ops.subtract, Mul=ops.multiply)
tensorflow.same(Div=ops.divide, RealDiv=ops.divide, DivNoNan=ops.divide_no_nan, FloorDiv=ops.floor_divide)
tensorflow.same(FloorMod=ops.floor_mod, Mod=ops.truncate_mod, TruncateMod=ops.truncate_mod)
tensorflow.same(Maximum=ops.maximum, Minimum=ops.minimum, Neg=ops.negative, Abs=ops.absolute, Sign=ops.sign)
tensorflow.same(Floor=ops.floor, Ceil=ops.ceil, Rint=ops.rint, Sqrt=ops.sqrt, Rsqrt=ops.rsqrt)
tensorflow.same(Exp=ops.exp, Expm1=ops.expm1, Log=ops.log, Log1p=ops.log1p)
tensorflow.same(Sin=ops.sin, Cos=ops.cos, Tan=ops.tan, Asin=ops.asin, Acos=ops.acos, Atan=ops.atan, Atan2=ops.atan2)
tensorflow.same(Sinh=ops.sinh, Cosh=ops.cosh, Tanh=ops.tanh, Asinh=ops.asinh, Acosh=ops.acosh, Atanh=ops.atanh)
tensorflow.same(Erf=ops.erf, Erfc=ops.erfc, Erfinv=ops.erfinv, Ndtri=ops.ndtri, Zeta=ops.zeta, Betainc=ops.betainc)
tensorflow.same(Lgamma=ops.lgamma, Digamma=ops.digamma, Polygamma=ops.polygamma, Igamma=ops.igamma, Igammac=ops.igammac)
tensorflow.same(Less=ops.less, LessEqual=ops.less_equal, IsNan=ops.is_nan, IsInf=ops.is_inf, SelectV2=ops.where)
tensorflow.same(LogicalAnd=ops.bitwise_and, LogicalOr=ops.bitwise_or, LogicalNot=ops.invert)
tensorflow.same(BitwiseAnd=ops.bitwise_and, BitwiseOr=ops.bitwise_or, BitwiseXor=ops.bitwise_xor, Invert=ops.invert)

tensorflow.op("Greater")(lambda x, y: x > y)
tensorflow.op("GreaterEqual")(lambda x, y: x >= y)
tensorflow.op("IsFinite")(lambda x: ~(ops.is_nan(x) | ops.is_inf(x)))
tensorflow.op("Square")(lambda x: x * x)
tensorflow.same(BesselI0e=ops.bessel_i0e, BesselI1e=ops.bessel_i1e)
tensorflow.op("Reciprocal", "Inv")(lambda x: ops.divide(1, x))
tensorflow.op("Round", to=ops.rint)(lambda x: ops.rint(x) if dtypes.kind(x.dtype) == "f" else x)
tensorflow.op("MulNoNan")(lambda x, y: ops.where(_spoils(y, x), 0, x) * y)
tensorflow.op("Xdivy")(lambda x, y: ops.where(ops.equal(x, 0), 0, x / ops.where(ops.equal(x, 0), 1, y)))
tensorflow.op("Xlogy")(lambda x, y: x * ops.log(ops.where(_spoils(x, ops.log(y)), 1, y)))
tensorflow.op("Xlog1py")(lambda x, y: x * ops.log1p(ops.where(_spoils(x, ops.log1p(y)), 0, y)))
tensorflow.op("ApproximateEqual")(lambda x, y, *, tolerance=1e-5: abs(x - y) < tolerance)


def _spoils(zero: Value, factor: Value) -> Value:
    """Where `zero * factor` would be NaN. Replacing `factor` only there keeps the gradient right elsewhere."""
    return ops.equal(zero, 0) & ~(abs(factor) < float("inf"))


@tensorflow.op("SquaredDifference")
def squared_difference(x: Value, y: Value) -> Value:
    difference = x - y
    return difference * (ops.conj(difference) if x.dtype.kind == "c" else difference)


@tensorflow.op("Pow", to=ops.power)
def power(x: Value, y: Value) -> Value:
    if dtypes.kind(y.dtype) == "i":
        y = provided(y, y >= 0, "integers cannot be raised to negative powers")
    return x**y


@tensorflow.op("TruncateDiv", to=ops.divide)
def truncate_divide(x: Value, y: Value) -> Value:
    return truncate(x / y) if dtypes.kind(x.dtype) == "f" else ops.divide(x, y)


@tensorflow.op("AddN", "AccumulateNV2", hints=["shape"])
def add_all(inputs: list[Value]) -> Value:
    if inputs[0].type.nest:
        return reduce(sum_of, inputs)
    reduce(merge_shapes, (x.shape for x in inputs))
    return reduce(ops.add, inputs)


@tensorflow.op("Equal", to=ops.equal)
def equal(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    """Python's `==` gives False for shapes that do not broadcast. If that only shows in a run, it is an error."""
    pairs = zip(reversed(x.shape or ()), reversed(y.shape or ()))
    clashes = any(isinstance(a, int) and isinstance(b, int) and a != b and 1 not in (a, b) for a, b in pairs)
    return ops.constant(False) if clashes and not incompatible_shape_error else ops.equal(x, y)


@tensorflow.op("NotEqual")
def not_equal(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    return ~equal(x, y, incompatible_shape_error=incompatible_shape_error)


@tensorflow.op("Select", to=ops.where)
def select(condition: Value, x: Value, y: Value) -> Value:
    """Unlike SelectV2, it does not broadcast, except that a vector condition picks rows."""
    dims = merge_shapes(x.shape, y.shape, "the shapes of the two choices")
    if condition.shape is None or dims is None:
        missing = ops.shape(ops.shape(x)) - ops.shape(ops.shape(condition))
        condition = ops.reshape(condition, vector(ops.shape(condition), ops.fill(missing, 1, dtype="int64")))
    elif condition.rank == 1 and len(dims) > 1:
        check(compatible(condition.shape, dims[:1]), f"{condition.type} cannot pick rows of {x.type}")
        condition = ops.expand_dims(condition, range(1, len(dims)))
    elif condition.rank:
        merge_shapes(condition.shape, dims, "the shapes of the condition and the choices")
    return ops.where(condition, x, y)


@tensorflow.op("ClipByValue", to=ops.clip)
def clip(x: Value, low: Value, high: Value) -> Value:
    return ops.clip(x, low, ops.maximum(high, low))  # where the bounds cross, TensorFlow gives the lower


def _shift_count(y: Value) -> Value:
    return ops.clip(y, 0, 8 * y.dtype.itemsize - 1)


tensorflow.op("LeftShift", to=ops.shift_left)(lambda x, y: ops.shift_left(x, _shift_count(y)))
tensorflow.op("RightShift", to=ops.shift_right)(lambda x, y: ops.shift_right(x, _shift_count(y)))
