"""Taking a regular part of a tensor, and the reverse: padding and repeating."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.ir import Array, Dim, Type, Value, dtypes
from graphlift.ir.graph import OPERATORS
from graphlift.ir.types import merge_shapes, normal_axis, product, total
from graphlift.ops.array.creation import arange, count_to
from graphlift.ops.array.indexing import gather, part, scatter_nd, through_positions
from graphlift.ops.array.shapes import (
    as_shape,
    broadcast,
    expand_dims,
    flat,
    move_axis,
    rank_of,
    reshape,
    shape,
    stack,
    static_axes,
    vector,
)
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import Gradients, check, composite, primitive
from graphlift.ops.math.elementwise import clip, maximum, minimum, where
from graphlift.ops.math.reductions import reduce_sum

# A slice end that lies beyond any dimension. Its negative lies before the start of any.
END = 2**63 - 1


@primitive(same="x", indices="starts ends axes steps", moves=True, sizes="ends")
def strided_slice(x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    """`x[start:end:step]`, as Python clamps them, along each of `axes`: by default, the first few."""
    return part(x, *slice_index(x.ndim, starts, ends, axes, steps))


def slice_index(rank: int, starts: Array, ends: Array, axes: Array | None, steps: Array | None) -> list[slice]:
    index = [slice(None)] * rank
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        index[axis] = slice(int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i]))
    return index


@strided_slice.rule
def _(x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Type:
    lengths: Any = (None,)
    for operand in (starts, ends, axes, steps):
        lengths = merge_shapes(
            lengths, None if operand is None else operand.shape, "the shapes of starts, ends, axes and steps"
        )
    if x.shape is None:
        return x.type
    count = lengths[0]
    if not isinstance(count, int) or (chosen := range(count) if axes is None else static_axes(axes, x.rank)) is None:
        return x.type.with_shape([None] * x.rank)
    check(len(set(chosen)) == count <= x.rank, f"cannot slice axes {list(chosen)} of {x.type}")
    columns = [(1,) * count if v is None else v.entries() or (None,) * count for v in (starts, ends, steps)]
    dims = list(x.shape)
    for axis, start, end, step in zip(chosen, *columns):
        dims[axis] = _sliced(dims[axis], start, end, step)
    return x.type.with_shape(dims)


def _sliced(dim: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    check(step != 0, "a step must not be 0")
    if not (isinstance(start, int) and isinstance(end, int) and isinstance(step, int)):
        return None
    if isinstance(dim, int):
        return len(range(dim)[start:end:step])
    return dim if (start, end, step) in ((0, END, 1), (-1, -END, -1)) else None


@strided_slice.separates
def _(position: int, at: int, x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Any:
    """A slice that keeps an axis's length keeps its order too, unless it runs backwards."""
    if position or any(given is not None and given.static is None for given in (axes, steps)):
        return None
    strides = [] if steps is None else steps.require().tolist()
    cut = range(len(strides)) if axes is None else axes.require().tolist()
    return not any(axis % x.rank == at and step < 0 for axis, step in zip(cut, strides))


