"""Resizing and cropping NHWC images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.autodiff import pull_back
from graphlift.ir import DType, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import check, dims_like, vector, with_rank

_KERNELS = {"triangle": "linear", "keyscubic": "cubic", "mitchellcubic": "mitchell"}
_CROP_MODES = {"bilinear": "linear", "nearest": "nearest"}


def _resize(images: Value, size: Value, align_corners: bool, half_pixel_centers: bool, **attrs: Any) -> Value:
    dims_like(images, (None,) * 4, "images")
    check(not (align_corners and half_pixel_centers), "align_corners and half_pixel_centers exclude each other")
    unaligned = "half_pixel" if half_pixel_centers else "asymmetric"
    coordinates = "align_corners" if align_corners else unaligned
    return ops.resize(with_rank(images, 4), size, axes=(1, 2), coordinates=f"stepped_{coordinates}", **attrs)


@tensorflow.op("ResizeBilinear", to=ops.resize)
def bilinear(images: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    return _resize(images.astype(FLOAT32), size, align_corners, half_pixel_centers, mode="linear")


@tensorflow.op("ResizeBicubic", to=ops.resize)
def bicubic(images: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    keys = {"cubic_a": -0.5, "exclude_outside": True} if half_pixel_centers else {}
    return _resize(images.astype(FLOAT32), size, align_corners, half_pixel_centers, mode="tabulated_cubic", **keys)


@tensorflow.op("ResizeNearestNeighbor", to=ops.resize)
def nearest(images: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    rounding = "round_prefer_ceil" if align_corners or half_pixel_centers else "floor"
    return _resize(images, size, align_corners, half_pixel_centers, mode="nearest", rounding=rounding)


@tensorflow.op("ResizeArea", to=ops.resize)
def area(images: Value, size: Value, *, align_corners: bool) -> Value:
    return _resize(images.astype(FLOAT32), size, align_corners, False, mode="area")


@tensorflow.op("ScaleAndTranslate", to=ops.resize)
def scale_and_translate(
    images: Value, size: Value, scale: Value, translation: Value, *, kernel_type: str, antialias: bool
) -> Value:
    dims_like(images, (None,) * 4, "images")
    mode = _KERNELS.get(kernel_type.lower(), kernel_type.lower())
    attrs = {"coordinates": "translated", "cubic_a": -0.5, "exclude_outside": True, "antialias": antialias}
    images = with_rank(images, 4).astype(FLOAT32)
    return ops.resize(images, size, scale, None, translation, axes=(1, 2), mode=mode, **attrs)


def _back(resize: Callable[..., Value], grads: Value, dims: Value, *inputs: Value, **attrs: Any) -> Value:
    """The gradient of resizing images of the shape `dims`. It is linear, so their pixels don't matter."""
    images = ops.fill(dims, 0, dtype=grads.dtype)
    return pull_back(lambda x: resize(x, ops.shape(grads)[1:3], *inputs, **attrs), images, grads)


def _interpolation_grad(name: str, resize: Callable[..., Value]) -> None:
    @tensorflow.op(name)
    def gradient(grads: Value, original: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
        back = _back(
            resize, grads, ops.shape(original), align_corners=align_corners, half_pixel_centers=half_pixel_centers
        )
        return back.astype(original.dtype)


_interpolation_grad("ResizeBilinearGrad", bilinear)
_interpolation_grad("ResizeBicubicGrad", bicubic)


@tensorflow.op("ResizeNearestNeighborGrad")
def nearest_grad(grads: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    dims = vector(ops.shape(grads)[0], size[0], size[1], ops.shape(grads)[3])
    summed = grads if grads.dtype.kind == "f" else grads.astype("float64")
    back = _back(nearest, summed, dims, align_corners=align_corners, half_pixel_centers=half_pixel_centers)
    return back.astype(grads.dtype)


@tensorflow.op("ScaleAndTranslateGrad")
def scale_and_translate_grad(
    grads: Value, original: Value, scale: Value, translation: Value, *, kernel_type: str, antialias: bool
) -> Value:
    dims = ops.shape(original)
    return _back(scale_and_translate, grads, dims, scale, translation, kernel_type=kernel_type, antialias=antialias)


@tensorflow.op("CropAndResize", to=ops.crop_and_resize)
def crop_and_resize(
    images: Value, boxes: Value, batch: Value, size: Value, *, method: str, extrapolation_value: float
) -> Value:
    crops = ops.crop_and_resize(images, boxes, batch, size, mode=_CROP_MODES[method], fill=extrapolation_value)
    return crops.astype(FLOAT32)


@tensorflow.op("CropAndResizeGradImage")
def crop_grad_image(grads: Value, boxes: Value, batch: Value, image_size: Value, *, method: str, T: DType) -> Value:
    def crop(images: Value) -> Value:
        return ops.crop_and_resize(images, boxes, batch, ops.shape(grads)[1:3], mode=_CROP_MODES[method])

    return pull_back(crop, ops.fill(ops.ensure_shape(image_size, dims=(4,)), 0, dtype=FLOAT32), grads).astype(T)


@tensorflow.op("CropAndResizeGradBoxes")
def crop_grad_boxes(grads: Value, images: Value, boxes: Value, batch: Value) -> Value:
    images, size = images.astype(FLOAT32), ops.shape(grads)[1:3]
    return pull_back(lambda moved: ops.crop_and_resize(images, moved, batch, size), boxes, grads)
