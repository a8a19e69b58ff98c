"""Layers that alter images at random in training, and pass them on otherwise."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall
from graphlift.ir import Value
from graphlift.mapping import keras
from graphlift.ops.helpers import check

_RANDOM = (
    "Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip GaussianBlur Grayscale Height Hue"
    " Invert Perspective Posterization Rotation Saturation Sharpness Shear Translation Width Zoom"
)
_OTHERS = "AugMix CutMix Equalization MixUp Mosaic RandAugment Solarization"
_SETTINGS = (
    "addition_factor all_ops alpha bins bounding_box_format brightness_factor chain_depth contrast_factor data_format"
    " factor fill_mode fill_value height_factor hue_factor interpolation kernel_size mode num_chains num_ops offset"
    " saturation_factor scale sigma threshold_factor value_range width_factor x_factor y_factor"
)


@keras.op(*(f"Random{name}" for name in _RANDOM.split()), *_OTHERS.split(), hints=_SETTINGS.split())
def augmentation(images: Value, *, layer: LayerCall) -> Value:
    check(isinstance(images, Value), "only images are supported, not a dict with labels or boxes")
    layer.refuse_training()
    return images.astype(layer.dtype)


@keras.op("AutoContrast", hints=["bounding_box_format", "data_format"])
def auto_contrast(images: Value, *, value_range: list[float], layer: LayerCall) -> Value:
    """Stretches each channel over the range, in a prediction too."""
    x, (least, most) = images.astype(layer.dtype), value_range
    low, high = (reduce(x, [-3, -2], keepdims=True) for reduce in (ops.reduce_min, ops.reduce_max))
    return ops.where(high > low, (x - low) / (high - low) * (most - least) + least, x)
