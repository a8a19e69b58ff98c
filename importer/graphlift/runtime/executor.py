"""Runs a graph, on the plan that suits the shapes of its inputs and how often it has run."""

from __future__ import annotations

import gc
import importlib.util
import os
import threading
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from graphlift._limits import limits
from graphlift.errors import GraphliftError, RunError
from graphlift.ir import Array, Graph, Node, Shape
from graphlift.ir.tracing import blamed, building
from graphlift.ops.core.evaluation import check_sizes, run_state
from graphlift.runtime.memory import Ledger, ledger
from graphlift.runtime.plan import Plan, Wrap
from graphlift.runtime.preparing import (
    for_any_shapes,
    for_shapes,
    release_mapped_weights,
    weight_bytes,
    with_widened_codes,
)

Shapes: TypeAlias = tuple[Shape, ...]

_PLAIN_RUNS = 2  # before the compiler is loaded, which takes longer than most first answers
_HEAVY = 1 << 19  # elements that one run reads and writes, for the compiler to be worth loading
_MUCH = 4 << 20  # bytes of weights, for a collection of garbage to be worth its time, which grows with the process
_EXACT_PLANS = 8  # sets of shapes that get a plan of their own. All others share one
_SETTLED, _RECENT = 8, 64  # shapes that had so many of so many last runs get a compiled plan of their own

_counts_runs = ContextVar("counts_runs", default=True)


@contextmanager
def plainly() -> Iterator[None]:
    """Runs inside are trials, which are no reason to load the compiler."""
    token = _counts_runs.set(False)
    try:
        yield
    finally:
        _counts_runs.reset(token)


class Executor:
    """Call it with arrays for the graph's inputs, in order. The results may be views of feeds or weights."""

    def __init__(self, graph: Graph, wrap: Wrap | None = None) -> None:
        self._graph, self._wrap = graph, wrap
        self._lock = threading.Lock()
        self._exact: dict[Shapes, Plan] = {}
        self._open: dict[Shapes, Plan] = {}  # one for each set of ranks
        self._runs = self._most_work = 0
        self._recent = deque[Shapes](maxlen=_RECENT)
        self._arenas: list[Array] = []
        self._fast: ModuleType | None = None

    @cached_property
    def _prepared(self) -> Graph:
        return for_any_shapes(self._graph)

    @cached_property
    def _prepared_for_numpy(self) -> Graph:
        return with_widened_codes(self._prepared)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        typed = zip(self._graph.inputs.values(), inputs, strict=True)
        with self._lock:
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

    def warm_up(self, *inputs: Any) -> None:
        """Runs until the next call on these inputs is as quick as any later one."""
        self(*inputs)
        for _ in range(_SETTLED if self._most_work >= _HEAVY and _fast() else 0):
            self(*inputs)

    def _plan_for(self, shapes: Shapes) -> Plan:
        self._runs += _counts_runs.get()
        self._recent.append(shapes)
        if not self._fast and self._most_work >= _HEAVY and self._runs > _PLAIN_RUNS and (fast := _fast()):
            self._turn_to(fast)
        if plan := self._exact.get(shapes):
            return plan
        plans, key = (self._exact, shapes) if self._earns_own_plan(shapes) else (self._open, self._opened(shapes))
        if key not in plans:
            plans[key] = self._open.get(key) or self._new_plan(key)
        return plans[key]

    def _earns_own_plan(self, shapes: Shapes) -> bool:
        """On NumPy the first shapes keep their plans, so that the same feeds always give the same bits."""
        if self._fast:
            if self._recent.count(shapes) < _SETTLED:
                return False
            self._exact = {other: plan for other, plan in self._exact.items() if other in self._recent}
        return len(self._exact) < _EXACT_PLANS

    def _turn_to(self, fast: ModuleType) -> None:
        """The plans on NumPy make room for packed weights, and so do the files that were copied from."""
        self._fast, self._exact, self._open = fast, {}, {}
        vars(self).pop("_prepared_for_numpy", None)
        with building():
            if (graph := fast.with_nibble_products(self._graph)) is not self._graph:
                self._prepared = for_any_shapes(graph)
        if weight_bytes(self._graph) >= _MUCH:
            gc.collect()
            release_mapped_weights(self._graph)

    def _opened(self, shapes: Shapes) -> Shapes:
        """`shapes`, with None for each length that the graph leaves open."""
        opened: list[Shape] = []
        for value, shape in zip(self._graph.inputs.values(), shapes):
            declared = value.shape or (None,) * len(shape or ())
            opened.append(shape and tuple(dim if isinstance(dim, int) else None for dim in declared))
        return tuple(opened)

    @building()
    def _new_plan(self, shapes: Shapes) -> Plan:
        if self._fast:
            plan: Plan = self._fast.plan(self._prepared, shapes, self._wrap, self._arenas)
            return plan
        graph = for_shapes(self._prepared_for_numpy, shapes)
        check_sizes([value.type for value in graph.outputs.values()])
        self._most_work = max(self._most_work, sum(map(_work, graph.walk())))
        return Plan(graph, self._wrap)


def _work(node: Node) -> int:
    if node.op.traits.moves:
        return 0
    elements = sum(value.type.size or 0 for value in (*node.operands[1:], *node.outputs))
    steps = (node.operands[0].shape or [1])[0] if "direction" in node.attrs else 1  # of a recurrent layer
    return elements * steps if isinstance(steps, int) else elements


@cache
def _fast() -> ModuleType | None:
    is_off = os.environ.get("GRAPHLIFT_FAST") == "0" or os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("0", "")
    if is_off or not importlib.util.find_spec("numba"):
        return None
    try:
        return importlib.import_module("graphlift.runtime.fast")
    except (ImportError, OSError) as error:
        warnings.warn(f"numba's compiler does not load, so graphs run on NumPy alone: {error}", stacklevel=1)
        return None
