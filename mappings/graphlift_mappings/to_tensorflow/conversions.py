"""Changes of dtype, and the parts of complex numbers."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import BOOL
from graphlift.mapping import to_tensorflow

to_tensorflow.same(Complex=ops.make_complex, Real=ops.real, Imag=ops.imag, Conj=ops.conj)


@to_tensorflow.op(ops.cast, to="Cast")
def cast(x: Value, *, dtype: DType) -> Value:
    if x.dtype.kind == "c" and dtype == BOOL:  # Cast would look at the real part alone
        return ~ops.equal(x, 0)
    return to_tensorflow.node("Cast", x, like=Type(dtype))


@to_tensorflow.op(ops.bitcast, to="Bitcast")
def bitcast(x: Value, *, dtype: DType) -> Value:
    if x.dtype == BOOL:
        return ops.bitcast(x.astype("uint8"), dtype=dtype)
    if dtype == BOOL:
        return ops.bitcast(x, dtype="uint8").astype(BOOL)
    return to_tensorflow.node("Bitcast", x, like=Type(dtype))
