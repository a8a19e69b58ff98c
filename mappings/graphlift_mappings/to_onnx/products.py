"""Matrix and tensor products."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx

to_onnx.same(MatMul=ops.matmul)


@to_onnx.op(ops.gemm, to="Gemm")
def gemm(
    a: Value, b: Value, c: Value | None, *, alpha: float, beta: float, transpose_a: bool, transpose_b: bool
) -> Any:
    if dtypes.kind(a.dtype) != "f" or len(a.shape or ()) != 2:
        return NotImplemented
    inputs = [a, b] if c is None or beta == 0 else [a, b, c]
    return to_onnx.node(
        "Gemm", *inputs, alpha=float(alpha), beta=float(beta), transA=int(transpose_a), transB=int(transpose_b)
    )
