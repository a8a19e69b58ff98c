"""Every paired tensor of one sample, compared after a whole run and in isolation."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from graphlift.api.graph import cut_for_feeds
from graphlift.data.results.writing import save_arrays
from graphlift.errors import GraphliftError
from graphlift.ir import Array, Node, Type, Value, dtypes
from graphlift.ir.graph import ancestors
from graphlift.validation.comparing.comparison import Difference, Tolerance, compare, compare_as_noise, default_rtol
from graphlift.validation.comparing.grids import Grid, grid_of
from graphlift.validation.comparing.model_pair import ModelPair, inherited_rtols
from graphlift.validation.comparing.pairing import counterpart
from graphlift.validation.diagnosing.counterparts import inner_pairs, origin_of
from graphlift.validation.diagnosing.referee import quantizes
from graphlift.validation.engines.engine import EngineError, Graphlift, best_engine
from graphlift.validation.engines.observing import Segment, observed_run
from graphlift.validation.reports.check import Check


class Evidence:
    """graphlift's import of the candidate gives the tensors' names and order, and runs the nodes in isolation."""

    def __init__(self, sides: ModelPair, feeds: Mapping[str, Any]) -> None:
        self.sides, self._feeds = sides, sides.candidate_feeds(feeds)
        cut, self.arrays = cut_for_feeds(sides.candidate.graph, self._feeds)
        source_cut, self.source_arrays = cut_for_feeds(sides.reference.graph, feeds)
        self.graph, self.source_graph = graph, source = cut.graph, source_cut.graph
        self._rtols = inherited_rtols(graph) | inherited_rtols(source)

        computed = {value for node in graph.nodes for value in node.outputs if not value.type.nest}
        outputs = set(map(cut.source.canonical, graph.outputs)).union(graph.outputs)
        inner = {name: value for name, value in graph.names.items() if value in computed and name not in outputs}
        self.values = inner | {name: value for name, value in graph.outputs.items() if value in computed}
        self._first_names = {value: name for name, value in reversed(self.values.items())}
        pairs = inner_pairs(sides.names, source, graph, inner) if sides.names else {name: name for name in inner}
        self.in_source = {name: source.names[old] for name, old in pairs.items()}
        self.in_source |= {name: source.outputs[old] for name, old in sides.outputs.items()}

        self.warnings: list[str] = []
        self.outputs, paired = self._reference_run(feeds, pairs)
        # The reference's tensors, which `_admit` brings into the candidate's layout and dtype.
        self.want = paired | {name: x for name, x in self.outputs.items() if name in self.values}
        self._paired_values = {self.values[name] for name in self.want}
        self._unrounded: dict[str, tuple[Array, Grid | None]] = {}  # the same in their own dtype, if that is lossy
        self.checks: dict[str, Check] = {}  # in running order
        self._isolate()
        self._compare_whole([name for name in inner if name in self.want])
        if mispaired := self._mispaired().intersection(inner):
            for name in mispaired:
                del self.want[name], self.checks[name]
            self._isolate()

    @property
    def skipped(self) -> dict[str, int]:
        counts = {
            "inside loops and branches": sum(1 for _ in self.graph.walk()) - len(self.graph.nodes),
            "without a counterpart": len(self.values) - len(self.checks),
        }
        return {reason: count for reason, count in counts.items() if count}

    @cached_property
    def both_quantize(self) -> bool:
        """Only then is a level more or less a matter of rounding. Against a float model, it is a loss."""
        return quantizes(self.graph.nodes) and quantizes(self.source_graph.nodes)

    def names_by_value(self) -> dict[Value, list[str]]:
        names: dict[Value, list[str]] = {}
        for name in filter(self.want.__contains__, self.values):
            names.setdefault(self.values[name], []).append(name)
        return names

    def tolerance(self, name: str, is_isolated: bool = False) -> Tolerance:
        value, old = self.values[name], self.in_source[name]
        own = max(default_rtol(value.dtype), default_rtol(old.dtype))
        inherited = max(self._rtols.get(value, 0), self._rtols.get(old, 0))
        return self.sides.tolerance(own if is_isolated and value.dtype.itemsize < 8 else max(own, inherited))

    def segment(self, name: str) -> Segment:
        return Segment(self.values[name], self._given)

    def isolated_result(self, name: str) -> Any:
        """What the tensor's nodes make of the reference's inputs, as real numbers if it holds codes."""
        segment, (_, grid) = self.segment(name), self._unrounded.get(name, (None, None))
        (result,) = observed_run(segment.as_graph(), segment.arrays)
        return grid.decode(result) if grid and isinstance(result, np.ndarray) else result

    def source_nodes(self, name: str) -> list[Node]:
        """What the reference has in place of the tensor's segment. A conversion may have spelled out an op."""
        value = self.in_source[name]
        return ancestors((), [value.node], cut=self._compared_in_source) if value.node else []

    @cached_property
    def _compared_in_source(self) -> set[Value]:
        return {self.in_source[name] for name in self.checks}

    def save_reproducer(self, name: str, folder: Path) -> None:
        named = {value: name for name, value in self.graph.inputs.items()}
        named |= {value: names[-1] for value, names in self.names_by_value().items()}
        feeds = {named[value]: array for value, array in self.segment(name).inputs.items()}
        engine = best_engine(self.sides.candidate.graph, [])  # which can copy the file's own nodes
        written = engine.extract({n: Type(x.dtype, x.shape) for n, x in feeds.items()}, name, folder)
        for file, arrays in ("inputs.npz", feeds), ("expected.npz", {name: self.want[name]}):
            save_arrays({written[key]: x for key, x in arrays.items()}, folder / file)

    def _reference_run(
        self, feeds: Mapping[str, Any], pairs: Mapping[str, str]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The reference's outputs, and the counterparts in `pairs`, both by the candidate's names."""
        reference, fed = self.sides.reference, dict(zip(self.source_graph.inputs.values(), self.source_arrays))
        known = {old: fed[value] for name, old in pairs.items() if (value := self.in_source[name]) in fed}
        try:
            reference.reset()
            results = known | reference.trace(feeds, [old for old in dict.fromkeys(pairs.values()) if old not in known])
        except EngineError as error:
            reference.reset()
            results = reference.run(feeds)
            self.warnings.append(f"only outputs were compared: with inner tensors, {error.cause}")
        outputs = {name: results[old] for name, old in self.sides.outputs.items() if old in results}
        return outputs, {name: results[old] for name, old in pairs.items() if isinstance(results.get(old), np.ndarray)}

    def _isolate(self) -> None:
        """Run the candidate with each paired tensor replaced by the reference's."""
        names = self.names_by_value()
        self._given: dict[Value, Any] = dict(zip(self.graph.inputs.values(), self.arrays))
        self.wrong: dict[str, Any] = {}  # what isolated nodes gave, where that was not what the reference has

        def observe(value: Value, result: Any) -> Any:
            own = result
            for name in names.get(value, ()):
                if name in self.checks or self._admit(name, result):
                    # In a lossy comparison, a second name for a tensor must not make its node look free of noise.
                    difference = self._compare(name, own if self._unrounded else result, is_isolated=True)
                    self.checks[name].isolated = difference
                    self.wrong.update({} if difference.passes else {name: result})
                    result = self._given[value] = self.want[name]
            return result

        observed_run(self.graph, self.arrays, observe)

    def _admit(self, name: str, got: Any) -> bool:
        """Bring the reference's tensor into the form that the candidate's has, and start its check."""
        value, sides = self.values[name], self.sides
        want: Any = dtypes.as_array(self.want.pop(name))
        is_real = sides.criteria.is_lossy and dtypes.kind(want.dtype) == "f"
        grid = self._grid(name) if is_real else None
        if name in self.graph.outputs:
            want = (sides.laid_out if is_real else sides.arranged)(name, want, getattr(got, "shape", value.shape))
        elif sides.names:
            real = grid.decode(got) if grid and isinstance(got, np.ndarray) else got
            if (want := counterpart(want, real, value.type.with_dtype(want.dtype) if grid else value.type)) is None:
                return False
        if is_real:
            self._unrounded[name] = want, grid
        if grid:
            want = grid.encode(want)
        elif sides.names and (is_real or name not in self.graph.outputs):
            want = want.astype(value.dtype, copy=False)
        origin = origin_of(value, self._paired_values) if self._first_names[value] == name else None
        node, op = origin or (name.removesuffix(":0"), "")
        self.want[name], self.checks[name] = want, Check(name, node, op)
        return True

    def _grid(self, name: str) -> Grid | None:
        value = self.values[name]
        return self.sides.grid(name) if name in self.graph.outputs else grid_of(value, self._readers.get(value, ()))

    @cached_property
    def _readers(self) -> dict[Value, list[Node | None]]:
        return self.graph.readers()

    def _compare(self, name: str, got: Any, is_isolated: bool = False) -> Difference:
        if isinstance(got, GraphliftError):
            return Difference.total(f"it fails: {got.cause}")
        if (floor := self.sides.criteria.min_snr) is None:
            return compare(got, self.want[name], self.tolerance(name, is_isolated))
        want, grid = self._unrounded.get(name, (self.want[name], None))
        return compare_as_noise(grid.decode(got) if grid else got, want, floor)

    def _compare_whole(self, inner: list[str]) -> None:
        names, traced = self.names_by_value(), {}
        if not isinstance(self.sides.candidate, Graphlift):
            with contextlib.suppress(EngineError):  # then graphlift's run of the same file stands in
                self.sides.candidate.reset()
                traced = self.sides.candidate.trace(self._feeds, inner)

        def observe(value: Value, result: Any) -> Any:
            for name in names.get(value, ()):
                self.checks[name].cumulative = self._compare(name, traced.get(name, result))
            return result

        observed_run(self.graph, self.arrays, observe)

    def _mispaired(self) -> set[str]:
        """Converters reuse names for other numbers. Such a tensor differs, yet the next agrees until it is replaced."""
        if not self.sides.names:
            return set()
        differing = {name: c.cumulative for name, c in self.checks.items() if c.cumulative and not c.cumulative.passes}
        before = {value for name in self.wrong if name not in differing for value in self.segment(name).inputs}
        found = {name for name in differing if self.values[name] in before}
        if differing.keys().isdisjoint(self.graph.outputs):  # then a tensor of another shape is no fault either
            found.update(name for name, difference in differing.items() if difference.problem)
        return found
