"""A graph as a flat list of calls on numbered slots, each tensor freed after its last use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphlift.errors import GraphliftError, RunError
from graphlift.ir import Graph, Node, Value
from graphlift.ir.tracing import DATA_FAULTS, blamed
from graphlift.ops.core.evaluation import Runnable, check_sizes
from graphlift.runtime import memory
from graphlift.runtime.buffers import Buffers, may_keep_inputs, unshared
from graphlift.runtime.tasks import Function, Task, task_for

# Stands between a node and its function, to time or watch it.
Wrap: TypeAlias = Callable[[Node, Runnable], Runnable]
# A graph's nodes in the order that they are to run, with tasks in place of some.
Schedule: TypeAlias = Callable[[Graph], Sequence[Node | Task]]


class Step(NamedTuple):
    node: Node
    function: Function
    read: Callable[[list[Any]], Sequence[Any]]
    write: int | slice
    frees: list[int]


class Plan:
    """Call it with a graph's inputs in order; it returns the outputs in order, which share no memory with its buffers.

    Each call takes a frame of its own: the constants, and a set of buffers that an earlier call has left.
    """

    def __init__(self, graph: Graph, wrap: Wrap | None = None, schedule: Schedule | None = None) -> None:
        inner: dict[Node, int] = {}

        def subplan(owner: Node, subgraph: Graph) -> Plan:
            plan = Plan(subgraph, wrap, schedule)
            inner[owner] = max(inner.get(owner, 0), plan.peak)
            return plan

        parts, tasks = schedule(graph) if schedule else graph.nodes, []
        try:
            for node in graph.nodes:
                check_sizes([value.type for value in (*node.operands, *node.outputs)])
            for part in parts:
                tasks.append(part if isinstance(part, Task) else task_for(node := part, partial(subplan, part)))
        except GraphliftError as error:
            raise blamed(error, str(node), RunError) from None
        outputs = list(graph.outputs.values())
        frees = _last_uses(tasks, outputs)
        self.peak, self.fullest = memory.peak(tasks, frees, inner)
        self._buffers = Buffers(tasks, outputs)

        # A node's outputs are neighbours. What is left to number is None and the constants.
        values: list[Value | None] = [*graph.inputs.values(), *(value for task in tasks for value in task.outputs)]
        values = list(dict.fromkeys([*values, *(value for task in tasks for value in task.inputs), *outputs]))
        self._slots = {value: position for position, value in enumerate(values)}
        self._rest = values[len(graph.inputs) :]
        self._steps = [step for task, freed in zip(tasks, frees) for step in self._steps_for(task, freed, wrap)]
        self._results = self._reader(outputs)
        self._idle: list[list[Any]] = []

    def _steps_for(self, task: Task, freed: list[Value], wrap: Wrap | None) -> Iterable[Step]:
        node, borrowed = task.node, self._buffers.borrowed
        first = self._slots[task.outputs[0]] if task.outputs else 0
        if task.takes_out and (result := task.outputs[0]) not in borrowed:
            yield Step(node, partial(np.empty, result.dims, result.dtype), self._reader([]), first, [])
        if task.kind == "returns" and not may_keep_inputs(task) and not borrowed.isdisjoint(task.inputs):
            task = unshared(task, [position for position, value in enumerate(task.inputs) if value in borrowed])
        function = memory.metered(task, freed).function
        yield Step(
            node,
            _wrapped(node, function, wrap) if wrap and task.kind != "program" else function,
            self._reader([*task.inputs, *task.outputs] if task.takes_out else task.inputs),
            slice(first, first + len(task.outputs)) if node.is_tuple else first,
            [self._slots[value] for value in freed if value not in borrowed],
        )

    def _reader(self, values: Sequence[Value | None]) -> Callable[[list[Any]], Sequence[Any]]:
        positions = [self._slots[value] for value in values]
        if len(positions) > 1:
            return itemgetter(*positions)
        return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))

    def _new_frame(self) -> list[Any]:
        buffers = self._buffers.allocate()
        return [None if value is None else buffers.get(value, value.static) for value in self._rest]

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        try:
            frame = self._idle.pop()
        except IndexError:
            frame = self._new_frame()
        slots = [*inputs, *frame]
        try:
            for node, function, read, write, frees in self._steps:  # noqa: B007 (the handler names the node)
                slots[write] = function(*read(slots))
                for position in frees:
                    slots[position] = None
        except (GraphliftError, *DATA_FAULTS) as error:
            raise blamed(error, str(node), RunError) from error.__cause__
        self._idle.append(frame)
        return self._results(slots)


def _last_uses(tasks: Sequence[Task], outputs: Iterable[Value]) -> list[list[Value]]:
    """For each task, the results that nothing needs after it."""
    needed = set(outputs)
    frees: list[list[Value]] = []
    for task in reversed(tasks):
        used = dict.fromkeys(value for value in (*task.inputs, *task.outputs) if value is not None and value.node)
        frees.append([value for value in used if value not in needed])
        needed.update(used)
    return frees[::-1]


def _wrapped(node: Node, function: Function, wrap: Wrap) -> Function:
    if node.is_tuple:
        return wrap(node, function)
    watched = wrap(node, lambda *arrays: [function(*arrays)])
    return lambda *arrays: watched(*arrays)[0]
