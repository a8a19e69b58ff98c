"""Spelling a graph in the ops that the kernels have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Shape, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.ops.core.definition import Op
from graphlift.ops.nn.normalization import scaled_and_shifted
from graphlift.passes import fold, inline, rewrite
from graphlift.passes.simplifying import simplify
from graphlift.runtime.fast.selection import is_taken
from graphlift.runtime.preparing import for_shapes

# Composites whose bodies compile, though NumPy is better off with their own kernels.
_INLINED = {
    *("relu6", "clip", "hard_sigmoid", "hard_swish", "gelu", "softsign", "prelu", "leaky_relu", "bias_add"),
    *("batch_norm", "dequantize", "attention", "stack"),
}


def lowered(graph: Graph, shapes: Sequence[Shape]) -> Graph:
    """As `for_shapes`. Any of the dims may be None."""

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        spell = _SPELLINGS.get(node.op)
        return spell(*inputs, **node.attrs) if spell and _gives_floats(node) else None

    graph = for_shapes(graph, shapes, is_kept=is_taken)
    graph = inline(graph, lambda node: _is_clip_of_integers(node) or (node.op.name in _INLINED and _gives_floats(node)))
    return simplify(fold(rewrite(graph, visit)))


def _is_clip_of_integers(node: Node) -> bool:
    return node.op is ops.clip and node.outputs[0].dtype.kind in "iu"


def _gives_floats(node: Node) -> bool:
    return node.outputs[0].dtype == FLOAT32 and all(x.shape is not None for x in node.operands)


def _power(x: Value, exponent: Value) -> Value | None:
    count = exponent.static.item() if exponent.static is not None and not exponent.rank else None
    if count == 3:
        return x * x * x
    return x * x if count == 2 else None


def _conv(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Value | None:
    return scaled_and_shifted(ops.conv(x, w, **attrs), None, bias) if attrs["channels_last"] else None


_SPELLINGS: dict[Op[Any], Callable[..., Value | None]] = {
    ops.relu: lambda x: ops.maximum(x, 0),
    ops.rsqrt: lambda x: 1 / ops.sqrt(x),
    ops.stop_gradient: lambda x: x,
    ops.power: _power,
    ops.conv: _conv,
    ops.layer_norm: lambda x, scale, bias, **attrs: scaled_and_shifted(ops.layer_norm(x, **attrs), scale, bias),
    ops.rms_norm: lambda x, scale, **attrs: scaled_and_shifted(ops.rms_norm(x, **attrs), scale),
}
