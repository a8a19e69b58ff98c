"""Changes of dtype, and the parts of complex numbers."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import check, vector

tensorflow.same(Complex=ops.make_complex, Real=ops.real, Imag=ops.imag, Angle=ops.angle, Conj=ops.conj)
tensorflow.same(ComplexAbs=ops.absolute)
tensorflow.op("Bitcast", to=ops.bitcast)(lambda x, *, type: x if x.dtype == type else ops.bitcast(x, dtype=type))

_MANTISSA_BITS = {"float64": 52, "float32": 23, "float16": 10, "bfloat16": 7, "float8_e4m3fn": 3, "float8_e5m2": 2}


def _truncated(x: Value, dtype: DType) -> Value:
    """`x` without the bits of its mantissa that `dtype` has no room for."""
    if x.dtype.kind == "c":
        return ops.make_complex(_truncated(ops.real(x), dtype), _truncated(ops.imag(x), dtype))
    spare = _MANTISSA_BITS[x.dtype.name] - _MANTISSA_BITS[dtypes.real_part(dtype).name]
    if spare <= 0:
        return x
    exact = ops.stop_gradient(x)
    cut = ops.bitcast(ops.bitcast(exact, dtype=f"i{x.dtype.itemsize}") & -(2**spare), dtype=x.dtype)
    return ops.where(ops.is_nan(x) | ops.is_inf(x), x, x - (exact - cut))  # the gradient is the plain cast's


@tensorflow.op("Cast", to=ops.cast)
def cast(x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    is_always_rounded = DstT.name == "bfloat16" and x.dtype != np.float32
    if Truncate and dtypes.kind(x.dtype) in "fc" and dtypes.kind(DstT) in "fc" and not is_always_rounded:
        x = _truncated(x, DstT)
    return (ops.real(x) if x.dtype.kind == "c" and DstT == BOOL else x).astype(DstT)


@tensorflow.op("CompareAndBitpack")
def compare_and_bitpack(x: Value, threshold: Value) -> Value:
    """Eight comparisons to a byte, the first in its highest bit. Bools are packed as they are."""
    check(threshold.shape in ((), None), f"the threshold must be a scalar, not {threshold.type}")
    bits = (x if x.dtype == BOOL else x > threshold).astype(INT32)
    groups = ops.reshape(bits, vector(ops.shape(x)[:-1], ops.shape(x)[-1] // 8, 8))
    return ops.reduce_sum(groups * [128, 64, 32, 16, 8, 4, 2, 1], [-1]).astype(np.uint8)


@tensorflow.op("PopulationCount")
def population_count(x: Value) -> Value:
    bits = ops.shift_right(x.astype(INT64)[..., None], list(range(8 * x.dtype.itemsize))) & 1
    return ops.reduce_sum(bits, [-1]).astype(np.uint8)
