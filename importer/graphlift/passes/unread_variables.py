"""Dropping the variables of loops that nothing needs, such as the history of a layer whose last state alone is used."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.ir.graph import ancestors
from graphlift.ops.control.control_flow import WHILE
from graphlift.passes.rewriting import graphs_in, replay, rewrite


def without_unread_variables(graph: Graph) -> Graph:
    read = {value for part in graphs_in(graph) for value in part.readers()}
    unread = {node: found for node in graph.walk() if node.op is WHILE and (found := _unread(node, read))}

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node not in unread:
            return None
        start, outer = inputs[: len(node.outputs)], inputs[len(node.outputs) :]

        def step(*state: Value) -> list[Value]:
            following = replay(node.attrs["body"], [*state, *outer], visit)
            # A loop does not carry what its body leaves as it was.
            return [start[position] if position in unread[node] else x for position, x in enumerate(following)]

        return ops.while_loop(lambda *state: replay(node.attrs["condition"], [*state, *outer], visit), step, start)

    return rewrite(graph, visit) if unread else graph


def _unread(loop: Node, read: set[Value]) -> set[int]:
    """The positions of the variables on which no result that is read depends, nor the condition, nor an effect."""
    condition, body = loop.attrs["condition"], loop.attrs["body"]
    pairs = enumerate(zip(loop.outputs, condition.inputs.values()))
    unread = {position for position, (result, tested) in pairs if result not in read and tested not in read}
    before, after = list(body.inputs.values()), list(body.outputs.values())
    while True:
        kept = [value for position, value in enumerate(after) if position not in unread]
        used = {*kept, *(value for node in ancestors(kept, body.effects) for value in node.operands)}
        if not (needed := {position for position in unread if before[position] in used}):
            return unread
        unread -= needed
