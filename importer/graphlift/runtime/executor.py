"""Runs a graph, with one plan for each set of input shapes."""

from __future__ import annotations

import importlib.util
import itertools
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
from graphlift.ops.core.evaluation import check_sizes, run_state
from graphlift.runtime.memory import Ledger, ledger
from graphlift.runtime.plan import Plan, Wrap
from graphlift.runtime.preparing import for_any_shapes, for_shapes

_PLAIN_RUNS = 2  # before numba is loaded, which takes longer than most first answers
_HEAVY = 1 << 19  # elements that one run computes, for numba to be worth loading


class Executor:
    """Call it with arrays for the graph's inputs, in order. The results may be views of feeds or weights."""

    def __init__(self, graph: Graph, wrap: Wrap | None = None) -> None:
        self._graph, self._wrap = graph, wrap
        self._planner_for = lru_cache(maxsize=8)(self._planner)

    @cached_property
    def _prepared(self) -> Graph:
        return for_any_shapes(self._graph)

    @building()
    def _planner(self, shapes: tuple[Shape, ...]) -> _Planner:
        return _Planner(for_shapes(self._prepared, shapes), self._wrap)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        typed = zip(self._graph.inputs.values(), inputs, strict=True)
        plan = self._planner_for(tuple(None if value.type.nest else array.shape for value, array in typed)).next_plan()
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


class _Planner:
    """For one set of input shapes: a plan on NumPy and, once they prove to recur, one on compiled kernels."""

    def __init__(self, graph: Graph, wrap: Wrap | None) -> None:
        check_sizes([value.type for value in graph.outputs.values()])
        self._graph, self._wrap, self._plan = graph, wrap, Plan(graph, wrap)
        self._runs = itertools.count()

    def next_plan(self) -> Plan:
        if next(self._runs) == _PLAIN_RUNS and _work(self._graph) >= _HEAVY:
            with building():
                if fast := _fast():  # other threads go on with the old plan meanwhile
                    self._plan = Plan(fast.lowered(self._graph), self._wrap, fast.tuned)
        return self._plan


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
