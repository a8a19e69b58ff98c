"""Gather and scatter in their general form: a window of `x` for each vector of starts.

Both are brought to coordinates along as few axes as will do, so that the common forms become plain ops.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import BOOL, INT64
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, check, count_to, length_of, merge_leading, vector
from graphlift.ops.nn.windows import Length
from graphlift_mappings.from_stablehlo.array.slicing import (
    as_positions,
    dynamic_slice,
    is_whole,
    known,
    lengths,
    moved_inside,
    padded,
)
from graphlift_mappings.from_stablehlo.array.unit_axes import permuted, without_axes
from graphlift_mappings.from_stablehlo.regions import Function, Region

_REDUCTIONS: dict[Any, str] = {
    ops.add: "add",
    ops.subtract: "subtract",
    ops.multiply: "multiply",
    ops.maximum: "max",
    ops.minimum: "min",
}


class _Windows:
    """Where the windows lie in `x`.

    The axes of what is read or written go by labels: ("start", i) for axis i of the starts, and the axis of `x`
    for one within a window.
    """

    def __init__(self, x: Value, starts: Mapping[int, Value], sizes: Mapping[int, Length], rank: int) -> None:
        """`starts` are of this `rank`, and are 0 for an axis that has none. An axis without a size is collapsed."""
        self.whole = [axis for axis, size in sizes.items() if is_whole(x, axis, size)]
        self.indexed = [axis for axis in range(x.rank) if axis not in self.whole]
        spanned = [axis for axis in self.indexed if axis in sizes]
        self.labels: list[Hashable] = [*(("start", i) for i in range(rank)), *spanned]
        self.coordinates = []
        for axis in self.indexed:
            start = starts[axis] if axis in starts else ops.constant(0, "int32")
            if spanned and start.rank:
                start = ops.expand_dims(start, list(range(-len(spanned), 0)))
            if axis in spanned:
                steps = count_to(sizes[axis]).astype(start.dtype)
                start = start + ops.reshape(steps, [-1, *[1] * (len(spanned) - 1 - spanned.index(axis))])
            self.coordinates.append(start)
        self._sizes = [sizes[axis] for axis in spanned]

    def stacked(self, count: Sequence[Length]) -> Value:
        """The coordinates along a last axis. `count` is the shape of the starts."""
        dims = [*count, *self._sizes]
        dtype = self.coordinates[0].dtype if len({part.dtype for part in self.coordinates}) == 1 else INT64
        if not self.coordinates:
            return ops.fill(vector(*dims, 0), 0, dtype=dtype)
        return ops.stack(*(_filling(part.astype(dtype), dims) for part in self.coordinates), axis=-1)


def _filling(x: Value, dims: Sequence[Length]) -> Value:
    is_full = x.rank == len(dims) and all(old != 1 or known(new) == 1 for old, new in zip(x.dims, dims))
    return x if is_full else ops.broadcast(x, vector(*dims))


def _starts(indices: Value, vector_axis: int, axes: Ints) -> tuple[dict[int, Value], list[Length]]:
    """The start along each of `axes`, and the shape of each."""
    if vector_axis == indices.rank:
        columns = [indices]
    elif indices.length(vector_axis) == 1:
        columns = [without_axes(indices, [vector_axis])]
    else:
        columns = [ops.gather(indices, i, axis=vector_axis) for i in range(min(indices.length(vector_axis), 65))]
    check(len(columns) == len(set(axes)), f"expected {len(axes)} starts in each vector of {indices.type}")
    count = [length_of(indices, axis) for axis in range(indices.rank) if axis != vector_axis]
    return dict(zip(axes, map(as_positions, columns))), count


def _paired(count: Sequence[Length], vector_axis: int, axes: Ints, index_axes: Ints) -> dict[int, Value]:
    """Along a batching axis, a window starts at the position of its own vector."""
    own = [axis - (axis > vector_axis) for axis in index_axes]
    return {
        axis: ops.reshape(count_to(count[i]), [-1 if other == i else 1 for other in range(len(count))])
        for axis, i in zip(axes, own, strict=True)
    }


def _layout(rank: int, window_places: Ints, window_axes: Sequence[int]) -> list[Hashable]:
    """The labels of a gather's result or a scatter's updates, whose starts have this `rank`."""
    within, others = dict(zip(window_places, window_axes, strict=True)), iter(range(rank))
    return [within[i] if i in within else ("start", next(others, None)) for i in range(rank + len(within))]


def _arranged(x: Value, labels: Sequence[Hashable], wanted: Sequence[Hashable]) -> Value:
    return permuted(x, [labels.index(label) for label in wanted])


def gather(
    x: Value,
    indices: Value,
    *,
    slice_sizes: Sequence[Length],
    offset_dims: Ints,
    collapsed_slice_dims: Ints,
    start_index_map: Ints,
    index_vector_dim: int,
    operand_batching_dims: Ints = (),
    start_indices_batching_dims: Ints = (),
) -> Value:
    check(len(slice_sizes) == x.rank, f"{x.type} needs {x.rank} sizes, not {len(slice_sizes)}")
    gone = (*collapsed_slice_dims, *operand_batching_dims)
    sizes = {axis: size for axis, size in enumerate(slice_sizes) if axis not in gone}
    given, count = _starts(indices, index_vector_dim, start_index_map)
    wanted = _layout(len(count), offset_dims, list(sizes))
    if not count:  # as JAX slices where a size is open
        corner = [given.get(axis, ops.constant(0)) for axis in range(x.rank)]
        block = without_axes(dynamic_slice(x, *corner, slice_sizes=slice_sizes), gone)
        return _arranged(block, list(sizes), wanted)
    starts = {axis: moved_inside(start, x, axis, slice_sizes[axis]) for axis, start in given.items()}

    own = [axis - (axis > index_vector_dim) for axis in start_indices_batching_dims]
    if own and not sizes and len(starts) == 1 and len(count) == len(own) + 1 == x.rank:  # take_along_axis
        ((along, start),) = starts.items()
        paired = dict(zip(own, operand_batching_dims))
        perm = [paired.get(i, along) for i in range(x.rank)]
        return ops.gather_elements(permuted(x, perm), start, axis=perm.index(along), wrap=False)

    starts |= _paired(count, index_vector_dim, operand_batching_dims, start_indices_batching_dims)
    windows = _Windows(x, starts, sizes, len(count))
    if len(windows.indexed) == 1 and windows.indexed[0] in given:
        (axis,) = windows.indexed
        y = ops.gather(x, windows.coordinates[0], axis=axis, wrap=False)
        return _arranged(y, [*range(axis), *windows.labels, *range(axis + 1, x.rank)], wanted)
    y = ops.gather_nd(permuted(x, windows.indexed + windows.whole), windows.stacked(count), wrap=False)
    return _arranged(y, [*windows.labels, *windows.whole], wanted)


stablehlo.op("gather", to=ops.gather)(gather)


@stablehlo.op("dynamic_gather")
def dynamic_gather(
    x: Value,
    indices: Value,
    sizes: Value,
    *,
    offset_dims: Ints,
    collapsed_slice_dims: Ints,
    start_index_map: Ints,
    index_vector_dim: int,
    operand_batching_dims: Ints = (),
    start_indices_batching_dims: Ints = (),
) -> Value:
    return gather(
        x,
        indices,
        slice_sizes=lengths(sizes),
        offset_dims=offset_dims,
        collapsed_slice_dims=collapsed_slice_dims,
        start_index_map=start_index_map,
        index_vector_dim=index_vector_dim,
        operand_batching_dims=operand_batching_dims,
        start_indices_batching_dims=start_indices_batching_dims,
    )


@stablehlo.op("dynamic_update_slice")
def dynamic_update_slice(x: Value, update: Value, *starts: Value) -> Value:
    check(len(starts) == update.rank == x.rank, f"{x.type} needs an update of rank {x.rank}, and as many starts")
    sizes = {axis: length_of(update, axis) for axis in range(x.rank)}
    inside = {axis: moved_inside(starts[axis], x, axis, sizes[axis]) for axis in sizes}
    windows = _Windows(x, inside, sizes, 0)
    if not windows.indexed:
        return update
    order = windows.indexed + windows.whole
    update = permuted(update, order)
    if len(windows.indexed) == 1 and update.dims[0] == 1:  # one step of a sequence
        places, update = ops.expand_dims(inside[order[0]], [0]), without_axes(update, [0])
    else:
        places = windows.stacked([])
    return _arranged(ops.scatter_nd(permuted(x, order), places, update, wrap=False), order, range(x.rank))


@stablehlo.op("scatter", to=ops.scatter_nd)
def scatter(
    *inputs: Value,
    regions: Sequence[Function],
    update_window_dims: Ints,
    inserted_window_dims: Ints,
    scatter_dims_to_operand_dims: Ints,
    index_vector_dim: int,
    input_batching_dims: Ints = (),
    scatter_indices_batching_dims: Ints = (),
) -> list[Value]:
    half = len(inputs) // 2
    targets, indices, updates, x = inputs[:half], inputs[half], inputs[half + 1 :], inputs[0]
    kept = [axis for axis in range(x.rank) if axis not in (*inserted_window_dims, *input_batching_dims)]
    sizes = {axis: length_of(updates[0], place) for axis, place in zip(kept, update_window_dims, strict=True)}
    starts, count = _starts(indices, index_vector_dim, scatter_dims_to_operand_dims)
    fits = [ops.equal(moved_inside(start, x, axis, sizes.get(axis, 1)), start) for axis, start in starts.items()]
    starts |= _paired(count, index_vector_dim, input_batching_dims, scatter_indices_batching_dims)
    windows = _Windows(x, starts, sizes, len(count))
    order, layout = windows.indexed + windows.whole, _layout(len(count), update_window_dims, kept)
    written = _scattered(
        Region(regions[0], [*targets, *updates]),
        [permuted(target, order) for target in targets],
        windows.stacked(count),
        [_arranged(update, layout, [*windows.labels, *windows.whole]) for update in updates],
        reduce(ops.bitwise_and, fits) if fits else ops.constant(True),
    )
    return [_arranged(y, order, range(x.rank)) for y in written]


def _scattered(
    combine: Region, targets: list[Value], places: Value, updates: list[Value], fits: Value
) -> Sequence[Value]:
    """A window that does not fit is dropped: it goes to a spare row behind the others."""
    if fits.static is not None and fits.static.all():
        return _writer(combine)(targets, places, updates)
    if not places.length(-1):
        places = padded(places, None, [*[(0, 0)] * (places.rank - 1), (1, 0)])
        return [y[0] for y in _scattered(combine, [x[None] for x in targets], places, updates, fits)]
    spare = vector(length_of(targets[0], 0), [0] * (places.length(-1) - 1)).astype(places.dtype)
    places = ops.where(ops.expand_dims(fits, list(range(fits.rank, places.rank))), places, spare)
    longer = [padded(x, None, [(0, 1), *[(0, 0)] * (x.rank - 1)]) for x in targets]
    written = _writer(combine)(longer, places, updates)
    return [ops.ensure_shape(y[:-1], dims=x.dims) if None in y.dims else y[:-1] for x, y in zip(targets, written)]


def _writer(combine: Region) -> Callable[[list[Value], Value, list[Value]], Sequence[Value]]:
    reduction = "replace" if combine.keeps_second_half else _REDUCTIONS.get(combine.op)
    if combine.dtypes[0] == BOOL and combine.op in (ops.bitwise_or, ops.bitwise_and):
        reduction = "max" if combine.op is ops.bitwise_or else "min"

    def at_once(targets: list[Value], places: Value, updates: list[Value]) -> Sequence[Value]:
        return [ops.scatter_nd(x, places, new, reduction=reduction, wrap=False) for x, new in zip(targets, updates)]

    def in_turn(targets: list[Value], places: Value, updates: list[Value]) -> Sequence[Value]:
        places, *updates = (merge_leading(x, places.rank - 1) for x in (places, *updates))

        def step(i: Value, *current: Value) -> list[Value]:
            at = places[i][None]
            combined = combine(*(ops.gather_nd(x, at) for x in current), *(new[i][None] for new in updates))
            return [i + 1, *(ops.scatter_nd(x, at, new) for x, new in zip(current, combined))]

        return ops.while_loop(lambda i, *_: i < ops.shape(places)[0], step, [0, *targets])[1:]

    return at_once if reduction else in_turn
