"""Cropping, in fewer nodes than the op's body has. ONNX's RoiAlign could do it too, but runs more slowly."""

from __future__ import annotations

from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import BOOL, FLOAT32, INT64
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import merge_leading, transposed, vector


@to_any.op(ops.crop_and_resize)
def crop_and_resize(images: Value, boxes: Value, batch: Value, size: Value, *, mode: str, fill: float) -> Any:
    """Both axes are handled at once, as [axis, box, sample]."""
    if mode != "linear" or not ops.crop_and_resize(images, boxes, batch, size).dtype == boxes.dtype == FLOAT32:
        return NotImplemented
    # The places are rounded as in TensorFlow, since their last bit decides whether a sample is outside.
    lengths, counts = (ops.reshape(x, [2, 1, 1]) for x in (ops.shape(images)[1:3], size.astype(FLOAT32)))
    last = (lengths - 1).astype(FLOAT32)
    first, final = ops.split(transposed(boxes)[..., None], [2, 2])
    start, step = first * last, (final - first) * last / ops.maximum(counts - 1, 1)
    if size.static is None or size.static.min() == 1:
        start = ops.where(counts > 1, start, (first + final) * (last / 2))
    grid = transposed(ops.nonzero(ops.fill(size, True, dtype=BOOL)))[:, None]
    places = start + step * grid.astype(FLOAT32)
    inside = ops.clip(places, 0, last)
    is_outside = ops.reduce_max(abs(places - inside), [0]) > 0

    # The pixels before and after each place, and their weights, as [side, axis, box, sample].
    beyond = inside - ops.floor(inside)
    rows, columns = ops.split(ops.stack(ops.floor(inside), ops.ceil(inside)).astype(INT64), [1, 1], axis=1)
    downs, acrosses = ops.split(ops.stack(1 - beyond, beyond), [1, 1], axis=1)
    height, width = ops.shape(images)[1], ops.shape(images)[2]
    pixels = (batch.astype(INT64)[:, None] * height + rows) * width + ops.transpose(columns, perm=[1, 0, 2, 3])
    weights = downs * ops.transpose(acrosses, perm=[1, 0, 2, 3])
    corners = (ops.split(ops.reshape(x, dims), [1] * 4) for x, dims in ((pixels, [4, -1]), (weights, [4, -1, 1])))
    listed = merge_leading(images.astype(FLOAT32), 3)
    crops = reduce(ops.add, (ops.gather(listed, pixel) * weight for pixel, weight in zip(*corners)))
    crops = ops.where(ops.reshape(is_outside, [-1, 1]), fill, crops)
    return ops.reshape(crops, vector(ops.shape(boxes)[:1], size, ops.shape(images)[3:]))
