"""Dividing a graph into regions that compiled kernels run whole, and the nodes between them, which stay on NumPy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.runtime.fast.inference import is_short
from graphlift.runtime.fast.selection import MAKERS, is_read

_LEAST_WORK = 8192  # elements. For less, calling NumPy is quicker than starting a program
_CALL = 1024  # elements that NumPy computes in the time of one call


class Region(NamedTuple):
    nodes: list[Node]  # in running order
    arithmetic: set[Node]  # those that compute on shapes
    inputs: list[Value]
    read: list[Value]  # the first inputs. Of the others, only the shapes matter
    outputs: list[Value]


def divided(graph: Graph, is_taken: Callable[[Node], bool]) -> list[Node | Region]:
    """Nodes and regions in running order. Regions are as few as can be: every node runs in the earliest stage."""
    arithmetic, stages = set[Node](), dict[Node, int]()  # NumPy has the even stages
    by_stage, last_effect = defaultdict[int, list[Node]](list), 0
    for node in graph.nodes:
        stage = max((stages[x.node] for x in node.operands if x.node), default=0)
        if node.has_effect:  # these keep their order
            stage = last_effect = max(stage + stage % 2, last_effect)
        elif _is_arithmetic(node, arithmetic):
            arithmetic.add(node)
        else:
            is_compiled = is_taken(node) and _has_its_inputs(node, arithmetic)
            if is_compiled and _is_view(node):  # of a NumPy array, it is NumPy's
                source = node.operands[0].node
                is_compiled = stage % 2 == 1 and source is not None and stages[source] == stage
            stage += stage % 2 != is_compiled
        stages[node] = stage
        by_stage[stage].append(node)

    needed, parts = set(graph.outputs.values()), list[Node | Region]()

    def keep(nodes: Sequence[Node]) -> None:
        for node in reversed(nodes):
            if node not in arithmetic or not needed.isdisjoint(node.outputs):
                parts.append(node)
                needed.update(node.operands)

    for stage, nodes in sorted(by_stage.items(), reverse=True):
        computing = [node for node in nodes if node not in arithmetic]
        if stage % 2 and _is_worthwhile(computing):
            keep([node for node in nodes if node in arithmetic])
            parts.append(region := _region(computing, arithmetic, needed))
            needed.update(region.inputs)
        else:
            keep(nodes)
    return parts[::-1]


def _is_view(node: Node) -> bool:
    return node.op in MAKERS and MAKERS[node.op].is_view


def _is_arithmetic(node: Node, earlier: set[Node]) -> bool:
    if not node.outputs or not all(map(is_short, node.outputs)):
        return False
    if node.op is ops.shape:
        return node.operands[0].shape is not None
    is_plain = node.op.compute and (node.op.traits.moves or node.op.traits.pointwise or node.op is ops.reduce_prod)
    return bool(is_plain) and all(is_short(x) and (x.is_constant or x.node in earlier) for x in node.operands)


def _has_its_inputs(node: Node, arithmetic: set[Node]) -> bool:
    """Whether all that kernels would read is in memory, and all else follows from shapes."""
    given = [(position, x) for position, x in enumerate(node.inputs) if x is not None and not x.is_constant]
    return all(is_read(node, position) != (x.node in arithmetic) for position, x in given)


def _is_worthwhile(nodes: Sequence[Node]) -> bool:
    work = 0
    for node in nodes:
        sizes = [x.type.size for x in (*node.operands, *node.outputs)]
        work += 0 if _is_view(node) else _CALL + max(_LEAST_WORK if size is None else size for size in sizes)
    return work >= _LEAST_WORK


def _region(computing: list[Node], arithmetic: set[Node], needed: set[Value]) -> Region:
    """With its own copy of the arithmetic on shapes that it needs."""
    members, pending = set(computing), list(computing)
    while pending:
        for x in pending.pop().operands:
            if x.node and x.node in arithmetic and x.node not in members:
                members.add(x.node)
                pending.append(x.node)
    nodes = sorted(members, key=lambda node: node.serial)

    def inputs_of(nodes: Sequence[Node]) -> list[Value]:
        return list(
            dict.fromkeys(x for node in nodes for x in node.operands if not (x.is_constant or x.node in members))
        )

    read, outputs = inputs_of(computing), [y for node in computing for y in node.outputs if y in needed]
    return Region(nodes, members & arithmetic, list(dict.fromkeys(read + inputs_of(nodes))), read, outputs)
