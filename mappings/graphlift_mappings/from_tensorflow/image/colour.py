"""Colour spaces and adjustments."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import tensorflow

tensorflow.same(RGBToHSV=ops.rgb_to_hsv, HSVToRGB=ops.hsv_to_rgb)
tensorflow.same(AdjustHue=ops.adjust_hue, AdjustSaturation=ops.adjust_saturation)


@tensorflow.op("AdjustContrastv2")
def adjust_contrast(images: Value, factor: Value) -> Value:
    pixels = images.astype(FLOAT32)
    mean = ops.reduce_mean(pixels, [-3, -2], keepdims=True)
    return ((pixels - mean) * factor + mean).astype(images.dtype)
