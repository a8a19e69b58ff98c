"""Runs a graph, with one plan for each set of input shapes."""

from __future__ import annotations

import importlib.util
import os
import warnings
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import GraphliftError, RunError
from graphlift.ir import Graph, Shape
from graphlift.ir.dtypes import FLOAT32
from graphlift.ir.tracing import blamed, building
from graphlift.ops.evaluation import check_sizes, run_state
from graphlift.runtime.memory import Ledger, ledger
from graphlift.runtime.plan import Plan, Wrap
from graphlift.runtime.preparing import for_any_shapes, for_shapes

_PLAIN_RUNS = 2  # before numba is loaded, which takes longer than most first answers
_HEAVY = 1 << 19  # elements that one run computes, for numba to be worth loading


class Executor:
    """Call it with arrays for the graph's inputs, in order. The results may be views of feeds or weights."""

    def __init__(self, graph: Graph, wrap: Wrap | None = None) -> None:
        self._graph, self._wrap = graph, wrap
        self._plan_for = lru_cache(maxsize=8)(self._plan)
        self._runs = 0

    @cached_property
    def _prepared(self) -> Graph:
        return for_any_shapes(self._graph)

    def _plan(self, shapes: tuple[Shape, ...], may_be_fast: bool) -> Plan:
        with building():
            graph = for_shapes(self._prepared, shapes)
            check_sizes([value.type for value in graph.outputs.values()])
            if may_be_fast and _work(graph) >= _HEAVY and (fast := _fast()):
                return Plan(fast.lowered(graph), self._wrap, fast.tuned)
            return Plan(graph, self._wrap)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        typed = zip(self._graph.inputs.values(), inputs, strict=True)
        shapes = tuple(None if value.type.nest else array.shape for value, array in typed)
        self._runs += 1
        plan = self._plan_for(shapes, self._runs > _PLAIN_RUNS)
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


def _work(graph: Graph) -> int:
    return sum(value.type.size or 0 for node in graph.walk() for value in node.outputs if value.dtype == FLOAT32)


@cache
def _fast() -> ModuleType | None:
    if os.environ.get("GRAPHLIFT_FAST") == "0" or not importlib.util.find_spec("numba"):
        return None
    try:
        is_off = importlib.import_module("numba").config.DISABLE_JIT
        return None if is_off else importlib.import_module("graphlift.runtime.fast")
    except ImportError as error:
        warnings.warn(f"numba does not load, so graphs run on NumPy alone: {error}", stacklevel=1)
        return None
