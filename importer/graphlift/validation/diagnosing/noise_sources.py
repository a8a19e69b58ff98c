"""Which nodes of a quantised or half-precision model add the most noise."""

from __future__ import annotations

import math

from graphlift.validation.diagnosing.diagnosis import locate
from graphlift.validation.diagnosing.evidence import Evidence
from graphlift.validation.reports.check import Check

_LISTED = 5
_ALIKE = 3  # decibels


def rank_sources(evidence: Evidence, outputs: list[Check]) -> tuple[list[Check], Check | None]:
    """Set each tensor's status. Returns the noisiest nodes and, if an output fails, the one that is most to blame."""
    for check in evidence.checks.values():
        if check.isolated and not check.isolated.passes:
            check.status = "rounding"
        else:
            check.status = "inherited" if check.cumulative and not check.cumulative.passes else "pass"
    by_value = {evidence.values[name]: check for name, check in reversed(evidence.checks.items())}
    noisy = [check for check in reversed(by_value.values()) if _own_snr(check) < math.inf]
    ranked = sorted(noisy, key=_own_snr)
    if not (failed := [check for check in outputs if check.status == "fail"]):
        return ranked[:_LISTED], None
    if not ranked:
        return [], failed[0]
    # Nodes that share a scale share its fault, and the first of them is the one that brings it in.
    fault = next(check for check in noisy if _own_snr(check) <= _own_snr(ranked[0]) + _ALIKE)
    fault.status, fault.note = "fail", "it adds the most noise"
    locate(fault, evidence.segment(fault.name))
    return [fault, *(check for check in ranked if check is not fault)][:_LISTED], fault


def _own_snr(check: Check) -> float:
    return check.isolated.snr if check.isolated else math.inf
