"""Normalisation. Narrow floats are computed in float32 whatever `stash_type` asks, and others as they are."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import Value, dtypes
from graphlift.mapping import onnx
from graphlift.mapping.table import SourceNode
from graphlift.ops.helpers import Ints, Values, axes_from, batch_moments, check, flat, length_of, moments, vector


@onnx.op("BatchNormalization", since=14, to=ops.batch_norm)
def batch_norm(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    node: SourceNode,
) -> Values:
    """While training, also the running mean and variance, and before opset 14 those of the batch."""
    if not training_mode:
        check(node.outputs == 1, f"outside training it has 1 output, not {node.outputs}")
        return (ops.batch_norm(x, scale, bias, mean, variance, epsilon=epsilon),)
    current = batch_moments(x.astype(dtypes.widened(x.dtype)), channels_last=False)
    running = [
        (old.astype(new.dtype) * momentum + new * (1 - momentum)).astype(old.dtype)
        for old, new in zip((mean, variance), current)
    ]
    y = ops.batch_norm(x, scale, bias, *current, epsilon=epsilon)
    return (y, *running, *(moment.astype(x.dtype) for moment in current))[: node.outputs]


# Exporters often left `is_test` at its default, so extra outputs are taken to mean training, as they do from opset 7.
@onnx.op("BatchNormalization", until=13, to=ops.batch_norm, hints=["consumed_inputs", "is_test"])
def old_batch_norm(
    x: Value, *parameters: Value, epsilon: float = 1e-5, momentum: float = 0.9, spatial: int = 1, node: SourceNode
) -> Values:
    check(len(parameters) == 4, f"takes 5 inputs, not {len(parameters) + 1}")
    if spatial:
        return batch_norm(x, *parameters, epsilon=epsilon, momentum=momentum, training_mode=node.outputs > 1, node=node)
    # Each element of a sample is a channel of its own.
    rows = ops.reshape(x, vector(length_of(x, 0), ops.reduce_prod(ops.shape(x)[1:])))
    y, *statistics = old_batch_norm(rows, *map(flat, parameters), epsilon=epsilon, momentum=momentum, node=node)
    return ops.reshape(y, ops.shape(x)), *(ops.reshape(numbers, ops.shape(parameters[2])) for numbers in statistics)


@onnx.op("InstanceNormalization", to=ops.instance_norm, hints=["consumed_inputs"])
def instance_norm(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    return ops.instance_norm(x, scale, bias, epsilon=epsilon)


@onnx.op("GroupNormalization", since=21, to=ops.group_norm, hints=["stash_type"])
def group_norm(x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5) -> Value:
    return ops.group_norm(x, scale, bias, groups=num_groups, epsilon=epsilon)


@onnx.op("GroupNormalization", until=20, to=ops.group_norm)
def group_norm_scaled_by_group(x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5) -> Value:
    check(num_groups > 0, f"num_groups must be positive, not {num_groups}")
    dims = vector(num_groups, length_of(x, 1) // num_groups)
    scale, bias = (flat(ops.broadcast(numbers[:, None], dims)) for numbers in (scale, bias))
    return group_norm(x, scale, bias, num_groups=num_groups, epsilon=epsilon)


# ONNX Runtime's optimiser wrote it into the default domain before opset 17 had it.
@onnx.op("LayerNormalization", to=ops.layer_norm)
def layer_norm(
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    node: SourceNode,
) -> Value | Values:
    y = ops.layer_norm(x, scale, bias, axis=axis, epsilon=epsilon)
    if node.outputs == 1:
        return y
    mean, variance = moments(x.astype(dtypes.widened(x.dtype)), axes_from(x, axis))
    stashed = [numbers.astype(to_dtype(stash_type)) for numbers in (mean, ops.rsqrt(variance + epsilon))]
    return (y, *stashed)[: node.outputs]


@onnx.op("RMSNormalization", to=ops.rms_norm, hints=["stash_type"])
def rms_norm(x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5) -> Value:
    x = x.astype(scale.dtype) if scale.dtype.itemsize > x.dtype.itemsize else x
    return ops.rms_norm(x, scale, axis=axis, epsilon=epsilon).astype(scale.dtype)


@onnx.op("LRN", to=ops.local_response_norm)
def local_response_norm(x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Value:
    check(size > 0, f"the size must be above 0, not {size}")
    return ops.local_response_norm(x, size=size, bias=bias, alpha=alpha / size, beta=beta)


onnx.op("LpNormalization", to=ops.lp_normalize)(lambda x, *, axis=-1, p=2: ops.lp_normalize(x, axis=axis, p=p))


@onnx.op("MeanVarianceNormalization", since=9, to=ops.mean_variance_norm)
def mean_variance_norm(x: Value, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9) -> Value:
    return ops.mean_variance_norm(x, axes=axes, epsilon=epsilon)


@onnx.op("MeanVarianceNormalization", until=8, to=ops.mean_variance_norm)
def experimental_mean_variance_norm(x: Value, *, across_channels: int = 0, normalize_variance: int = 1) -> Value:
    axes = (0, 1, 2, 3) if across_channels else (0, 2, 3)
    return ops.mean_variance_norm(x, axes=axes) if normalize_variance else x - ops.reduce_mean(x, axes, keepdims=True)
