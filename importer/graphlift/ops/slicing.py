"""Taking a regular part of a tensor, and the reverse: padding and repeating."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.ir import Array, Dim, Type, Value, dtypes
from graphlift.ir.graph import OPERATORS
from graphlift.ir.types import merge_shapes, product, total
from graphlift.ops.creation import arange, zeros_like
from graphlift.ops.definition import Gradients, check, primitive
from graphlift.ops.indexing import gather, scatter_nd
from graphlift.ops.reductions import reduce_sum, size
from graphlift.ops.shapes import as_shape, expand_dims, reshape, shape, static_axes, vector

# An end that lies beyond any dimension; negated, before any.
END = 2**63 - 1


@primitive(same="x", indices="starts ends axes steps", moves=True)
def strided_slice(x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    """`x[start:end:step]`, as Python clamps them, along each of `axes`: by default, the first few."""
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        index[axis] = slice(int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i]))
    return x[(*index, ...)]


@strided_slice.rule
def _(x: Value, starts: Value, ends: Value, axes: Value | None, steps: Value | None) -> Type:
    lengths: Any = (None,)
    for operand in (starts, ends, axes, steps):
        lengths = merge_shapes(lengths, None if operand is None else operand.shape, "starts, ends, axes and steps")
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


def through_positions(op: Any) -> Any:
    """The gradient of any op that picks elements of its first input: do the same to their positions, and add there."""

    def gradient(g: Value, y: Value, x: Value, *others: Value | None, **attrs: Any) -> Gradients:
        positions = op(reshape(arange(0, size(x), 1), shape(x)), *others, **attrs)
        flat = scatter_nd(reshape(zeros_like(x), [-1]), reshape(positions, [-1, 1]), reshape(g, [-1]), reduction="add")
        return reshape(flat, shape(x)), *[None] * len(others)

    return gradient


strided_slice.gradient(through_positions(strided_slice))


def getitem(x: Value, key: Any) -> Value:
    """Python's indexing, by integers, slices, None and one ellipsis. Bounds may be scalar values."""
    key = key if isinstance(key, tuple) else (key,)
    split = next((i for i, item in enumerate(key) if item is ...), len(key))
    # Items after the ellipsis count from the end, so the rank is not needed.
    sides = [(key[:split], lambda i: i), (key[:split:-1], lambda i: -1 - i)]
    placed = [(at(i), item) for items, at in sides for i, item in enumerate(x for x in items if x is not None)]
    if cuts := [(axis, s) for axis, s in placed if isinstance(s, slice) and (s.start, s.stop, s.step) != (None,) * 3]:
        steps = [1 if s.step is None else s.step for _, s in cuts]
        check(all(isinstance(step, int) for step in steps), "a step must be a Python integer")
        starts = [(0 if step > 0 else -1) if s.start is None else s.start for (_, s), step in zip(cuts, steps)]
        ends = [(END if step > 0 else -END) if s.stop is None else s.stop for (_, s), step in zip(cuts, steps)]
        x = strided_slice(
            x, _bounds(starts), _bounds(ends), [axis for axis, _ in cuts], steps if set(steps) != {1} else None
        )
    for axis, item in reversed(placed):
        if not isinstance(item, slice):
            is_scalar = isinstance(item, int | np.integer) or (isinstance(item, Value) and item.shape in ((), None))
            check(is_scalar, "an index must be a scalar: use ops.gather")
            x = gather(x, item, axis=axis)
    kept = [(at, [item for item in items if item is None or isinstance(item, slice)]) for items, at in sides]
    new = [at(i) for at, items in kept for i, item in enumerate(items) if item is None]
    return expand_dims(x, new) if new else x


def _bounds(entries: list[Any]) -> Any:
    return vector(*entries) if any(isinstance(entry, Value) for entry in entries) else entries


OPERATORS.update(getitem=getitem)


@primitive(same="x value", indices="widths", moves=True)
def pad(x: Array, widths: Array, value: Array | None = None, *, mode: str = "constant") -> Array:
    """`x` with `widths[axis] = (before, after)` more elements; a negative width crops.

    `mode` is constant (`value`, by default zero), reflect, symmetric, edge or wrap.
    """
    x = x[(*(slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in zip(x.shape, widths.tolist())), ...)]
    widths = np.maximum(widths, 0).tolist()
    if mode != "constant" and x.ndim:
        return np.pad(x, widths, mode)  # type: ignore[call-overload,no-any-return]
    padded = np.empty([a + n + b for n, (a, b) in zip(x.shape, widths)], x.dtype)
    padded[...] = dtypes.zeros((), x.dtype) if value is None else value.reshape(())
    padded[(*(slice(a, a + n) for n, (a, _) in zip(x.shape, widths)), ...)] = x
    return padded


@pad.rule
def _(x: Value, widths: Value, value: Value | None, *, mode: str) -> Type:
    check(mode in ("constant", "reflect", "symmetric", "edge", "wrap"), f"there is no padding mode {mode!r}")
    check(value is None or value.type.size in (1, None), "the value must be one number")
    rank, _ = merge_shapes(widths.shape, (None if x.shape is None else x.rank, 2), "the widths and [rank, 2]") or ()
    if x.shape is None or (entries := widths.entries()) is None:
        return x.type.with_shape([None] * rank if isinstance(rank, int) else None)
    dims = [n if (a, b) == (0, 0) else total([a, n, b]) for n, a, b in zip(x.shape, entries[::2], entries[1::2])]
    check(not any(isinstance(dim, int) and dim < 0 for dim in dims), f"cannot crop {x.type} by that much")
    return x.type.with_shape(dims)


@pad.gradient
def _(g: Value, y: Value, x: Value, widths: Value, value: Value | None, *, mode: str) -> Gradients:
    if mode != "constant":
        return through_positions(pad)(g, y, x, widths, None, mode=mode)  # type: ignore[no-any-return]
    inner = pad(g, -widths)
    return inner, None, None if value is None else reshape(reduce_sum(g) - reduce_sum(inner), shape(value))


@primitive(same="x", indices="repeats", moves=True)
def tile(x: Array, repeats: Array) -> Array:
    """`x` repeated `repeats[axis]` times along each axis."""
    return np.tile(x, repeats)


@tile.rule
def _(x: Value, repeats: Value) -> Type:
    counts = as_shape(repeats)
    if x.shape is None or counts is None:
        return x.type.with_shape(None if (known := counts or x.shape) is None else [None] * len(known))
    check(len(counts) == x.rank, f"{x.type} needs {x.rank} repeats, not {len(counts)}")
    return x.type.with_shape(product(pair) for pair in zip(x.shape, counts))


tile.gradient(through_positions(tile))
