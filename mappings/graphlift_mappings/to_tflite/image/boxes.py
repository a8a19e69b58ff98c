"""Bounding boxes."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT32, INT32, INT64
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import count_to, scalar, size
from graphlift_mappings.to_tflite.array.integers import clamped


def _with_areas(boxes: Value, threshold: Value) -> Value:
    """The kernel picks a box again and again unless that suppresses itself, as one without an area does not.

    So a box that can suppress nothing is replaced by one that lies clear of all the others.
    """
    sides = abs(boxes[:, 2:] - boxes[:, :2])
    is_ordinary = (ops.reduce_prod(sides, [1], keepdims=True) > 0) & (threshold < 1)
    beyond = 2 * ops.reduce_max(abs(boxes)) + 1
    in_a_row = count_to(ops.shape(boxes)[0]).astype(FLOAT32)[:, None] * [0, 1, 0, 1] + [0, 0, 0, 1]
    return ops.where(is_ordinary, boxes, in_a_row + beyond * [1, 0, 2, 0])


def _selected(boxes: Value, scores: Value, limit: Value, iou: Value, least_score: Value | None) -> Value:
    """The kernel takes equal scores in any order. So it is given the boxes sorted, with their ranks for scores."""
    count = size(scores)
    best, order = ops.top_k(scores, count)
    ranks = (count - count_to(count)).astype(FLOAT32)
    ranks = (
        ranks
        if least_score is None
        else ops.where(best.astype(FLOAT32) > scalar(least_score).astype(FLOAT32), ranks, 0)
    )
    threshold = scalar(iou).astype(FLOAT32)
    # It suppresses at the threshold already, and not only above.
    above = ops.clip(threshold * np.nextafter(np.float32(1), np.float32(2)), 1e-30, 1)
    most = ops.clip(clamped(scalar(limit)), 0, count.astype(INT32))
    like = [Type(INT32, most.entries()), Type(INT32, ())]
    inputs = (
        _with_areas(ops.gather(boxes, order, wrap=False).astype(FLOAT32), threshold),
        ranks,
        most,
        above,
        np.float32(0),
    )
    places, found = to_tflite.nodes("NON_MAX_SUPPRESSION_V4", *inputs, like=like)
    return ops.gather(order, ops.slice_at(places, [0], found[None]), wrap=False)


@to_tflite.op(ops.non_max_suppression, to="NON_MAX_SUPPRESSION_V4")
def non_max_suppression(boxes: Value, scores: Value, limit: Value, iou: Value, least_score: Value | None) -> Value:
    if 0 in scores.dims:
        return ops.constant(np.zeros((0, 3), INT64))
    batches, classes = (ops.shape(scores, dtype=INT32)[axis] for axis in (0, 1))

    def select(turn: Value) -> Value:
        batch, label = turn // classes, turn % classes
        row = ops.gather(ops.gather(scores, batch, wrap=False), label, wrap=False)
        kept = _selected(ops.gather(boxes, batch, wrap=False), row, limit, iou, least_score)
        return ops.stack(*(ops.broadcast(x.astype(INT64), ops.shape(kept)) for x in (batch, label)), kept, axis=1)

    first = ops.constant(0, INT32)
    if scores.dims[:2] == (1, 1):
        return select(first)
    start = [first, ops.constant(np.zeros((0, 3), INT64))]
    return ops.while_loop(
        lambda i, _: i < batches * classes, lambda i, rows: (i + 1, ops.concat(rows, select(i))), start
    )[1]
