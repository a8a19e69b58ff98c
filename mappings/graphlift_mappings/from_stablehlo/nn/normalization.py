"""Batch normalisation, which JAX spells out but other writers of StableHLO do not."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Values, batch_moments, move_axis


@stablehlo.op("batch_norm_inference", to=ops.batch_norm)
def inference(
    x: Value, scale: Value, offset: Value, mean: Value, variance: Value, *, epsilon: float, feature_index: int
) -> Value:
    last = move_axis(x, feature_index, -1)
    y = ops.batch_norm(last, scale, offset, mean, variance, epsilon=epsilon, channels_last=True)
    return move_axis(y, -1, feature_index)


@stablehlo.op("batch_norm_training")
def training(x: Value, scale: Value, offset: Value, *, epsilon: float, feature_index: int) -> Values:
    mean, variance = batch_moments(move_axis(x, feature_index, -1), channels_last=True)
    return inference(x, scale, offset, mean, variance, epsilon=epsilon, feature_index=feature_index), mean, variance
