"""Reducing the rows that share an id."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT32, INT64
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import rank_of, vector
from graphlift_mappings.to_tflite.array.integers import clamped, int32_vector, one_int32

_NAMES = {"add": "SUM", "multiply": "PROD", "max": "MAX", "min": "MIN"}


@to_tflite.op(ops.segment_reduce, to="UNSORTED_SEGMENT_SUM")
def segment_reduce(data: Value, ids: Value, count: Value, *, reduction: str) -> Value:
    dtype, rest = data.dtype, ops.shape(data)[rank_of(ids) :]
    if data.type.size == 0:
        start = {"add": 0, "multiply": 1}.get(reduction, dtypes.bounds(dtype)[reduction == "min"])
        return ops.fill(vector(count, rest), start, dtype=dtype)
    if ids.shape == ():
        return ops.segment_reduce(data[None], ids[None], count, reduction=reduction)
    if dtype.itemsize < 4:
        wide = ops.segment_reduce(
            data.astype(FLOAT32 if dtypes.kind(dtype) == "f" else INT32), ids, count, reduction=reduction
        )
        return (ops.clip(wide, *dtypes.bounds(dtype)) if reduction in ("max", "min") else wide).astype(dtype)
    if dtype == INT64 and reduction == "add":  # what has a negative id goes to a further row
        rows, sizes = ops.maximum(clamped(ids), -1)[..., None] + 1, int32_vector(vector(vector(count) + 1, rest))
        like = ops.fill(sizes, 0, dtype=dtype).type
        return to_tflite.node("SCATTER_ND", rows, data, sizes, like=like)[1:]
    if dtype == INT64 and reduction in ("max", "min"):
        return _by_words(data, ids, count, reduction)
    return to_tflite.node(f"UNSORTED_SEGMENT_{_NAMES[reduction]}", data, clamped(ids), one_int32(count))


def _by_words(data: Value, ids: Value, count: Value, reduction: str) -> Value:
    """The extreme of the high words, and then that of the low words among the elements that have it."""
    words, sign = ops.bitcast(data, dtype=INT32), np.int32(-(2**31))
    low, high = words[..., 0] ^ sign, words[..., 1]  # with its top bit flipped, a low word compares as a signed one
    best = ops.segment_reduce(high, ids, count, reduction=reduction)
    has_best = ops.equal(high, ops.gather(best, ops.maximum(clamped(ids), 0), wrap=False))
    low = ops.where(has_best, low, dtypes.bounds(INT32)[reduction == "min"])
    lowest = ops.segment_reduce(low, ids, count, reduction=reduction) ^ sign
    return ops.bitcast(ops.stack(lowest, best, axis=-1), dtype=INT64)
