"""Finding the elements that are set or distinct, and their places in a sorted row."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Values, along_any_axis, check, flat, size

tensorflow.same(Where=ops.nonzero)


def _check_vector(x: Value) -> None:
    check(x.shape is None or x.rank == 1, f"expected a vector, not {x.type}")


@tensorflow.op("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2", to=ops.unique)
def unique(x: Value, axis: Value | None = None, *, out_idx: DType, node: SourceNode) -> Values:
    if axis is None or axis.type.size == 0:
        _check_vector(x)
        axis = ops.constant(0)
    distinct, _, places, counts = along_any_axis(axis, x, lambda along: ops.unique(x, axis=along))
    return (distinct, places.astype(out_idx), counts.astype(out_idx))[: node.outputs]


@tensorflow.op("ListDiff")
def list_difference(x: Value, y: Value, *, out_idx: DType) -> Values:
    _check_vector(x)
    _, first, places, _ = ops.unique(ops.concat(y, x))
    kept = flat(ops.nonzero(ops.gather(first, places[size(y) :], wrap=False) >= size(y)))
    return ops.gather(x, kept, wrap=False), kept.astype(out_idx)


def _bound(name: str, side: str) -> None:
    @tensorflow.op(name, to=ops.searchsorted)
    def row(rows: Value, values: Value, *, out_type: DType) -> Value:
        merge_shapes(rows.shape, (None, None), "the actual and expected shapes of the sorted inputs")
        return ops.searchsorted(rows, values, side=side).astype(out_type)


_bound("LowerBound", "left")
_bound("UpperBound", "right")


@tensorflow.op("Bucketize")
def bucketize(x: Value, *, boundaries: Sequence[float]) -> Value:
    check(list(boundaries) == sorted(boundaries), "the boundaries must ascend")
    dtype = dtypes.FLOAT64 if x.dtype == dtypes.FLOAT64 else dtypes.FLOAT32
    return ops.searchsorted(ops.constant(boundaries, dtype), x.astype(dtype), side="right").astype(dtypes.INT32)
