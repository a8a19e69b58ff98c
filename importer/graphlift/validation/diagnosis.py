"""Comparing every tensor of one sample, and telling the node at fault from those that inherit its error."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphlift.data.results import save_arrays
from graphlift.errors import GraphliftError
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ops.control_flow import WHILE
from graphlift.validation import referee
from graphlift.validation.ambiguity import has_choice, is_drawn, other_answer
from graphlift.validation.comparison import Difference, Tolerance, compare, default_rtol
from graphlift.validation.engines import EngineError, Graphlift, best_engine
from graphlift.validation.observing import Segment, observed_run
from graphlift.validation.pairing import counterpart
from graphlift.validation.report import Check
from graphlift.validation.sides import Sides, inherited_rtols

_QUIET = 20  # a difference this many times within the tolerance is ordinary rounding
_REFEREED = 10  # faults, after which further ones are taken at face value


class Diagnosis:
    """graphlift's import of the candidate gives the order of the tensors, and runs the nodes in isolation."""

    def __init__(self, sides: Sides, feeds: Mapping[str, Any]) -> None:
        self._sides, self._feeds = sides, sides.candidate_feeds(feeds)
        cut, self._arrays = sides.candidate.graph._prepare(self._feeds)
        self._graph = graph = cut.graph
        self._rtols = inherited_rtols(graph)
        self.skipped = Counter({"inside loops and branches": sum(1 for _ in graph.walk()) - len(graph.nodes)})
        self.warnings: list[str] = []

        computed = {value for node in graph.nodes for value in node.outputs if not value.type.nest}
        named = {name: value for name, value in graph.names.items() if value in computed}
        outputs = set(map(cut.source.canonical, graph.outputs))
        self._values = {name: value for name, value in named.items() if name not in outputs}
        self._values |= {name: value for name, value in graph.outputs.items() if value in computed}
        self._inner = [name for name in self._values if name not in graph.outputs]
        self.wanted, self._want = self._reference_run(feeds)
        self._first_names = {value: name for name, value in reversed(self._values.items())}
        self._tainted: set[Value] = set()
        self.checks: dict[str, Check] = {}

    def _reference_run(self, feeds: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The reference's outputs, and all its tensors that have a counterpart, both by the candidate's names."""
        sides, pairs = self._sides, {name: name for name in self._inner}
        if sides.names:
            # Weights are rearranged freely under their old names, so only what depends on the inputs is paired.
            found = sides.names.inner(sides.reference.graph._prepare(feeds)[0].graph, self._graph)
            pairs = {name: found[name] for name in pairs if name in found and self._values[name] in self._rtols}
        try:
            results = sides.reference.trace(feeds, list(dict.fromkeys(pairs.values())))
        except EngineError as error:
            results = sides.reference.run(feeds)
            self.warnings.append(f"only outputs were compared: with inner tensors, {error.cause}")
        outputs = {name: results[old] for name, old in sides.outputs.items() if old in results}
        inner = {name: results[old] for name, old in pairs.items() if isinstance(results.get(old), np.ndarray)}
        return outputs, inner | {name: x for name, x in outputs.items() if name in self._values}

    def judge(self, outputs: list[Check]) -> Check | None:
        """Check every tensor and settle the status of `outputs`. Returns the first divergence."""
        self._isolate()
        self._compare_whole()
        if mispaired := self._mispaired():
            for name in mispaired:
                del self._want[name], self.checks[name]
            self._isolate()
        self.skipped["without a counterpart"] = len(self._values) - len(self.checks)
        self._classify()
        fault = next((check for check in self.checks.values() if check.status == "fail"), None)
        failed = [check for check in outputs if check.status == "fail"]
        for check in failed:
            own = self.checks.get(check.name)
            if own and own.status != "fail" and self._values[check.name] in self._tainted:
                check.status = "unchecked" if own.status == "unchecked" else "pass"
                check.cumulative, check.note = own.isolated, own.note or "given the reference's draws and choices"
        failed = [check for check in failed if check.status == "fail"]
        if failed and not fault:
            self._excuse(failed)
            fault = self._likeliest(failed[0]) if any(check.status == "fail" for check in failed) else None
        if fault and fault.name in self.checks:
            _locate(fault, self._segment(fault.name))
        return fault

    def _names_by_value(self) -> dict[Value, list[str]]:
        names: dict[Value, list[str]] = {}
        for name in (name for name in self._values if name in self._want):
            names.setdefault(self._values[name], []).append(name)
        return names

    def _tolerance(self, name: str, is_isolated: bool = False) -> Tolerance:
        value = self._values[name]
        inherited = 0 if is_isolated and value.dtype.itemsize < 8 else self._rtols.get(value, 0)
        return self._sides.tolerance(max(default_rtol(value.dtype), inherited))

    def _isolate(self) -> None:
        """Run the candidate with each paired tensor replaced by the reference's."""
        names = self._names_by_value()
        self._given: dict[Value, Any] = dict(zip(self._graph.inputs.values(), self._arrays))
        self._wrong: dict[str, Any] = {}  # what isolated nodes gave, where that was not what the reference has

        def observe(value: Value, result: Any) -> Any:
            for name in names.get(value, ()):
                if name not in self.checks and not self._admit(name, result):
                    continue
                difference = _compare(result, self._want[name], self._tolerance(name, is_isolated=True))
                self.checks[name].isolated = difference
                self._wrong.update({} if difference.passes else {name: result})
                result = self._given[value] = self._want[name]
            return result

        observed_run(self._graph, self._arrays, observe)
        self._known = set(self._names_by_value())

    def _admit(self, name: str, got: Any) -> bool:
        """Bring the reference's tensor into the form that the candidate's has, and start its check."""
        value = self._values[name]
        want: Any = dtypes.as_array(self._want.pop(name))
        if name in self._graph.outputs:
            want = self._sides.arranged(name, want, getattr(got, "shape", value.shape))
        elif self._sides.names and (want := counterpart(want, got, value.type)) is None:
            return False
        origin = value.node.origin if value.node and self._first_names[value] == name else None
        node, op = origin or (name.removesuffix(":0"), "")
        self._want[name], self.checks[name] = want, Check(name, node, op)
        return True

    def _compare_whole(self) -> None:
        names, traced = self._names_by_value(), {}
        if not isinstance(self._sides.candidate, Graphlift):
            with contextlib.suppress(EngineError):  # then graphlift's run of the same file stands in
                traced = self._sides.candidate.trace(self._feeds, [name for name in self._inner if name in self._want])

        def observe(value: Value, result: Any) -> Any:
            for name in names.get(value, ()):
                got = traced.get(name, result)
                self.checks[name].cumulative = _compare(got, self._want[name], self._tolerance(name))
            return result

        observed_run(self._graph, self._arrays, observe)

    def _segment(self, name: str) -> Segment:
        return Segment(self._values[name], self._known)

    def _inputs_of(self, segment: Segment) -> list[Any]:
        return [self._given[value] for value in segment.inputs]

    def _mispaired(self) -> set[str]:
        """Converters reuse names for other numbers. Such a tensor differs, yet the next agrees until it is replaced."""
        differing = {n for n, check in self.checks.items() if check.cumulative and not check.cumulative.passes}
        upset = [name for name in self._wrong if name not in differing] if self._sides.names else []
        before = {value for name in upset for value in self._segment(name).inputs}
        return {name for name in differing if self._values[name] in before and name in self._inner}

    def _classify(self) -> None:
        names, faults = self._names_by_value(), 0
        for node in self._graph.nodes:
            if not self._tainted.isdisjoint(node.operands):
                self._tainted.update(node.outputs)
            for value, name in ((output, name) for output in node.outputs for name in names.get(output, ())):
                check = self.checks[name]
                agrees = bool(check.cumulative and check.cumulative.passes)
                if name in self._wrong:
                    self._explain(check, is_refereed=faults < _REFEREED)
                    faults += check.status == "fail"
                else:
                    check.status = "pass" if agrees or value in self._tainted else "inherited"
                if not agrees and check.status != "fail" and value not in self._tainted:
                    segment = self._segment(name)
                    chooses = has_choice(segment.nodes) and check.status != "inherited"
                    self._tainted.update([value] if chooses or is_drawn(segment, self._inputs_of(segment)) else [])

    def _explain(self, check: Check, is_refereed: bool) -> None:
        """Set the status of a tensor that differs although its node was given the reference's inputs."""
        name, difference, check.status = check.name, check.isolated, "fail"
        assert difference
        segment, tolerance = self._segment(name), self._tolerance(name, is_isolated=True)
        arrays = self._inputs_of(segment)
        if is_drawn(segment, arrays):
            check.status, check.note = "unchecked", "from random ops"
        elif difference.problem or not is_refereed:
            return
        elif has_choice(segment.nodes) and (
            (reason := other_answer(segment, arrays, self._wrong[name], self._want[name], tolerance)) is not None
        ):
            check.status, check.note = ("pass", reason) if reason else ("unchecked", "from a basis that is not unique")
        elif referee.is_one_step(difference, segment.nodes):
            check.status, check.note = "rounding", "a few values are quantised one step apart"
        else:
            (noise,) = referee.noise(segment.as_graph(), arrays, [tolerance])
            check.status = "rounding" if referee.is_rounding(difference, noise) else "fail"
            check.note = _referee_note(difference, noise)

    @property
    def _may_excuse(self) -> bool:
        """A tolerance that the user has set is a demand on the outputs, whatever the cause of a difference."""
        return self._sides.rtol is None and self._sides.atol is None

    def _excuse(self, failed: list[Check]) -> None:
        """Outputs differ although no node is at fault: see whether rounding accounts for it."""
        jump = self._jump()
        tolerances = [self._sides.output_tolerance(name, self.wanted.get(name)) for name in self._graph.outputs]
        noises = dict(zip(self._graph.outputs, referee.noise(self._graph, self._arrays, tolerances)))
        for check in failed:
            assert check.cumulative
            is_rounding = referee.is_rounding(check.cumulative, noises[check.name])
            check.note = _referee_note(check.cumulative, noises[check.name])
            if jump and not is_rounding:
                is_rounding, check.note = True, f"rounding tips a tie or threshold at {jump.node!r}"
            check.status = "rounding" if is_rounding and self._may_excuse else "fail"

    def _is_quiet(self, name: str, difference: Difference | None) -> bool:
        return difference is None or difference.needed_rtol <= self._tolerance(name).rtol / _QUIET

    def _jump(self) -> Check | None:
        """The node that turns the last bits into a visible difference, if all else is as close as rounding allows."""
        checks = list(self.checks.values())
        if not all(check.status == "rounding" or self._is_quiet(check.name, check.isolated) for check in checks):
            return None
        first = next((check for check in checks if not self._is_quiet(check.name, check.cumulative)), None)
        if first is None or first.status == "rounding":
            return first
        segment = self._segment(first.name)
        nudged = {self._values[c.name] for c in checks if c.cumulative and c.cumulative.largest}
        return first if referee.can_jump(segment.nodes) and not nudged.isdisjoint(segment.inputs) else None

    def _likeliest(self, output: Check) -> Check:
        """No node is beyond the tolerance on its own, yet an output is."""
        loud = [c for c in self.checks.values() if c.status != "unchecked" and not self._is_quiet(c.name, c.isolated)]
        inherited = [check for check in self.checks.values() if check.status == "inherited"]
        if not loud and not inherited:
            return output
        check = (
            max(loud, key=lambda check: check.isolated.needed_rtol if check.isolated else 0) if loud else inherited[0]
        )
        check.status = "fail"
        check.note = "it adds the most error of any node" if loud else "the first beyond the tolerance in a whole run"
        return check

    def reproduce(self, name: str, folder: Path) -> None:
        named = {value: name for name, value in self._graph.inputs.items()}
        named |= {value: names[-1] for value, names in self._names_by_value().items()}
        feeds = {named[value]: self._given[value] for value in self._segment(name).inputs}
        engine = best_engine(self._sides.candidate.graph, [])  # which can copy the file's own nodes
        written = engine.extract({n: Type(x.dtype, x.shape) for n, x in feeds.items()}, name, folder)
        for file, arrays in ("inputs.npz", feeds), ("expected.npz", {name: self._want[name]}):
            save_arrays({written[key]: x for key, x in arrays.items()}, folder / file)


def _locate(fault: Check, segment: Segment) -> None:
    """Lists are not compared, so a tensor that is made of a loop's list stands for that loop."""
    fault.nodes = tuple(dict.fromkeys(node.origin.name for node in segment.nodes if node.origin))
    loops = {node.origin for node in segment.nodes if node.op is WHILE and node.origin}
    if len(loops) == 1 and any(value.type.nest for value in segment.nodes[-1].operands):
        fault.node, fault.op = loops.pop()


def _compare(got: Any, want: Array, tolerance: Tolerance) -> Difference:
    return (
        Difference.total(f"it fails: {got.cause}") if isinstance(got, GraphliftError) else compare(got, want, tolerance)
    )


def _referee_note(difference: Difference, noise: Difference) -> str:
    kind = "rounding" if referee.is_rounding(difference, noise) else "not rounding"
    return f"{kind}: a float64 run moves it by {noise.largest:.3g}"
