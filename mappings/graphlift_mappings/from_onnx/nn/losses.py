"""Losses."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import onnx
from graphlift.ops.helpers import Values, check, widened


@onnx.op("NegativeLogLikelihoodLoss")
def negative_log_likelihood(
    logs: Value,
    labels: Value,
    weights: Value | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Value:
    check(reduction in ("none", "sum", "mean"), f"reduction must be none, sum or mean, not {reduction!r}")
    labels = labels.astype(dtypes.INT64)
    is_kept = ops.equal(labels, labels) if ignore_index is None else ~ops.equal(labels, ignore_index)
    labels = ops.where(is_kept, labels, 0)
    picked = ops.gather_elements(widened(logs), labels[:, None], axis=1, wrap=False)[:, 0]
    shares = is_kept.astype(picked.dtype)
    if weights is not None:
        shares = ops.where(is_kept, ops.gather(widened(weights), labels, wrap=False), 0)
    losses = ops.where(is_kept, -picked, 0) * shares
    if reduction != "none":
        losses = ops.reduce_sum(losses)
    return (losses / ops.reduce_sum(shares) if reduction == "mean" else losses).astype(logs.dtype)


@onnx.op("SoftmaxCrossEntropyLoss")
def cross_entropy(
    logits: Value,
    labels: Value,
    weights: Value | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Values:
    logs = ops.log_softmax(widened(logits), axis=1)
    loss = negative_log_likelihood(logs, labels, weights, ignore_index=ignore_index, reduction=reduction)
    return loss.astype(logits.dtype), logs.astype(logits.dtype)