@strided_slice.permutes
def _(perm: Sequence[int], x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Any:
    cut = starts.type.size and range(starts.length(0)) if axes is None else static_axes(axes, x.rank)
    return {"axes": [perm[axis] for axis in cut]} if cut else None


@strided_slice.gradient
def _(g: Value, y: Value, x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Gradients:
    if steps is not None and set(steps.entries() or [None]) != {1}:
        return through_positions(strided_slice)(g, y, x, starts, ends, axes, steps)
    dims, starts = shape(x), spread(starts, axes, x, 0)
    before = clip(where(starts < 0, starts + dims, starts), 0, dims)
    return pad(g, stack(before, dims - before - shape(g), axis=1)), None, None, None, None


def may_start_before(starts: Value, steps: Value | None) -> bool:
    """Whether a slice may run backwards from before the first element."""
    if steps is None:
        return False
    pairs = itertools.zip_longest(starts.entries() or [None], steps.entries() or [None])
    return not all(
        (isinstance(step, int) and step > 0) or (isinstance(start, int) and start >= -1) for start, step in pairs
    )


def sliced_lengths(x: Value, starts: Value, axes: Value | None) -> Value:
    """The dimensions of `x` that a slice cuts."""
    return gather(shape(x), count_to(shape(starts)[0]) if axes is None else axes)


def spread(values: Value, axes: Value | None, x: Value, default: int) -> Value:
    """An int64 vector over all axes of `x`: `values` at `axes` (by default, the first few), and elsewhere `default`."""
    count = shape(values)[0]
    order = count_to(count)
    axes = order if axes is None else axes
    order = scatter_nd(broadcast(count, shape(shape(x))), expand_dims(axes, [1]), order)
    is_complete = order.static is not None and values.shape == order.shape and (np.diff(order.static) == 1).all()
    return vector(values) if is_complete else gather(vector(values, default), order)


@composite(same="x", indices="starts sizes", moves=True, per_axis="starts sizes")
def slice_at(x: Value, starts: Value, sizes: Value) -> Value:
    """The block of `sizes` at `starts`, which must lie inside `x`. A size of -1 takes the rest of its axis."""
    starts, sizes = vector(starts), vector(sizes)
    return strided_slice(x, starts, where(sizes < 0, END, starts + sizes))


@slice_at.kernel
def _(x: Array, starts: Array, sizes: Array) -> Array:
    lengths = map(_block_length, x.shape, starts.tolist(), sizes.tolist())
    return part(x, *(slice(start, start + length) for start, length in zip(starts.tolist(), lengths)))


@slice_at.rule
def _(x: Value, starts: Value, sizes: Value) -> Type:
    count = merge_shapes(starts.shape, sizes.shape, "the shapes of starts and sizes")
    (rank,) = merge_shapes(count, (None if x.shape is None else x.rank,), "the number of starts and the rank") or ()
    if not isinstance(rank, int):
        return x.type
    columns = [known or (None,) * rank for known in (x.shape, starts.entries(), sizes.entries())]
    return x.type.with_shape(map(_block_length, *columns))


def _block_length(dim: Dim, start: Dim, size: Dim) -> Dim:
    first, length = (n if isinstance(n, int) else 0 for n in (start, size))
    fits = first >= 0 and length >= -1 and (not isinstance(dim, int) or first + max(length, 0) <= dim)
    check(fits, f"cannot take {size} elements from position {start} of {dim}")
    if size != -1:
        return size
    if start == 0:
        return dim
    return total([dim, -start]) if isinstance(start, int) else None


def reverse(x: Value, axes: Any) -> Value:
    """`x` back to front along each of `axes`."""
    back = broadcast(np.int64(-1), shape(axes := vector(axes)))
    return strided_slice(x, back, back * END, axes, back)


@composite(same="x", indices="lengths", moves=True)
def reverse_sequence(x: Value, lengths: Value, *, time_axis: int = 1, batch_axis: int = 0) -> Value:
    """`x` with the first `lengths[i]` steps of each sequence i reversed."""
    time_axis, batch_axis = normal_axis(time_axis, x.rank), normal_axis(batch_axis, x.rank)
    lengths = provided(lengths, lengths >= 0, "a sequence's length is negative")
    lengths, steps = lengths.astype(dtypes.INT64)[:, None], count_to(shape(x)[time_axis])
    order = where(steps < lengths, lengths - 1 - steps, steps)
    axis = time_axis + (time_axis < batch_axis)
    return move_axis(gather(move_axis(x, batch_axis, 0), order, axis=axis, batch_dims=1, wrap=False), 0, batch_axis)


@reverse_sequence.rule
def _(x: Value, lengths: Value, *, time_axis: int, batch_axis: int) -> Type:
    if x.shape is not None:
        check(normal_axis(time_axis, x.rank) != normal_axis(batch_axis, x.rank), "time_axis and batch_axis must differ")
        merge_shapes(lengths.shape, (x.shape[batch_axis],), "the actual and expected shapes of the lengths")
    return x.type


def getitem(x: Value, key: Any) -> Value:
    """Python's indexing, by integers, slices, None and one ellipsis. Any of the numbers may be a scalar value."""
    key = key if isinstance(key, tuple) else (key,)
    check(sum(item is ... for item in key) <= 1, "an index may hold only one ellipsis")
    split = next((i for i, item in enumerate(key) if item is ...), len(key))
    # Items after the ellipsis count from the end, so the rank is not needed.
    sides: list[tuple[Any, Callable[[int], int]]] = [(key[:split], lambda i: i), (key[:split:-1], lambda i: -1 - i)]
    placed = [(at(i), item) for items, at in sides for i, item in enumerate(x for x in items if x is not None)]
    check(x.shape is None or len(placed) <= x.rank, f"{len(placed)} indices are too many for {x.type}")
    cuts = [(*_bounds(item), axis) for axis, item in placed if isinstance(item, slice)]
    if cuts := [cut for cut in cuts if any(isinstance(bound, Value) for bound in cut) or cut[:3] != (0, END, 1)]:
        starts, ends, steps, axes = zip(*cuts)
        x = strided_slice(x, _joined(starts), _joined(ends), axes, None if set(steps) == {1} else _joined(steps))
    for axis, item in reversed(placed):
        if not isinstance(item, slice):
            is_scalar = isinstance(item, int | np.integer) or (isinstance(item, Value) and item.shape in ((), None))
            check(is_scalar and not isinstance(item, bool), "an index must be a scalar: use ops.gather")
            x = gather(x, item, axis=axis)
    kept = [(at, [item for item in items if item is None or isinstance(item, slice)]) for items, at in sides]
    new = [at(i) for at, items in kept for i, item in enumerate(items) if item is None]
    return expand_dims(x, new) if new else x


def _bounds(cut: slice) -> tuple[Any, Any, Any]:
    step = 1 if cut.step is None else cut.step
    first, last = (0, END) if isinstance(step, Value) or step > 0 else (-1, -END)
    start, stop = first if cut.start is None else cut.start, last if cut.stop is None else cut.stop
    if isinstance(step, Value):
        start = where(step > 0, 0, -1) if cut.start is None else start
        stop = where(step > 0, END, -END) if cut.stop is None else stop
    return start, stop, step


def _joined(entries: tuple[Any, ...]) -> Any:
    return vector(*entries) if any(isinstance(entry, Value) for entry in entries) else entries


OPERATORS.update(getitem=getitem)


@primitive(same="x value", indices="widths", raw=True, per_axis="widths")
def pad(x: Array, widths: Array, value: Array | None = None, *, mode: str = "constant") -> Array:
    """`x` with `widths[axis] = (before, after)` more elements; a negative width crops.

    `mode` is constant (`value`, by default zero), edge, wrap, or one of reflect and symmetric, which mirror only once.
    """
    pairs = widths.tolist()
    kept = part(x, *(slice(max(-a, 0), max(n + min(b, 0), 0)) for n, (a, b) in zip(x.shape, pairs)))
    if mode != "constant" and x.ndim:
        return np.pad(kept, np.maximum(pairs, 0), mode)  # type: ignore[call-overload,no-any-return]
    padded = np.empty([a + n + b for n, (a, b) in zip(x.shape, pairs)], x.dtype)
    padded[...] = dtypes.zeros((), x.dtype) if value is None else value.reshape(())
    part(padded, *(slice(max(a, 0), max(a, 0) + n) for n, (a, _) in zip(kept.shape, pairs)))[...] = kept
    return padded


@pad.rule
def _(x: Value, widths: Value, value: Value | None, *, mode: str) -> Type:
    check(
        mode in ("constant", "reflect", "symmetric", "edge", "wrap"),
        f"mode must be constant, reflect, symmetric, edge or wrap, not {mode!r}",
    )
    check(value is None or value.type.size in (1, None), "the value must be one number")
    rank, _ = (
        merge_shapes(
            widths.shape, (None if x.shape is None else x.rank, 2), "the actual and expected shapes of the widths"
        )
        or ()
    )
    if x.shape is None or (entries := widths.entries()) is None:
        return x.type.with_shape([None] * rank if isinstance(rank, int) else None)
    dims = [n if (a, b) == (0, 0) else total([a, n, b]) for n, a, b in zip(x.shape, entries[::2], entries[1::2])]
    check(not any(isinstance(dim, int) and dim < 0 for dim in dims), f"the negative widths crop more than {x.type} has")
    for length, before, after in zip(x.shape, entries[::2], entries[1::2]):
        if mode != "constant" and isinstance(length, int) and isinstance(before, int) and isinstance(after, int):
            kept = length + min(before, 0) + min(after, 0)
            widest = {"reflect": kept - 1, "symmetric": kept}.get(mode, END if kept > 0 else 0)
            check(
                max(before, after) <= max(widest, 0), f"{kept} elements are too few to pad by {before, after} ({mode})"
            )
    return x.type.with_shape(dims)


@pad.separates
def _(position: int, at: int, x: Value, widths: Value, value: Value | None, *, mode: str) -> bool | None:
    return None if position or widths.static is None else not widths.static[at].any()


@pad.gradient
def _(g: Value, y: Value, x: Value, widths: Value, value: Value | None, *, mode: str) -> Gradients:
    if mode != "constant":
        return through_positions(pad)(g, y, x, widths, None, mode=mode)
    inner = pad(g, -widths)
    return inner, None, None if value is None else reshape(reduce_sum(g) - reduce_sum(inner), shape(value))


def crop(x: Value, widths: Value) -> Value:
    """`x` without what the negative `widths` of a pad take away."""
    if widths.static is not None and (widths.static >= 0).all():
        return x
    cut = minimum(widths.astype(dtypes.INT64), 0)
    return strided_slice(x, -cut[:, 0], where(cut[:, 1] < 0, cut[:, 1], END))


def pad_by_gathering(x: Value, widths: Value, mode: str) -> Value:
    """A pad that repeats elements of `x`, for targets that lack the mode, or limit its widths."""
    x, widths = crop(x, widths), maximum(widths.astype(dtypes.INT64), 0)
    for axis in range(x.rank):
        if (pair := widths[axis]).entries() != (0, 0):
            length = shape(x)[axis]
            index = arange(-pair[0], length + pair[1], 1)
            if mode in ("edge", "wrap"):
                index = clip(index, 0, length - 1) if mode == "edge" else index % length
            else:
                repeated = int(mode == "symmetric")
                index = minimum(maximum(index, -index - repeated), 2 * length - 2 + repeated - index)
            x = gather(x, index, axis=axis, wrap=False)
    return x


@primitive(same="x", indices="repeats", moves=True, apart="x", per_axis="repeats", sizes="repeats", repeats=True)
def tile(x: Array, repeats: Array) -> Array:
    """`x` repeated `repeats[axis]` times along each axis."""
    return np.tile(x, repeats.tolist())


@tile.rule
def _(x: Value, repeats: Value) -> Type:
    counts = as_shape(repeats)
    if x.shape is None or counts is None:
        return x.type.with_shape(None if (known := counts or x.shape) is None else [None] * len(known))
    check(len(counts) == x.rank, f"{x.type} needs {x.rank} repeats, not {len(counts)}")
    return x.type.with_shape(product(pair) for pair in zip(x.shape, counts))


@tile.gradient
def _(g: Value, y: Value, x: Value, repeats: Value) -> Gradients:
    copies = reshape(g, flat(stack(vector(repeats), shape(x), axis=1)))
    return reduce_sum(copies, 2 * count_to(rank_of(x))), None
