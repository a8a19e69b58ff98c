"""Bounding boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT32, INT64
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values, scalar

node, nodes = to_tensorflow.node, to_tensorflow.nodes


def _limit(limit: Value) -> Value:
    """Exporters write the greatest int64 for no limit."""
    return scalar(limit) if limit.dtype == INT32 else ops.clip(scalar(limit).astype(INT64), 0, 2**31 - 1).astype(INT32)


@to_tensorflow.op(ops.non_max_suppression, to="NonMaxSuppressionV4")
def non_max_suppression(boxes: Value, scores: Value, limit: Value, iou: Value, least_score: Value | None) -> Value:
    """As TensorFlow Lite has it too: counting in int32, and padded to a limit that must therefore be small."""
    boxes, scores = (x.astype(dtypes.widened(x.dtype)) for x in (boxes, scores))
    thresholds = [np.float32("-inf") if x is None else scalar(x).astype(FLOAT32) for x in (iou, least_score)]
    batches, classes, count = (ops.shape(scores, dtype=INT32)[axis] for axis in range(3))
    most = ops.minimum(_limit(limit), count)

    def select(turn: Value) -> Value:
        batch, label = turn // classes, turn % classes
        row = ops.gather(ops.gather(scores, batch, wrap=False), label, wrap=False)
        inputs, like = (ops.gather(boxes, batch, wrap=False), row, most), [Type(INT32, (None,)), Type(INT32, ())]
        padded, found = nodes("NonMaxSuppressionV4", *inputs, *thresholds, pad_to_max_output_size=True, like=like)
        kept = ops.slice_at(padded, np.zeros(1, INT32), found[None])
        return ops.stack(*(ops.fill(found[None], x, dtype=INT32) for x in (batch, label)), kept, axis=1).astype(INT64)

    first = ops.constant(0, INT32)
    if scores.dims[:2] == (1, 1):
        return select(first)
    start = [first, ops.constant(np.zeros((0, 3), INT64))]
    return ops.while_loop(
        lambda i, _: i < batches * classes, lambda i, rows: (i + 1, ops.concat(rows, select(i))), start
    )[1]


@to_tensorflow.op(ops.soft_non_max_suppression, to="NonMaxSuppressionV5")
def soft_non_max_suppression(boxes: Value, scores: Value, limit: Value, *thresholds: Value) -> Any:
    if boxes.dtype.name not in ("float16", "float32"):
        return NotImplemented
    like = [Type(INT32), Type(scores.dtype), Type(INT32)]
    kept, lowered, _ = nodes("NonMaxSuppressionV5", boxes, scores, _limit(limit), *thresholds, like=like)
    return kept.astype(INT64), lowered


@to_tensorflow.op(ops.combined_non_max_suppression, to="CombinedNonMaxSuppression")
def combined_non_max_suppression(
    boxes: Value, scores: Value, class_limit: Value, limit: Value, *thresholds: Value
) -> Values:
    inputs = boxes, scores, _limit(class_limit), _limit(limit), *thresholds
    return nodes("CombinedNonMaxSuppression", *inputs, clip_boxes=False, like=[Type(FLOAT32)] * 3 + [Type(INT32)])


@to_tensorflow.op(ops.draw_bounding_boxes, to="DrawBoundingBoxesV2")
def draw_bounding_boxes(images: Value, boxes: Value, colours: Value) -> Any:
    if images.dtype.name not in ("float16", "float32"):
        return NotImplemented
    return node("DrawBoundingBoxesV2", images, boxes.astype(FLOAT32), colours.astype(FLOAT32))
