"""Bounding boxes. A box is two opposite corners, (y1, x1, y2, x2)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT, FLOAT32, INT32, INT64
from graphlift.ops.array.creation import arange, check_scalar, fill
from graphlift.ops.array.indexing import gather, gather_nd, scatter_nd
from graphlift.ops.array.shapes import broadcast, concat, reshape, shape, stack, transpose, vector
from graphlift.ops.array.slicing import pad
from graphlift.ops.array.sorting import argmax, top_k
from graphlift.ops.control.control_flow import while_loop
from graphlift.ops.core.definition import Values, check, composite, constant, opaque
from graphlift.ops.image.sampling import dims_like
from graphlift.ops.math.elementwise import clip, equal, exp, maximum, minimum, where
from graphlift.ops.math.reductions import reduce_max, reduce_sum

_LEAST = float("-inf")


def _overlaps(box: Any, boxes: Any, least: Callable[..., Any], greatest: Callable[..., Any]) -> Any:
    """Intersection over union of one box with many, for arrays or values. Corners are in order, on the first axis."""
    sides = greatest(least(box[2:], boxes[2:]) - greatest(box[:2], boxes[:2]), 0)
    shared = sides[0] * sides[1]
    union = (box[2] - box[0]) * (box[3] - box[1]) + (boxes[2] - boxes[0]) * (boxes[3] - boxes[1]) - shared
    return shared / greatest(union, float(np.finfo(FLOAT32).tiny))


@opaque(same="boxes scores", kinds=FLOAT, indices="limit", whole=True)
def non_max_suppression(
    boxes: Array, scores: Array, limit: Array, iou_threshold: Array, score_threshold: Array | None = None
) -> Array:
    """(batch, class, box) of the best `limit` boxes of each batch and class that overlap no better one too much.

    `boxes` is [batches, boxes, 4] and `scores` [batches, classes, boxes].
    """
    ordered = np.concatenate([f(boxes[..., :2], boxes[..., 2:]) for f in (np.minimum, np.maximum)], -1)
    chosen = []
    for batch, label in np.ndindex(scores.shape[:2]):
        row = scores[batch, label]
        left = np.arange(len(row)) if score_threshold is None else np.flatnonzero(row > score_threshold.reshape(()))
        left = left[np.argsort(-row[left], kind="stable")]
        corners = ordered[batch, left].T
        for _ in range(limit.item()):
            if not left.size:
                break
            chosen.append((batch, label, left[0]))
            kept = ~(_overlaps(corners[:, :1], corners, np.minimum, np.maximum) > iou_threshold.reshape(()))
            kept[0] = False
            left, corners = left[kept], corners[:, kept]
    return np.array(chosen, INT64).reshape(-1, 3)


@non_max_suppression.rule
def _(boxes: Value, scores: Value, limit: Value, iou_threshold: Value, score_threshold: Value | None) -> Type:
    batches, count, _ = dims_like(boxes, (None, None, 4), "boxes")
    dims_like(scores, (batches, None, count), "scores")
    for role, value in {"limit": limit, "iou_threshold": iou_threshold, "score_threshold": score_threshold}.items():
        if value is not None:
            check_scalar(value, role)
    known = iou_threshold.static
    check(known is None or 0 <= known.item() <= 1, f"iou_threshold must be in [0, 1], not {known}")
    return Type(INT64, (None, 3))


def select_greedily(scores: Value, limit: Value, threshold: Value, factors: Callable[[Value], Values]) -> Values:
    """Indices and scores of up to `limit` picks.

    `factors(pick)` gives the factors for the other scores, and a mask of the boxes that remain.
    """
    # One more entry, never picked, keeps the reductions defined where there are no scores.
    first, index = pad(scores, [[0, 1]]), arange(0, shape(scores)[0] + 1, 1)

    def pick(alive: Value, current: Value, picks: Value, best: Value) -> Values:
        # Scaling down raises a negative score, but that must not move the box forward in the order.
        chosen = argmax(where(alive, minimum(current, first), _LEAST), 0)
        scale, survives = (pad(part, [[0, 1]]) for part in factors(chosen))
        alive = alive & survives & ~equal(index, chosen) & (current * scale > threshold)
        return alive, current * scale, concat(picks, chosen[None]), concat(best, current[chosen][None])

    def goes_on(alive: Value, current: Value, picks: Value, best: Value) -> Value:
        return reduce_max(alive) & (shape(picks)[0] < limit.astype(INT64))

    start = [pad(scores > threshold, [[0, 1]]), first, constant([], INT64), constant([], scores.dtype)]
    return while_loop(goes_on, pick, start)[2:]


@composite(same="boxes scores iou_threshold score_threshold sigma", kinds=FLOAT, indices="limit")
def soft_non_max_suppression(
    boxes: Value, scores: Value, limit: Value, iou_threshold: Value, score_threshold: Value, sigma: Value
) -> Values:
    """Indices and scores of the best `limit` of [boxes, 4]. With a positive `sigma`, overlap only lowers a score."""
    corners = transpose(concat(*(f(boxes[:, :2], boxes[:, 2:]) for f in (minimum, maximum)), axis=1), perm=(1, 0))
    rate = where(sigma > 0, -0.5 / sigma, 0)

    def factors(chosen: Value) -> Values:
        overlap = _overlaps(corners[:, chosen, None], corners, minimum, maximum)
        return exp(rate * overlap * overlap), (sigma > 0) | ~(overlap > iou_threshold)

    return select_greedily(scores, limit, score_threshold, factors)


@soft_non_max_suppression.rule
def _(boxes: Value, scores: Value, *_: Value) -> list[Type]:
    dims_like(scores, dims_like(boxes, (None, 4), "boxes")[:1], "scores")
    return [Type(INT64, (None,)), Type(scores.dtype, (None,))]


@composite(same="boxes scores", kinds=FLOAT, indices="class_limit limit")
def combined_non_max_suppression(
    boxes: Value, scores: Value, class_limit: Value, limit: Value, iou_threshold: Value, score_threshold: Value
) -> Values:
    """Boxes, scores and classes of each image's best `limit` detections, padded with zeros, and how many there are.

    `boxes` is [batches, boxes, 1 or classes, 4] and `scores` [batches, boxes, classes].
    """
    batches, count, classes = (shape(scores)[axis] for axis in range(3))
    boxes = broadcast(transpose(boxes, perm=(0, 2, 1, 3)), vector(batches, classes, count, 4))
    boxes = reshape(boxes, vector(batches * classes, count, 4))
    scores = reshape(transpose(scores, perm=(0, 2, 1)), vector(batches * classes, 1, count))
    kept = non_max_suppression(boxes, scores, class_limit, iou_threshold, score_threshold)
    table = scatter_nd(fill(shape(scores), _LEAST, dtype=scores.dtype), kept, gather_nd(scores, kept))
    # Each image gets `limit` more entries, which are the padding.
    table = pad(reshape(table, vector(batches, classes * count)), reshape(vector(0, 0, 0, limit), [2, 2]), _LEAST)
    boxes = pad(reshape(boxes, vector(batches, classes * count, 4)), [[0, 0], [0, 1], [0, 0]])
    best, places = top_k(table, limit)
    found = best > _LEAST
    places = where(found, places.astype(INT64), classes * count)
    images = broadcast(arange(0, batches, 1)[:, None], shape(places))
    labels = where(found, places // maximum(count, 1), 0).astype(scores.dtype)
    detections = gather_nd(boxes, stack(images, places, axis=-1))
    return detections, where(found, best, 0), labels, reduce_sum(found.astype(INT32), [1])


@composite(same="images", kinds=FLOAT, steps="boxes")
def draw_bounding_boxes(images: Value, boxes: Value, colours: Value) -> Value:
    """NHWC `images` with the outlines of their `boxes` ([batches, boxes, 4], in [0, 1]), in the `colours` in turn."""
    height, width, depth = (shape(images)[axis] for axis in (1, 2, 3))
    last = (vector(height, width, height, width) - 1).astype(boxes.dtype)
    corners = clip(boxes * last, -2, last + 2).astype(INT64)
    rows, columns = arange(0, height, 1)[:, None, None], arange(0, width, 1)[:, None]

    def draw(i: Value, canvas: Value) -> Values:
        top, left, bottom, right = (corners[:, i, side, None, None, None] for side in range(4))
        within = (rows >= top) & (rows <= bottom) & (columns >= left) & (columns <= right)
        edge = equal(rows, top) | equal(rows, bottom) | equal(columns, left) | equal(columns, right)
        colour = gather(colours, i % shape(colours)[0])[:depth].astype(images.dtype)
        return i + 1, where(within & edge, colour, canvas)

    return while_loop(lambda i, _: i < shape(boxes)[1], draw, [constant(0), images])[1]


@draw_bounding_boxes.rule
def _(images: Value, boxes: Value, colours: Value) -> Type:
    batches, _, _, depth = dims = dims_like(images, (None,) * 4, "images")
    dims_like(boxes, (batches, None, 4), "boxes")
    channels = dims_like(colours, (None, None), "colours")[1]
    check(not (isinstance(depth, int) and isinstance(channels, int)) or channels >= depth, "colours lack channels")
    return images.type.with_shape(dims)
