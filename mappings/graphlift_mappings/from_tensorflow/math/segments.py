"""Reducing and counting the rows that share an id."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.dtypes import FLOAT64, INT64
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Values, check, flat, full_like, positions, provided, rank_of, scalar, size, vector


def _members(ids: Value, count: Value, like: Value) -> Value:
    """The size of each segment, in a shape that broadcasts against the segments of `like`."""
    sizes = ops.segment_reduce(ops.fill(ops.shape(ids), 1, dtype=INT64), ids, count)
    if like.shape is None:
        return ops.reshape(sizes, vector(ops.shape(sizes), ops.fill(vector(rank_of(like) - 1), 1, dtype=INT64)))
    return ops.expand_dims(sizes, list(range(1, like.rank)))


def _scaled(data: Value, ids: Value, count: Value, by: str) -> Value:
    """Each segment's sum, as it is ("Sum"), over its size ("Mean"), or over the root of that ("SqrtN")."""
    wide = data.astype(dtypes.widened(data.dtype))
    sums = ops.segment_reduce(wide, ids, count)
    return (sums if by == "Sum" else ops.divide(sums, _divisors(ids, count, wide, by))).astype(data.dtype)


def _divisors(ids: Value, count: Value, like: Value, by: str) -> Value:
    sizes = ops.maximum(_members(ids, count, like), 1).astype(like.dtype)
    return ops.sqrt(sizes) if by == "SqrtN" else sizes


def _extreme(data: Value, ids: Value, count: Value, reduction: str) -> Value:
    """Unlike the unsorted ops, these keep infinities, and give 0 for an empty segment."""
    ends = (-float("inf"), float("inf")) if dtypes.kind(data.dtype) == "f" else dtypes.bounds(data.dtype)
    start = ops.fill(vector(count, ops.shape(data)[1:]), ends[reduction == "min"], dtype=data.dtype)
    reduced = ops.scatter_nd(start, ids[:, None], data, reduction=reduction, wrap=False)
    return ops.where(_members(ids, count, data) > 0, reduced, 0)


def _ascending(ids: Value) -> Value:
    merge_shapes(ids.shape, (None,), "the actual and expected shapes of the segment ids")
    steps = vector(0, ids)
    return provided(ids, steps[1:] >= steps[:-1], "segment ids must ascend, from 0 or more")


def _count(ids: Value) -> Value:
    return vector(-1, ids)[-1] + 1


def _sorted(name: str, reduce: Callable[..., Value]) -> None:
    tensorflow.op(f"Segment{name}")(lambda data, ids: reduce(data, _ascending(ids), _count(ids)))


_sorted("Sum", ops.segment_reduce)
_sorted("Prod", partial(ops.segment_reduce, reduction="multiply"))
_sorted("Mean", partial(_scaled, by="Mean"))
_sorted("Max", partial(_extreme, reduction="max"))
_sorted("Min", partial(_extreme, reduction="min"))


def _counted(name: str, reduction: str) -> None:
    @tensorflow.op(f"UnsortedSegment{name}", f"Segment{name}V2", to=ops.segment_reduce)
    def row(data: Value, ids: Value, count: Value) -> Value:
        return ops.segment_reduce(data, ids, count, reduction=reduction)


_counted("Sum", "add")
_counted("Prod", "multiply")
_counted("Max", "max")
_counted("Min", "min")


def _sparse(by: str) -> None:
    name = f"SparseSegment{by}"

    @tensorflow.op(name, f"{name}WithNumSegments", hints=["sparse_gradient"])
    def row(data: Value, indices: Value, ids: Value, count: Value | None = None) -> Value:
        rows = ops.gather(data, indices, wrap=False)
        return _scaled(rows, _ascending(ids), _count(ids) if count is None else count, by)

    @tensorflow.op(f"{name}Grad")
    def gradient(g: Value, indices: Value, ids: Value, count: Value) -> Value:
        wide = g.astype(dtypes.widened(g.dtype))
        shares = wide if by == "Sum" else wide / _divisors(ids, ops.shape(g)[0], wide, by)
        indices = provided(indices, indices >= 0, "an index is negative")
        return ops.segment_reduce(ops.gather(shares, ids, wrap=False), indices, count).astype(g.dtype)

    @tensorflow.op(f"{name}GradV2")
    def gradient_of_used_rows(g: Value, indices: Value, ids: Value, count: Value) -> Values:
        indices = provided(
            indices, (indices >= 0) & (indices < count.astype(indices.dtype)), "an index is out of range"
        )
        used, _, places, _ = ops.unique(indices, sort=True)
        return gradient(g, places, ids, size(used)), used


for _by in ("Sum", "Mean", "SqrtN"):
    _sparse(_by)


@tensorflow.op("Bincount", "DenseBincount")
def bincount(numbers: Value, count: Value, weights: Value, *, binary_output: bool = False, node: SourceNode) -> Value:
    """Numbers of `count` or more are dropped. Empty weights are all 1. DenseBincount counts each row by itself."""
    numbers = provided(numbers.astype(INT64), numbers >= 0, "the numbers to count must not be negative")
    count, total = scalar(count).astype(INT64), size(numbers)
    weights = provided(
        weights,
        ops.equal(size(weights), 0) | ops.equal(size(weights), total),
        "the weights must be empty, or as many as the numbers to count",
    )
    weights = ops.concat(flat(weights), ops.fill(vector(total), 1, dtype=weights.dtype))[:total]
    by_row = node.op == "DenseBincount" and numbers.rank > 1
    check(not by_row or numbers.rank == 2, f"cannot count the rows of {numbers.type}")
    dims = vector(ops.shape(numbers)[0], count) if by_row else vector(count)
    ids = ops.where(numbers < count, numbers + positions(numbers, 0) * count if by_row else numbers, -1)
    bins = ops.segment_reduce(full_like(weights, 1) if binary_output else weights, flat(ids), ops.reduce_prod(dims))
    return ops.reshape(ops.minimum(bins, 1) if binary_output else bins, dims)


@tensorflow.op("HistogramFixedWidth")
def histogram(values: Value, limits: Value, count: Value, *, dtype: DType) -> Value:
    values, count = flat(values).astype(FLOAT64), provided(scalar(count), count > 0, "nbins must be positive")
    low, high = ops.unstack(limits.astype(FLOAT64), count=2)
    values = provided(provided(values, ~ops.is_nan(values), "a value is NaN"), low < high, "the range must ascend")
    bins = count.astype(FLOAT64)
    width = high / bins - low / bins  # rounded as in TensorFlow, which decides the bin of a value on an edge
    ids = ops.minimum((ops.clip(values, low, high) - low) / width, bins - 1).astype(INT64)
    return ops.segment_reduce(ops.fill(ops.shape(ids), 1, dtype=dtype), ids, count)
