"""Sliding windows: the geometry that convolution and pooling share, and the two ops that they are defined by.

Data is [batch, channels, *space], or [batch, *space, channels] with `channels_last`. `padding` is a (before, after)
pair for each spatial axis, or "same" or "same_lower": what gives ceil(length / stride) windows, with an odd element
after or before. Empty `strides`, `dilations` and `padding` mean 1, 1 and none.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from graphlift._limits import limits
from graphlift.ir import Array, Dim, Dims, DType, Type, Value, dtypes
from graphlift.ir.dtypes import NUMBER
from graphlift.ir.types import merge_dims
from graphlift.ops.array.creation import arange
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import as_shape, reshape, shape, transpose, vector
from graphlift.ops.array.slicing import pad
from graphlift.ops.core.definition import check, composite, constant
from graphlift.ops.math.elementwise import equal, maximum, minimum, where
from graphlift.ops.math.reductions import reduce_sum

Ints: TypeAlias = tuple[int, ...]
Pairs: TypeAlias = tuple[tuple[int, int], ...]
Padding: TypeAlias = Pairs | str
Length: TypeAlias = Any  # an int where it is known, and otherwise an int64 scalar value


def length_of(x: Value, axis: int) -> Length:
    return x.shape[axis] if x.shape is not None and isinstance(x.shape[axis], int) else shape(x)[axis]


def to_layout(rank: int, channels_last: bool) -> Ints:
    """The permutation that brings data from the other layout to this one."""
    return (0, *range(2, rank), 1) if channels_last else (0, rank - 1, *range(1, rank - 1))


def lowest(dtype: DType) -> Any:
    return -np.inf if dtypes.kind(dtype) == "f" else dtypes.bounds(dtype)[0]


class Window:
    """A window of `size` taps, and how it moves."""

    def __init__(
        self,
        size: Iterable[int],
        strides: Ints = (),
        dilations: Ints = (),
        padding: Padding = (),
        channels_last: bool = True,
        ceil_mode: bool = False,
    ) -> None:
        self.size = tuple(size)
        self.rank = rank = len(self.size)
        self.strides, self.dilations = strides or (1,) * rank, dilations or (1,) * rank
        self.padding: Padding = padding or ((0, 0),) * rank
        self.channels_last, self.ceil_mode = channels_last, ceil_mode
        self.axes = range(1, rank + 1) if channels_last else range(2, rank + 2)
        self.channel_axis = rank + 1 if channels_last else 1
        self.spans = tuple((taps - 1) * gap + 1 for taps, gap in zip(self.size, self.dilations))

    def checked(self, crops: bool = False) -> Window:
        """For rules: this window, if it is well formed. With `crops`, its padding may be negative."""
        check(self.rank, "a window needs a spatial axis")
        for name, numbers in {"window size": self.size, "strides": self.strides, "dilations": self.dilations}.items():
            check(
                len(numbers) == self.rank and min(numbers) > 0,
                f"{name} must be {self.rank} positive numbers, not {numbers}",
            )
        if isinstance(self.padding, str):
            check(
                self.padding in ("same", "same_lower") and not crops,
                f"padding must be pairs of widths or, where the op allows it, same or same_lower, not {self.padding!r}",
            )
        else:
            is_valid = [len(pair) == 2 and (crops or min(pair) >= 0) for pair in self.padding]
            check(is_valid == [True] * self.rank, f"padding {self.padding}: expected {self.rank} pairs of widths")
        return self

    @property
    def motion(self) -> dict[str, Any]:
        """The attributes that every windowed op has."""
        return {"strides": self.strides, "dilations": self.dilations, "padding": self.padding}

    def dims(self, x: Value) -> tuple[Dim, Dims, Dim]:
        """What is known of the batch, the spatial lengths and the channels of `x`."""
        dims = (None,) * (self.rank + 2) if x.shape is None else x.shape
        check(len(dims) == self.rank + 2, f"a {self.rank}-d window needs data of rank {self.rank + 2}, not {x.type}")
        return dims[0], tuple(dims[axis] for axis in self.axes), dims[self.channel_axis]

    def arrange(self, batch: Any, space: Iterable[Any], channels: Any) -> tuple[Any, ...]:
        return (batch, *space, channels) if self.channels_last else (batch, channels, *space)

    def lengths(self, x: Value) -> list[Length]:
        return [length_of(x, axis) for axis in self.axes]

    def last(self, x: Value) -> Value:
        """`x` with its channels last."""
        return x if self.channels_last else transpose(x, perm=to_layout(self.rank + 2, True))

    def back(self, x: Value) -> Value:
        """The inverse of `last`."""
        return x if self.channels_last else transpose(x, perm=to_layout(self.rank + 2, False))

    def first(self, x: Value) -> Value:
        """`x` with its channels first."""
        return transpose(x, perm=to_layout(self.rank + 2, False)) if self.channels_last else x

    def from_first(self, x: Value) -> Value:
        """The inverse of `first`."""
        return transpose(x, perm=to_layout(self.rank + 2, True)) if self.channels_last else x

    def pads(self, axis: int, length: Length) -> tuple[Length, Length]:
        """The padding before and after spatial axis number `axis`."""
        if not isinstance(self.padding, str):
            return self.padding[axis]
        span, stride = self.spans[axis], self.strides[axis]
        total = span - 1 if 1 in (span, stride) else _at_least(span - 1 - (length + stride - 1) % stride, 0)
        return (total // 2, total - total // 2) if self.padding == "same" else (total - total // 2, total // 2)

    def static_pads(self, x: Value) -> Pairs | None:
        """The padding of `x` as numbers, unless it depends on lengths that are not known."""
        lengths = self.dims(x)[1]
        is_fixed = (isinstance(n, int) or 1 in pair for n, pair in zip(lengths, zip(self.spans, self.strides)))
        if isinstance(self.padding, str) and not all(is_fixed):
            return None
        return tuple(self.pads(axis, length) for axis, length in enumerate(lengths))

    def count(self, axis: int, length: Length) -> Length:
        """How many windows fit. `ceil_mode` adds one that overhangs, if it starts before the data ends."""
        stride = self.strides[axis]
        if isinstance(self.padding, str):
            return (length + (stride - 1)) // stride
        before, after = self.padding[axis]
        room = length + (before + after - self.spans[axis] + stride)
        if not self.ceil_mode:
            return room // stride
        return (_at_most(room, length + before) + (stride - 1)) // stride

    def counts(self, lengths: Sequence[Dim]) -> Dims:
        """For rules: `count` along each axis, where it is known."""
        counts = [self.count(axis, n) if isinstance(n, int) else None for axis, n in enumerate(lengths)]
        check(all(n is None or n >= 0 for n in counts), f"a window that spans {self.spans} does not fit in {lengths}")
        return tuple(counts)

    def reach(self, axis: int, length: Length) -> tuple[Length, Length]:
        """`pads`, with room for a window that overhangs."""
        before, after = self.pads(axis, length)
        if self.ceil_mode:
            end = (self.count(axis, length) - 1) * self.strides[axis] + self.spans[axis]
            after = _at_least(end - before - length, after)
        return before, after

    def taps(self, axis: int, length: Length) -> Value:
        """[window, tap]: the position that each tap reads, counted from the start of the padding."""
        starts = arange(0, self.count(axis, length), 1) * self.strides[axis]
        return starts[:, None] + np.arange(self.size[axis]) * self.dilations[axis]

    def padded(self, x: Value, pairs: Iterable[tuple[Length, Length]], value: Any = None) -> Value:
        """`x` with these widths around its spatial axes."""
        widths = [width for pair in self.arrange((0, 0), pairs, (0, 0)) for width in pair]
        if any(isinstance(width, Value) for width in widths):
            return pad(x, reshape(vector(*widths), [-1, 2]), value)
        return pad(x, constant(np.reshape(widths, (-1, 2))), value) if any(widths) else x

    def with_padding(self, x: Value, value: Any = None) -> Value:
        """`x` with all that the windows reach, so that they need no padding."""
        return self.padded(x, [self.reach(axis, length) for axis, length in enumerate(self.lengths(x))], value)

    def view(self, x: Array, value: Any = 0) -> Array:
        """[batch, *windows, *taps, channels], as a view of `x` once that is padded with `value`."""
        lengths = [x.shape[axis] for axis in self.axes]
        x = _bordered(x, self.arrange((0, 0), map(self.reach, range(self.rank), lengths), (0, 0)), value)
        steps = [x.strides[axis] for axis in self.axes]
        dims = (len(x), *map(self.count, range(self.rank), lengths), *self.size, x.shape[self.channel_axis])
        jumps = [step * n for step, n in zip(steps * 2, self.strides + self.dilations)]
        return as_strided(x, dims, (x.strides[0], *jumps, x.strides[self.channel_axis]), writeable=False)


def _at_least(a: Length, b: Length) -> Length:
    return maximum(a, b) if isinstance(a, Value) else max(a, b)


def _at_most(a: Length, b: Length) -> Length:
    return minimum(a, b) if isinstance(a, Value) else min(a, b)


def _bordered(x: Array, widths: Sequence[tuple[int, int]], value: Any) -> Array:
    """Like `np.pad`, with much less overhead."""
    if not any(map(any, widths)):
        return x
    dims = [before + n + after for n, (before, after) in zip(x.shape, widths)]
    limits.check("tensor_bytes", int(np.prod(dims, dtype=object)) * x.itemsize)
    padded = np.empty(dims, x.dtype)
    padded[tuple(slice(before, before + n) for n, (before, _) in zip(x.shape, widths))] = x
    for axis, (n, (before, after)) in enumerate(zip(x.shape, widths)):
        if before or after:
            along = padded.swapaxes(0, axis)
            along[:before] = along[before + n :] = value
    return padded


@composite(same="x", kinds=NUMBER, batch_axes={"x": 0})
def extract_patches(
    x: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    ceil_mode: bool = False,
    pad_lowest: bool = False,
) -> Value:
    """[batch, *space, channels] as [batch, *windows, *taps, channels]. Padding is 0, or the dtype's lowest value."""
    window = Window(size, strides, dilations, padding, True, ceil_mode)
    axes = list(enumerate(window.lengths(x)))
    x = window.with_padding(x, lowest(x.dtype) if pad_lowest else None)
    for axis, length in reversed(axes):
        x = gather(x, window.taps(axis, length), axis=axis + 1)
    end = 2 * window.rank + 1
    return transpose(x, perm=(0, *range(1, end, 2), *range(2, end, 2), end))


