"""Checking samples one at a time: the outputs of each, and every tensor of the first and of the first that differs."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphlift.errors import InputError, OpError, RunError, without_file
from graphlift.validation.comparing.comparison import Difference, compare
from graphlift.validation.comparing.coverage import Coverage, fixed_outputs
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.diagnosing.diagnosis import diagnose
from graphlift.validation.diagnosing.evidence import Evidence
from graphlift.validation.engines.engine import Engine, EngineError, Graphlift, Recorded
from graphlift.validation.reports.check import Check
from graphlift.validation.reports.report import Report

_UNSTABLE = 0.1  # a relative difference
_NO_NOISIER = 6  # decibels
_SEVERITY = ("unchecked", "pass", "rounding", "inherited", "fail")
_FAILED = _SEVERITY[-2:]

Results = Mapping[str, Any]


class Outcome(NamedTuple):
    got: dict[str, Any] | str  # the candidate's outputs, or why it has none
    wanted: dict[str, Any] | None  # the reference's, under its own names, unless they are recorded


class Checker(ABC):
    """Without `every_tensor`, inner tensors are looked at only where outputs differ."""

    def __init__(self, sides: ModelPair, every_tensor: bool) -> None:
        self.sides, self._every_tensor = sides, every_tensor
        self.report = Report(*sides.titles())
        fixed, fixed_too = (fixed_outputs(engine.graph) for engine in (sides.reference, sides.candidate))
        both = {old for name, old in sides.outputs.items() if old in fixed and name in fixed_too}
        self.coverage = Coverage(sides.reference.graph, both)

    def check(self, label: str, feeds: Results, recorded: Results | None = None, ran: Outcome | None = None) -> None:
        """`ran` holds what has been computed elsewhere."""
        sides = self.sides
        if isinstance(sides.reference, Recorded):
            if not recorded:
                raise InputError("there are no expected results, though the first sample has them")
            sides = replace(sides, reference=Recorded(sides.reference.graph, recorded))
        wanted = self._judge(label, sides, feeds, ran)
        self.coverage.add(feeds, {sides.outputs[name]: result for name, result in wanted.items()})
        self.report.samples += 1

    def finish(self) -> Report:
        report, flaws = self.report, self.coverage.flaws()
        report.outputs = self._verdicts()
        for check in report.outputs:
            if check.status not in _FAILED and (flaw := flaws.get(self.sides.outputs[check.name])):
                check.status, check.note = "unchecked", f"it {flaw}, which proves nothing; give other --data"
        for name in self.coverage.saturated():
            report.warnings.append(f"the output {name!r} is saturated at 0 and ±1, so its match proves little")
        report.untaken_branches = self.coverage.branches.untaken()
        report.warnings += filter(None, [self.coverage.branches.warning()])
        return report

    @abstractmethod
    def _judge(self, label: str, sides: ModelPair, feeds: Results, ran: Outcome | None) -> Results:
        """Compare the two sides on one sample. Returns the reference's outputs, by the candidate's names."""

    @abstractmethod
    def _verdicts(self) -> list[Check]:
        """A check for each output, over all the samples."""

    def _record(self, label: str, evidence: Evidence, fault: Check | None) -> None:
        report = self.report
        if fault or not report.tensors:
            report.sample, report.tensors, report.first_divergence = label, list(evidence.checks.values()), fault
            report.skipped = evidence.skipped
            report._reproduce = partial(evidence.save_reproducer, fault.name) if fault and fault.nodes else None
        report.warnings += [warning for warning in evidence.warnings if warning not in report.warnings]


class ToleranceChecker(Checker):
    """Each element must be within a tolerance, or differ by no more than rounding explains."""

    def __init__(self, sides: ModelPair, every_tensor: bool) -> None:
        super().__init__(sides, every_tensor)
        self._worst: dict[str, tuple[Check, str]] = {}  # with its sample
        self._failures = Counter[str]()
        self._explained_snr: dict[str, float] = {}
        self._is_quantised = False

    def _judge(self, label: str, sides: ModelPair, feeds: Results, ran: Outcome | None) -> Results:
        evidence = Evidence(sides, feeds) if self._every_tensor and not self.report.samples else None
        wanted = evidence.outputs if evidence else wanted_outputs(sides, feeds, ran)
        got = ran.got if ran else candidate_outputs(sides.candidate, sides.candidate_feeds(feeds))
        outputs = compare_outputs(sides, got, wanted)
        settled = _agreeing_when_both_optimised(sides, feeds, got) if _any_fails(outputs) else {}
        settled = {check.name: excused for check in outputs if (excused := self._as_before(check))} | settled
        outputs = [settled.get(check.name, check) for check in outputs]
        if not evidence and not self.report.first_divergence and _any_fails(outputs):
            evidence = Evidence(sides, feeds)
            # Random draws differ from run to run, so the outputs must come from the same one as the tensors.
            outputs = [settled.get(check.name, check) for check in compare_outputs(sides, got, evidence.outputs)]
        if evidence:
            self._record(label, evidence, diagnose(evidence, outputs))
            self._is_quantised = evidence.both_quantize
        for check in outputs:
            self._failures[check.name] += check.status in _FAILED
            if check.name not in self._worst or _badness(check) > _badness(self._worst[check.name][0]):
                self._worst[check.name] = check, label
        return wanted

    def _as_before(self, check: Check) -> Check | None:
        """Two engines differ on every sample of a quantised model. No more noise than was explained once is fine."""
        earlier, _ = self._worst.get(check.name, (None, ""))
        if not (self._is_quantised and check.status == "fail" and earlier and earlier.status == "rounding"):
            return None
        assert check.cumulative and earlier.cumulative
        floor = self._explained_snr.setdefault(check.name, earlier.cumulative.snr) - _NO_NOISIER
        return replace(check, status="rounding", note=earlier.note) if check.cumulative.snr >= floor else None

    def _verdicts(self) -> list[Check]:
        checks, warnings = [self._placed(*worst) for worst in self._worst.values()], self.report.warnings
        for check in checks:
            if check.status == "rounding" and check.cumulative and _UNSTABLE < check.cumulative.needed_rtol < np.inf:
                warnings.append(
                    f"rounding alone changes the output {check.name!r} a lot, so only its nodes' matches count"
                )
        if (self.report.first_divergence or _any_fails(checks)) and self.sides.differ_in_precision():
            warnings.append("the two models compute in different precisions; --lossy judges them by the noise")
        return checks

    def _placed(self, check: Check, label: str) -> Check:
        if not (failures := self._failures[check.name]) or self.report.samples == 1:
            return check
        among = f"{self.report.samples:,} {'batches' if self.report.rows else 'samples'}"
        place = f"worst on {label}; {failures:,} of {among} differ"
        return replace(check, note="; ".join(filter(None, [check.note, place])))


def compare_outputs(sides: ModelPair, got: Results | str, wanted: Results) -> list[Check]:
    checks = []
    for name, want in wanted.items():
        if isinstance(got, str):
            difference = Difference.total(got)
        else:
            want = sides.arranged(name, want, getattr(got[name], "shape", None))
            difference = compare(got[name], want, sides.output_tolerance(name, want))
        checks.append(Check(name, name, cumulative=difference, status="pass" if difference.passes else "fail"))
    return checks


def _agreeing_when_both_optimised(sides: ModelPair, feeds: Results, got: Results | str) -> dict[str, Check]:
    """The candidate runs as users will run it. It is not to blame for what an engine does to the source as well."""
    if isinstance(sides.candidate, Graphlift) or isinstance(sides.reference, Graphlift | Recorded):
        return {}
    with contextlib.suppress(EngineError):
        sides.reference.reset()
        checks = compare_outputs(sides, got, by_candidate_names(sides, sides.reference.run(feeds)))
        return {check.name: check for check in checks if check.status == "pass"}
    return {}


def by_candidate_names(sides: ModelPair, results: Results) -> dict[str, Any]:
    return {name: results[old] for name, old in sides.outputs.items() if old in results}


def wanted_outputs(sides: ModelPair, feeds: Results, ran: Outcome | None) -> dict[str, Any]:
    return by_candidate_names(sides, (ran and ran.wanted) or reference_outputs(sides.reference, feeds))


def reference_outputs(engine: Engine, feeds: Results) -> dict[str, Any]:
    """Without the engine's optimisations, where it can run so."""
    engine.reset()
    if isinstance(engine, Graphlift):
        return engine.run(feeds)
    try:
        return engine.trace(feeds, ())
    except EngineError:
        engine.reset()
        return engine.run(feeds)


def candidate_outputs(engine: Engine, feeds: Results) -> dict[str, Any] | str:
    try:
        engine.reset()
        return engine.run(feeds)
    except (EngineError, RunError, OpError) as error:
        return without_file(error)  # the reference has run, so this is a difference


def _any_fails(checks: list[Check]) -> bool:
    return any(check.status == "fail" for check in checks)


def _badness(check: Check) -> tuple[int, float]:
    return _SEVERITY.index(check.status), check.cumulative.needed_rtol if check.cumulative else 0
