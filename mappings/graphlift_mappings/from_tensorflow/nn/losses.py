"""Losses. Each cross entropy also gives its gradient for the logits."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Values, positions, widened


@tensorflow.op("L2Loss")
def l2_loss(x: Value) -> Value:
    wide = widened(x)
    return (ops.reduce_sum(wide * wide) / 2).astype(x.dtype)


@tensorflow.op("SoftmaxCrossEntropyWithLogits")
def cross_entropy(logits: Value, labels: Value) -> Values:
    logs = ops.log_softmax(ops.broadcast(widened(logits), ops.shape(labels), both_ways=True))
    merge_shapes(logs.shape, (None, None), "the actual and expected shapes of the logits")
    results = -ops.reduce_sum(widened(labels) * logs, [-1]), ops.exp(logs) - widened(labels)
    return tuple(result.astype(logits.dtype) for result in results)


@tensorflow.op("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(logits: Value, labels: Value) -> Values:
    logs = ops.log_softmax(widened(ops.ensure_shape(logits, dims=(None, None))))
    labels = ops.ensure_shape(labels, dims=(None,)).astype(dtypes.INT64)
    loss = -ops.gather(logs, labels, axis=1, batch_dims=1, wrap=False)
    gradient = ops.exp(logs) - ops.equal(labels[:, None], positions(logs, -1)).astype(logs.dtype)
    return loss.astype(logits.dtype), gradient.astype(logits.dtype)
