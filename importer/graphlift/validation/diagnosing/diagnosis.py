"""From the evidence to a status for each tensor and output, and to the node at fault."""

from __future__ import annotations

import numpy as np

from graphlift.ir import Value
from graphlift.ir.graph import ancestors
from graphlift.ops.control.control_flow import WHILE
from graphlift.validation.comparing.comparison import Difference, Tolerance
from graphlift.validation.comparing.model_pair import DEFAULT_MIN_SNR
from graphlift.validation.diagnosing import referee
from graphlift.validation.diagnosing.ambiguity import has_choice, is_drawn, other_answer
from graphlift.validation.diagnosing.evidence import Evidence
from graphlift.validation.engines.observing import Segment
from graphlift.validation.reports.check import Check, Status

_QUIET = 20  # a difference this many times within the tolerance is ordinary rounding
_REFEREED = 10  # faults, after which further ones are taken at face value


def diagnose(evidence: Evidence, outputs: list[Check]) -> Check | None:
    """Settle the status of every tensor and of `outputs`. Returns the first divergence."""
    free = _classify(evidence)
    for check in outputs:
        own = evidence.checks.get(check.name)
        if check.status == "fail" and own and own.status != "fail" and evidence.values[check.name] in free:
            check.status = "unchecked" if own.status == "unchecked" else "pass"
            check.cumulative, check.note = own.isolated, own.note or "given the reference's draws and choices"
    fault = next((check for check in evidence.checks.values() if check.status == "fail"), None)
    if not fault and (failed := [check for check in outputs if check.status == "fail"]):
        _excuse(evidence, failed)
        fault = next((_likeliest(evidence) or check for check in failed if check.status == "fail"), None)
    if fault and fault.name in evidence.checks:
        locate(fault, evidence.segment(fault.name))
    return fault


def _classify(evidence: Evidence) -> set[Value]:
    """Set each tensor's status. Returns those that may rightly differ, after other draws or other choices."""
    names, faults, free = evidence.names_by_value(), 0, set[Value]()
    for node in evidence.graph.nodes:
        if not free.isdisjoint(node.operands):
            free.update(node.outputs)
        for value, name in ((output, name) for output in node.outputs for name in names.get(output, ())):
            check = evidence.checks[name]
            agrees = value in free or bool(check.cumulative and check.cumulative.passes)
            if name in evidence.wrong:
                check.status, check.note = _explanation(evidence, check, is_refereed=faults < _REFEREED)
                faults += check.status == "fail"
            else:
                check.status = "pass" if agrees else "inherited"
            if not agrees and check.status != "fail":
                segment = evidence.segment(name)
                is_choice = has_choice(segment.nodes + evidence.source_nodes(name)) and check.status != "inherited"
                if is_choice or is_drawn(segment):
                    free.add(value)
    return free


def _explanation(evidence: Evidence, check: Check, is_refereed: bool) -> tuple[Status, str]:
    """For a tensor that differs although its node was given the reference's inputs."""
    name, difference = check.name, check.isolated
    assert difference
    segment, tolerance = evidence.segment(name), evidence.tolerance(name, is_isolated=True)
    if is_drawn(segment):
        return "unchecked", "from random ops"
    got, want = evidence.wrong[name], evidence.want[name]
    if not (is_refereed and isinstance(got, np.ndarray)):
        return "fail", ""
    if answer := other_answer(segment, evidence.source_nodes(name), got, want, tolerance):
        return answer
    if difference.problem:
        return "fail", ""
    (output,) = (graph := segment.as_graph()).outputs
    return _ruling(evidence, referee.Referee(graph, segment.arrays, {output: tolerance}), output, difference)


def _ruling(evidence: Evidence, judge: referee.Referee, output: str, difference: Difference) -> tuple[Status, str]:
    if difference.problem:
        return "fail", ""
    if evidence.both_quantize and judge.by_levels(output, difference):
        return "rounding", "rounding: some numbers are quantised one level apart"
    moved = judge.rounding[output].largest
    if judge.by_rounding(output, difference):
        return "rounding", f"rounding: runs that only round differently move it by {moved:.3g}"
    return "fail", f"not rounding: a float64 run moves it by {moved:.3g}"


