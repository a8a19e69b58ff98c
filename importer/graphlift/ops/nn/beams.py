"""Beam search over the label sequences that a CTC model's scores can spell."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT, INT64
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.sparse import from_rows, sparse_types
from graphlift.ops.core.definition import check, opaque

_NEVER = -math.inf
# Log probabilities of a prefix: by paths that end in a blank, by those that end in its last label, and by either.
_Odds = tuple[float, float, float]
_OUT: _Odds = (_NEVER, _NEVER, _NEVER)


@dataclass(eq=False, slots=True)
class _Prefix:
    parent: _Prefix | None
    label: int
    now: _Odds = _OUT
    before: _Odds = _OUT
    children: dict[int, _Prefix] = field(default_factory=dict)

    def leading_to(self, label: int) -> float:
        """A label follows itself only across a blank."""
        return self.before[0 if label == self.label else 2]

    def labels(self) -> list[int]:
        found, prefix = [], self
        while prefix.parent:
            found.append(prefix.label)
            prefix = prefix.parent
        return found[::-1]


def _advance(beam: list[_Prefix], scores: Array, width: int) -> list[_Prefix]:
    """One step, best first. As in TensorFlow, a prefix that drops out and cannot come back is not extended."""
    for prefix in beam:
        prefix.before = prefix.now
    for prefix in beam:
        blank, repeated = prefix.before[2] + scores[-1], prefix.before[1]
        if prefix.parent and prefix.parent.now[2] > _NEVER:
            repeated = np.logaddexp(repeated, prefix.parent.leading_to(prefix.label))
        repeated += scores[prefix.label]
        prefix.now = (blank, repeated, np.logaddexp(blank, repeated))
    serials = itertools.count(step=-1)
    heap = sorted((prefix.now[2], next(serials), prefix) for prefix in beam)

    def bar() -> float:
        return heap[0][0] if len(heap) == width else _NEVER

    for prefix in beam:
        if not prefix.before[2] > bar():
            continue
        hopeful = np.flatnonzero(scores[:-1] + prefix.before[2] > bar()).tolist()
        for label in sorted({*hopeful, *prefix.children}):
            child = prefix.children.get(label) or _Prefix(prefix, label)
            if child.now[2] > _NEVER:
                continue
            if not (odds := scores[label] + prefix.leading_to(label)) > bar():
                child.before = _OUT
                continue
            if len(heap) == width:
                heapq.heappop(heap)[2].now = _OUT
            prefix.children[label], child.now = child, (_NEVER, odds, odds)
            heapq.heappush(heap, (odds, next(serials), child))
    return [prefix for *_, prefix in sorted(heap, reverse=True)]


@opaque(same="logits", kinds=FLOAT, indices="lengths", whole=True)
def ctc_beam_search(
    logits: Array, lengths: Array, *, width: int, paths: int = 1, merge_repeated: bool = False
) -> Sequence[Array]:
    """The log probabilities [batch, paths] of the best label sequences, then a sparse tensor's three for each path.

    `logits` is [time, batch, classes], and the last class is the blank.
    """
    check(((lengths >= 0) & (lengths <= len(logits))).all(), "a sequence is longer than the input, or negative")
    scores = logits - np.logaddexp.reduce(logits.astype(np.float64), -1, keepdims=True)
    best = []
    for index, length in enumerate(lengths.tolist()):
        beam = [_Prefix(None, -1, now=(0, _NEVER, 0))]
        for step in scores[:length, index]:
            beam = _advance(beam, step, width)
        if len(beam) < paths:
            raise RunError(f"{paths} paths are asked for, but there are only {len(beam)}")
        best.append(beam[:paths])
    results = [np.reshape([[prefix.now[2] for prefix in beam] for beam in best], (len(best), paths))]
    for path in range(paths):
        rows = [beam[path].labels() for beam in best]
        rows = [[label for label, _ in itertools.groupby(row)] for row in rows] if merge_repeated else rows
        results += from_rows(rows, lengths.shape, INT64)
    return results


@ctc_beam_search.rule
def _(logits: Value, lengths: Value, *, width: int, paths: int, merge_repeated: bool) -> list[Type]:
    check(0 < paths <= width, f"a beam of width {width} cannot give {paths} paths")
    dims = merge_shapes(logits.shape, (None,) * 3, "the actual and expected shapes of the logits") or ()
    batch = merge_shapes(dims[1:2], lengths.shape, "the batch sizes") or ()
    return [Type(logits.dtype, (*batch, paths)), *sparse_types(INT64, 2) * paths]
