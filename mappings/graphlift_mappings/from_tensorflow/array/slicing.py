"""Slicing, reversing, padding and repeating."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.graph import MAX_RANK
from graphlift.ir.types import merge_shapes, normal_axis
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import (
    END,
    Op,
    check,
    count_to,
    flat,
    flat_positions,
    provided,
    rank_of,
    reverse,
    vector,
    zeros_like,
)

tensorflow.same(Slice=ops.slice_at, Tile=ops.tile)


def _numbers(bounds: Value, count: int) -> list[Any]:
    """Each entry of a vector: a number where it is known, and otherwise a value."""
    entries = bounds.entries() or (None,) * count
    return [entry if isinstance(entry, int) else bounds[i] for i, entry in enumerate(entries)]


def _strided(name: str, function: Callable[..., Value], to: Op[Value] | None = None) -> None:
    """Declare a row whose `function` takes the first input, a Python index for it, and any further input."""

    @tensorflow.op(name, to=to)
    def row(
        first: Value,
        begin: Value,
        end: Value,
        strides: Value,
        *others: Value,
        begin_mask: int,
        end_mask: int,
        ellipsis_mask: int,
        new_axis_mask: int,
        shrink_axis_mask: int,
    ) -> Value:
        what = "the shapes of begin, end and strides"
        lengths = merge_shapes(merge_shapes(begin.shape, end.shape, what), strides.shape, what)
        check(lengths is None or len(lengths) == 1, "begin, end and strides must be vectors")
        count = lengths[0] if lengths and isinstance(lengths[0], int) else begin.length(0)
        check(count <= 2 * MAX_RANK, f"begin, end and strides have {count:,} entries, more than any tensor has axes")
        key: list[Any] = []
        for i, (start, stop, step) in enumerate(zip(*(_numbers(bounds, count) for bounds in (begin, end, strides)))):
            if ellipsis_mask >> i & 1:
                key.append(...)
            elif new_axis_mask >> i & 1:
                key.append(None)
            elif shrink_axis_mask >> i & 1:
                check(isinstance(step, Value) or step > 0, "a single index needs a positive stride")
                key.append(start)
            else:
                key.append(slice(None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop, step))
        return function(first, tuple(key), *others)


def _written(x: Value, places: Value, updates: Value, reduction: str) -> Value:
    """`x` with `updates` at the `places` that count through all of its elements."""
    written = ops.scatter_nd(flat(x), flat(places)[:, None], flat(updates), reduction=reduction, wrap=False)
    return ops.reshape(written, ops.shape(x))


def _updated(x: Value, key: Any, updates: Value) -> Value:
    places = flat_positions(x)[key]
    return _written(x, places, ops.broadcast(updates, ops.shape(places)), "replace")


_strided("StridedSlice", lambda x, key: x[key], to=ops.strided_slice)
_strided("TensorStridedSliceUpdate", _updated)
_strided("StridedSliceGrad", lambda dims, key, g: _updated(ops.fill(dims, 0, dtype=g.dtype), key, g))

tensorflow.op("ReverseV2")(lambda x, axes: reverse(x, axes))


@tensorflow.op("Reverse")
def reverse_by_mask(x: Value, mask: Value) -> Value:
    merge_shapes(mask.shape, None if x.shape is None else (x.rank,), "the actual and expected shapes of the mask")
    steps = ops.where(mask, -1, 1)
    return ops.strided_slice(x, ops.minimum(steps, 0), steps * END, None, steps)


@tensorflow.op("ReverseSequence", to=ops.reverse_sequence)
def reverse_sequence(x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    return ops.reverse_sequence(x, lengths, time_axis=seq_dim, batch_axis=batch_dim)


@tensorflow.op("Roll")
def roll(x: Value, shifts: Value, axes: Value) -> Value:
    zeros = ops.fill(vector(rank_of(x)), 0, dtype=dtypes.INT64)
    totals = ops.scatter_nd(zeros, vector(axes)[:, None], vector(shifts), reduction="add")
    rolled = range(x.rank) if axes.static is None else {normal_axis(axis, x.rank) for axis in axes.static.flat}
    for axis in sorted(rolled):
        length = ops.shape(x)[axis]
        x = ops.gather(x, (count_to(length) - totals[axis]) % ops.maximum(length, 1), axis=axis, wrap=False)
    return x


def widening(widths: Value) -> Value:
    """Unlike graphlift's `pad`, TensorFlow's ops do not take negative widths."""
    return provided(widths, widths >= 0, "paddings must not be negative")


tensorflow.op("Pad", to=ops.pad)(lambda x, widths: ops.pad(x, widening(widths)))
tensorflow.op("PadV2", to=ops.pad)(lambda x, widths, value: ops.pad(x, widening(widths), value))
tensorflow.op("MirrorPad", to=ops.pad)(lambda x, widths, *, mode: ops.pad(x, widening(widths), mode=mode.lower()))


@tensorflow.op("MirrorPadGrad")
def mirror_pad_grad(g: Value, widths: Value, *, mode: str) -> Value:
    zeros = zeros_like(ops.pad(g, -widening(widths)))
    return _written(zeros, ops.pad(flat_positions(zeros), widths, mode=mode.lower()), g, "add")
