"""Running a graph node by node, as it was imported, with a look at each result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphlift.errors import GraphliftError, RunError
from graphlift.ir import Graph, Node, Scope, Value
from graphlift.ir.graph import ancestors
from graphlift.ir.tracing import DATA_FAULTS, blamed, by_position
from graphlift.ops.core.evaluation import Runnable, check_sizes, interpreter, run_state, runnable
from graphlift.ops.helpers import bit_exact
from graphlift.passes.rewriting import translate


def observed_run(
    graph: Graph,
    arrays: Sequence[Any],
    observe: Callable[[Value, Any], Any] = lambda _, result: result,
    state: dict[Any, Any] | None = None,
    entered: set[Graph] | None = None,
) -> list[Any]:
    """The run goes on with what `observe` returns for each result. A node that fails has its error for a result.

    Each random node that runs leaves an entry in `state`, and each subgraph that runs is added to `entered`.
    """
    known: dict[Value, Any] = dict(zip(graph.inputs.values(), arrays, strict=True))
    steps = _steps(graph)
    uses = Counter([*(value for reads in steps.values() for value in reads), *graph.outputs.values()])
    prepare = interpreter if entered is None else partial(_noting_interpreter, entered)
    token = run_state.set({} if state is None else state)
    try:
        with np.errstate(all="ignore"):
            for node, reads in steps.items():
                inputs = [None if value is None else known.get(value, value.static) for value in reads]
                results = _results(node, inputs, prepare)
                known.update({value: observe(value, x) for value, x in zip(node.outputs, results)})
                uses.subtract(reads)
                for value in (value for value in (*reads, *node.outputs) if value is not None and not uses[value]):
                    known.pop(value, None)
    finally:
        run_state.reset(token)
    return [known.get(value, value.static) for value in graph.outputs.values()]


def _steps(graph: Graph) -> dict[Node, Sequence[Value | None]]:
    """The nodes to run, with what each reads. The second input of `bit_exact` only says what the first means."""
    needed: set[Value | None] = set(graph.outputs.values())
    steps, roots = {}, set(graph.effects)
    for node in reversed(graph.nodes):
        if node in roots or not needed.isdisjoint(node.outputs):
            steps[node] = node.inputs[:1] * 2 if node.op is bit_exact else node.inputs
            needed.update(steps[node])
    return dict(reversed(steps.items()))


def nudged_run(graph: Graph, arrays: Sequence[Any], nudge: Callable[[Value, Any], Any]) -> list[Any]:
    """A run in which `nudge` may change each input and result that is a tensor with elements."""

    def observe(value: Value, x: Any) -> Any:
        return nudge(value, x) if isinstance(x, np.ndarray) and x.size else x

    return observed_run(graph, list(map(observe, graph.inputs.values(), arrays)), observe)


def _noting_interpreter(entered: set[Graph], graph: Graph) -> Runnable:
    steps = [(node, runnable(node, partial(_noting_interpreter, entered))) for node in graph.nodes]

    def run(*arrays: Any) -> list[Any]:
        entered.add(graph)
        known = dict(zip(graph.inputs.values(), arrays))
        for node, step in steps:
            known.update(zip(node.outputs, step(*(x if x is None else known.get(x, x.static) for x in node.inputs))))
        return [known.get(value, value.static) for value in graph.outputs.values()]

    return run


def _results(node: Node, inputs: list[Any], prepare: Callable[[Graph], Runnable]) -> Sequence[Any]:
    failure = next((x for x in inputs if isinstance(x, GraphliftError)), None)
    if failure is None:
        try:
            check_sizes([value.type for value in node.outputs])
            return runnable(node, prepare)(*inputs)
        except (GraphliftError, *DATA_FAULTS) as error:
            failure = blamed(error, str(node), RunError)
    return [failure] * len(node.outputs)


class Segment:
    """The nodes that compute `value` from the nearest values before it whose arrays are `known`."""

    def __init__(self, value: Value, known: dict[Value, Any]) -> None:
        assert value.node
        self.value = value
        self.nodes = ancestors((), [value.node], cut=known)
        self.inputs = {x: known[x] for node in self.nodes for x in node.operands if x in known}
        self.arrays = list(self.inputs.values())

    def as_graph(self) -> Graph:
        with Scope() as scope:
            inputs = [scope.parameter(value.type) for value in self.inputs]
            new = translate(self.nodes, dict(zip(self.inputs, inputs)))
        return Graph(by_position(inputs), by_position([new[self.value]]))
