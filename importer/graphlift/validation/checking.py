"""Checking samples one at a time: the outputs of each, and every tensor of the first and of the first that differs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from graphlift.errors import GraphliftError, InputError, OpError, RunError
from graphlift.validation.comparison import Difference, compare
from graphlift.validation.diagnosis import Diagnosis
from graphlift.validation.engines import EngineError, Recorded
from graphlift.validation.report import Check, Report
from graphlift.validation.sides import Sides

_SEVERITY = ("unchecked", "pass", "rounding", "inherited", "fail")


class Checker:
    """Without `every_tensor`, inner tensors are looked at only where outputs differ."""

    def __init__(self, sides: Sides, every_tensor: bool = True) -> None:
        self._sides, self._is_due = sides, every_tensor
        self.report = Report(str(sides.reference), str(sides.candidate))
        self._worst: dict[str, Check] = {}
        self._first: dict[str, Any] = {}
        self._varies: set[str] = set()

    def check(self, label: str, feeds: Mapping[str, Any], recorded: Mapping[str, Any] | None = None) -> None:
        sides = self._sides
        if isinstance(sides.reference, Recorded):
            if not recorded:
                raise InputError(f"{label} has no expected results, though the first sample has")
            sides = replace(sides, reference=Recorded(sides.reference.graph, recorded))
        diagnosis = Diagnosis(sides, feeds) if self._is_due else None
        wanted = diagnosis.wanted if diagnosis else self._reference_outputs(sides, feeds)
        got = self._candidate_outputs(feeds)
        outputs = self._compare(got, wanted)
        if not diagnosis and not self.report.first_divergence and any(check.status == "fail" for check in outputs):
            diagnosis = Diagnosis(sides, feeds)
            # Random draws differ from run to run, so the outputs must come from the same one as the tensors.
            outputs = self._compare(got, diagnosis.wanted)
        if diagnosis:
            self._record(label, diagnosis, outputs)
        for check in outputs:
            self._worst[check.name] = max(self._worst.get(check.name, check), check, key=_badness)
        self._watch(wanted)
        self.report.samples += 1
        self._is_due = False

    def _reference_outputs(self, sides: Sides, feeds: Mapping[str, Any]) -> dict[str, Any]:
        try:
            results = sides.reference.trace(feeds, ())
        except EngineError:
            results = sides.reference.run(feeds)
        return {name: results[old] for name, old in sides.outputs.items() if old in results}

    def _candidate_outputs(self, feeds: Mapping[str, Any]) -> Mapping[str, Any] | GraphliftError:
        try:
            return self._sides.candidate.run(self._sides.candidate_feeds(feeds))
        except (EngineError, RunError, OpError) as error:
            return error  # the reference has run on these feeds, so this is a difference

    def _compare(self, got: Mapping[str, Any] | GraphliftError, wanted: Mapping[str, Any]) -> list[Check]:
        checks = []
        for name, want in wanted.items():
            if isinstance(got, GraphliftError):
                difference = Difference.total(": ".join(filter(None, [got.node, got.cause])))
            else:
                want = self._sides.arranged(name, want, getattr(got[name], "shape", None))
                difference = compare(got[name], want, self._sides.output_tolerance(name, want))
            checks.append(Check(name, name, cumulative=difference, status="pass" if difference.passes else "fail"))
        return checks

    def _record(self, label: str, diagnosis: Diagnosis, outputs: list[Check]) -> None:
        report, fault = self.report, diagnosis.judge(outputs)
        if fault or not report.tensors:
            report.sample, report.tensors, report.first_divergence = label, list(diagnosis.checks.values()), fault
            report.skipped = dict(+diagnosis.skipped)
            report._reproduce = partial(diagnosis.reproduce, fault.name) if fault and fault.nodes else None
        report.warnings += [warning for warning in diagnosis.warnings if warning not in report.warnings]

    def _watch(self, results: Mapping[str, Any]) -> None:
        for name, result in results.items():
            if isinstance(result, np.ndarray) and result.size and result.dtype.kind == "f":
                first = self._first.setdefault(name, result)
                rows = [np.atleast_2d(x)[0].astype(float) for x in (first, result)]
                if rows[0].shape != rows[1].shape or not np.allclose(*rows, rtol=1e-4, atol=0, equal_nan=True):
                    self._varies.add(name)

    def finish(self) -> Report:
        self.report.outputs = list(self._worst.values())
        for name, result in self._first.items() if self._sides.inputs else ():
            if flaw := _flaw(result, is_varied=name in self._varies or self.report.samples < 2):
                self.report.warnings.append(f"the output {name!r} {flaw}, so its match proves little; give real --data")
        return self.report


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
