"""Flow fields, regions of interest and boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import onnx
from graphlift.ops.helpers import check, with_rank


@onnx.op("GridSample", to=ops.grid_sample)
def grid_sample(x: Value, grid: Value, *, mode: str, padding_mode: str, align_corners: int) -> Value:
    mode = mode.removeprefix("bi")  # as it was spelled before opset 20
    return ops.grid_sample(
        with_rank(x, grid.rank) if x.shape is None else x,
        grid,
        mode=mode,
        padding=padding_mode,
        align_corners=bool(align_corners),
    )


@onnx.op("GridSample", domain="com.microsoft", to=ops.grid_sample)
def microsoft_grid_sample(
    x: Value, grid: Value, *, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: int = 0
) -> Value:
    return grid_sample(x, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)


@onnx.op("AffineGrid", to=ops.affine_grid)
def affine_grid(theta: Value, size: Value, *, align_corners: int) -> Value:
    return ops.affine_grid(theta, size, align_corners=bool(align_corners))


@onnx.op("RoiAlign", to=ops.roi_align)
def roi_align(
    x: Value,
    regions: Value,
    batch: Value,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Value:
    shifted = coordinate_transformation_mode
    check(
        shifted in ("half_pixel", "output_half_pixel"),
        f"coordinate_transformation_mode must be half_pixel or output_half_pixel, not {shifted!r}",
    )
    attrs = {"size": (output_height, output_width), "scale": spatial_scale, "samples": sampling_ratio, "mode": mode}
    return ops.roi_align(with_rank(x, 4), regions, batch, half_pixel=shifted == "half_pixel", **attrs)


@onnx.op("MaxRoiPool", to=ops.max_roi_pool)
def max_roi_pool(x: Value, regions: Value, *, pooled_shape: Sequence[int], spatial_scale: float) -> Value:
    return ops.max_roi_pool(x, regions, size=pooled_shape, scale=spatial_scale)


@onnx.op("NonMaxSuppression", to=ops.non_max_suppression)
def non_max_suppression(
    boxes: Value,
    scores: Value,
    limit: Value | None = None,
    iou: Value | None = None,
    least_score: Value | None = None,
    *,
    center_point_box: int,
) -> Value:
    if center_point_box:
        centres, reach = boxes[..., :2], boxes[..., 2:] / 2
        boxes = ops.concat(centres - reach, centres + reach, axis=-1)
    return ops.non_max_suppression(
        boxes, scores, 0 if limit is None else limit, np.float32(0) if iou is None else iou, least_score
    )


@onnx.op("ImageDecoder", to=ops.decode_image_bytes)
def image_decoder(contents: Value, *, pixel_format: str) -> Value:
    check(
        pixel_format in ("RGB", "BGR", "Grayscale"), f"pixel_format must be RGB, BGR or Grayscale, not {pixel_format!r}"
    )
    pixels = ops.decode_image_bytes(contents, channels=1 if pixel_format == "Grayscale" else 3)
    return pixels[..., ::-1] if pixel_format == "BGR" else pixels
