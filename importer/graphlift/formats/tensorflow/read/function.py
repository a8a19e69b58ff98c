"""Nodes with parameters and results: a library function, a branch, a loop's body, or the whole graph as it is cut."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.read.nodes import (
    GraphNode,
    Nodes,
)


@dataclass(eq=False)
class Function:
    nodes: Nodes
    parameters: Collection[str]  # tensors, in order; a dict, where they are many
    results: Sequence[str]
    effects: Sequence[str] = ()  # nodes that run although no result needs them
    failure: str = ""  # why it cannot give its results, for a branch in which a tensor has no value


@cache
def function_attributes(op: str) -> tuple[str, ...]:
    definition = op_def(op)
    return tuple(name for name, attr in definition.attrs.items() if "func" in attr.type) if definition else ()


def functions_of(node: GraphNode) -> list[Function]:
    values = [node.attrs[name] for name in function_attributes(node.op) if name in node.attrs]
    return [function for value in values for function in (value if isinstance(value, tuple) else [value])]
