"""The greatest and least elements."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Values

tensorflow.op("ArgMax", to=ops.argmax)(lambda x, axis, *, output_type: ops.argmax(x, axis).astype(output_type))
tensorflow.op("ArgMin", to=ops.argmin)(lambda x, axis, *, output_type: ops.argmin(x, axis).astype(output_type))


# Unsorted results may come in any order, so sorted ones will do.
@tensorflow.op("TopKV2", to=ops.top_k, hints=["sorted"])
def top_k(x: Value, k: Value, *, index_type: DType = dtypes.INT32) -> Values:
    values, positions = ops.top_k(x, k)
    return values, positions.astype(index_type)


tensorflow.op("TopK", to=ops.top_k, hints=["sorted"])(lambda x, *, k: top_k(x, k))


@tensorflow.op("NthElement")
def nth_element(x: Value, n: Value, *, reverse: bool = False) -> Value:
    return ops.top_k(x, n + 1, largest=reverse)[0][..., -1]


@tensorflow.op("InTopKV2")
def in_top_k(predictions: Value, targets: Value, k: Value) -> Value:
    """False for a target that is out of range, and for a row that is not all finite."""
    is_target = ops.equal(ops.arange(0, ops.shape(predictions)[1], 1), targets.astype(dtypes.INT64)[:, None])
    score = ops.reduce_sum(ops.where(is_target, predictions, 0), [1], keepdims=True)
    better = ops.reduce_sum((predictions > score).astype(k.dtype), [1])
    is_finite = ops.reduce_min(abs(predictions) < float("inf"), [1])
    return (better < k) & is_finite & ops.reduce_max(is_target, [1])


tensorflow.op("InTopK")(lambda predictions, targets, *, k: in_top_k(predictions, targets, ops.constant(k)))
