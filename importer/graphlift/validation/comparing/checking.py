"""Checking samples one at a time: the outputs of each, and every tensor of the first and of the first that differs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphlift.errors import InputError, OpError, RunError, without_file
from graphlift.validation.comparing.comparison import Difference, compare
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.diagnosing.diagnosis import diagnose
from graphlift.validation.diagnosing.evidence import Evidence
from graphlift.validation.engines.engine import Engine, EngineError, Recorded
from graphlift.validation.reports.report import Check, Report

_UNSTABLE = 0.1  # a relative difference
_SEVERITY = ("unchecked", "pass", "rounding", "inherited", "fail")
_FAILED = _SEVERITY[-2:]


class Outcome(NamedTuple):
    got: dict[str, Any] | str  # the candidate's outputs, or why it has none
    wanted: dict[str, Any] | None  # the reference's, under its own names, unless they are recorded


class Checker:
    """Without `every_tensor`, inner tensors are looked at only where outputs differ."""

    def __init__(self, sides: ModelPair, every_tensor: bool = True) -> None:
        self._sides, self._is_due = sides, every_tensor
        self.report = Report(str(sides.reference), str(sides.candidate))
        self._worst: dict[str, tuple[Check, str]] = {}  # with its sample
        self._failures = Counter[str]()
        self._first: dict[str, Any] = {}
        self._varies: set[str] = set()

    def check(
        self,
        label: str,
        feeds: Mapping[Any, Any],
        recorded: Mapping[str, Any] | None = None,
        outcome: Outcome | None = None,
    ) -> None:
        """`outcome` holds what has been computed elsewhere."""
        sides = self._sides
        if isinstance(sides.reference, Recorded):
            if not recorded:
                raise InputError("there are no expected results, though the first sample has them")
            sides = replace(sides, reference=Recorded(sides.reference.graph, recorded))
        evidence = Evidence(sides, feeds) if self._is_due else None
        if evidence:
            wanted = evidence.outputs
        else:
            results = (outcome and outcome.wanted) or reference_outputs(sides.reference, feeds)
            wanted = {name: results[old] for name, old in sides.outputs.items() if old in results}
        got = outcome.got if outcome else candidate_outputs(sides.candidate, sides.candidate_feeds(feeds))
        outputs = self._compare(got, wanted)
        if not evidence and not self.report.first_divergence and any(check.status == "fail" for check in outputs):
            evidence = Evidence(sides, feeds)
            # Random draws differ from run to run, so the outputs must come from the same one as the tensors.
            outputs = self._compare(got, evidence.outputs)
        if evidence:
            self._record(label, evidence, outputs)
        for check in outputs:
            self._failures[check.name] += check.status in _FAILED
            if check.name not in self._worst or _badness(check) > _badness(self._worst[check.name][0]):
                self._worst[check.name] = check, label
        self._watch(wanted)
        self.report.samples += 1
        self._is_due = False

    def _compare(self, got: Mapping[str, Any] | str, wanted: Mapping[str, Any]) -> list[Check]:
        checks = []
        for name, want in wanted.items():
            if isinstance(got, str):
                difference = Difference.total(got)
            else:
                want = self._sides.arranged(name, want, getattr(got[name], "shape", None))
                difference = compare(got[name], want, self._sides.output_tolerance(name, want))
            checks.append(Check(name, name, cumulative=difference, status="pass" if difference.passes else "fail"))
        return checks

    def _record(self, label: str, evidence: Evidence, outputs: list[Check]) -> None:
        report, fault = self.report, diagnose(evidence, outputs)
        if fault or not report.tensors:
            report.sample, report.tensors, report.first_divergence = label, list(evidence.checks.values()), fault
            report.skipped = evidence.skipped
            report._reproduce = partial(evidence.save_reproducer, fault.name) if fault and fault.nodes else None
        report.warnings += [warning for warning in evidence.warnings if warning not in report.warnings]

    def _watch(self, results: Mapping[str, Any]) -> None:
        for name, result in results.items():
            if isinstance(result, np.ndarray) and result.size and result.dtype.kind == "f":
                first = self._first.setdefault(name, result)
                rows = [np.atleast_2d(x)[0].astype(float) for x in (first, result)]
                if rows[0].shape != rows[1].shape or not np.allclose(
                    rows[0], rows[1], rtol=1e-4, atol=0, equal_nan=True
                ):
                    self._varies.add(name)

    def finish(self) -> Report:
        self.report.outputs = [self._placed(*worst) for worst in self._worst.values()]
        for name, result in self._first.items() if self._sides.inputs else ():
            if flaw := _flaw(result, is_varied=name in self._varies or self.report.samples < 2):
                self.report.warnings.append(f"the output {name!r} {flaw}, so its match proves little; give real --data")
        for check in self.report.outputs:
            if check.status == "rounding" and check.cumulative and _UNSTABLE < check.cumulative.needed_rtol < np.inf:
                warning = f"rounding alone changes the output {check.name!r} a lot, so only its nodes' matches count"
                self.report.warnings.append(warning)
        return self.report

    def _placed(self, check: Check, label: str) -> Check:
        if not (failures := self._failures[check.name]) or self.report.samples == 1:
            return check
        among = f"{self.report.samples:,} {'batches' if self.report.rows else 'samples'}"
        place = f"worst on {label}; {failures:,} of {among} differ"
        return replace(check, note="; ".join(filter(None, [check.note, place])))


def reference_outputs(engine: Engine, feeds: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return engine.trace(feeds, ())
    except EngineError:
        return engine.run(feeds)


def candidate_outputs(engine: Engine, feeds: Mapping[str, Any]) -> dict[str, Any] | str:
    try:
        return engine.run(feeds)
    except (EngineError, RunError, OpError) as error:
        return without_file(error)  # the reference has run, so this is a difference


def _badness(check: Check) -> tuple[int, float]:
    return _SEVERITY.index(check.status), check.cumulative.needed_rtol if check.cumulative else 0


def _flaw(result: Any, is_varied: bool) -> str:
    if not np.isfinite(result).any():
        return "is all NaN or infinite"
    if not is_varied:
        return "is the same for every sample"
    if result.size > 1 and np.allclose(result, result.flat[0], rtol=1e-4, atol=0):
        return "is one number throughout"
    is_saturated = np.allclose(np.abs(result), np.abs(result) > 0.5, rtol=0, atol=1e-6) and np.abs(result).max() > 0.5
    return "is saturated at 0 and ±1" if is_saturated else ""
