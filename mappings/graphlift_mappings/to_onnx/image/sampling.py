"""Flow fields, regions of interest and boxes."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import flat, vector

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


@to_onnx.op(ops.max_roi_pool, to="MaxRoiPool")
def max_roi_pool(x: Value, regions: Value, *, size: tuple[int, ...], scale: float) -> Any:
    if not to_onnx.runs("MaxRoiPool", x.dtype):
        return NotImplemented
    return node("MaxRoiPool", x, regions, pooled_shape=size, spatial_scale=scale)


@to_onnx.op(ops.non_max_suppression, to="NonMaxSuppression")
def non_max_suppression(boxes: Value, scores: Value, limit: Value, *thresholds: Value | None) -> Value:
    given = (None if threshold is None else flat(threshold).astype(FLOAT32) for threshold in thresholds)
    return node("NonMaxSuppression", boxes, scores, vector(limit), *given, like=Type(INT64))
