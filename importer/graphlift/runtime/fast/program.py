"""A region as one call."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import GraphliftError
from graphlift.ir import Array, Value, trace
from graphlift.ir.tracing import DATA_FAULTS, building
from graphlift.passes.rewriting import translate
from graphlift.runtime.buffers import aligned
from graphlift.runtime.fast.regions import Region
from graphlift.runtime.fast.steps import Declined
from graphlift.runtime.fast.threads import Run
from graphlift.runtime.fast.tracing import Layout, Trace
from graphlift.runtime.memory import ledger
from graphlift.runtime.plan import Plan, Wrap

_TRACES = 8  # that are kept
_LAYOUTS = 64


class Program:
    """Call it with the region's inputs. It returns new arrays.

    Whatever the kernels decline runs on NumPy, which also reports any error. Programs may share their `idle` arenas.
    """

    def __init__(self, region: Region, fragile: Collection[Value], idle: list[Array], wrap: Wrap | None) -> None:
        self._region, self._fragile, self._idle, self._wrap = region, fragile, idle, wrap
        self._traces: list[Trace] = []
        self._layout_for: Callable[[Any], Layout | None] = lru_cache(_LAYOUTS)(self._layout)

    def __call__(self, *arrays: Array) -> Sequence[Array]:
        layout = self._layout_for(tuple(array.shape for array in arrays))
        results = self._run(layout, arrays) if layout else None
        return self._on_numpy(*arrays) if results is None else results

    def _layout(self, shapes: Sequence[tuple[int, ...]]) -> Layout | None:
        sizes = [dim for shape in shapes for dim in shape]
        with contextlib.suppress(Declined, GraphliftError, *DATA_FAULTS):
            for known in self._traces:
                if layout := known.layout(sizes):
                    return layout
            with building():
                new = Trace(self._region, sizes, self._fragile)
            self._traces = [new, *self._traces][:_TRACES]
            return new.layout(sizes)
        return None

    def _run(self, layout: Layout, arrays: Sequence[Array]) -> list[Array] | None:
        limits.check("tensor_bytes", layout.largest)
        limits.check("memory", ledger.get().total + layout.arena)
        inputs = [np.asarray(array, value.dtype, "C") for array, value in zip(arrays, self._region.read)]
        outputs = [np.empty(shape, value.dtype) for shape, value in zip(layout.shapes, self._region.outputs)]
        refusal, arena = np.zeros(1, np.int64), self._arena(layout.arena)
        memory = [arena, refusal, *inputs, *outputs]
        nodes, bases = layout.trace.nodes, np.array([0, *(array.ctypes.data for array in memory)], np.int64)
        with Run(layout.table, len(nodes), bases, layout.threads, (memory, layout)) as run:
            for step, node in enumerate(nodes if self._wrap else ()):
                assert self._wrap
                self._wrap(node, partial(run.work, step, step + 1))()  # type: ignore[arg-type]
        self._idle.append(arena)
        return None if refusal[0] else outputs

    def _arena(self, size: int) -> Array:
        with contextlib.suppress(IndexError):
            if len(arena := self._idle.pop()) >= size:
                return arena
        return aligned(size + size // 4)  # so that inputs which grow by little seldom need a new one

    @cached_property
    def _on_numpy(self) -> Plan:
        region = self._region

        def rebuild(*inputs: Value) -> list[Value]:
            new = translate(region.nodes, dict(zip(region.inputs, inputs)))
            return [new[value] for value in region.outputs]

        (graph,), _ = trace(rebuild, types=[value.type for value in region.inputs])
        return Plan(graph, self._wrap)
