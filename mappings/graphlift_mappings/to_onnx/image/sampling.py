"""Flow fields, regions of interest and boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import flat, move_axis, vector

node = to_onnx.node


@to_onnx.op(ops.grid_sample, to="GridSample")
def grid_sample(x: Value, grid: Value, *, mode: str, padding: str, align_corners: bool) -> Any:
    since = 20 if mode == "cubic" or x.rank != 4 or x.dtype == FLOAT64 else 16
    runs = x.dtype == grid.dtype and (x.rank == 4 or (x.rank == 5 and mode != "cubic"))
    if not (runs and to_onnx.allows(since)):
        return NotImplemented
    named = None if mode == "linear" else mode  # the default, which opset 20 renamed
    return node("GridSample", x, grid, mode=named, padding_mode=padding, align_corners=int(align_corners), since=since)


@to_onnx.op(ops.affine_grid, to="AffineGrid")
def affine_grid(theta: Value, size: Value, *, align_corners: bool) -> Any:
    if not to_onnx.allows(20):
        return NotImplemented
    return node("AffineGrid", theta, vector(size), align_corners=int(align_corners), since=20)


@to_onnx.op(ops.roi_align, to="RoiAlign")
def roi_align(
    x: Value,
    regions: Value,
    batch: Value,
    *,
    size: tuple[int, ...],
    scale: float,
    samples: int,
    mode: str,
    half_pixel: bool,
) -> Any:
    if not (to_onnx.allows(16) and to_onnx.runs("RoiAlign", x.dtype)):
        return NotImplemented
    attrs: dict[str, Any] = {"output_height": size[0], "output_width": size[1], "sampling_ratio": samples, "mode": mode}
    attrs["coordinate_transformation_mode"] = "half_pixel" if half_pixel else "output_half_pixel"
    return node("RoiAlign", x, regions, batch.astype(INT64), spatial_scale=scale, since=16, **attrs)


@to_onnx.op(ops.crop_and_resize, to="RoiAlign")
def crop_and_resize(images: Value, boxes: Value, batch: Value, size: Value, *, mode: str, fill: float) -> Any:
    """RoiAlign samples the middle of each of its bins, so a box grows by half a step on each side."""
    is_single = ops.crop_and_resize(images, boxes, batch, size).dtype == boxes.dtype == FLOAT32
    if mode != "linear" or size.static is None or size.static.min() < 2 or not (is_single and to_onnx.allows(16)):
        return NotImplemented
    counts, last = size.static.tolist(), (ops.shape(images)[1:3] - 1).astype(FLOAT32)
    first, final = ops.split(boxes, [2, 2], axis=1)
    start, step = first * last, (final - first) * last / (size.static - 1).astype(FLOAT32)
    # [box, axis, sample], rounded as in TensorFlow, where the last bit decides whether a sample is outside.
    places = start[..., None] + step[..., None] * np.arange(max(counts), dtype=FLOAT32)
    rows, columns = ops.split((places < 0) | (places > last[:, None]), [1, 1], axis=1)
    is_outside = ops.reshape(rows[..., : counts[0]], [-1, counts[0], 1, 1]) | columns[..., : counts[1], None]
    corner = start + (1 - step) / 2
    regions = ops.gather(ops.concat(corner, corner + step * np.float32(counts), axis=1), [1, 0, 3, 2], axis=1)
    options = {"size": counts, "scale": 1.0, "samples": 1, "mode": "avg", "half_pixel": True}
    crops = ops.roi_align(move_axis(images.astype(FLOAT32), 3, 1), regions, batch, **options)
    return ops.where(is_outside, fill, move_axis(crops, 1, 3))


@to_onnx.op(ops.max_roi_pool, to="MaxRoiPool")
def max_roi_pool(x: Value, regions: Value, *, size: tuple[int, ...], scale: float) -> Any:
    if not to_onnx.runs("MaxRoiPool", x.dtype):
        return NotImplemented
    return node("MaxRoiPool", x, regions, pooled_shape=size, spatial_scale=scale)


@to_onnx.op(ops.non_max_suppression, to="NonMaxSuppression")
def non_max_suppression(boxes: Value, scores: Value, limit: Value, *thresholds: Value | None) -> Value:
    given = (None if threshold is None else flat(threshold).astype(FLOAT32) for threshold in thresholds)
    return node("NonMaxSuppression", boxes, scores, vector(limit), *given, like=Type(INT64))


@to_onnx.op(ops.decode_image_bytes, to="ImageDecoder")
def decode_image_bytes(contents: Value, *, channels: int) -> Value:
    return node("ImageDecoder", contents, pixel_format="RGB" if channels == 3 else "Grayscale", since=20)
