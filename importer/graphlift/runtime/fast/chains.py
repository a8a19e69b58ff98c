"""Grouping a program's nodes into chains, each of which is one kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift import ops
from graphlift.ir import Node, Value, dtypes
from graphlift.runtime.fast.formulas import Formula, Line
from graphlift.runtime.fast.selection import MAKERS

_LONGEST = 24  # pointwise nodes, which keeps the code quick to compile


class Chain(NamedTuple):
    """A `head` with a kernel of its own, or none, and then pointwise nodes. Only the last one's result is stored."""

    head: Node | None
    tail: Sequence[Node]

    @property
    def nodes(self) -> list[Node]:
        return [self.head, *self.tail] if self.head else list(self.tail)

    def formula(self) -> tuple[Formula, list[Value]]:
        """The tail's formula, and its operands."""
        made = [node.outputs[0] for node in self.tail]
        own = self.head.outputs[0] if self.head else None
        operands = list(dict.fromkeys(x for node in self.tail for x in node.operands if x is not own and x not in made))
        registers = {x: position for position, x in enumerate([own, *operands, *made])}
        lines = (
            Line(_function(node), tuple(registers[x] for x in node.operands), dtypes.name(node.outputs[0].dtype))
            for node in self.tail
        )
        return Formula(tuple(lines)), operands


def _function(node: Node) -> str:
    bound = node.operands[-1].static
    if node.op in (ops.maximum, ops.minimum) and bound is not None and not np.isnan(bound).any():
        return "at_least" if node.op is ops.maximum else "at_most"
    return str(node.op.name)


def chains_of(nodes: Sequence[Node], outputs: Collection[Value], dims: Callable[[Value], Any]) -> list[Chain]:
    """The chains in running order. Each grows backwards, by nodes whose results nothing else reads."""
    readers = defaultdict[Value, set[Node]](set)
    for node in nodes:
        for x in node.operands:
            readers[x].add(node)
    left, chains = set(nodes), []

    def grown(last: Node) -> Chain:
        head, tail = None, [last]
        pending = {x.node for x in last.operands if x.node and x.node in left}
        while pending and len(tail) < _LONGEST:
            pending.remove(node := max(pending, key=lambda node: node.serial))  # all that read it are decided on
            y = node.outputs[0]
            if y in outputs or not readers[y].issubset(tail) or dims(y) != dims(last.outputs[0]):
                continue
            if node.op not in MAKERS:
                tail.append(node)
                pending.update(x.node for x in node.operands if x.node and x.node in left)
            elif MAKERS[node.op].ends and not head:
                head = node
        return Chain(head, tail[::-1])

    for node in reversed(nodes):
        if node in left:
            chains.append(Chain(node, ()) if node.op in MAKERS else grown(node))
            left.difference_update(chains[-1].nodes)
    return chains[::-1]
