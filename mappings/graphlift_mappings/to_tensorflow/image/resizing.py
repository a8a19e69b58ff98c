"""Resizing and cropping. What TensorFlow's ops would not compute alike is left to the op's gathers."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import picks_alike

node = to_tensorflow.node

# TensorFlow's coordinates, each with the rounding of its nearest-neighbour op.
_ROUNDINGS = {"asymmetric": "floor", "align_corners": "round_prefer_ceil", "half_pixel": "round_prefer_ceil"}
_KERNELS = {"linear": "triangle", "cubic": "keyscubic", "mitchell": "mitchellcubic"}
_NEAREST_DTYPES = ("float16", "float32", "float64", "uint8", "int8", "int16", "uint16", "int32", "int64")


@to_tensorflow.op(ops.resize, to="ResizeBilinear")
def resize(
    x: Value, sizes: Value | None, scales: Value | None, roi: Value | None, shift: Value | None, **attrs: Any
) -> Any:
    axes = tuple(normal_axis(axis, x.rank) for axis in attrs["axes"])
    y = ops.resize(x, sizes, scales, roi, shift, **attrs)
    if (x.rank, len(axes)) != (4, 2) or not (attrs["mode"] == "nearest" or x.dtype == FLOAT32):
        return NotImplemented
    if scales is not None and shift is not None:
        found, more = _translating(**attrs), [scales.astype(FLOAT32), shift.astype(FLOAT32)]
    else:
        found, more = _stepping(x, y, scales, **{**attrs, "axes": axes}), []
    if found is None:
        return NotImplemented
    if sizes is None:
        assert scales is not None
        sizes = ops.floor(ops.gather(ops.shape(x), axes).astype(FLOAT32) * scales.astype(FLOAT32))
    batch, channels = (axis for axis in range(4) if axis not in axes)
    perm = (batch, *axes, channels)
    images = x if perm == (0, 1, 2, 3) else ops.transpose(x, perm=perm)
    resized = node(found[0], images, sizes.astype(INT32), *more, **found[1])
    return resized if images is x else ops.transpose(resized, perm=np.argsort(perm).tolist())


def _translating(*, mode: str, cubic_a: float, antialias: bool, **attrs: Any) -> tuple[str, dict[str, Any]] | None:
    has_kernel = mode not in ("nearest", "area", "tabulated_cubic") and (mode != "cubic" or cubic_a == -0.5)
    if not (has_kernel and attrs["exclude_outside"] and attrs["fill"] == 0):
        return None
    return "ScaleAndTranslate", {"kernel_type": _KERNELS.get(mode, mode), "antialias": antialias}


def _stepping(
    x: Value, y: Value, scales: Value | None, *, mode: str, **attrs: Any
) -> tuple[str, dict[str, Any]] | None:
    given, axes = attrs["coordinates"], attrs["axes"]
    name = given.removeprefix("stepped_")
    factors = None if scales is None else scales.static
    is_whole = factors is not None and (factors % 1 == 0).all()
    if name == "pytorch_half_pixel" and (is_whole or all(isinstance(n := y.dims[a], int) and n > 1 for a in axes)):
        name = "half_pixel"
    if name not in _ROUNDINGS or (attrs["antialias"] and mode != "nearest"):
        return None
    flags = {"align_corners": name == "align_corners", "half_pixel_centers": name == "half_pixel"}
    if mode == "nearest":
        # A power of two divides without rounding, so that both ways of stepping agree at any size.
        is_exact = name == "asymmetric" and factors is not None and is_whole and (np.frexp(factors)[0] == 0.5).all()
        is_own = (given != name or is_exact) and attrs["rounding"] == _ROUNDINGS[name]
        ways = {"coordinates": (given, f"stepped_{name}"), "rounding": (attrs["rounding"], _ROUNDINGS[name])}
        is_alike = (is_own and given != "pytorch_half_pixel") or picks_alike(x, y, axes, scales, **ways)
        return ("ResizeNearestNeighbor", flags) if is_alike and x.dtype.name in _NEAREST_DTYPES else None
    if mode == "linear" and (scales is None or is_whole or name == "align_corners" or given == f"stepped_{name}"):
        return "ResizeBilinear", flags
    if given != f"stepped_{name}":
        return None
    if mode == "area" and name != "half_pixel":
        return "ResizeArea", {"align_corners": flags["align_corners"]}
    keys = (-0.5, True) if name == "half_pixel" else (-0.75, False)
    return (
        ("ResizeBicubic", flags)
        if (mode, attrs["cubic_a"], attrs["exclude_outside"]) == ("tabulated_cubic", *keys)
        else None
    )


@to_tensorflow.op(ops.crop_and_resize, to="CropAndResize")
def crop_and_resize(images: Value, boxes: Value, batch: Value, size: Value, *, mode: str, fill: float) -> Any:
    if boxes.dtype != FLOAT32 or images.dtype == FLOAT64:
        return NotImplemented
    inputs = images.astype(FLOAT32), boxes, batch.astype(INT32), size.astype(INT32)
    method = "bilinear" if mode == "linear" else mode
    return node("CropAndResize", *inputs, method=method, extrapolation_value=fill, like=Type(FLOAT32))
