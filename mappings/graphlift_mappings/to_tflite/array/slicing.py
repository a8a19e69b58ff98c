"""Slicing, reversing, padding and repeating."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT32, INT64, STRING
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import END, crop, full_like, scalar, spread, vector
from graphlift_mappings.to_tflite.array.integers import LARGEST, clamped, int32, int32_vector
from graphlift_mappings.to_tflite.array.ranks import along

node = to_tflite.node

MOST_AXES = 5  # of a slice or a pad


@to_tflite.op(ops.strided_slice, to="STRIDED_SLICE")
def strided_slice(x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Value:
    if starts.type.size == 0:
        return x
    steps = full_like(vector(starts), 1) if steps is None else steps
    begin, end, strides = (spread(part, axes, x, rest) for part, rest in ((starts, 0), (ends, END), (steps, 1)))
    if x.rank > MOST_AXES:
        for axis in range(x.rank):
            cut = begin[axis, None], end[axis, None], [1], strides[axis, None]
            if (cut[0].entries(), cut[1].entries(), cut[3].entries()) != ((0,), (END,), (1,)):
                x = along(x, axis, partial(ops.strided_slice, **dict(zip(("starts", "ends", "axes", "steps"), cut))))
        return x
    if begin.static is None or end.static is None or strides.static is None:
        return node("STRIDED_SLICE", x, clamped(begin), clamped(end), clamped(strides))
    bounds = np.clip([begin.static, end.static, strides.static], -LARGEST, LARGEST).T.tolist()
    return _known_slice(x, [slice(*cut) for cut in bounds])


def _known_slice(x: Value, cuts: list[slice]) -> Value:
    """By the simplest op that will do, which is the one that most delegates have."""
    whole, backwards = slice(0, LARGEST, 1), slice(-1, -LARGEST, -1)
    spans = [range(dim)[cut] if isinstance(dim, int) else None for dim, cut in zip(x.dims, cuts)]
    changed = [
        axis
        for axis, span in enumerate(spans)
        if (cuts[axis] != whole if span is None else span != range(x.length(axis)))
    ]
    if not changed:
        return x
    if len(changed) == 1 and cuts[changed[0]] == backwards and x.dtype != STRING:
        return node("REVERSE_V2", x, np.array(changed, INT32))
    if all(spans[axis] and cuts[axis].step == 1 for axis in changed):
        starts, sizes = np.array([(0, -1) if span is None else (span.start, len(span)) for span in spans], INT32).T
        return node("SLICE", x, starts, sizes)
    return node("STRIDED_SLICE", x, *np.array([(cut.start, cut.stop, cut.step) for cut in cuts], INT32).T)


@to_tflite.op(ops.slice_at, to="SLICE")
def slice_at(x: Value, starts: Value, sizes: Value) -> Any:
    if x.shape is not None and x.rank == 0:
        return x
    if x.shape is not None and x.rank > MOST_AXES:
        return NotImplemented
    return node("SLICE", x, int32_vector(starts), int32_vector(sizes))


@to_tflite.op(ops.pad, to="PAD")
def pad(x: Value, widths: Value, value: Value | None, *, mode: str) -> Any:
    if not x.rank:
        return x
    if mode in ("edge", "wrap") or x.dtype == STRING or (mode != "constant" and x.rank > MOST_AXES):
        return NotImplemented
    if x.type.size == 0:
        sizes = ops.shape(x) + ops.reduce_sum(widths.astype(INT64), [1])
        return ops.fill(sizes, np.zeros((), x.dtype) if value is None else value, dtype=x.dtype)
    added = ops.maximum(int32(widths), 0)
    if mode != "constant":
        return node("MIRROR_PAD", crop(x, widths), added, mode=mode.upper())
    return crop(_padded(x, added, value), widths)  # last, since one side may crop what the other adds


def _padded(x: Value, widths: Value, value: Value | None) -> Value:
    if widths.static is not None and not widths.static.any():
        return x
    if x.rank > MOST_AXES:
        for axis in range(x.rank):
            middle = ops.pad(widths[axis, None], [[1, 1], [0, 0]])
            if middle.static is None or middle.static.any():
                x = along(x, axis, partial(ops.pad, widths=middle, value=value))
        return x
    like = ops.pad(x, widths)
    if value is None or (value.static is not None and not value.static.any()):
        return node("PAD", x, widths, like=like)
    return node("PADV2", x, widths, scalar(value), like=like)


@to_tflite.op(ops.tile, to="TILE")
def tile(x: Value, repeats: Value) -> Value:
    if x.shape == () or (repeats.static is not None and (repeats.static == 1).all()):
        return x
    return node("TILE", x, int32_vector(repeats))
