"""For exports: which resizes TensorFlow and TensorFlow Lite can do with their own ops, on an NHWC image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.ir.types import normal_axis
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import shape, transpose
from graphlift.ops.image.resizing import picks_alike
from graphlift.ops.math.elementwise import floor

# The coordinate modes of those ops, each with the rounding of its nearest-neighbour op.
_ROUNDINGS = {"asymmetric": "floor", "align_corners": "round_prefer_ceil", "half_pixel": "round_prefer_ceil"}


def stepped_flags(x: Value, y: Value, scales: Value | None, *, mode: str, **attrs: Any) -> dict[str, bool] | None:
    """The flags with which those ops read `x` at the same places as the resize that gives `y`, or None."""
    given, axes = attrs["coordinates"], tuple(normal_axis(axis, x.rank) for axis in attrs["axes"])
    name = given.removeprefix("stepped_")
    factors = None if scales is None else scales.static
    is_whole = factors is not None and (factors % 1 == 0).all()
    if name == "pytorch_half_pixel" and (is_whole or all(isinstance(n := y.dims[a], int) and n > 1 for a in axes)):
        name = "half_pixel"
    if name not in _ROUNDINGS or (attrs["antialias"] and mode != "nearest"):
        return None
    is_alike = given == f"stepped_{name}"
    if mode == "nearest":
        # A power of two divides without rounding, so that both ways of stepping agree at any size.
        is_exact = name == "asymmetric" and factors is not None and is_whole and (np.frexp(factors)[0] == 0.5).all()
        is_own = (is_alike or is_exact) and attrs["rounding"] == _ROUNDINGS[name]
        ways = {"coordinates": (given, f"stepped_{name}"), "rounding": (attrs["rounding"], _ROUNDINGS[name])}
        is_alike = is_own or picks_alike(x, y, axes, scales, **ways)
    elif mode == "linear":
        is_alike = is_alike or scales is None or is_whole or name == "align_corners"
    return {"align_corners": name == "align_corners", "half_pixel_centers": name == "half_pixel"} if is_alike else None


def as_images(
    resize: Callable[..., Value], x: Value, y: Value, sizes: Value | None, scales: Value | None, axes: Sequence[int]
) -> Value:
    """`y`, made by `resize(images, int32 sizes, like=)` from `x` with its two `axes` in the middle."""
    axes = [normal_axis(axis, 4) for axis in axes]
    if sizes is None:
        assert scales is not None
        sizes = floor(gather(shape(x), axes).astype(FLOAT32) * scales.astype(FLOAT32))
    batch, channels = (axis for axis in range(4) if axis not in axes)
    perm = (batch, *axes, channels)
    images = x if perm == (0, 1, 2, 3) else transpose(x, perm=perm)
    resized = resize(images, sizes.astype(INT32), like=y.type.with_shape(y.dims[axis] for axis in perm))
    return resized if images is x else transpose(resized, perm=np.argsort(perm).tolist())
