"""Resizing and cropping images."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.keras.calls import LayerCall
from graphlift.ir import Value, dtypes
from graphlift.mapping import keras
from graphlift.ops.helpers import check, length_of, vector
from graphlift_mappings.from_keras.common import (
    as_tensor,
    in_each_rank,
    is_channels_last,
    operation,
    per_axis,
    spatial_axes,
    tf_function,
    with_channels_last,
)
from graphlift_mappings.from_tensorflow.image.resizing import area, bicubic, bilinear, nearest, scale_and_translate

_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"}  # when antialiasing
_OTHER_KERNELS = ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")


@tf_function("image.resize", to=ops.resize)
def resize(
    images: Value, size: Any, method: str = "bilinear", preserve_aspect_ratio: bool = False, antialias: bool = False
) -> Value:
    """Channels last. The result is float32, but for the nearest pixel's."""
    if preserve_aspect_ratio:
        raise UnsupportedError("preserve_aspect_ratio is not supported")
    if images.rank == 3:
        return resize(images[None], size, method, antialias=antialias)[0]
    size = as_tensor(size, dtypes.INT64)
    if method == "area":
        return area(images, size, align_corners=False)
    if method == "nearest" or (method in _KERNELS and not antialias):
        function = {"nearest": nearest, "bilinear": bilinear, "bicubic": bicubic}[method]
        return function(images, size, align_corners=False, half_pixel_centers=True)
    check(method in (*_KERNELS, *_OTHER_KERNELS), f"there is no interpolation {method!r}")
    scale, shift = size.astype(dtypes.FLOAT32) / ops.shape(images)[1:3].astype(dtypes.FLOAT32), ops.constant([0.0, 0.0])
    return scale_and_translate(
        images, size, scale, shift, kernel_type=_KERNELS.get(method, method), antialias=antialias
    )


def _scaled(length: Any, numerator: int, denominator: int) -> Value:
    """In float32 and then truncated, as Keras computes it."""
    return ((as_tensor(length, dtypes.INT64) * numerator).astype(dtypes.FLOAT32) / denominator).astype(dtypes.INT64)


def _middle(images: Value, height: Any, width: Any) -> Value:
    top, left = (length_of(images, -3) - height) // 2, (length_of(images, -2) - width) // 2
    return images[..., top : top + height, left : left + width, :]


def _cropped_to_ratio(images: Value, height: int, width: int) -> Value:
    old_height, old_width = length_of(images, -3), length_of(images, -2)
    new_height, new_width = _scaled(old_width, height, width), _scaled(old_height, width, height)
    return _middle(images, ops.clip(new_height, 1, old_height), ops.clip(new_width, 1, old_width))


def _padded_to_ratio(images: Value, height: int, width: int, fill_value: float) -> Value:
    old_height, old_width = length_of(images, -3), length_of(images, -2)
    above = ops.maximum(_scaled(old_width, height, width) - old_height, 0) // 2
    beside = ops.maximum(_scaled(old_height, width, height) - old_width, 0) // 2
    widths = vector(*[0, 0] * (images.rank - 3), above, above, beside, beside, 0, 0)
    return ops.pad(images, ops.reshape(widths, [-1, 2]), as_tensor(fill_value, images.dtype))


def _on_images(function: Any, images: Value, data_format: str | None) -> Value:
    """`function` of channels-last images, on a batch or on one image in either format."""
    if images.rank == 3:
        return with_channels_last(function, images[None], data_format)[0]
    return with_channels_last(function, images, data_format)


