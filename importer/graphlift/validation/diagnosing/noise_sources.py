"""Which nodes of a quantised or half-precision model add the most noise."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.ir import Value
from graphlift.validation.comparing.comparison import Tolerance, compare
from graphlift.validation.comparing.pairing import counterpart
from graphlift.validation.diagnosing.diagnosis import locate
from graphlift.validation.diagnosing.evidence import Evidence
from graphlift.validation.engines.observing import nudged_run, observed_run
from graphlift.validation.reports.check import Check

_LISTED = 5
_SUSPECTS = 12  # each costs a run
_ALIKE = 3  # decibels


def rank_sources(evidence: Evidence, outputs: list[Check]) -> tuple[list[Check], Check | None]:
    """Set each tensor's status. Returns the noisiest nodes and, if an output fails, the one that is most to blame."""
    noisy: dict[Value, Check] = {}  # in running order, with one check for each of the reference's tensors
    for name, check in evidence.checks.items():
        if check.isolated and not check.isolated.passes:
            check.status = "rounding"
        else:
            check.status = "inherited" if check.cumulative and not check.cumulative.passes else "pass"
        if _own_snr(check) < math.inf:
            noisy.setdefault(evidence.in_source[name], check)
    ranked = sorted(noisy.values(), key=_own_snr)
    failed = [check for check in outputs if check.status == "fail"]
    if not (failed and ranked):
        return ranked[:_LISTED], next(iter(failed), None)

    # Noise in a small term of a sum does little harm, so the noisiest nodes are ranked by what they do to the outputs.
    clean, suspects = observed_run(evidence.source_graph, evidence.source_arrays), ranked[:_SUSPECTS]
    harm = {check.name: _snr_of_outputs(evidence, check.name, clean) for check in suspects}
    for check in suspects:
        check.note = f"its noise alone leaves the outputs {harm[check.name]:.1f} dB"
    suspects.sort(key=lambda check: harm[check.name])
    # Nodes that share a scale share its fault, and the first of them is the one that brings it in.
    worst = suspects[0]
    fault = next(
        check
        for check in noisy.values()
        if harm.get(check.name, math.inf) <= harm[worst.name] + _ALIKE and _own_snr(check) <= _own_snr(worst) + _ALIKE
    )
    fault.status = "fail"
    locate(fault, evidence.segment(fault.name))
    return [fault, *(check for check in suspects if check is not fault)][:_LISTED], fault


def _own_snr(check: Check) -> float:
    return check.isolated.snr if check.isolated else math.inf


def _snr_of_outputs(evidence: Evidence, name: str, clean: list[Any]) -> float:
    """Of the worst output, when the reference runs with only this one tensor computed as the candidate does."""
    replaced, noisy = evidence.in_source[name], evidence.isolated_result(name)
    if not isinstance(noisy, np.ndarray):
        return -math.inf

    def observe(value: Value, result: Any) -> Any:
        if value is not replaced or (arranged := counterpart(noisy, result, value.type)) is None:
            return result
        return arranged.astype(value.dtype)

    results = nudged_run(evidence.source_graph, evidence.source_arrays, observe)
    return min(compare(got, want, Tolerance(math.inf)).snr for got, want in zip(results, clean))
