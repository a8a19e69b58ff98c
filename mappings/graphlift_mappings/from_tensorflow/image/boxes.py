"""Bounding boxes."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Values, dims_like, fit_axis, select_greedily

_LOWEST = np.finfo(FLOAT32).min
# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia: what TensorFlow draws in when given none.
_RED, _GREEN, _BLUE = [2, 0, 2, 0, 1, 1, 1, 0, 0, 2], [2, 0, 0, 2, 0, 1, 0, 0, 2, 0], [0, 2, 0, 0, 1, 0, 0, 1, 2, 2]


@tensorflow.op("NonMaxSuppressionV2", "NonMaxSuppressionV3", to=ops.non_max_suppression)
def suppress(boxes: Value, scores: Value, limit: Value, iou: Value, least_score: Value | None = None) -> Value:
    # Early versions allowed a negative threshold, with which the best box suppresses all others.
    if iou.static is not None and iou.static < 0:
        limit, iou = ops.minimum(limit, 1), ops.constant(0.0)
    thresholds = iou.astype(FLOAT32), _LOWEST if least_score is None else least_score.astype(FLOAT32)
    return ops.non_max_suppression(boxes[None], scores[None, None], limit, *thresholds)[:, 2].astype(INT32)


@tensorflow.op("NonMaxSuppression", to=ops.non_max_suppression)
def suppress_v1(boxes: Value, scores: Value, limit: Value, *, iou_threshold: float) -> Value:
    return suppress(boxes, scores, limit, ops.constant(iou_threshold))


def _counted(limit: Value, is_padded: bool, *results: Value) -> Values:
    return *(fit_axis(x, 0, limit.astype("int64")) if is_padded else x for x in results), ops.shape(
        results[0], dtype=INT32
    )[0]


@tensorflow.op("NonMaxSuppressionV4", to=ops.non_max_suppression)
def suppress_v4(
    boxes: Value, scores: Value, limit: Value, iou: Value, least_score: Value, *, pad_to_max_output_size: bool
) -> Values:
    return _counted(limit, pad_to_max_output_size, suppress(boxes, scores, limit, iou, least_score))


@tensorflow.op("NonMaxSuppressionV5", to=ops.soft_non_max_suppression)
def suppress_v5(
    boxes: Value,
    scores: Value,
    limit: Value,
    iou: Value,
    least_score: Value,
    sigma: Value,
    *,
    pad_to_max_output_size: bool,
) -> Values:
    if sigma.static is not None and sigma.static == 0:
        kept = suppress(boxes, scores, limit, iou, least_score)
        return _counted(limit, pad_to_max_output_size, kept, ops.gather(scores, kept))
    kept, lowered = ops.soft_non_max_suppression(boxes, scores, limit, iou, least_score, sigma)
    return _counted(limit, pad_to_max_output_size, kept.astype(INT32), lowered)


@tensorflow.op("NonMaxSuppressionWithOverlaps")
def suppress_by_overlaps(overlaps: Value, scores: Value, limit: Value, threshold: Value, least_score: Value) -> Value:
    dims_like(overlaps, dims_like(scores, (None,), "scores") * 2, "overlaps")
    ones = ops.fill(ops.shape(scores), 1, dtype=scores.dtype)
    kept, _ = select_greedily(scores, limit, least_score, lambda pick: (ones, ~(overlaps[:, pick] > threshold)))
    return kept.astype(INT32)


@tensorflow.op("CombinedNonMaxSuppression", to=ops.combined_non_max_suppression)
def suppress_combined(
    boxes: Value,
    scores: Value,
    class_limit: Value,
    limit: Value,
    iou: Value,
    least_score: Value,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> Values:
    if pad_per_class:
        limit = ops.minimum(limit, class_limit * ops.shape(scores, dtype=INT32)[2])
    found, *rest = ops.combined_non_max_suppression(boxes, scores, class_limit, limit, iou, least_score)
    return ops.clip(found, 0, 1) if clip_boxes else found, *rest


@tensorflow.op("DrawBoundingBoxes", "DrawBoundingBoxesV2", to=ops.draw_bounding_boxes)
def draw(images: Value, boxes: Value, colours: Value | None = None) -> Value:
    default = ops.constant(np.transpose([_RED, _GREEN, _BLUE, [2] * len(_RED)]) / 2, FLOAT32)
    default = ops.where(ops.equal(ops.shape(images)[3], 1), 1, default)  # on grey, all are white
    if colours is not None:
        (colours,) = ops.cond(ops.shape(colours)[0] > 0, lambda: colours, lambda: default)
    return ops.draw_bounding_boxes(images, boxes, default if colours is None else colours)