@extract_patches.rule
def _(x: Value, *, pad_lowest: bool, **geometry: Any) -> Type:
    window = Window(**geometry).checked()
    batch, lengths, channels = window.dims(x)
    return x.type.with_shape((batch, *window.counts(lengths), *window.size, channels))


@extract_patches.kernel
def _(x: Array, *, pad_lowest: bool, **geometry: Any) -> Array:
    return Window(**geometry).view(x, lowest(x.dtype) if pad_lowest else 0)


@composite(same="patches", kinds=NUMBER, indices="lengths")
def sum_patches(
    patches: Value,
    lengths: Value,
    *,
    size: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    ceil_mode: bool = False,
) -> Value:
    """The adjoint of `extract_patches`: [batch, *lengths, channels], with each tap added where it would be read."""
    window = Window(size, strides, dilations, padding, True, ceil_mode)
    counts, rank = window.lengths(patches), window.rank
    paired = transpose(patches, perm=(0, *(axis + n for axis in window.axes for n in (0, rank)), 2 * rank + 1))
    slots = [count * taps for count, taps in zip(counts, size)]
    x = reshape(paired, vector(length_of(patches, 0), *slots, length_of(patches, -1)))
    x = window.padded(x, [(0, 1)] * rank)  # a zero, for the taps that do not reach a position
    for axis, (stride, gap) in enumerate(zip(window.strides, window.dilations)):
        length, taps = lengths[axis].astype(dtypes.INT64), np.arange(size[axis])
        starts = (arange(0, length, 1) + window.pads(axis, length)[0])[:, None] - taps * gap
        reaches = equal(starts % stride, 0) & (starts >= 0) & (starts // stride < counts[axis])
        slot = where(reaches, starts // stride * size[axis] + taps, slots[axis])
        x = reduce_sum(gather(x, slot, axis=axis + 1), [axis + 2])
    return x


@sum_patches.rule
def _(patches: Value, lengths: Value, **geometry: Any) -> Type:
    window = Window(**geometry).checked()
    space = as_shape(lengths) or (None,) * window.rank
    dims = patches.shape or (None,) * (2 * window.rank + 2)
    check(len(space) == window.rank == len(dims) / 2 - 1, f"{patches.type} are not patches of {len(space)}-d data")
    for found, expected in zip(dims[1:], (*window.counts(space), *window.size)):
        merge_dims(found, expected, "the numbers of windows or taps")
    return patches.type.with_shape((dims[0], *space, dims[-1]))


@sum_patches.kernel
def _(patches: Array, lengths: Array, **geometry: Any) -> Array:
    window, space = Window(**geometry), lengths.tolist()
    widths = list(map(window.reach, range(window.rank), space))
    sums = np.zeros(
        (len(patches), *(sum(pair) + n for pair, n in zip(widths, space)), patches.shape[-1]), patches.dtype
    )
    for tap in np.ndindex(window.size):
        steps = zip(tap, window.dilations, window.strides, patches.shape[1:])
        places = [slice(i * gap, i * gap + count * stride, stride) for i, gap, stride, count in steps]
        sums[:, *places] += patches[..., *tap, :]
    return sums[:, *(slice(before, before + n) for (before, _), n in zip(widths, space))]


extract_patches.gradient(lambda g, y, x, pad_lowest, **geometry: sum_patches(g, shape(x)[1:-1], **geometry))
sum_patches.gradient(lambda g, y, patches, lengths, **geometry: (extract_patches(g, **geometry), None))
