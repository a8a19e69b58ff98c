"""Every paired tensor of one sample, compared after a whole run and in isolation."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphlift.api.graph import cut_for_feeds
from graphlift.data.results.writing import save_arrays
from graphlift.errors import GraphliftError
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.validation.comparing.comparison import Difference, Tolerance, compare, default_rtol
from graphlift.validation.comparing.model_pair import ModelPair, inherited_rtols
from graphlift.validation.comparing.pairing import counterpart
from graphlift.validation.engines.engine import EngineError, Graphlift, best_engine
from graphlift.validation.engines.observing import Segment, observed_run
from graphlift.validation.reports.report import Check


class Evidence:
    """graphlift's import of the candidate gives the tensors' names and order, and runs the nodes in isolation."""

    def __init__(self, sides: ModelPair, feeds: Mapping[str, Any]) -> None:
        self.sides, self._feeds = sides, sides.candidate_feeds(feeds)
        cut, self.arrays = cut_for_feeds(sides.candidate.graph, self._feeds)
        self.graph = graph = cut.graph
        self._rtols = inherited_rtols(graph)

        computed = {value for node in graph.nodes for value in node.outputs if not value.type.nest}
        outputs = set(map(cut.source.canonical, graph.outputs)).union(graph.outputs)
        inner = {name: value for name, value in graph.names.items() if value in computed and name not in outputs}
        self.values = inner | {name: value for name, value in graph.outputs.items() if value in computed}
        self._first_names = {value: name for name, value in reversed(self.values.items())}

        self.warnings: list[str] = []
        self.outputs, paired = self._reference_run(feeds, inner)
        self.want = paired | {name: x for name, x in self.outputs.items() if name in self.values}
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

    def names_by_value(self) -> dict[Value, list[str]]:
        names: dict[Value, list[str]] = {}
        for name in filter(self.want.__contains__, self.values):
            names.setdefault(self.values[name], []).append(name)
        return names

    def tolerance(self, name: str, is_isolated: bool = False) -> Tolerance:
        value = self.values[name]
        inherited = 0 if is_isolated and value.dtype.itemsize < 8 else self._rtols.get(value, 0)
        return self.sides.tolerance(max(default_rtol(value.dtype), inherited))

    def segment(self, name: str) -> Segment:
        return Segment(self.values[name], self._given)

    def save_reproducer(self, name: str, folder: Path) -> None:
        named = {value: name for name, value in self.graph.inputs.items()}
        named |= {value: names[-1] for value, names in self.names_by_value().items()}
        feeds = {named[value]: array for value, array in self.segment(name).inputs.items()}
        engine = best_engine(self.sides.candidate.graph, [])  # which can copy the file's own nodes
        written = engine.extract({n: Type(x.dtype, x.shape) for n, x in feeds.items()}, name, folder)
        for file, arrays in ("inputs.npz", feeds), ("expected.npz", {name: self.want[name]}):
            save_arrays({written[key]: x for key, x in arrays.items()}, folder / file)

    def _reference_run(
        self, feeds: Mapping[str, Any], inner: Mapping[str, Value]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The reference's outputs, and its counterparts of `inner`, both by the candidate's names."""
        sides, pairs = self.sides, {name: name for name in inner}
        if sides.names:
            # Weights are rearranged freely under their old names, so only what depends on the inputs is paired.
            found = sides.names.inner(cut_for_feeds(sides.reference.graph, feeds)[0].graph, self.graph)
            pairs = {name: found[name] for name, value in inner.items() if name in found and value in self._rtols}
        try:
            results = sides.reference.trace(feeds, list(dict.fromkeys(pairs.values())))
        except EngineError as error:
            results = sides.reference.run(feeds)
            self.warnings.append(f"only outputs were compared: with inner tensors, {error.cause}")
        outputs = {name: results[old] for name, old in sides.outputs.items() if old in results}
        return outputs, {name: results[old] for name, old in pairs.items() if isinstance(results.get(old), np.ndarray)}

    def _isolate(self) -> None:
        """Run the candidate with each paired tensor replaced by the reference's."""
        names = self.names_by_value()
        self._given: dict[Value, Any] = dict(zip(self.graph.inputs.values(), self.arrays))
        self.wrong: dict[str, Any] = {}  # what isolated nodes gave, where that was not what the reference has

        def observe(value: Value, result: Any) -> Any:
            for name in names.get(value, ()):
                if name in self.checks or self._admit(name, result):
                    difference = _compare(result, self.want[name], self.tolerance(name, is_isolated=True))
                    self.checks[name].isolated = difference
                    self.wrong.update({} if difference.passes else {name: result})
                    result = self._given[value] = self.want[name]
            return result

        observed_run(self.graph, self.arrays, observe)

    def _admit(self, name: str, got: Any) -> bool:
        """Bring the reference's tensor into the form that the candidate's has, and start its check."""
        value = self.values[name]
        want: Any = dtypes.as_array(self.want.pop(name))
        if name in self.graph.outputs:
            want = self.sides.arranged(name, want, getattr(got, "shape", value.shape))
        elif self.sides.names and (want := counterpart(want, got, value.type)) is None:
            return False
        origin = value.node.origin if value.node and self._first_names[value] == name else None
        node, op = origin or (name.removesuffix(":0"), "")
        self.want[name], self.checks[name] = want, Check(name, node, op)
        return True

    def _compare_whole(self, inner: list[str]) -> None:
        names, traced = self.names_by_value(), {}
        if not isinstance(self.sides.candidate, Graphlift):
            with contextlib.suppress(EngineError):  # then graphlift's run of the same file stands in
                traced = self.sides.candidate.trace(self._feeds, inner)

        def observe(value: Value, result: Any) -> Any:
            for name in names.get(value, ()):
                self.checks[name].cumulative = _compare(traced.get(name, result), self.want[name], self.tolerance(name))
            return result

        observed_run(self.graph, self.arrays, observe)

    def _mispaired(self) -> set[str]:
        """Converters reuse names for other numbers. Such a tensor differs, yet the next agrees until it is replaced."""
        differing = {name for name, check in self.checks.items() if check.cumulative and not check.cumulative.passes}
        upset = [name for name in self.wrong if name not in differing] if self.sides.names else []
        before = {value for name in upset for value in self.segment(name).inputs}
        return {name for name in differing if self.values[name] in before}


def _compare(got: Any, want: Array, tolerance: Tolerance) -> Difference:
    if isinstance(got, GraphliftError):
        return Difference.total(f"it fails: {got.cause}")
    return compare(got, want, tolerance)
