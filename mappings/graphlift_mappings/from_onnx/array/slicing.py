"""Slicing, reversing, padding and repeating."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import onnx
from graphlift.ops.helpers import check, may_start_before, sliced_lengths, spread, vector


@onnx.op("Slice", until=9, to=ops.strided_slice)
def slice_by_attributes(x: Value, *, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int] = ()) -> Value:
    return ops.strided_slice(x, starts, ends, axes or None)


@onnx.op("DynamicSlice")
@onnx.op("Slice", since=10, to=ops.strided_slice)
def slice_by_inputs(
    x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    # A backward slice that starts before the first element takes that element in ONNX, but nothing in Python.
    if may_start_before(starts, steps):
        starts = ops.maximum(vector(starts), -sliced_lengths(x, starts, axes))
    return ops.strided_slice(x, starts, ends, axes, steps)


@onnx.op("ReverseSequence", to=ops.reverse_sequence)
def reverse_sequence(x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Value:
    return ops.reverse_sequence(x, lengths, time_axis=time_axis, batch_axis=batch_axis)


@onnx.op("Pad", since=11, to=ops.pad)
def pad(
    x: Value, pads: Value, value: Value | None = None, axes: Value | None = None, *, mode: str = "constant"
) -> Value:
    check(mode != "symmetric", "mode must be constant, reflect, edge or wrap, not 'symmetric'")
    sides = ops.reshape(pads, [2, -1])
    if axes is None:
        widths = ops.transpose(sides, perm=[1, 0])
    else:
        widths = ops.stack(*(spread(side, axes, x, 0) for side in sides), axis=1)
    return ops.pad(x, widths, None if value is None or value.type.size == 0 else value, mode=mode)


@onnx.op("Pad", since=2, until=10, to=ops.pad)
def pad_by_attributes(x: Value, *, pads: Sequence[int], value: float = 0.0, mode: str = "constant") -> Value:
    return pad(x, vector(pads), ops.constant(np.array(value), x.dtype), mode=mode)


@onnx.op("Pad", until=1, to=ops.pad)
def first_pad(x: Value, *, paddings: Sequence[int], value: float = 0.0, mode: str = "constant") -> Value:
    return pad_by_attributes(x, pads=paddings, value=value, mode=mode)


onnx.same(Tile=ops.tile, since=6)


@onnx.op("Tile", until=5, to=ops.tile)
def tile_one_axis(x: Value, count: Value, axis: Value) -> Value:
    return ops.tile(x, spread(vector(count), vector(axis), x, 1))
