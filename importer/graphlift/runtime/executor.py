"""Runs a graph, with one plan for each set of input shapes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import GraphliftError, RunError
from graphlift.ir import Graph, Shape
from graphlift.ir.tracing import blamed, building
from graphlift.ops.evaluation import check_sizes, run_state
from graphlift.runtime.memory import Ledger, ledger
from graphlift.runtime.plan import Plan, Wrap
from graphlift.runtime.preparing import for_any_shapes, for_shapes


class Executor:
    """Call it with arrays for the graph's inputs, in order. The results may be views of feeds or weights."""

    def __init__(self, graph: Graph, wrap: Wrap | None = None) -> None:
        self._graph, self._wrap = graph, wrap
        self._plan_for = lru_cache(maxsize=8)(self._plan)

    @cached_property
    def _prepared(self) -> Graph:
        return for_any_shapes(self._graph)

    def _plan(self, shapes: tuple[Shape, ...]) -> Plan:
        with building():
            graph = for_shapes(self._prepared, shapes)
            check_sizes([value.type for value in graph.outputs.values()])
            return Plan(graph, self._wrap)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        typed = zip(self._graph.inputs.values(), inputs, strict=True)
        plan = self._plan_for(tuple(None if value.type.nest else array.shape for value, array in typed))
        try:
            limits.check("memory", plan.peak)
        except GraphliftError as error:
            raise blamed(error, str(plan.fullest), RunError) from None
        state, account = run_state.set({}), ledger.set(Ledger(plan.peak))
        try:
            with np.errstate(all="ignore"):
                return plan(*inputs)
        finally:
            run_state.reset(state)
            ledger.reset(account)
