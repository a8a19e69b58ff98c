"""Changes of dtype, and the parts of complex numbers."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import BOOL
from graphlift.mapping import to_tensorflow

to_tensorflow.same(Complex=ops.make_complex, Real=ops.real, Imag=ops.imag, Conj=ops.conj)

_WITHOUT_CAST = ("int2", "uint2", "float4", "float6_", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0")


@to_tensorflow.op(ops.cast, to="Cast")
def cast(x: Value, *, dtype: DType) -> Value:
    if x.dtype.kind == "c" and dtype == BOOL:  # Cast would look at the real part alone
        return ~ops.equal(x, 0)
    names = {x.dtype.name, dtype.name}
    if lacking := [name for name in sorted(names) if name.startswith(_WITHOUT_CAST)]:
        raise UnsupportedError(f"TensorFlow has no Cast for {lacking[0]}")
    # It casts 4-bit integers only to and from other integers, and makes 8-bit floats only from floats.
    if names & {"int4", "uint4"} and "int32" not in names:
        return x.astype("int32").astype(dtype)
    if dtype.name.startswith("float8") and x.dtype.kind != "f":
        return x.astype("float32").astype(dtype)
    return to_tensorflow.node("Cast", x, like=Type(dtype))


@to_tensorflow.op(ops.bitcast, to="Bitcast")
def bitcast(x: Value, *, dtype: DType) -> Value:
    if x.dtype == BOOL:
        return ops.bitcast(x.astype("uint8"), dtype=dtype)
    if dtype == BOOL:
        return ops.bitcast(x, dtype="uint8").astype(BOOL)
    return to_tensorflow.node("Bitcast", x, like=Type(dtype))
