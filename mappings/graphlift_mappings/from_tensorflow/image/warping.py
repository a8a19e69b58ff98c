"""Projective transforms of NHWC images: rotations, shears and the like."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32, INT64
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import check, count_to, dims_like


def _folded_in(at: Value, length: Value, mode: str) -> Value:
    """Where a coordinate outside the image reads from."""
    if mode == "CONSTANT":
        return at
    if mode == "REFLECT":
        at = at % (2 * length)
        at = ops.where(at < length, at, 2 * length - 1 - at)
    elif mode == "WRAP":  # TensorFlow divides by length - 1 to count the wraps, but then shifts by length for each
        turns = ops.floor(abs(at) / ops.maximum(length - 1, 1))
        at = ops.where(at < 0, at + length * (turns + 1), ops.where(at > length - 1, at - length * turns, at))
    return ops.clip(at, 0, length - 1)


@tensorflow.op("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform(
    images: Value, transforms: Value, size: Value, fill: Value | None = None, *, interpolation: str, fill_mode: str
) -> Value:
    dims_like(images, (None,) * 4, "images")
    check(interpolation in ("NEAREST", "BILINEAR"), f"interpolation must be NEAREST or BILINEAR, not {interpolation!r}")
    check(
        fill_mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP"),
        f"fill_mode must be CONSTANT, NEAREST, REFLECT or WRAP, not {fill_mode!r}",
    )
    blank = (ops.constant(0.0) if fill is None else fill).astype(images.dtype)
    height, width = ops.shape(images)[1:3].astype(FLOAT32)
    rows, columns = (count_to(size[axis].astype(INT64)).astype(FLOAT32) for axis in (0, 1))
    t = ops.unstack(transforms[..., None, None], count=8, axis=1)
    x, y, depth = (a * columns + b * rows[:, None] + c for a, b, c in (t[:3], t[3:6], (*t[6:], 1)))
    is_at_infinity = ops.equal(depth, 0)
    depth = ops.where(is_at_infinity, 1, depth)
    x, y = _folded_in(x / depth, width, fill_mode), _folded_in(y / depth, height, fill_mode)
    firsts = count_to(ops.shape(images)[0])[:, None, None] * ops.shape(images)[1]
    pixels = ops.reshape(images, ops.stack(ops.reduce_prod(ops.shape(images)[:3]), ops.shape(images)[3]))

    def read(y: Value, x: Value) -> Value:
        is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        row, column = (ops.where(is_inside, at, 0).astype(INT64) for at in (y, x))
        return ops.where(
            is_inside[..., None], ops.gather(pixels, (firsts + row) * ops.shape(images)[2] + column), blank
        )

    if interpolation == "NEAREST":
        warped = read(*(ops.sign(at) * ops.floor(abs(at) + 0.5) for at in (y, x)))
    else:
        top, left = ops.floor(y), ops.floor(x)

        def across(row: Value) -> Value:
            near, far = read(row, left).astype(FLOAT32), read(row, left + 1).astype(FLOAT32)
            return (left + 1 - x)[..., None] * near + (x - left)[..., None] * far

        warped = (top + 1 - y)[..., None] * across(top) + (y - top)[..., None] * across(top + 1)
    return ops.where(is_at_infinity[..., None], blank, warped.astype(images.dtype))
