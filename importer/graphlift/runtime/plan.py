"""A graph as a flat list of calls on numbered slots, each tensor freed after its last use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from graphlift.errors import GraphliftError, RunError
from graphlift.ir import Graph, Node, Value
from graphlift.ir.tracing import DATA_FAULTS, blamed
from graphlift.ops.evaluation import Runnable, check_sizes, runnable

# Stands between a node and its function, to time or watch it.
Wrap: TypeAlias = Callable[[Node, Runnable], Runnable]


class Step(NamedTuple):
    node: Node
    function: Runnable
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    frees: list[int]


class Plan:
    """Call it with a graph's inputs in order; it returns the outputs in order. It keeps no state between calls."""

    def __init__(self, graph: Graph, wrap: Wrap | None = None) -> None:
        values = [*graph.inputs.values(), None, *graph.constants(), *(v for node in graph.nodes for v in node.outputs)]
        slot: dict[Value | None, int] = {value: position for position, value in enumerate(values)}
        self._rest = [v.static if v is not None and v.is_constant else None for v in values[len(graph.inputs) :]]
        self._results = [slot[value] for value in graph.outputs.values()]
        self._steps: list[Step] = []
        last_use: dict[int, Step] = {}
        for node in graph.nodes:
            try:
                check_sizes([value.type for value in (*node.operands, *node.outputs)])
                function = runnable(node, Plan)
            except GraphliftError as error:
                raise blamed(error, str(node), RunError) from None
            reads, writes = tuple(slot[value] for value in node.inputs), tuple(slot[value] for value in node.outputs)
            self._steps.append(Step(node, wrap(node, function) if wrap else function, reads, writes, []))
            last_use.update(dict.fromkeys(reads + writes, self._steps[-1]))
        for position in last_use.keys() - self._results:
            last_use[position].frees.append(position)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        slots = [*inputs, *self._rest]
        for node, function, reads, writes, frees in self._steps:
            try:
                for position, result in zip(writes, function(*[slots[position] for position in reads])):
                    slots[position] = result
            except (GraphliftError, *DATA_FAULTS) as error:
                raise blamed(error, str(node), RunError) from error.__cause__
            for position in frees:
                slots[position] = None
        return [slots[position] for position in self._results]