@operation("Resize", to=ops.resize)
def resize_operation(
    images: Value,
    *,
    size: list[int],
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Value:
    check(fill_mode == "constant", f"the fill mode must be constant, not {fill_mode!r}")
    height, width = size

    def apply(x: Value) -> Value:
        if crop_to_aspect_ratio:
            x = _cropped_to_ratio(x, height, width)
        elif pad_to_aspect_ratio:
            x = _padded_to_ratio(x, height, width, fill_value)
        return resize(x, size, interpolation, antialias=antialias)

    return _on_images(apply, images, data_format)


@keras.op("Resizing", to=ops.resize, hints=["bounding_box_format"])
def resizing(
    images: Value,
    *,
    height: int,
    width: int,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
    layer: LayerCall,
) -> Value:
    return resize_operation(
        images.astype(layer.dtype),
        size=[height, width],
        interpolation=interpolation,
        antialias=antialias,
        crop_to_aspect_ratio=crop_to_aspect_ratio,
        pad_to_aspect_ratio=pad_to_aspect_ratio,
        fill_mode=fill_mode,
        fill_value=fill_value,
        data_format=data_format,
    ).astype(layer.dtype)


@keras.op("CenterCrop", hints=["bounding_box_format"])
def center_crop(images: Value, *, height: int, width: int, data_format: str | None = None, layer: LayerCall) -> Value:
    """An image that is too small is enlarged."""

    def apply(x: Value) -> Value:
        def enlarge() -> Value:
            return resize(_cropped_to_ratio(x, height, width), [height, width]).astype(x.dtype)

        fits = (ops.shape(x)[1] >= height) & (ops.shape(x)[2] >= width)
        if fits.static is not None:
            return _middle(x, height, width) if fits.static else enlarge()
        (y,) = ops.cond(fits, lambda: _middle(x, height, width), enlarge)
        return ops.ensure_shape(y, dims=(None, height, width, None))

    return _on_images(apply, images.astype(layer.dtype), data_format)


@keras.op("RandomCrop", hints=["bounding_box_format"])
def random_crop(images: Value, *, height: int, width: int, data_format: str | None = None, layer: LayerCall) -> Value:
    """Outside training, Keras resizes the image or, from 3.8, leaves it as it is."""
    layer.refuse_training()
    if layer.release >= (3, 8):
        return images.astype(layer.dtype)
    if layer.release >= (3, 6) or not is_channels_last(data_format):
        raise UnsupportedError("it is supported only with channels last, and not from Keras 3.6 or 3.7")
    return resizing(images, height=height, width=width, crop_to_aspect_ratio=True, layer=layer)


@keras.op(*in_each_rank("UpSampling{}D"), to=ops.resize)
def up_sampling(x: Value, *, size: Any, data_format: str | None = None, interpolation: str = "nearest") -> Value:
    axes, factors = spatial_axes(x, data_format), per_axis(size, x.rank - 2)
    check(all(isinstance(factor, int) and factor > 0 for factor in factors), f"the size must be positive, not {size}")
    if interpolation == "nearest":
        scales = ops.constant(factors, dtypes.FLOAT32)
        return ops.resize(x, None, scales, axes=axes, mode="nearest", coordinates="half_pixel")
    sizes = vector(*(length_of(x, axis) * factor for axis, factor in zip(axes, factors)))
    return with_channels_last(lambda images: resize(images, sizes, interpolation), x, data_format)


@operation("RGBToGrayscale")
@tf_function("image.rgb_to_grayscale")
def rgb_to_grayscale(images: Value, *, data_format: str | None = None) -> Value:
    axis = -1 if is_channels_last(data_format) else -3
    check(dtypes.kind(images.dtype) == "f", f"the images must be floats, not {images.type}")
    if images.length(axis) == 1:
        return images
    shares = ops.reshape(ops.constant([0.2989, 0.587, 0.114], images.dtype), [3, *[1] * (-1 - axis)])
    return ops.reduce_sum(images * shares, [axis], keepdims=True)


@operation("RGBToHSV", to=ops.rgb_to_hsv)
@tf_function("image.rgb_to_hsv")
def rgb_to_hsv(images: Value, *, data_format: str | None = None) -> Value:
    return _on_images(ops.rgb_to_hsv, images, data_format)


@operation("HSVToRGB", to=ops.hsv_to_rgb)
@tf_function("image.hsv_to_rgb")
def hsv_to_rgb(images: Value, *, data_format: str | None = None) -> Value:
    return _on_images(ops.hsv_to_rgb, images, data_format)


@operation("ExtractPatches", to=ops.extract_patches)
def extract_patches(
    images: Value, *, size: Any, strides: Any, dilation_rate: Any, padding: str, data_format: str | None
) -> Value:
    taps = per_axis(size, 2)
    window = {"strides": per_axis(strides or taps, 2), "dilations": per_axis(dilation_rate, 2)}

    def apply(x: Value) -> Value:
        patches = ops.extract_patches(x, size=taps, padding="same" if padding.lower() == "same" else (), **window)
        return ops.reshape(patches, vector(ops.shape(patches)[:3], taps[0] * taps[1] * length_of(x, 3)))

    return _on_images(apply, images, data_format)
