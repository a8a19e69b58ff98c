"""Matrix and tensor products, and the determinant."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import onnx

onnx.same(MatMul=ops.matmul, Det=ops.determinant)
onnx.op("Einsum", to=ops.einsum)(lambda *inputs, equation: ops.einsum(*inputs, equation=equation))


# Before opset 7, `broadcast` only allowed what is now always allowed.
@onnx.op("Gemm", to=ops.gemm, hints=["broadcast"])
def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    return ops.gemm(a, b, c, alpha=alpha, beta=beta, transpose_a=bool(transA), transpose_b=bool(transB))
