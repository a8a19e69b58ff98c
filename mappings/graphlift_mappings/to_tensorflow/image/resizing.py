"""Resizing and cropping. What TensorFlow's ops would not compute alike is left to the op's gathers."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import as_images, stepped_flags

node = to_tensorflow.node

_KERNELS = {"linear": "triangle", "cubic": "keyscubic", "mitchell": "mitchellcubic"}
_NEAREST_DTYPES = ("float16", "float32", "float64", "uint8", "int8", "int16", "uint16", "int32", "int64")


@to_tensorflow.op(ops.resize, to="ResizeBilinear")
def resize(
    x: Value, sizes: Value | None, scales: Value | None, roi: Value | None, shift: Value | None, **attrs: Any
) -> Any:
    if (x.rank, len(attrs["axes"])) != (4, 2) or not (attrs["mode"] == "nearest" or x.dtype == FLOAT32):
        return NotImplemented
    y = ops.resize(x, sizes, scales, roi, shift, **attrs)
    if scales is not None and shift is not None:
        found, more = _translating(**attrs), [scales.astype(FLOAT32), shift.astype(FLOAT32)]
    else:
        found, more = _stepping(x, y, scales, **attrs), []
    if found is None:
        return NotImplemented
    name, options = found
    return as_images(
        lambda *inputs, like: node(name, *inputs, *more, like=like, **options), x, y, sizes, scales, attrs["axes"]
    )


def _translating(*, mode: str, cubic_a: float, antialias: bool, **attrs: Any) -> tuple[str, dict[str, Any]] | None:
    has_kernel = mode not in ("nearest", "area", "tabulated_cubic") and (mode != "cubic" or cubic_a == -0.5)
    if not (has_kernel and attrs["exclude_outside"] and attrs["fill"] == 0):
        return None
    return "ScaleAndTranslate", {"kernel_type": _KERNELS.get(mode, mode), "antialias": antialias}


def _stepping(x: Value, y: Value, scales: Value | None, **attrs: Any) -> tuple[str, dict[str, Any]] | None:
    if (flags := stepped_flags(x, y, scales, **attrs)) is None:
        return None
    mode, is_centred = attrs["mode"], flags["half_pixel_centers"]
    if mode == "nearest":
        return ("ResizeNearestNeighbor", flags) if x.dtype.name in _NEAREST_DTYPES else None
    if mode == "linear":
        return "ResizeBilinear", flags
    if mode == "area" and not is_centred:
        return "ResizeArea", {"align_corners": flags["align_corners"]}
    keys = (-0.5, True) if is_centred else (-0.75, False)
    is_bicubic = mode == "tabulated_cubic" and (attrs["cubic_a"], attrs["exclude_outside"]) == keys
    return ("ResizeBicubic", flags) if is_bicubic else None


@to_tensorflow.op(ops.crop_and_resize, to="CropAndResize")
def crop_and_resize(images: Value, boxes: Value, batch: Value, size: Value, *, mode: str, fill: float) -> Any:
    if boxes.dtype != FLOAT32 or images.dtype == FLOAT64:
        return NotImplemented
    inputs = images.astype(FLOAT32), boxes, batch.astype(INT32), size.astype(INT32)
    method = "bilinear" if mode == "linear" else mode
    return node("CropAndResize", *inputs, method=method, extrapolation_value=fill, like=Type(FLOAT32))
