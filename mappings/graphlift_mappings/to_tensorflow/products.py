"""Matrix and tensor products."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import to_tensorflow


@to_tensorflow.op(ops.matmul, to="MatMul")
def matmul(a: Value, b: Value) -> Value:
    if b.rank == 1:
        return ops.squeeze(a @ ops.expand_dims(b, [-1]), [-1])
    if a.rank == 1:
        return ops.squeeze(ops.expand_dims(a, [0]) @ b, [-2])
    return to_tensorflow.node("MatMul" if a.rank == b.rank == 2 else "BatchMatMulV2", a, b)
