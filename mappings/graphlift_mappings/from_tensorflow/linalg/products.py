"""Matrix and tensor products."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import adjoint, check, with_rank


@tensorflow.op("MatMul", to=ops.matmul, hints=["grad_a", "grad_b"])
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    check(all(x.shape is None or x.rank == 2 for x in (a, b)), f"needs matrices, not {a.type} and {b.type}")
    a, b = with_rank(a, 2), with_rank(b, 2)
    left, right = (ops.transpose(x, perm=(1, 0)) if flip else x for x, flip in ((a, transpose_a), (b, transpose_b)))
    return left @ right


@tensorflow.op("SparseMatMul", hints=["a_is_sparse", "b_is_sparse"])
def mostly_zero_matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return matmul(a.astype(dtypes.FLOAT32), b.astype(dtypes.FLOAT32), transpose_a=transpose_a, transpose_b=transpose_b)


@tensorflow.op("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", to=ops.matmul, hints=["grad_x", "grad_y"])
def batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False, Tout: DType | None = None) -> Value:
    check(all(v.shape is None or v.rank >= 2 for v in (x, y)), f"needs matrices, not {x.type} and {y.type}")
    if Tout is not None:
        x, y = x.astype(Tout), y.astype(Tout)
    return (adjoint(x) if adj_x else x) @ (adjoint(y) if adj_y else y)


@tensorflow.op("Cross")
def cross(a: Value, b: Value) -> Value:
    dims = merge_shapes(a.shape, b.shape)
    merge_shapes(dims and dims[-1:], (3,), "the actual and expected last dimensions")
    (a1, a2), (b1, b2) = ([ops.gather(x, order, axis=-1) for order in ([1, 2, 0], [2, 0, 1])] for x in (a, b))
    return a1 * b2 - a2 * b1
