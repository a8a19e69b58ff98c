"""What a kernel does on its way out: adding a bias, and an activation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlift.formats.tflite.tables import to_tflite
from graphlift.formats.tflite.write.table import op_of, options_of
from graphlift.formats.tflite.write.weights import WEIGHTS, dequantized, stored_codes
from graphlift.ir import Array, Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.passes import emit, rewrite
from graphlift.passes.rewriting import sole_readers

ACTIVATIONS = ("RELU", "RELU6", "RELU_N1_TO_1")
_ACTIVATED = (*WEIGHTS, "CONV_3D", "ADD", "SUB", "MUL", "AVERAGE_POOL_2D", "MAX_POOL_2D")


@dataclass
class _Fusion:
    """Later nodes that one node does the work of, and what changes in it."""

    absorbed: list[Node] = field(default_factory=list)
    factors: Array | None = None
    bias: Array | None = None
    activation: str | None = None


def fused(graph: Graph) -> Graph:
    """`graph`, which is lowered already, with fewer nodes."""
    sole = sole_readers(graph)
    fusions: dict[Node, _Fusion] = {}
    absorbed: dict[Node, int] = {}  # with the position of the input that passes through
    stale: set[Value] = set()  # these come to hold a later value, so they lose their names
    for node in graph.walk():
        if op_of(node) in _ACTIVATED and node not in absorbed and (fusion := _fusion(node, sole)).absorbed:
            fusions[node], y = fusion, node.outputs[0]
            while y.node is not fusion.absorbed[-1]:
                stale.add(y)
                if (reader := sole[y]) in fusion.absorbed:
                    absorbed[reader] = reader.inputs.index(y)
                y = reader.outputs[0]

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node in absorbed:
            return inputs[absorbed[node]]
        if node in fusions:
            return _with_fusion(node, inputs, fusions[node])
        return _one_reshape(node, *inputs) if op_of(node) == "RESHAPE" else None

    names = {name: value for name, value in graph.names.items() if value not in stale}
    return rewrite(Graph(graph.inputs, graph.outputs, graph.effects, names), visit)


def _steps_after(y: Value, sole: Mapping[Value, Node]) -> Iterator[tuple[Value, Node]]:
    """The chain of nodes that alone read `y` and then each other, each with its input. It passes over reshapes."""
    while (reader := sole.get(y)) and op_of(reader):
        if op_of(reader) != "RESHAPE":
            yield y, reader
        y = reader.outputs[0]


def _fusion(node: Node, sole: Mapping[Value, Node]) -> _Fusion:
    fusion, result = _Fusion(), node.outputs[0]
    if result.dtype != FLOAT32:
        return fusion
    bias = _bias(node)
    for y, step in _steps_after(result, sole):
        if op_of(step) in ACTIVATIONS:
            fusion.activation = op_of(step)
            fusion.absorbed.append(step)
        if bias is None or op_of(step) not in ("ADD", "MUL") or (numbers := _by_channel(step, y, result)) is None:
            break
        # Float weights have taken in what they safely can already. Quantised ones take a normalisation here.
        can_scale = fusion.factors is None and _can_scale(node, numbers)
        if op_of(step) == "MUL" and can_scale:
            fusion.factors, bias = numbers, bias * numbers
        elif op_of(step) == "ADD" and (not bias.any() or stored_codes(node.inputs[1])):
            bias = bias + numbers
        else:
            break
        fusion.bias = bias
        fusion.absorbed.append(step)
    return fusion


def bias_position(node: Node) -> int:
    return 3 if op_of(node) == "TRANSPOSE_CONV" else 2


def _bias(node: Node) -> Array | None:
    """The bias of a node that takes one, if it is known."""
    if op_of(node) not in WEIGHTS:
        return None
    bias = node.inputs[bias_position(node)]
    return np.zeros((), FLOAT32) if bias is None else bias.static


def _by_channel(step: Node, y: Value, result: Value) -> Array | None:
    """The other operand of `step`, if it is a constant with a number for each of `result`'s channels."""
    (other,) = (value for value in step.operands if value is not y)
    channels = result.dims[-1] if result.shape else None
    if not (other.is_constant and y.shape and isinstance(channels, int) and y.dims[-1] == channels):
        return None
    fits = other.rank <= y.rank and all(dim == 1 for dim in other.dims[:-1]) and other.type.size in (1, channels)
    return np.broadcast_to(other.require().ravel(), channels) if fits else None


def _can_scale(node: Node, factors: Array) -> bool:
    """Whether the scales and signs of quantised weights can take `factors`, without any new rounding of the codes."""
    if not (found := stored_codes(node.inputs[1])):
        return False
    codes, grid = found
    is_symmetric = codes.dtype == np.int8 and not any(grid.zeros) and (factors.min() > 0 or codes.min() > -128)
    is_aligned = grid.is_per_tensor or grid.axis == WEIGHTS[op_of(node)][1]
    scales = np.abs(factors) * np.array(grid.scales, FLOAT32)
    return bool(is_symmetric and is_aligned and np.isfinite(scales).all() and scales.min() > 1e-30)


def _scaled(weights: Value, factors: Array, axis: int) -> Value:
    found = stored_codes(weights)
    assert found
    codes, grid = found
    signs = np.sign(factors).astype(codes.dtype).reshape(-1, *[1] * (codes.ndim - 1 - axis))
    scales = tuple((np.abs(factors) * np.array(grid.scales, FLOAT32)).tolist())
    return dequantized(Value.of(codes * signs), grid._replace(scales=scales, zeros=(0,) * len(scales), axis=axis))


def _with_fusion(node: Node, inputs: list[Any], fusion: _Fusion) -> Value:
    if fusion.factors is not None:
        inputs[1] = _scaled(inputs[1], fusion.factors, WEIGHTS[op_of(node)][1])
    if fusion.bias is not None:
        inputs[bias_position(node)] = Value.of(fusion.bias)
    options = {**options_of(node), "fused_activation_function": fusion.activation}
    return to_tflite.node(op_of(node), *inputs, like=node.outputs[0], **options)


def _one_reshape(node: Node, x: Value, target: Value) -> Any:
    """Rows work one at a time, so one often undoes the reshape of another."""
    if not target.is_constant:
        return None
    source = x.node.operands[0] if x.node and op_of(x.node) == "RESHAPE" else x
    if (
        source.shape is not None
        and [dim if isinstance(dim, int) else -1 for dim in source.shape] == target.require().tolist()
    ):
        return source
    return emit(node, [source, target])
