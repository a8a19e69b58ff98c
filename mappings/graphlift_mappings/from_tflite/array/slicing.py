"""Slicing, reversing, padding and repeating."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift.ops.helpers import check, provided, scalar, vector
from graphlift_mappings.from_tflite.borrowing import as_tensorflow, borrow

tflite.same(SLICE=ops.slice_at, TILE=ops.tile)
borrow(REVERSE_V2="ReverseV2", DYNAMIC_UPDATE_SLICE="XlaDynamicUpdateSlice")
tflite.op("MIRROR_PAD", to=ops.pad)(lambda x, widths, *, mode: as_tensorflow("MirrorPad", x, widths, mode=mode))


@tflite.op("PAD", "PADV2", to=ops.pad)
def pad(x: Value, widths: Value, value: Value | None = None) -> Value:
    widths = provided(widths, widths >= 0, "paddings must not be negative")
    return ops.pad(x, widths, None if value is None else scalar(value))


@tflite.op("STRIDED_SLICE", to=ops.strided_slice)
def strided_slice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
    offset: bool,
) -> Any:
    if both := begin_mask & shrink_axis_mask:  # LiteRT then takes the first element, where TensorFlow goes by `begin`
        begin = ops.where([bool(both >> axis & 1) for axis in range(begin.length(0))], 0, begin)
    return as_tensorflow(
        "StridedSlice",
        *(x, begin, begin + end if offset else end, strides),
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )


@tflite.op("REVERSE_SEQUENCE", to=ops.reverse_sequence)
def reverse_sequence(x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    return ops.reverse_sequence(x, lengths, time_axis=seq_dim, batch_axis=batch_dim)


@tflite.op("DILATE")
def dilate(x: Value, dilations: Value, filler: Value) -> Value:
    """`filler` goes between the elements, so that along each axis they come to lie its dilation apart."""
    for axis, step in enumerate(dilations.require("the dilations").tolist()):
        check(step > 0, f"a dilation must be positive, not {step}")
        if step > 1:
            dims, widths = ops.shape(x), [[0, (step - 1) * (other == axis + 1)] for other in range(x.rank + 1)]
            spaced = ops.pad(ops.expand_dims(x, [axis + 1]), widths, scalar(filler))
            whole = ops.reshape(spaced, vector(dims[:axis], dims[axis] * step, dims[axis + 1 :]))
            x = ops.strided_slice(whole, [0], [1 - step], [axis], [1])
    return x
