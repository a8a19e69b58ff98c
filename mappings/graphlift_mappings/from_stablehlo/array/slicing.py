"""Slices and pads. Axes that they leave whole are left out, so that an open batch costs no arithmetic on shapes."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.formats.stablehlo.sizes import are_equal
from graphlift.ir import Dim, Value
from graphlift.ir.dtypes import INT32, INT64
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, check, length_of, provided, vector
from graphlift.ops.nn.windows import Length
from graphlift.passes import ANYTHING, made_by, named
from graphlift_mappings.from_stablehlo.array.unit_axes import with_axes, without_axes

# The limits of a `dynamic_slice` that has an open size, as JAX spells them.
_ZEROS = ANYTHING.where(lambda lows: set(lows.entries() or [None]) == {0})
_CLAMPED = made_by(ops.clip, named("starts"), _ZEROS, named("dims") - named("sizes"))
_BLOCK = _CLAMPED.named("inside") + named("sizes")


def lengths(numbers: Value) -> list[Length]:
    """The elements of an integer vector: numbers where they are known, and otherwise int64 scalars."""
    entries = numbers.entries() or ()  # which refuses a long one
    return [entry if isinstance(entry, int) else x.astype(INT64) for entry, x in zip(entries, _elements(numbers))]


def _elements(numbers: Value) -> list[Value]:
    """The scalars in a short vector: those that it was made of, where it was."""
    parts = numbers.node.operands if numbers.node and numbers.node.op is ops.concat else [numbers]
    if all(part.shape == (1,) for part in parts):
        return [without_axes(part, [0]) for part in parts]
    return list(numbers)


def known(length: Length) -> Dim:
    """A length as a type would hold it."""
    return (length.entries() or (None,))[0] if isinstance(length, Value) else int(length)


def is_whole(x: Value, axis: int, size: Length) -> bool:
    return are_equal(known(size), x.dims[axis])


def as_positions(indices: Value) -> Value:
    """Integers in a dtype that holds any position."""
    return indices if indices.dtype == INT32 else indices.astype(INT64)


def moved_inside(starts: Value, x: Value, axis: int, size: Length) -> Value:
    """A slice that would overhang is moved until it fits."""
    starts, last = as_positions(starts), 0 if is_whole(x, axis, size) else length_of(x, axis) - size
    check(not isinstance(last, int) or last >= 0, f"a slice of {size} is larger than axis {axis} of {x.type}")
    if starts.static is not None and not starts.static.any():
        return starts
    if isinstance(last, Value):
        last = provided(last, last >= 0, f"a slice is larger than axis {axis} of the tensor").astype(starts.dtype)
    return ops.clip(starts, 0, last)


def sliced(x: Value, starts: Sequence[Length], limits: Sequence[Length], strides: Sequence[Length]) -> Value:
    check(len(starts) == len(limits) == len(strides) == x.rank, f"{x.type} needs {x.rank} starts, limits and strides")
    cuts = [
        slice(start, None if is_whole(x, axis, limit) else limit, stride)
        for axis, (start, limit, stride) in enumerate(zip(starts, limits, strides))
    ]
    return x[tuple(cuts)]


@stablehlo.op("slice", to=ops.strided_slice)
def fixed_slice(x: Value, *, start_indices: Ints, limit_indices: Ints, strides: Ints) -> Value:
    return sliced(x, start_indices, limit_indices, strides)


@stablehlo.op("real_dynamic_slice")
def real_dynamic_slice(x: Value, starts: Value, limits: Value, strides: Value) -> Value:
    found = _BLOCK.match(limits)
    if not (found and found["inside"] is starts and set(strides.entries() or [None]) == {1}):
        return sliced(x, lengths(starts), lengths(limits), lengths(strides))
    if all(is_whole(x, axis, size) for axis, size in enumerate(lengths(found["dims"]))):
        return dynamic_slice(x, *_elements(found["starts"]), slice_sizes=lengths(found["sizes"]))
    return _block_at(x, _elements(starts), lengths(found["sizes"]))


def _block_at(x: Value, starts: Sequence[Value], sizes: Sequence[Length]) -> Value:
    """The block of `sizes` at `starts`, which lies inside `x`."""
    wholes = [is_whole(x, axis, size) for axis, size in enumerate(sizes)]
    if all(wholes):
        return x
    if wholes.count(False) == 1 and known(sizes[axis := wholes.index(False)]) == 1:
        return with_axes(ops.gather(x, starts[axis], axis=axis, wrap=False), [axis])
    firsts = vector(*(0 if whole else start for whole, start in zip(wholes, starts)))
    return ops.slice_at(x, firsts, vector(*(-1 if whole else size for whole, size in zip(wholes, sizes))))


@stablehlo.op("dynamic_slice", to=ops.slice_at)
def dynamic_slice(x: Value, *starts: Value, slice_sizes: Sequence[Length]) -> Value:
    check(len(starts) == len(slice_sizes) == x.rank, f"{x.type} needs {x.rank} starts and sizes")
    inside = [moved_inside(start, x, axis, size) for axis, (start, size) in enumerate(zip(starts, slice_sizes))]
    return _block_at(x, inside, slice_sizes)


def spaced(x: Value, value: Value | None, gaps: Sequence[Length]) -> Value:
    """`x` with `gaps[axis]` copies of `value` between each two elements."""
    for axis, gap in enumerate(gaps):
        if known(gap) != 0:
            check(isinstance(gap, Value) or gap > 0, f"the padding between elements must not be negative, but is {gap}")
            dims = [length_of(x, other) for other in range(x.rank)]
            widths = [(0, gap if other == axis + 1 else 0) for other in range(x.rank + 1)]
            x = padded(ops.expand_dims(x, [axis + 1]), value, widths)
            x = ops.reshape(x, vector(*dims[:axis], dims[axis] * (gap + 1), *dims[axis + 1 :]))
            x = x[(slice(None),) * axis + (slice(dims[axis] * (gap + 1) - gap),)]
    return x


def padded(x: Value, value: Value | None, widths: Sequence[Sequence[Length]]) -> Value:
    """A negative width crops."""
    check(len(widths) == x.rank, f"{x.type} needs {x.rank} pairs of widths, not {len(widths)}")
    numbers = [width for pair in widths for width in pair]
    if all(known(width) == 0 for width in numbers):
        return x
    is_zero = value is not None and value.static is not None and not any(value.static.tobytes()) and value.is_constant
    return ops.pad(x, ops.reshape(vector(*numbers), [-1, 2]), None if is_zero else value)


@stablehlo.op("pad", to=ops.pad)
def pad(x: Value, value: Value, *, edge_padding_low: Ints, edge_padding_high: Ints, interior_padding: Ints) -> Value:
    return padded(spaced(x, value, interior_padding), value, list(zip(edge_padding_low, edge_padding_high)))


@stablehlo.op("dynamic_pad")
def dynamic_pad(x: Value, value: Value, low: Value, high: Value, interior: Value) -> Value:
    return padded(spaced(x, value, lengths(interior)), value, list(zip(lengths(low), lengths(high))))
