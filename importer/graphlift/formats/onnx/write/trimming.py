"""Removing the nodes that only served to carry lists and types while loops and branches were written."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Container

from graphlift.formats.onnx.schema import Proto


def trim(graph: Proto, source_names: Container[str], outer: ChainMap[str, Proto] | None = None) -> Counter[str]:
    """Returns how often what is left, subgraphs included, reads each name. `outer` has the enclosing graphs' nodes."""
    makers = {name: node for node in graph.node for name in node.output}
    visible = ChainMap(makers) if outer is None else outer.new_child(makers)
    for node in graph.node:
        if node.op_type == "ConcatFromSequence" and node.input[0] in visible and _undoes(node, visible[node.input[0]]):
            node.op_type, node.input[0] = "Identity", visible[node.input[0]].input[0]
            del node.attribute[:]

    reads, dropped = Counter(info.name for info in graph.output), set()
    for position, node in reversed(list(enumerate(graph.node))):
        if not any(reads[name] for name in node.output):
            dropped.add(position)
            continue
        reads.update(node.input)
        for attribute in node.attribute:
            reads.update(trim(attribute.g, source_names, visible) if attribute.HasField("g") else ())

    for position, node in enumerate(graph.node):
        if node.op_type == "Identity" and position not in dropped:
            (old,), (new,) = node.input, node.output
            if old in makers and reads[old] == 1 and old not in source_names:
                makers[new] = maker = makers[old]
                maker.output[list(maker.output).index(old)] = new
                dropped.add(position)
    for position in sorted(dropped, reverse=True):
        del graph.node[position]
    return reads


def _undoes(concat: Proto, split: Proto) -> bool:
    if split.op_type != "SplitToSequence" or len(split.input) != 1:
        return False
    joined, parted = ({attribute.name: attribute.i for attribute in node.attribute} for node in (concat, split))
    return (joined.get("new_axis"), parted.get("keepdims"), joined["axis"]) == (1, 0, parted.get("axis", 0))
