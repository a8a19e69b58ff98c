"""What single samples cannot show: state from call to call, and a batch that the source does not take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphlift.api.state import carrying
from graphlift.errors import OpError, RunError, without_file
from graphlift.validation.comparing.checking import (
    Results,
    by_candidate_names,
    candidate_outputs,
    compare_outputs,
    reference_outputs,
)
from graphlift.validation.comparing.lossy import compare_losses
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.engines.engine import Engine, EngineError, Graphlift
from graphlift.validation.reports.check import Check
from graphlift.validation.reports.report import Report


def check_calls(sides: ModelPair, calls: Iterable[Results], report: Report) -> None:
    """Call both sides on each of the feeds in turn, each keeping its own state."""
    reference, candidate = _remembering(sides.reference), _remembering(sides.candidate)
    state: dict[str, Any] = {}
    for report.calls, feeds in enumerate(calls, start=1):
        wanted = by_candidate_names(sides, reference(feeds))
        got: Results | str
        try:
            got = results = candidate(sides.candidate_feeds(feeds) | state)
            state = {variable.input: results[variable.output] for variable in sides.variables}
        except (EngineError, RunError, OpError) as error:
            got = without_file(error)
        cause = "the state differs" if sides.variables or sides.candidate.graph.state else "it keeps no state"
        # The first call has been judged already, as a sample of its own.
        if report.calls > 1 and _any_differs(sides, got, wanted, report, f"on call {report.calls}: {cause}"):
            return


def _remembering(engine: Engine) -> Callable[[Results], Results]:
    engine.reset()
    return carrying(engine.graph) if isinstance(engine, Graphlift) else engine.run


def check_joined(sides: ModelPair, samples: Sequence[Results], report: Report) -> None:
    """Give the candidate several samples as one batch. Each must get the results that it gets alone in the source."""
    parts = [sides.candidate_feeds(feeds) for feeds in samples]
    opened = [name for name, old in sides.inputs.items() if _is_opened(sides, name, old)]
    shared = {old: samples[0][old] for name, old in sides.inputs.items() if name not in opened}
    alone = [by_candidate_names(sides, reference_outputs(sides.reference, {**each, **shared})) for each in samples]
    feeds = parts[0] | {name: np.concatenate([part[name] for part in parts]) for name in opened}
    got = candidate_outputs(sides.candidate, feeds)
    wanted = dict(alone[0])
    for name in () if isinstance(got, str) else wanted:
        wanted[name] = _joined([results[name] for results in alone], got[name])  # type: ignore[index]
    _any_differs(sides, got, wanted, report, f"with {len(samples)} samples in one batch")


def _is_opened(sides: ModelPair, name: str, old: str) -> bool:
    before, after = sides.reference.graph.inputs[old].shape, sides.candidate.graph.inputs[name].shape
    return bool(before and after and isinstance(before[0], int) and not isinstance(after[0], int))


def _joined(parts: list[Any], got: Any) -> Any:
    """The results of single samples, joined along the axis on which `got` is as long as all of them together."""
    if not (isinstance(got, np.ndarray) and got.ndim == np.ndim(parts[0]) > 0):
        return parts[0]
    grown = [axis for axis, (size, own) in enumerate(zip(got.shape, parts[0].shape)) if size == own * len(parts)]
    if not grown and all(np.array_equal(part, parts[0]) for part in parts):
        return parts[0]  # it does not depend on the batch
    axis = grown[0] if grown else 0
    fit = len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) == 1
    return np.concatenate(parts, axis) if fit else parts[0]


def _any_differs(sides: ModelPair, got: Results | str, wanted: Results, report: Report, where: str) -> bool:
    """Outputs that differ replace their checks in `report`. One that rounding has moved before gets as much room."""
    earlier = {check.name: check for check in report.outputs}
    compared = (compare_losses if sides.criteria.is_lossy else compare_outputs)(sides, got, wanted)
    failed = [check for check in compared if check.status == "fail" and not _is_as_before(check, earlier[check.name])]
    for check in failed:
        check.note, earlier[check.name] = where, check
    report.outputs = list(earlier.values())
    report.first_divergence = report.first_divergence or next(iter(failed), None)
    return bool(failed)


def _is_as_before(check: Check, earlier: Check) -> bool:
    if not (earlier.status == "rounding" and check.cumulative and earlier.cumulative):
        return False
    return check.cumulative.largest <= 8 * earlier.cumulative.largest
