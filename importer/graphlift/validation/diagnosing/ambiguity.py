"""Nodes with more than one right answer: random ones, ties and signs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Array, Node, Value
from graphlift.validation.comparing.comparison import Tolerance, compare
from graphlift.validation.engines.observing import Segment, nudged_run, observed_run
from graphlift.validation.reports.check import Status

# Vectors that these give may have either sign.
_SIGN_FREE = ("svd", "eig", "eigh", "qr")
# These go through their candidates from the best to the worst, and no order is promised among equals.
_RANKING = ("non_max_suppression", "soft_non_max_suppression", "combined_non_max_suppression", "ctc_beam_search")
_REDRAWS = 24
_TIE_BREAKS = 4
_CHOOSING = (ops.top_k, ops.argmax, ops.argmin)


def is_drawn(segment: Segment) -> bool:
    """Whether random draws decide its result here. They don't in a branch that is not taken, or in idle dropout."""
    if not any(node.is_random for node in segment.nodes):
        return False
    graph, arrays, state = segment.as_graph(), segment.arrays, dict[Any, Any]()
    first = observed_run(graph, arrays, state=state)
    drawing = [node for node in state if isinstance(node, Node)]
    if any(node.attrs.get("seed") is not None for node in drawing):
        return True
    again = (observed_run(graph, arrays) for _ in range(_REDRAWS if drawing else 0))
    return not all(compare(results, first, Tolerance(0.0)).passes for results in again)


def has_choice(nodes: Sequence[Node]) -> bool:
    return any(node.op in _CHOOSING or node.op.name in _SIGN_FREE + _RANKING for node in nodes)


def other_answer(
    segment: Segment, in_source: Sequence[Node], got: Array, want: Array, tolerance: Tolerance
) -> tuple[Status, str] | None:
    """A pass if `want` is as right as `got`, or unchecked if that cannot be told. None where only one can be right."""
    nodes = [*segment.nodes, *in_source]
    if any(node.op.name in _RANKING for node in nodes) and _is_decided_by_ties(segment, got, tolerance):
        return "unchecked", "from a choice among equal scores"
    if got.shape != want.shape:
        return None
    factoring = next((node for node in nodes if node.op.name in _SIGN_FREE), None)
    if factoring and factoring.op.name == "eig":
        if not _is_vectors(got, factoring) and compare(_in_order(got), _in_order(want), tolerance).passes:
            return "pass", "the same eigenvalues, in another order"
        return "unchecked", "from eigenvalues whose order is free"
    if factoring and _is_vectors(got, factoring):
        if compare(np.abs(got), np.abs(want), tolerance).passes:
            return "pass", "only signs differ, which are free"
        return "unchecked", "from a basis that is not unique"
    if any(node.op in _CHOOSING for node in segment.nodes) and _chooses_equals(segment, got, want):
        return "pass", "the same elements are chosen, in another order or among equal ones"
    return None


def _is_decided_by_ties(segment: Segment, got: Array, tolerance: Tolerance) -> bool:
    """Whether the result changes once equal numbers are told apart by their last bits."""
    graph, rng = segment.as_graph(), np.random.default_rng(0)

    def untied(_: Value, x: Any) -> Any:
        if not (isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.size > 1):
            return x
        return x + np.spacing(x) * rng.integers(-2, 3, x.shape).astype(x.dtype)

    runs = (nudged_run(graph, segment.arrays, untied)[0] for _ in range(_TIE_BREAKS))
    return not all(compare(result, got, tolerance).passes for result in runs)


def _chooses_equals(segment: Segment, got: Array, want: Array) -> bool:
    seen: dict[Value, Any] = dict(zip((graph := segment.as_graph()).inputs.values(), segment.arrays))
    observed_run(graph, segment.arrays, seen.setdefault)
    for node in (node for node in graph.nodes if node.op in _CHOOSING):
        x, second = (seen[value] if value in seen else value.require() for value in node.operands)
        axis, shape = node.attrs["axis"] if node.op is ops.top_k else int(second), seen[node.outputs[0]].shape
        if node.op is not ops.top_k:
            shape = (*x.shape[: axis % x.ndim], 1, *x.shape[axis % x.ndim + 1 :])
        if got.size != np.prod(shape):
            continue
        chosen = [side.reshape(shape) for side in (got, want)]
        if not (node.op is ops.top_k and np.array_equal(chosen[0], seen[node.outputs[0]])):
            if got.dtype.kind not in "iu" or not all(_are_positions(side, x.shape[axis], axis) for side in chosen):
                continue
            chosen = [np.take_along_axis(x, side.astype(np.int64), axis) for side in chosen]
        if np.array_equal(np.sort(chosen[0], axis), np.sort(chosen[1], axis)):
            return True
    return False


def _in_order(eigenvalues: Array) -> Array:
    """Along a slanted direction, since conjugates tie in their real parts."""
    return np.take_along_axis(eigenvalues, np.argsort(eigenvalues.real + eigenvalues.imag / np.pi), -1)


def _is_vectors(result: Array, factoring: Node) -> bool:
    """As against singular values and eigenvalues, which have one dimension less than the matrix."""
    return result.ndim >= max(2, len(factoring.operands[0].shape or ()))


def _are_positions(indices: Array, length: int, axis: int) -> bool:
    return bool((indices >= 0).all() and (indices < length).all() and np.diff(np.sort(indices, axis), axis=axis).all())
