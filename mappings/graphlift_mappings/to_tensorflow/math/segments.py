"""Reducing the rows that share an id."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import scalar
from graphlift_mappings.to_tensorflow.array.shapes import index

_NAMES = {"add": "Sum", "multiply": "Prod", "max": "Max", "min": "Min"}


@to_tensorflow.op(ops.segment_reduce, to="UnsortedSegmentSum")
def segment_reduce(data: Value, ids: Value, count: Value, *, reduction: str) -> Value:
    wide = data.astype(dtypes.widened(data.dtype)) if reduction in ("add", "multiply") else data
    reduced = to_tensorflow.node(f"UnsortedSegment{_NAMES[reduction]}", wide, index(ids), index(scalar(count)))
    return reduced.astype(data.dtype)
