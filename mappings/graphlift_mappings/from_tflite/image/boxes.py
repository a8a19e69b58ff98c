"""Bounding boxes. Past the number of boxes found, where LiteRT may leave what was in memory, results are zero."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32, INT32, INT64
from graphlift.mapping import tflite
from graphlift.ops.helpers import Values, check, fit_axis, flat, scalar, select_greedily, with_rank


def _just_below(threshold: float) -> np.float32:
    """Our op acts on what is above a threshold, where LiteRT's act on what reaches it."""
    return np.float32(np.nextafter(np.float32(threshold), np.float32(-np.inf)))


@tflite.op("NON_MAX_SUPPRESSION_V4", to=ops.non_max_suppression)
def suppress(boxes: Value, scores: Value, limit: Value, iou: Value, least_score: Value) -> Values:
    limit, iou = scalar(limit), scalar(iou)
    if iou.static is None:
        below = iou * np.float32(1 - 2**-24)
    else:
        below = ops.constant(max(_just_below(iou.static.item()), np.float32(0)))
    most = ops.where(iou > 0, limit, ops.minimum(limit, 1))  # any two boxes overlap by at least nothing
    kept = ops.non_max_suppression(boxes[None], scores[None, None], most, below, scalar(least_score))[:, 2]
    return fit_axis(kept.astype(INT32), 0, limit.astype(INT64)), ops.shape(kept, dtype=INT32)[0]


@tflite.op("NON_MAX_SUPPRESSION_V5", to=ops.soft_non_max_suppression)
def suppress_softly(boxes: Value, scores: Value, limit: Value, iou: Value, least_score: Value, sigma: Value) -> Values:
    limit = scalar(limit)
    if not sigma.require("sigma").any():
        kept, count = suppress(boxes, scores, limit, iou, least_score)
        return kept, fit_axis(ops.gather(scores, kept[:count], wrap=False), 0, limit.astype(INT64)), count
    threshold, rate = scalar(iou), -0.5 / scalar(sigma)
    corners = ops.transpose(
        ops.concat(*(f(boxes[:, :2], boxes[:, 2:]) for f in (ops.minimum, ops.maximum)), axis=1), perm=(1, 0)
    )

    def factors(chosen: Value) -> Values:
        """Unlike TensorFlow, LiteRT still drops a box that overlaps by the threshold."""
        overlap = overlaps(corners[:, chosen, None], corners)
        return ops.exp(rate * overlap * overlap), overlap < threshold

    kept, lowered = select_greedily(scores, limit, scalar(least_score), factors)
    padded = (fit_axis(x, 0, limit.astype(INT64)) for x in (kept.astype(INT32), lowered))
    return *padded, ops.shape(kept, dtype=INT32)[0]


def overlaps(a: Value, b: Value) -> Value:
    """The intersection over the union of boxes that have their ordered corners along the first axis."""
    sides = ops.maximum(ops.minimum(a[2:], b[2:]) - ops.maximum(a[:2], b[:2]), 0)
    shared, first, second = sides[0] * sides[1], *((x[2] - x[0]) * (x[3] - x[1]) for x in (a, b))
    return ops.where((first > 0) & (second > 0), shared / (first + second - shared), 0)


# The converter leaves its own notes among the options.
@tflite.custom(
    "TFLite_Detection_PostProcess",
    hints=["_output_quantized", "_output_shapes", "_output_types", "_support_output_type_float_in_quantized_op"],
)
def detection_postprocess(
    encodings: Value,
    scores: Value,
    anchors: Value,
    *,
    max_detections: int,
    max_classes_per_detection: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    num_classes: int,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
) -> Values:
    """The boxes, classes, scores and number of an SSD's detections in one image."""
    encodings, scores = (ops.squeeze(with_rank(x, 3), [0]) for x in (encodings, scores))
    background = scores.length(1) - num_classes
    check(background in (0, 1), f"there are {num_classes} classes, but {scores.length(1)} scores for each box")
    check(0 < nms_iou_threshold <= 1, f"the overlap threshold must be above 0 and at most 1, not {nms_iou_threshold}")
    if max_classes_per_detection > (1 if use_regular_nms else num_classes) or max_classes_per_detection < 1:
        raise UnsupportedError(f"max_classes_per_detection={max_classes_per_detection} is not supported here")
    scores, steps = scores[:, background:], encodings[:, :4] / [y_scale, x_scale, h_scale, w_scale]
    centres, halves = steps[:, :2] * anchors[:, 2:] + anchors[:, :2], 0.5 * ops.exp(steps[:, 2:]) * anchors[:, 2:]
    boxes = ops.concat(centres - halves, centres + halves, axis=1)

    def survivors(by_class: Value, limit: int) -> Value:
        thresholds = np.float32(nms_iou_threshold), _just_below(nms_score_threshold)
        return ops.non_max_suppression(boxes[None], by_class[None], limit, *thresholds)

    if use_regular_nms:
        found = survivors(ops.transpose(scores, perm=(1, 0)), min(detections_per_class, max_detections))
        count = ops.minimum(ops.shape(found)[0], max_detections)
        best, order = ops.top_k(ops.gather_nd(scores, ops.stack(found[:, 2], found[:, 1], axis=1)), count)
        picks, classes = (ops.gather(found[:, column], order) for column in (2, 1))
    else:  # each box competes by its best class alone
        best, classes = ops.top_k(scores, max_classes_per_detection)
        picks = survivors(best[None, :, 0], max_detections)[:, 2]
        count, best, classes = ops.shape(picks)[0], flat(ops.gather(best, picks)), flat(ops.gather(classes, picks))
        picks = flat(ops.tile(picks[:, None], [1, max_classes_per_detection]))
    length = max_detections * max_classes_per_detection
    results = ops.gather(boxes, picks), classes.astype(FLOAT32), best
    padded = (ops.ensure_shape(fit_axis(x, 0, length), dims=(length, *x.dims[1:]))[None] for x in results)
    return *padded, count.astype(FLOAT32)[None]
