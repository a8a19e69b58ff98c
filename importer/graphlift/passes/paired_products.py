"""Products of quantised tensors as float products between `dequantize` and `quantize`."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node
from graphlift.ir.dtypes import FLOAT32
from graphlift.passes.rewriting import rewrite


def with_products_paired(graph: Graph) -> Graph:
    """For a target that makes integer kernels of such pairs. Only products with known, ordinary grids are changed."""

    def visit(node: Node, inputs: list[Any]) -> Any:
        if not _can_pair(node):
            return None
        (x, x_scale, x_zero), (w, w_scale, w_zero), (scale, zero) = inputs[:3], inputs[3:6], inputs[6:8]
        data = ops.dequantize(x, x_scale, x_zero, dtype=FLOAT32)
        weights = ops.dequantize(w, w_scale, w_zero, dtype=FLOAT32, axis=0 if node.op is ops.quantized_conv else -1)
        if node.op is ops.quantized_matmul:
            return ops.quantize(data @ weights, scale, zero, dtype=zero.dtype)
        bias = None if inputs[8] is None else inputs[8].astype(FLOAT32) * (x_scale * w_scale)
        return ops.quantize(ops.conv(data, weights, bias, **node.attrs), scale, zero, dtype=zero.dtype)

    return rewrite(graph, visit) if any(map(_can_pair, graph.walk())) else graph


def _can_pair(node: Node) -> bool:
    if node.op not in (ops.quantized_conv, ops.quantized_matmul):
        return False
    x, x_scale, x_zero, w, w_scale, _, scale, zero, *_ = node.operands
    is_known = all(value.static is not None for value in node.operands[1:])
    is_per_tensor = all(value.type.size == 1 for value in (x_scale, x_zero, scale, zero))
    are_bytes = all(value.dtype.name in ("int8", "uint8") for value in (x, w, zero))
    return is_known and is_per_tensor and are_bytes and w_scale.rank <= 1 and scale.dtype == FLOAT32
