"""Runs a graph, with one plan for each set of input shapes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from graphlift.ir import Graph, Shape
from graphlift.ops.evaluation import check_sizes, run_state
from graphlift.passes import fold, inline, recognize
from graphlift.runtime.plan import Plan, Wrap


class Executor:
    """Call it with arrays for the graph's inputs, in order. The results may be views of feeds or weights."""

    def __init__(self, graph: Graph, wrap: Wrap | None = None) -> None:
        self._graph, self._wrap = graph, wrap
        self._plan_for = lru_cache(maxsize=8)(self._plan)

    def _plan(self, shapes: tuple[Shape, ...]) -> Plan:
        inputs = self._graph.inputs.items()
        types = {
            name: value.type.with_shape(shape) for (name, value), shape in zip(inputs, shapes) if shape is not None
        }
        graph = fold(inline(recognize(fold(self._graph, types)), lambda node: node.op.compute is None))
        check_sizes([value.type for value in graph.outputs.values()])
        return Plan(graph, self._wrap)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        typed = zip(self._graph.inputs.values(), inputs, strict=True)
        plan = self._plan_for(tuple(None if value.type.nest else array.shape for value, array in typed))
        token = run_state.set({})
        try:
            with np.errstate(all="ignore"):
                return plan(*inputs)
        finally:
            run_state.reset(token)
