"""Slicing, reversing, padding and repeating."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import (
    count_to,
    crop,
    may_start_before,
    scalar,
    sliced_lengths,
    vector,
)
from graphlift.passes.simplifying import transposed
from graphlift_mappings.to_onnx.array.shapes import maker_inputs, part_of_shape

node = to_onnx.node

_INT32_MAX = 2**31 - 1


@to_onnx.op(ops.strided_slice, to="Slice")
def strided_slice(x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Value:
    if starts.type.size == 0:
        return x
    starts, ends = vector(starts), vector(ends)
    if steps is None or set(steps.entries() or [None]) == {1}:
        is_known = starts.static is not None and ends.static is not None and starts.type.size == 1
        if is_known and (dims := part_of_shape(x, starts.require().item(), ends.require().item())) is not None:
            return dims
        return node("Slice", x, starts, ends, *([] if axes is None else [vector(axes)]))
    steps = vector(steps)
    # Going backwards, ONNX Runtime reads the greatest end as "to the start", and a start before the first as the first.
    ends = _backwards(steps, ops.minimum(ends, _INT32_MAX - 1), ends)
    if may_start_before(starts, steps):
        ends = _backwards(steps, ops.where(starts < -sliced_lengths(x, starts, axes), 0, ends), ends)
    return node("Slice", x, starts, ends, count_to(ops.shape(starts)[0]) if axes is None else vector(axes), steps)


def _backwards(steps: Value, backwards: Value, forwards: Value) -> Value:
    if steps.static is not None and (steps.static > 0).all():
        return forwards
    return ops.where(steps < 0, backwards, forwards)


@to_onnx.op(ops.reverse_sequence, to="ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, time_axis: int, batch_axis: int) -> Any:
    time_axis, batch_axis = normal_axis(time_axis, x.rank), normal_axis(batch_axis, x.rank)
    if {time_axis, batch_axis} != {0, 1}:
        return NotImplemented
    if to_onnx.is_for_oldest_runtime:  # it leaves the result unset for a length of 0, which means the same as 1
        lengths = ops.maximum(vector(lengths), ops.minimum(ops.shape(x)[time_axis], 1))
    return node("ReverseSequence", x, vector(lengths), time_axis=time_axis, batch_axis=batch_axis)


@to_onnx.op(ops.pad, to="Pad")
def pad(x: Value, widths: Value, value: Value | None, *, mode: str) -> Any:
    if widths.static is not None and not widths.static.any():
        return x
    if x.dtype == dtypes.STRING or mode == "symmetric" or (mode == "wrap" and not _wraps_once(x, widths)):
        return NotImplemented
    if mode != "constant":
        x, widths = crop(x, widths), ops.maximum(widths, 0)
    sides = transposed(widths, [1, 0])
    pads = vector((maker_inputs(sides, ops.reshape) or [sides])[0])
    if mode != "constant":
        return node("Pad", x, pads, mode=mode, since=19 if mode == "wrap" else 0)
    return node("Pad", x, pads, *([] if value is None else [scalar(value)]))


def _wraps_once(x: Value, widths: Value) -> bool:
    if widths.static is None or x.shape is None or not to_onnx.allows(19):
        return False
    pairs = zip(x.shape, widths.static.tolist())
    return all(min(pair) >= 0 and max(pair) <= (length if isinstance(length, int) else 1) for length, pair in pairs)


@to_onnx.op(ops.tile, to="Tile")
def tile(x: Value, repeats: Value) -> Value:
    return x if x.shape == () else node("Tile", x, vector(repeats))
