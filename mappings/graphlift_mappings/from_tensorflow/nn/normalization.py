"""Batch norm, local response norm, and their gradients."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import tensorflow
from graphlift.mapping.table import SourceNode
from graphlift.ops.helpers import Values, batch_axes, batch_moments, channel_sums, per_channel
from graphlift_mappings.from_tensorflow.nn.convolution import is_channels_last


@tensorflow.op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", to=ops.batch_norm)
def fused_batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
    node: SourceNode,
) -> Values:
    """The result, the running mean and variance, those that were used, and in V3 a scratch space that holds nothing."""
    last = is_channels_last(data_format)
    running = used = (mean, variance)
    if is_training:
        used = batch_moments(x.astype(scale.dtype), last)
        count = ops.reduce_prod(ops.gather(ops.shape(x), batch_axes(x, last))).astype(scale.dtype)
        running = (used[0], used[1] * (count / ops.maximum(count - 1, 1)))
        if (factor := exponential_avg_factor) != 1:
            running = ((1 - factor) * mean + factor * running[0], (1 - factor) * variance + factor * running[1])
    y = ops.batch_norm(x, scale, offset, *used, epsilon=epsilon, channels_last=last)
    return (y, *running, *used, ops.constant(0, scale.dtype))[: node.outputs]


@tensorflow.op("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def fused_batch_norm_gradient(
    g: Value,
    x: Value,
    scale: Value,
    mean: Value,
    variance: Value,
    _scratch: Value | None = None,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> Values:
    last, dtype = is_channels_last(data_format), x.dtype
    g, x, axes = g.astype(scale.dtype), x.astype(scale.dtype), batch_axes(x, last)
    factor = per_channel(ops.rsqrt(variance + epsilon), x, last)
    normal = (x - per_channel(mean, x, last)) * factor
    to_normal = g
    if is_training:  # the mean and the variance move with x
        slope = ops.reduce_mean(g * normal, axes, keepdims=True)
        to_normal = g - ops.reduce_mean(g, axes, keepdims=True) - normal * slope
    to_x, nothing = to_normal * (per_channel(scale, x, last) * factor), ops.constant([], scale.dtype)
    return to_x.astype(dtype), ops.reduce_sum(g * normal, axes), ops.reduce_sum(g, axes), nothing, nothing


@tensorflow.op("BatchNormWithGlobalNormalization", to=ops.batch_norm)
def global_batch_norm(
    x: Value,
    mean: Value,
    variance: Value,
    offset: Value,
    scale: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    scale = scale if scale_after_normalization else ops.fill(ops.shape(mean), 1, dtype=x.dtype)
    return ops.batch_norm(x, scale, offset, mean, variance, epsilon=variance_epsilon, channels_last=True)


@tensorflow.op("LRN", to=ops.local_response_norm)
def local_response_norm(x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Value:
    return ops.local_response_norm(x, size=2 * depth_radius + 1, bias=bias, alpha=alpha, beta=beta, channels_last=True)


@tensorflow.op("LRNGrad")
def local_response_norm_gradient(
    g: Value, x: Value, y: Value, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Value:
    size, dtype = 2 * depth_radius + 1, x.dtype
    g, x, y = (value.astype(dtypes.widened(dtype)) for value in (g, x, y))
    base = bias + alpha * channel_sums(x * x, size, channels_last=True)
    through_neighbours = 2 * alpha * beta * x * channel_sums(g * y / base, size, channels_last=True)
    return (g / base**beta - through_neighbours).astype(dtype)
