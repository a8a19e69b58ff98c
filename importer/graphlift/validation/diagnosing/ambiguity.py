"""Nodes with more than one right answer: random ones, ties and signs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Array, Node, Value
from graphlift.validation.comparing.comparison import Tolerance, compare
from graphlift.validation.engines.observing import Segment, observed_run

# Vectors that these give may have either sign.
_SIGN_FREE = ("svd", "eig", "eigh", "qr")
_REDRAWS = 24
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
    return any(node.op in _CHOOSING or node.op.name in _SIGN_FREE for node in nodes)


def other_answer(
    segment: Segment, in_source: Sequence[Node], got: Array, want: Array, tolerance: Tolerance
) -> str | None:
    """Why `want` is as right as `got`; '' where that cannot be told; None where it is not."""
    if got.shape != want.shape:
        return None
    factoring = next((node for node in (*segment.nodes, *in_source) if node.op.name in _SIGN_FREE), None)
    if factoring and _is_vectors(got, factoring):
        return "only signs differ, which are free" if compare(np.abs(got), np.abs(want), tolerance).passes else ""
    if not has_choice(segment.nodes):
        return None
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
            return "the same elements are chosen, in another order or among equal ones"
    return None


def _is_vectors(result: Array, factoring: Node) -> bool:
    """As against singular values and eigenvalues, which have one dimension less than the matrix."""
    return result.ndim >= max(2, len(factoring.operands[0].shape or ()))


def _are_positions(indices: Array, length: int, axis: int) -> bool:
    return bool((indices >= 0).all() and (indices < length).all() and np.diff(np.sort(indices, axis), axis=axis).all())
