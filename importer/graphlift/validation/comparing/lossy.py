"""Judging a quantised or half-precision model by the noise in its outputs, over all samples together."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from graphlift.api.graph import cut_for_feeds
from graphlift.ir import Array, dtypes
from graphlift.validation.comparing.checking import Checker, Outcome, Results, candidate_outputs, wanted_outputs
from graphlift.validation.comparing.comparison import Difference, compare_as_noise
from graphlift.validation.comparing.energies import Energies
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.diagnosing.ambiguity import is_drawn
from graphlift.validation.diagnosing.evidence import Evidence
from graphlift.validation.diagnosing.noise_sources import rank_sources
from graphlift.validation.engines.observing import Segment
from graphlift.validation.reports.check import Check

_SCORES = re.compile("logit|prob|score|class|predict|softmax", re.IGNORECASE)
_MOST_MISSES = 0.1  # of the choices that an output makes
_RANDOM = "it depends on random draws, which cannot be told from noise; feed them, by naming their tensors in --inputs"


class LossChecker(Checker):
    def __init__(self, sides: ModelPair, every_tensor: bool) -> None:
        super().__init__(sides, every_tensor)
        self.report.min_snr = sides.criteria.min_snr
        self._losses: dict[str, _Loss] = {}
        self._noisiest: tuple[float, str, ModelPair, Results] | None = None  # a sample, after its ratio
        self._has_stopped = False  # the candidate, with an error

    def _judge(self, label: str, sides: ModelPair, feeds: Results, ran: Outcome | None) -> Results:
        wanted = wanted_outputs(sides, feeds, ran)
        got = ran.got if ran else candidate_outputs(sides.candidate, sides.candidate_feeds(feeds))
        self._has_stopped |= isinstance(got, str)
        for name, want in wanted.items():
            snr = self._losses.setdefault(name, _Loss(sides, name)).add(got, want)
            if self._noisiest is None or snr < self._noisiest[0]:
                self._noisiest = snr, label, sides, feeds
        return wanted

    def _verdicts(self) -> list[Check]:
        checks = [loss.check() for loss in self._losses.values()]
        for check in checks:
            if check.status == "fail" and not self._has_stopped and self._is_drawn(check.name):
                check.status, check.cumulative, check.note = "unchecked", None, _RANDOM
        has_failed = any(check.status == "fail" for check in checks)
        if self._noisiest and (has_failed or self._every_tensor):
            _, label, sides, feeds = self._noisiest
            evidence = Evidence(sides, feeds)
            self.report.noisiest, fault = rank_sources(evidence, checks)
            self._record(label, evidence, fault)
        return checks

    def _is_drawn(self, output: str) -> bool:
        """Whether random draws decide it, on the noisiest sample."""
        assert self._noisiest
        _, _, sides, feeds = self._noisiest
        cut, arrays = cut_for_feeds(sides.reference.graph, feeds)
        value = cut.graph.outputs[sides.outputs[output]]
        return bool(value.node) and is_drawn(Segment(value, dict(zip(cut.graph.inputs.values(), arrays))))


def compare_losses(sides: ModelPair, got: Results | str, wanted: Results) -> list[Check]:
    """The outputs of a single run."""
    losses = {name: _Loss(sides, name) for name in wanted}
    for name, loss in losses.items():
        loss.add(got, wanted[name])
    return [loss.check() for loss in losses.values()]


class _Loss:
    """What one output has lost. It may also make choices: of a top class, or of a label."""

    def __init__(self, sides: ModelPair, name: str) -> None:
        self._sides, self._name, self._floor = sides, name, sides.criteria.min_snr or 0.0
        self._energies, self._worst = Energies(), Difference()
        self._is_signal, self._is_scores = True, True
        self._choices = self._same_choices = self._misses = 0

    def add(self, outputs: Results | str, want: Any) -> float:
        """Takes the candidate's outputs, or why it has none. Returns the signal-to-noise ratio of this sample."""
        difference = Difference.total(outputs) if isinstance(outputs, str) else self._compare(outputs[self._name], want)
        self._energies = self._energies.plus(difference._energies)
        self._worst = min(difference, self._worst, key=lambda each: (not each.problem, each.snr))
        return difference.snr

    def _compare(self, got: Any, want: Any) -> Difference:
        want = self._sides.laid_out(self._name, want, getattr(got, "shape", None))
        if (grid := self._sides.grid(self._name)) and want.dtype.kind == "f":
            got = grid.decode(got)
        difference = compare_as_noise(got, want, self._floor)
        if not difference.problem and isinstance(want, np.ndarray) and want.size:
            kind = dtypes.kind(want.dtype)
            if kind in "bs" or (kind in "iu" and want.dtype.itemsize > 2):  # labels or indices, not pixels or sound
                self._is_signal = False
                self._count(want.size, same := int(np.sum(dtypes.as_array(got) == dtypes.as_array(want))), same)
            elif kind != "c":
                self._add_top_classes(got.astype(np.float64), want.astype(np.float64))
        return difference

    def _add_top_classes(self, got: Array, want: Array) -> None:
        self._is_scores &= want.ndim > 0 and want.shape[-1] > 1 and self._holds_scores(want)
        if self._is_scores:
            lead = want.max(-1) - np.take_along_axis(want, got.argmax(-1)[..., None], -1)[..., 0]
            # A class that led by less than the noise allowed was as good as tied.
            allowed = 10 ** (-self._floor / 20) * 2 * want.std(-1)
            self._count(lead.size, int(np.sum(lead == 0)), int(np.sum(lead <= allowed)))

    def _holds_scores(self, want: Array) -> bool:
        """Whether the last axis ranks classes, going by the name, or by adding up as probabilities do."""
        with np.errstate(all="ignore"):
            shares = want if want.min() >= 0 else np.exp(want)
        return bool(_SCORES.search(self._sides.outputs[self._name]) or np.allclose(shares.sum(-1), 1, atol=0.02))

    def _count(self, choices: int, same: int, acceptable: int) -> None:
        self._choices += choices
        self._same_choices += same
        self._misses += choices - acceptable

    def check(self) -> Check:
        name = self._name
        if self._worst.problem:
            return Check(name, name, cumulative=self._worst, status="fail")
        is_clean = not self._is_signal or self._energies.snr >= self._floor
        mismatched = 0 if is_clean else max(self._worst.mismatched, 1)
        pooled = replace(self._worst, mismatched=mismatched, _energies=self._energies, _is_noise=self._is_signal)
        check = Check(name, name, cumulative=pooled, status="pass" if is_clean else "fail")
        if self._choices and (self._is_scores or not self._is_signal):
            check.agreement = self._same_choices / self._choices
            what = "top-1 agrees" if self._is_signal else "equal"
            check.note = f"{what} in {self._same_choices:,} of {self._choices:,}"
            if self._misses > min(math.ceil(_MOST_MISSES * self._choices), self._choices - 1):
                check.status, check.note = "fail", f"{check.note}, where at most {_MOST_MISSES:.0%} may change"
        if not is_clean and pooled.snr >= 0:
            check.note = "; ".join(filter(None, [f"--min-snr {math.floor(pooled.snr)} would pass", check.note]))
        return check
