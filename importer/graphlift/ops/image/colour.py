"""Colour spaces. The last axis holds three channels, and hue runs from 0 to 1."""

from __future__ import annotations

from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT
from graphlift.ir.types import merge_dims
from graphlift.ops.array.shapes import concat
from graphlift.ops.core.definition import check, composite, constant
from graphlift.ops.math.elementwise import clip, equal, floor, maximum, minimum, where


def _channels(x: Value) -> tuple[Value, Value, Value]:
    return x[..., :1], x[..., 1:2], x[..., 2:]


def _hue_and_extremes(rgb: Value) -> tuple[Value, Value, Value]:
    red, green, blue = _channels(rgb)
    low, high = minimum(minimum(red, green), blue), maximum(maximum(red, green), blue)
    spread = where(high > low, high - low, 1)
    rest = where(equal(green, high), (blue - red) / spread + 2, (red - green) / spread + 4)
    hue = where(equal(red, high), (green - blue) / spread, rest) / 6
    return where(hue < 0, hue + 1, hue), low, high


def _pure(hue: Value) -> Value:
    """The brightest, most saturated RGB of a hue."""
    centres, signs, offsets = (constant(row, hue.dtype) for row in ([3, 2, 4], [1, -1, -1], [-1, 2, 2]))
    return clip(abs(hue * 6 - centres) * signs + offsets, 0, 1)


@composite(same="x", kinds=FLOAT, steps="x")
def rgb_to_hsv(x: Value) -> Value:
    """Hue, saturation and value of RGB pixels."""
    hue, low, high = _hue_and_extremes(x)
    return concat(hue, where(high > 0, (high - low) / where(high > 0, high, 1), 0), high, axis=-1)


@composite(same="x", kinds=FLOAT)
def hsv_to_rgb(x: Value) -> Value:
    """Red, green and blue of HSV pixels."""
    hue, saturation, value = _channels(x)
    return (1 - saturation + saturation * _pure(hue)) * value


@composite(same="x", kinds=FLOAT)
def adjust_hue(x: Value, delta: Value) -> Value:
    """RGB pixels with `delta` added to their hue."""
    hue, low, high = _hue_and_extremes(x)
    hue = hue + delta.astype(x.dtype)
    return low + (high - low) * _pure(hue - floor(hue))


@composite(same="x", kinds=FLOAT)
def adjust_saturation(x: Value, factor: Value) -> Value:
    """RGB pixels with their saturation multiplied by `factor`, up to 1."""
    hue, saturation, value = _channels(rgb_to_hsv(x))
    return hsv_to_rgb(concat(hue, clip(saturation * factor.astype(x.dtype), 0, 1), value, axis=-1))


@rgb_to_hsv.rule
@hsv_to_rgb.rule
@adjust_hue.rule
@adjust_saturation.rule
def _(x: Value, *amounts: Value) -> Type:
    check(all(amount.shape in ((), None) for amount in amounts), "the adjustment must be a scalar")
    check(x.shape != (), "the last axis must hold 3 channels, but the input is a scalar")
    return x.type.with_shape(
        x.shape and (*x.shape[:-1], merge_dims(x.shape[-1], 3, "the actual and expected numbers of channels"))
    )
