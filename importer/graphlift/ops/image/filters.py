"""Interpolation filters: the weight of a pixel, by its distance from the point that is sampled."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from graphlift.ir import Value
from graphlift.ops.math.elementwise import equal, exp, floor, maximum, sin, where


class Filter(NamedTuple):
    radius: float  # the weight is zero from here on
    weight: Callable[[Value], Value]


def cubic(a: float) -> Filter:
    """Keys' cubic convolution."""

    def weight(d: Value) -> Value:
        return where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0))

    return Filter(2, weight)


def _mitchell(d: Value) -> Value:
    outer = ((d * (-7 / 18) + 2) * d - 10 / 3) * d + 16 / 9
    return where(d < 1, (d * (7 / 6) - 2) * d * d + 8 / 9, where(d < 2, outer, 0))


def _lanczos(radius: int) -> Filter:
    def weight(d: Value) -> Value:
        angle = maximum(d, 1e-6) * math.pi
        return where(d < radius, sin(angle) * sin(angle / radius) * radius / (angle * angle), 0)

    return Filter(radius, weight)


FILTERS = {
    "linear": Filter(1, lambda d: maximum(1 - d, 0)),
    "box": Filter(1, lambda d: (d < 0.5).astype(d.dtype) + equal(d, 0.5).astype(d.dtype) * 0.5),
    "gaussian": Filter(1.5, lambda d: where(d < 1.5, exp(d * d * -2), 0)),
    "mitchell": Filter(2, _mitchell),
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
}


def round_half_up(x: Value) -> Value:
    # Adding 0.5 first could introduce a rounding error.
    return floor(x) + (x - floor(x) >= 0.5).astype(x.dtype)
