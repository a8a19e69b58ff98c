"""Resizing images."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift_mappings.from_tflite.borrowing import as_tensorflow


def _resizing(name: str, op: str) -> None:
    @tflite.op(name, to=ops.resize)
    def row(images: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Any:
        return as_tensorflow(op, images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)


_resizing("RESIZE_BILINEAR", "ResizeBilinear")
_resizing("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
