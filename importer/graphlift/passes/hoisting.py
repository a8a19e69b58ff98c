"""Moving work out of loops: what every pass computes alike, and products with each step of a sequence."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Value, coming_from
from graphlift.ops.control.control_flow import WHILE
from graphlift.passes.matching import OMITTED, made_by, named
from graphlift.passes.rewriting import rewrite, translate

# Hoisted nodes run even if the loop does not, so they must be of ops that cannot fail once their sizes are known.
_SAFE = (ops.matmul, ops.bias_add, ops.transpose, ops.concat, ops.cast, ops.conv)
_SAFE_BY_CONSTANTS = (ops.reshape, ops.expand_dims, ops.squeeze, ops.strided_slice, ops.split, ops.tile, ops.reduce_sum)
_LARGEST = 1 << 28  # bytes in the products for all steps

_STEP_PRODUCT = made_by(ops.list_get, named("items"), named("index"), OMITTED) @ named("w")
_ROWS = made_by(ops.list_unstack, named("steps"), axis=named("axis"))


def hoist(graph: Graph) -> Graph:
    return rewrite(graph, _visit) if any(node.op is WHILE for node in graph.walk()) else graph


def _visit(node: Node, inputs: list[Any]) -> Any:
    if node.op is not WHILE:
        return None
    condition, body = node.attrs["condition"], node.attrs["body"]
    count, parameters = len(body.outputs), list(body.inputs.values())
    outside = dict(zip(parameters[count:], inputs[count:]))  # what the body's values are, before the loop
    inside = []
    for part in body.nodes:
        if _cannot_fail(part) and all(x.is_constant or x in outside for x in part.operands):
            translate([part], outside)
        else:
            inside.append(part)
    projected = {part: found for part in inside if (found := _projected(part, outside)) is not None}

    def run(graph: Graph, nodes: list[Node], new: dict[Value, Value], state: Any) -> list[Value]:
        def visit(part: Node, operands: list[Any]) -> Any:
            if part not in projected:
                return _visit(part, operands)
            rows, index = projected[part]
            return ops.list_get(rows, new.get(index, index))

        new.update(zip(graph.inputs.values(), (*state, *inputs[count:])))
        translate(nodes, new, visit)
        return [new.get(value, value) for value in graph.outputs.values()]

    return ops.while_loop(
        lambda *state: run(condition, condition.nodes, {}, state),
        lambda *state: run(body, inside, dict(outside), state),
        inputs[:count],
    )


def _cannot_fail(node: Node) -> bool:
    if node.has_effect or node.is_random or not all(x.type.is_static for x in (*node.operands, *node.outputs)):
        return False
    if node.op in _SAFE_BY_CONSTANTS:
        return all(x.is_constant for x in node.operands[1:])
    return node.op in _SAFE or (node.op.ufunc is not None and node.outputs[0].dtype.kind in "fb")


def _projected(node: Node, outside: Mapping[Value, Value]) -> tuple[Value, Value] | None:
    """For `steps[i] @ w`: the list of all the steps' products, made by one large product, and `i`."""
    product = _STEP_PRODUCT.match(node.outputs[0])
    if not product or not (rows := _ROWS.match(outside.get(product["items"]))):
        return None
    steps, w, result = rows["steps"], outside.get(product["w"], product["w"]), node.outputs[0].type
    is_fixed = w.is_constant or product["w"] in outside
    if not (is_fixed and _cannot_fail(node) and steps.type.is_static and w.rank == 2):
        return None
    axis = rows["axis"] % steps.rank
    if axis == steps.rank - 1 or steps.length(axis) * (result.nbytes or 0) > _LARGEST:
        return None
    with coming_from(node.origin):
        return ops.list_unstack(steps @ w, axis=axis), product["index"]
