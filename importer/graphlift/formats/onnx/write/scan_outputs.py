"""Finding the lists that a Loop can give as scan outputs. ONNX Runtime copies a sequence's index for every push."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphlift.ir import Graph, Node, Value
from graphlift.mapping import to_onnx
from graphlift.mapping.export import FOREIGN
from graphlift.ops.control.control_flow import COND

Readers = Mapping[Value, Sequence[Node | None]]


def is_node(node: Node | None, op: str) -> bool:
    return node is not None and node.op is FOREIGN and node.attrs["op"] == op


def scan_outputs(loop: Node, outer: Readers) -> dict[int, Value]:
    """The lists that start empty, get one item on each pass and are only ever stacked: that item, by their position."""
    body, condition = loop.attrs["body"], loop.attrs["condition"]
    inner, tested = body.readers(), condition.readers()
    columns = zip(loop.operands, loop.outputs, body.inputs.values(), body.outputs.values(), condition.inputs.values())
    return {
        position: after.node.operands[1]
        for position, (start, final, before, after, in_test) in enumerate(columns)
        if is_node(start.node, "SequenceEmpty")
        and is_node(after.node, "SequenceInsert")
        and len(after.node.operands) == 2
        and (inner.get(before), inner[after]) == ([after.node], [None])
        and in_test not in tested
        and to_onnx.runs("SplitToSequence", final.dtype)
        and final in outer
        and _is_only_stacked(final, outer)
    }


def _is_only_stacked(items: Value, readers: Readers) -> bool:
    """A list that is only stacked has items of one shape, which is what a scan output needs."""

    def stacks(node: Node | None) -> bool:
        if node is not None and node.op is COND:
            return all(within(branch, node) for branch in node.subgraphs)
        return node is not None and is_node(node, "ConcatFromSequence") and bool(node.attrs["attrs"].get("new_axis"))

    def within(branch: Graph, node: Node) -> bool:
        inner = [parameter for parameter, given in zip(branch.inputs.values(), node.inputs[1:]) if given is items]
        return all(_is_only_stacked(parameter, branch.readers()) for parameter in inner)

    return all(map(stacks, readers.get(items, ())))
