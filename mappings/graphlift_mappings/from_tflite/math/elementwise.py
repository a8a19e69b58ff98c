"""Arithmetic, comparison, logic, the elementary functions, and changes of dtype."""

from __future__ import annotations

from functools import reduce

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import tflite
from graphlift.ops.helpers import Op
from graphlift_mappings.from_tflite.borrowing import borrow
from graphlift_mappings.from_tflite.nn.activations import activated

tflite.same(MAXIMUM=ops.maximum, MINIMUM=ops.minimum, FLOOR_DIV=ops.floor_divide, FLOOR_MOD=ops.floor_mod)
tflite.same(NEG=ops.negative, ABS=ops.absolute, SIGN=ops.sign, FLOOR=ops.floor, CEIL=ops.ceil, ROUND=ops.rint)
tflite.same(SQRT=ops.sqrt, RSQRT=ops.rsqrt, EXP=ops.exp, LOG=ops.log, SIN=ops.sin, COS=ops.cos, ATAN2=ops.atan2)
tflite.same(EQUAL=ops.equal, LESS=ops.less, LESS_EQUAL=ops.less_equal, SELECT_V2=ops.where)
tflite.same(LOGICAL_AND=ops.bitwise_and, LOGICAL_OR=ops.bitwise_or, LOGICAL_NOT=ops.invert, BITWISE_XOR=ops.bitwise_xor)
tflite.same(REAL=ops.real, IMAG=ops.imag, COMPLEX_ABS=ops.absolute)
borrow(POW="Pow", RIGHT_SHIFT="RightShift", SELECT="Select", SQUARED_DIFFERENCE="SquaredDifference")

tflite.op("NOT_EQUAL")(lambda x, y: ~ops.equal(x, y))
tflite.op("GREATER")(lambda x, y: x > y)
tflite.op("GREATER_EQUAL")(lambda x, y: x >= y)
tflite.op("SQUARE")(lambda x: x * x)
tflite.op("ADD_N")(lambda first, *others: reduce(ops.add, others, first))


def _arithmetic(name: str, op: Op[Value]) -> None:
    @tflite.op(name, to=op, hints=["pot_scale_int16"])
    def row(x: Value, y: Value, *, fused_activation_function: str) -> Value:
        return activated(op(x, y), fused_activation_function)


_arithmetic("ADD", ops.add)
_arithmetic("SUB", ops.subtract)
_arithmetic("MUL", ops.multiply)
_arithmetic("DIV", ops.divide)


@tflite.op("CAST", to=ops.cast, hints=["in_data_type", "out_data_type"])
def cast(x: Value, *, result_dtype: DType) -> Value:
    is_real_part = dtypes.kind(x.dtype) == "c" and dtypes.kind(result_dtype) != "c"
    return (ops.real(x) if is_real_part else x).astype(result_dtype)


@tflite.op("BITCAST", to=ops.bitcast)
def bitcast(x: Value, *, result_dtype: DType) -> Value:
    return x if x.dtype == result_dtype else ops.bitcast(x, dtype=result_dtype)
