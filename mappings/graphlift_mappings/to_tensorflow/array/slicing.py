"""Slicing, reversing, padding and repeating."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import END, count_to, crop, full_like, pad_by_gathering, scalar, spread, vector
from graphlift_mappings.to_tensorflow.array.shapes import index, sizes_of, with_sizes

node = to_tensorflow.node

_MIRROR_PAD_RANKS = 5
_FAR = 2**31 - 2


@to_tensorflow.op(ops.strided_slice, to="StridedSlice")
def strided_slice(x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Value:
    if starts.type.size == 0:
        return x
    steps = full_like(vector(starts), 1) if steps is None else steps
    parts = (starts, 0), (ends, END), (steps, 1)
    bounds = [vector(part) if axes is None else spread(part, axes, x, default) for part, default in parts]
    if any(part.static is None for part in bounds):
        return _slice_within(x, *bounds)
    # TensorFlow Lite takes only int32, and its converter crashes on larger bounds. An open end is a bit of the mask.
    begin, end, strides = (np.clip(part.require(), -_FAR, _FAR).astype(np.int32) for part in bounds)
    is_open = end == np.where(strides > 0, _FAR, -_FAR)
    mask = sum(1 << axis for axis in np.flatnonzero(is_open).tolist())
    return node("StridedSlice", x, begin, np.where(is_open, 0, end), strides, end_mask=mask)


def _slice_within(x: Value, begin: Value, end: Value, strides: Value) -> Value:
    """TensorFlow Lite cuts int64 bounds down to 32 bits, which turns an open end into -1. So they are clamped first."""
    dims = ops.gather(ops.shape(x), count_to(ops.shape(begin)[0]))
    return node("StridedSlice", x, *(ops.clip(bound, -1 - dims, dims) for bound in (begin, end)), strides)


@to_tensorflow.op(ops.slice_at, to="Slice")
def slice_at(x: Value, starts: Value, sizes: Value) -> Value:
    starts = sizes_of(starts)
    return node("Slice", x, starts, sizes_of(sizes).astype(starts.dtype))


@to_tensorflow.op(ops.reverse_sequence, to="ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, time_axis: int, batch_axis: int) -> Value:
    time_axis, batch_axis = (axis if axis >= 0 else normal_axis(axis, x.rank) for axis in (time_axis, batch_axis))
    return node("ReverseSequence", x, index(lengths), seq_dim=time_axis, batch_dim=batch_axis)


@to_tensorflow.op(ops.pad, to="Pad")
def pad(x: Value, widths: Value, value: Value | None, *, mode: str) -> Value:
    if mode in ("edge", "wrap") or (mode != "constant" and x.rank > _MIRROR_PAD_RANKS):
        return pad_by_gathering(x, widths, mode)
    added = ops.maximum(index(widths), 0)
    if mode != "constant":
        return node("MirrorPad", crop(x, widths), added, mode=mode.upper())
    if value is not None or x.dtype == dtypes.STRING:
        padded = node("PadV2", x, added, dtypes.zeros((), x.dtype) if value is None else scalar(value))
    else:
        padded = node("Pad", x, added)
    y = crop(padded, widths)  # last, since one side may crop what the other adds
    return y if widths.static is not None else with_sizes(y, ops.pad(x, widths).shape)


to_tensorflow.op(ops.tile, to="Tile")(lambda x, repeats: node("Tile", x, sizes_of(repeats)))
