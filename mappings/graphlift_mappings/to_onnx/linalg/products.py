"""Matrix and tensor products."""

from __future__ import annotations

import string
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import REST, parse, spell


@to_onnx.op(ops.matmul, to="MatMul")
def matmul(a: Value, b: Value) -> Value:
    if a.dtype == dtypes.FLOAT64 and to_onnx.is_for_oldest_runtime:
        a, b = _with_hidden_transpose(a), _with_hidden_transpose(b)
    return to_onnx.node("MatMul", a, b)


def _with_hidden_transpose(x: Value) -> Value:
    """ONNX Runtime 1.23 fuses a Transpose and a MatMul into a node that it cannot run in float64."""
    if x.node is None or x.node.op is not ops.transpose or x.rank > len(string.ascii_lowercase):
        return x
    labels = string.ascii_lowercase[: x.rank]
    equation = f"{labels}->{''.join(labels[axis] for axis in x.node.attrs['perm'])}"
    return to_onnx.node("Einsum", x.node.operands[0], equation=equation, like=x)


@to_onnx.op(ops.gemm, to="Gemm")
def gemm(
    a: Value, b: Value, c: Value | None, *, alpha: float, beta: float, transpose_a: bool, transpose_b: bool
) -> Any:
    if dtypes.kind(a.dtype) != "f" or len(a.shape or ()) != 2:
        return NotImplemented
    inputs = [a, b] if c is None or beta == 0 else [a, b, c]
    attrs: dict[str, Any] = {"transA": int(transpose_a), "transB": int(transpose_b)}
    return to_onnx.node("Gemm", *inputs, alpha=float(alpha), beta=float(beta), **attrs)


@to_onnx.op(ops.einsum, to="Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    """ONNX wants every ellipsis to stand for the same number of axes."""
    terms, result = parse(equation)
    spans = [x.rank - len(term) + 1 if REST in term else 0 for term, x in zip(terms, operands)]
    aligned = [
        ops.expand_dims(x, range(term.index(REST), term.index(REST) + max(spans) - span))
        if REST in term and span < max(spans)
        else x
        for term, x, span in zip(terms, operands, spans)
    ]
    written = spell(terms, result)
    return to_onnx.node("Einsum", *aligned, equation=written if max(spans) else written.replace("...", ""))