def _excuse(evidence: Evidence, failed: list[Check]) -> None:
    """Outputs differ although no node is at fault: see whether rounding accounts for it."""
    sides, graph, jump = evidence.sides, evidence.graph, _jump(evidence)
    tolerances = {name: sides.output_tolerance(name, evidence.outputs.get(name)) for name in graph.outputs}
    judge = referee.Referee(graph, evidence.arrays, tolerances)
    for check in failed:
        assert check.cumulative
        status, check.note = _ruling(evidence, judge, check.name, check.cumulative)
        own = evidence.checks.get(check.name)
        if status == "fail" and own and own.cumulative and own.cumulative.passes:
            status, check.note = _of_optimisations(evidence, check.cumulative, check.note)
        elif status == "fail" and own and jump:
            status, check.note = "rounding", f"rounding tips a tie or threshold at {jump.node!r}"
        if status == "rounding" and _tips_an_exact_step(evidence, check.name, tolerances[check.name]):
            status, check.note = "fail", "a step is tipped that no rounding would tip in the source"
        # A tolerance that the user has set is a demand, whatever the cause of a difference.
        check.status = "fail" if sides.criteria.has_tolerance else status


def _of_optimisations(evidence: Evidence, difference: Difference, note: str) -> tuple[Status, str]:
    """For an output that agrees when the model is run node by node, but not as users run it."""
    engine = evidence.sides.candidate.name
    if evidence.both_quantize and difference.snr >= DEFAULT_MIN_SNR:
        return "rounding", f"{engine}'s optimised integer kernels round otherwise; without them it agrees"
    return "fail", "; ".join(filter(None, [note, f"it agrees without {engine}'s optimisations"]))


def _tips_an_exact_step(evidence: Evidence, name: str, tolerance: Tolerance) -> bool:
    """Where the source floors exactly 3.0, a candidate that floors 2.9999998 is wrong, if only by its last bit."""
    source, output = evidence.source_graph, evidence.sides.outputs[name]
    nodes = ancestors([source.outputs[output]])
    if not referee.can_jump(nodes) or referee.quantizes(nodes):
        return False
    return referee.is_firm(source, evidence.source_arrays, output, tolerance)


def _is_quiet(evidence: Evidence, check: Check, difference: Difference | None) -> bool:
    return difference is None or difference.needed_rtol <= evidence.tolerance(check.name).rtol / _QUIET


def _jump(evidence: Evidence) -> Check | None:
    """The node that turns the last bits into a visible difference, if all else is as close as rounding allows."""
    checks = evidence.checks.values()
    if not all(check.status == "rounding" or _is_quiet(evidence, check, check.isolated) for check in checks):
        return None
    nudged = {evidence.values[check.name] for check in checks if check.cumulative and check.cumulative.largest}
    for check in (check for check in checks if not _is_quiet(evidence, check, check.cumulative)):
        segment = evidence.segment(check.name)
        if referee.can_jump(segment.nodes) and (check.status == "rounding" or not nudged.isdisjoint(segment.inputs)):
            return check
        if check.status != "rounding":
            break
    return None


def _likeliest(evidence: Evidence) -> Check | None:
    """No node is beyond the tolerance on its own, yet an output is."""
    checks = [check for check in evidence.checks.values() if check.status in ("pass", "inherited")]
    if loud := [check for check in checks if not check.note and not _is_quiet(evidence, check, check.isolated)]:
        check = max(loud, key=lambda check: check.isolated.needed_rtol if check.isolated else 0)
        check.note = "it adds the most error of any node"
    elif inherited := [check for check in checks if check.status == "inherited"]:
        check = inherited[0]
        check.note = "the first beyond the tolerance in a whole run"
    else:
        return None
    check.status = "fail"
    return check


def locate(fault: Check, segment: Segment) -> None:
    """Lists are not compared, so a tensor that is made of a loop's list stands for that loop."""
    fault.nodes = tuple(dict.fromkeys(node.origin.name for node in segment.nodes if node.origin))
    loops = {node.origin for node in segment.nodes if node.op is WHILE and node.origin}
    if len(loops) == 1 and any(value.type.nest for value in segment.nodes[-1].operands):
        fault.node, fault.op = loops.pop()
