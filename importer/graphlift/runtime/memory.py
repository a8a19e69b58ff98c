"""The limit on the bytes of tensors alive in one run.

Sizes that are known are added up once, when the plan is made. Only the others are counted as they come and go.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from graphlift._limits import limits
from graphlift.ir import Node, Value
from graphlift.ops.core.list_storage import size_of
from graphlift.runtime.tasks import Task


class Ledger:
    __slots__ = ("held", "total")

    def __init__(self, total: int) -> None:
        self.total = total
        self.held: dict[Value, int] = {}


ledger: ContextVar[Ledger] = ContextVar("ledger")


def peak(tasks: Sequence[Task], frees: Sequence[Sequence[Value]], inner: Mapping[Node, int]) -> tuple[int, Node | None]:
    """The most bytes of known size that are alive at once, and where. `inner` has the peaks within subgraphs."""
    most, where, alive = 0, None, 0
    sizes: dict[Value, int] = {}
    owners: dict[Value | None, Value] = {}  # of a view
    holders = Counter[Value]()
    for task, freed in zip(tasks, frees):
        for value in task.outputs:
            owners[value] = owners.get(task.inputs[0], value) if task.kind == "views" else value
            sizes[value] = 0 if task.kind == "views" else value.type.nbytes or 0
            alive += sizes[value]
            holders[owners[value]] += 1
        if alive + inner.get(task.node, 0) > most:
            most, where = alive + inner.get(task.node, 0), task.node
        for owner in (owners[value] for value in freed if value in owners):
            holders[owner] -= 1
            alive -= 0 if holders[owner] else sizes[owner]
    return most, where


def metered(task: Task, freed: Sequence[Value]) -> Task:
    """`task`, entering in the ledger what it makes and frees of sizes that are not known."""
    inner = [value for graph in task.node.subgraphs for value in graph.outputs.values()]  # they are its results now
    made = [(position, value) for position, value in enumerate(task.outputs) if not value.type.is_static]
    gone = [value for value in (*freed, *inner) if value.node and not value.type.is_static]
    if not (made or gone):
        return task
    function, is_tuple = task.function, task.node.is_tuple

    def run(*arrays: Any) -> Any:
        results, account = function(*arrays), ledger.get()
        for position, value in made:
            size = size_of(results[position] if is_tuple else results)
            account.total += size - account.held.get(value, 0)
            account.held[value] = size
        for value in gone:
            account.total -= account.held.pop(value, 0)
        if account.total > limits.memory:
            limits.check("memory", account.total)
        return results

    return task._replace(function=run)
