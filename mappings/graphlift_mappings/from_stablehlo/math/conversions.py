"""Changes of dtype and of precision."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import bit_width, check, widened
from graphlift_mappings.from_stablehlo.array.broadcasting import pointwise


def converted(x: Value, dtype: DType) -> Value:
    """As an integer, a float that is out of range becomes the nearest bound in XLA, and NaN becomes 0."""
    if dtypes.kind(x.dtype) not in dtypes.INEXACT or dtypes.kind(dtype) not in dtypes.INTEGER:
        return x.astype(dtype)
    x, (low, high) = widened(ops.real(x) if x.dtype.kind == "c" else x), dtypes.bounds(dtype)
    inside = ops.where(ops.is_nan(x), 0, x)
    if int(x.dtype.type(high)) == high:
        return ops.clip(inside, low, high).astype(dtype)
    beyond = x.dtype.type(high)  # which was rounded up
    return ops.where(x >= beyond, high, ops.clip(inside, low, np.nextafter(beyond, x.dtype.type(0))).astype(dtype))


@stablehlo.op("convert", to=ops.cast)
def convert(x: Value, *, result: Type) -> Value:
    return pointwise(lambda x: converted(x, result.dtype), x)


@stablehlo.op("bitcast_convert", to=ops.bitcast)
def bitcast_convert(x: Value, *, result: Type) -> Value:
    return x if x.dtype == result.dtype else ops.bitcast(x, dtype=result.dtype)


@stablehlo.op("reduce_precision")
def reduce_precision(x: Value, *, exponent_bits: int, mantissa_bits: int) -> Value:
    """`x` rounded to the nearest float of that many bits. What is too small to be a normal one becomes 0."""
    check(exponent_bits > 0 and mantissa_bits >= 0, f"no float has {exponent_bits} and {mantissa_bits} bits")
    y = widened(x)
    own = np.finfo(y.dtype)
    if (dropped := own.nmant - mantissa_bits) > 0:
        bits = ops.bitcast(y, dtype=np.dtype(f"u{y.dtype.itemsize}"))
        bits = bits + (ops.shift_right(bits, dropped) & 1) + (2 ** (dropped - 1) - 1)  # a tie goes to the even one
        y = ops.bitcast(bits & (2 ** bit_width(y.dtype) - 2**dropped), dtype=y.dtype)
    if exponent_bits < (5 if x.dtype == np.float16 else own.nexp):
        greatest = 2 ** (exponent_bits - 1) - 1
        y = ops.where(abs(y) >= 2.0 ** (greatest + 1), y * np.inf, y)
        y = ops.where(abs(y) < 2.0 ** (1 - greatest), y * 0, y)
    return ops.where(ops.is_nan(x), x, y.astype(x.dtype))
