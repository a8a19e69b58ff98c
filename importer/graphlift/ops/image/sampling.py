"""Reading images between their pixels: crops, flow fields and regions of interest."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from graphlift.ir import Dims, DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT, FLOAT32, FLOAT64, INT64, REAL
from graphlift.ir.types import merge_dims, merge_shapes
from graphlift.ops.array.creation import arange, fill
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import as_shape, broadcast, expand_dims, move_axis, reshape, shape, stack, vector
from graphlift.ops.control.control_flow import while_loop
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import check, composite, constant
from graphlift.ops.image.filters import cubic, round_half_up
from graphlift.ops.math.elementwise import ceil, clip, floor, maximum, minimum, rint, where
from graphlift.ops.math.reductions import reduce_max, reduce_prod

# Along one axis, the pixels that each point reads, with their weights; None is 1.
Taps: TypeAlias = Sequence[tuple[Value, Any]]


def dims_like(value: Value, pattern: Dims, role: str) -> Dims:
    """For rules: the dimensions of `value`, which must fit `pattern`."""
    return merge_shapes(value.shape, pattern, f"the actual and expected shapes of {role}") or ()


def float_for(images: Value) -> DType:
    """The dtype that `images` are interpolated in."""
    return FLOAT64 if images.dtype == FLOAT64 else FLOAT32


class _Images(NamedTuple):
    pixels: Value  # [batches * height * width, channels]
    dims: Value


def _listed(channels_last: Value) -> _Images:
    dims = shape(channels_last)
    return _Images(reshape(channels_last, vector(reduce_prod(dims[:-1]), dims[-1])), dims)


def _terms(images: _Images, batch: Value, *axes: Taps) -> Iterator[Value]:
    """For each corner, the channels there times its weight. Places are clamped to the image."""
    (pixels, dims), batch = images, batch.astype(INT64)
    corners: Taps = [(provided(batch, (batch >= 0) & (batch < dims[0]), "a batch index is out of range"), None)]
    for axis, taps in enumerate(axes, 1):
        length = dims[axis]
        inside = [(clip(at.astype(INT64), 0, length - 1), weight) for at, weight in taps]
        corners = [(row * length + at, _times(a, b)) for row, a in corners for at, b in inside]
    for row, weight in corners:
        found = gather(pixels, row, wrap=False)
        yield found if weight is None else found * expand_dims(weight.astype(pixels.dtype), [-1])


def _times(a: Value | None, b: Value | None) -> Value | None:
    if a is None:
        return b
    return a if b is None else a * b


def _pixels(images: _Images, batch: Value, *places: Value) -> Value:
    return next(_terms(images, batch, *([(at, None)] for at in places)))


def _linear_taps(at: Value) -> Taps:
    return [(floor(at), 1 - (at - floor(at))), (ceil(at), at - floor(at))]


def _count_up(count: Value | int, like: Value) -> Value:
    return arange(0, count.astype(INT64) if isinstance(count, Value) else count, 1).astype(like.dtype)


def _crossed(rows: Value, columns: Value) -> tuple[Value, Value]:
    """[boxes, height] and [boxes, width], made to broadcast to [boxes, height, width]."""
    return rows[:, :, None], columns[:, None, :]


@composite(same="images", kinds=REAL, indices="batch size", steps="boxes")
def crop_and_resize(
    images: Value, boxes: Value, batch: Value, size: Value, *, mode: str = "linear", fill: float = 0.0
) -> Value:
    """The `boxes` (y1, x1, y2, x2 in [0, 1]) of the NHWC `images[batch]`, each resampled to `size`, as floats."""
    places, outside = [], []
    for axis in (0, 1):
        start, end = boxes[:, axis, None], boxes[:, axis + 2, None]
        last, count = (shape(images)[axis + 1] - 1).astype(boxes.dtype), size[axis].astype(boxes.dtype)
        spread = start * last + _count_up(size[axis], boxes) * ((end - start) * last / maximum(count - 1, 1))
        places.append(at := where(count > 1, spread, (start + end) * 0.5 * last))
        outside.append((at < 0) | (at > last))
    batch, points = batch[:, None, None], _crossed(*places)
    if mode == "nearest":
        crops = _pixels(_listed(images), batch, *map(round_half_up, points)).astype(float_for(images))
    else:
        crops = reduce(
            operator.add, _terms(_listed(images.astype(float_for(images))), batch, *map(_linear_taps, points))
        )
    return where(expand_dims(operator.or_(*_crossed(*outside)), [-1]), fill, crops)


@crop_and_resize.rule
def _(images: Value, boxes: Value, batch: Value, size: Value, *, mode: str, fill: float) -> Type:
    check(mode in ("linear", "nearest"), f"mode must be linear or nearest, not {mode!r}")
    check(dtypes.kind(boxes.dtype) == "f", f"boxes must be floats, not {boxes.type}")
    dims_like(size, (2,), "size")
    (count,) = dims_like(batch, dims_like(boxes, (None, 4), "boxes")[:1], "batch")
    return Type(
        float_for(images), (count, *(as_shape(size) or (None, None)), dims_like(images, (None,) * 4, "images")[3])
    )


def _reflected(index: Value, length: Value, align_corners: bool) -> Value:
    period = maximum(length - 1, 1) * 2 if align_corners else length * 2
    return minimum(index % period, period - index % period - (0 if align_corners else 1))


@composite(same="x", kinds=REAL, steps="grid")
def grid_sample(
    x: Value, grid: Value, *, mode: str = "linear", padding: str = "zeros", align_corners: bool = False
) -> Value:
    """Channels-first `x` at the points of `grid`, whose last axis holds (x, y, …) in [-1, 1]."""
    rank = (grid if x.shape is None else x).rank - 2
    images = _listed(move_axis(x if dtypes.kind(x.dtype) == "f" else x.astype(grid.dtype), 1, -1))
    axes = []
    for axis in range(rank):
        length, unit = shape(x)[axis + 2].astype(grid.dtype), grid[..., rank - 1 - axis] + 1
        at = unit / 2 * (length - 1) if align_corners else (unit * length - 1) / 2
        if mode == "cubic":
            taps: Taps = [(floor(at) + i, cubic(-0.75).weight(abs(floor(at) + i - at))) for i in range(-1, 3)]
        else:
            taps = _linear_taps(at) if mode == "linear" else [(rint(at), constant(1, at.dtype))]
        if padding == "zeros":
            taps = [(index, where((index >= 0) & (index < length), weight, 0)) for index, weight in taps]
        elif padding == "reflection":
            taps = [(_reflected(index, length, align_corners), weight) for index, weight in taps]
        axes.append([(clip(index, 0, length), weight) for index, weight in taps])
    batch = expand_dims(arange(0, shape(x)[0], 1), list(range(1, rank + 1)))
    return move_axis(reduce(operator.add, _terms(images, batch, *axes)), -1, 1).astype(x.dtype)


@grid_sample.rule
def _(x: Value, grid: Value, *, mode: str, padding: str, align_corners: bool) -> Type:
    check(mode in ("nearest", "linear", "cubic"), f"mode must be nearest, linear or cubic, not {mode!r}")
    check(padding in ("zeros", "border", "reflection"), f"padding must be zeros, border or reflection, not {padding!r}")
    check(dtypes.kind(grid.dtype) == "f", f"the grid must be floats, not {grid.type}")
    check(x.rank > 2, f"{x.type} has no spatial axis")
    count, *points, _ = dims_like(grid, (x.dims[0], *[None] * (x.rank - 2), x.rank - 2), "the grid")
    return x.type.with_shape((count, x.dims[1], *points))


@composite(same="theta", kinds=FLOAT, indices="size")
def affine_grid(theta: Value, size: Value, *, align_corners: bool = False) -> Value:
    """The grid that makes `grid_sample` apply the matrices `theta`, for a channels-first result of shape `size`."""
    rank = size.length(0) - 2
    columns = [constant(1, theta.dtype)]
    for axis in range(rank):
        index, length = _count_up(size[axis + 2], theta), size[axis + 2].astype(theta.dtype)
        unit = index * 2 / maximum(length - 1, 1) - 1 if align_corners else (index * 2 + 1) / length - 1
        columns.insert(0, reshape(unit, [-1] + [1] * (rank - 1 - axis)))
    points = reshape(stack(*(broadcast(column, size[2:]) for column in columns), axis=-1), [-1, rank + 1])
    return reshape(points @ move_axis(reshape(theta, [-1, rank, rank + 1]), 1, 2), vector(size[0], size[2:], rank))


def _fold_offsets(counts: Sequence[Value], step: Callable[..., Value], start: Value) -> Value:
    """`step(result, row, column)` for each offset within the largest bin, so that memory stays the result's size."""
    rows, columns = (reduce_max(maximum(count.astype(INT64), 0)) for count in counts)
    rows, columns = maximum(rows, 1), maximum(columns, 1)

    def advance(i: Value, result: Value) -> tuple[Value, Value]:
        return i + 1, step(result, *((offset).astype(counts[0].dtype) for offset in (i // columns, i % columns)))

    return while_loop(lambda i, _: i < rows * columns, advance, [constant(0), start])[1]


def _pooled(x: Value, regions: Value, size: tuple[int, ...], value: float) -> Value:
    return fill(vector(shape(regions)[0], size, shape(x)[1]), value, dtype=x.dtype)


def _pooled_type(x: Value, count: Any, size: tuple[int, ...]) -> Type:
    check(len(size) == 2 and min(size) > 0, f"size must be a positive height and width, not {list(size)}")
    return x.type.with_shape((count, dims_like(x, (None,) * 4, "x")[1], *size))


@composite(same="x regions", kinds=FLOAT, indices="batch", steps="regions")
def roi_align(
    x: Value,
    regions: Value,
    batch: Value,
    *,
    size: tuple[int, ...],
    scale: float = 1.0,
    samples: int = 0,
    mode: str = "avg",
    half_pixel: bool = True,
) -> Value:
    """The `regions` (x1, y1, x2, y2) of NCHW `x[batch]`, pooled to `size` from `samples` points a bin and axis.

    With no `samples`, there is about one for each pixel. `max` takes the greatest weighted corner, as ONNX does.
    """
    images, corners = _listed(move_axis(x, 1, -1)), regions * scale - (0.5 if half_pixel else 0)
    starts = [corners[:, axis, None] for axis in (1, 0)]
    extents = [corners[:, axis + 2, None] - corners[:, axis, None] for axis in (1, 0)]
    bins = [(extent if half_pixel else maximum(extent, 1)) / n for extent, n in zip(extents, size)]
    counts = [bin * 0 + samples if samples else maximum(ceil(bin), 0) for bin in bins]

    def step(result: Value, *offsets: Value) -> Value:
        axes = []
        for axis, (start, bin, count, offset) in enumerate(zip(starts, bins, counts, offsets)):
            # A region with fewer samples than the largest repeats its last, which only counts towards the maximum.
            at = start + _count_up(size[axis], x) * bin + (minimum(offset, count - 1) + 0.5) * bin / maximum(count, 1)
            length = shape(x)[axis + 2].astype(x.dtype)
            counted = (at >= -1) & (at <= length) & (count > (offset if mode == "avg" else 0))
            taps = [(index, where(counted, weight, 0)) for index, weight in _linear_taps(clip(at, 0, length - 1))]
            axes.append([(expand_dims(index, [2 - axis]), expand_dims(weight, [2 - axis])) for index, weight in taps])
        return reduce(operator.add if mode == "avg" else maximum, _terms(images, batch[:, None, None], *axes), result)

    pooled = _fold_offsets(counts, step, _pooled(x, regions, size, 0 if mode == "avg" else float("-inf")))
    return move_axis(pooled / maximum(counts[0] * counts[1], 1)[:, :, None, None] if mode == "avg" else pooled, -1, 1)


@roi_align.rule
def _(x: Value, regions: Value, batch: Value, *, size: tuple[int, ...], samples: int, mode: str, **_: Any) -> Type:
    check(mode in ("avg", "max"), f"mode must be avg or max, not {mode!r}")
    check(samples >= 0, f"samples must not be negative, but is {samples}")
    counts = dims_like(regions, (None, 4), "regions")[0], dims_like(batch, (None,), "batch")[0]
    return _pooled_type(x, merge_dims(*counts, "the numbers of regions and of batch indices"), size)


@composite(same="x regions", kinds=FLOAT, steps="regions")
def max_roi_pool(x: Value, regions: Value, *, size: tuple[int, ...], scale: float = 1.0) -> Value:
    """The `regions` (batch, x1, y1, x2, y2) of NCHW `x`, snapped to pixels and max-pooled to `size`."""
    scaled = regions[:, 1:] * scale
    corners = where(scaled < 0, -round_half_up(-scaled), round_half_up(scaled))
    starts, ends = [], []
    for axis in (0, 1):
        first, length = corners[:, 1 - axis, None], shape(x)[axis + 2].astype(x.dtype)
        bin, index = maximum(corners[:, 3 - axis, None] - first + 1, 1) / size[axis], _count_up(size[axis], x)
        starts.append(clip(floor(index * bin) + first, 0, length))
        ends.append(clip(ceil((index + 1) * bin) + first, 0, length))
    images, counts = _listed(move_axis(x, 1, -1)), [end - start for start, end in zip(starts, ends)]

    def step(result: Value, *offsets: Value) -> Value:
        places = (minimum(start + offset, end - 1) for start, end, offset in zip(starts, ends, offsets))
        return maximum(result, _pixels(images, regions[:, 0, None, None], *_crossed(*places)))

    pooled = _fold_offsets(counts, step, _pooled(x, regions, size, float("-inf")))
    return move_axis(where(expand_dims(minimum(*_crossed(*counts)) > 0, [-1]), pooled, 0), -1, 1)


max_roi_pool.rule(lambda x, regions, size, scale: _pooled_type(x, dims_like(regions, (None, 5), "regions")[0], size))
