"""Normalisation. Under mixed precision these layers compute in float32, and round their result."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.keras.calls import LayerCall, Masked
from graphlift.ir import Value, dtypes
from graphlift.mapping import keras
from graphlift.ops.helpers import check, moments, move_axis, widened
from graphlift_mappings.from_keras.common import (
    EPSILON,
    along,
    as_float,
    as_tensor,
    axes_of,
    operation,
    tf_function,
)

_TRAINING = ["momentum", "synchronized", "renorm", "renorm_clipping", "renorm_momentum", "fused", "virtual_batch_size"]


def _affine(x: Value, axes: list[int], scale: Value | None, offset: Value | None) -> Value:
    x = x if scale is None else x * along(scale, x, axes)
    return x if offset is None else x + along(offset, x, axes)


def _parameters(layer: LayerCall, x: Value, axes: list[int], scale: bool, center: bool) -> tuple[Value, Value]:
    """Gamma and beta, or what stands for a missing one."""
    dims = [x.length(axis) for axis in axes]
    gamma = layer.weight("gamma", dtype=x.dtype) if scale else ops.fill(dims, 1, dtype=x.dtype)
    return gamma, layer.weight("beta", dtype=x.dtype) if center else ops.fill(dims, 0, dtype=x.dtype)


def _batch_norm(x: Value, axes: list[int], numbers: list[Value], epsilon: float) -> Value:
    """`numbers` are the scale, the offset, the mean and the variance."""
    if axes in ([1], [x.rank - 1]):
        return ops.batch_norm(x, *numbers, epsilon=epsilon, channels_last=axes == [x.rank - 1])
    scale, offset, mean, variance = (along(vector, x, axes) for vector in numbers)
    return (x - mean) * (scale * ops.rsqrt(variance + epsilon)) + offset


@keras.op("BatchNormalization", "BatchNormalizationV1", "SyncBatchNormalization", to=ops.batch_norm, hints=_TRAINING)
def batch_normalization(
    x: Value, *, axis: Any = -1, epsilon: float = 1e-3, center: bool = True, scale: bool = True, layer: LayerCall
) -> Masked:
    x, axes = widened(x.astype(layer.dtype) if layer.version == 2 else as_float(x)), sorted(axes_of(x, axis))
    if layer.is_training and layer.is_trainable:  # as in pix2pix, which normalises by the batch at hand
        if layer.mask is not None or layer.has_weight("renorm_mean"):
            layer.refuse_training()
        others = [other for other in range(x.rank) if other not in axes]
        statistics = [ops.squeeze(moment, others) for moment in moments(x, others)]
    else:
        statistics = [layer.weight(name, dtype=x.dtype) for name in ("moving_mean", "moving_variance")]
    y = _batch_norm(x, axes, [*_parameters(layer, x, axes, scale, center), *statistics], float(epsilon))
    return layer.masked(y.astype(layer.dtype))


@operation("BatchNorm", to=ops.batch_norm)
def batch_norm_operation(
    x: Value, mean: Any, variance: Any, offset: Any = None, scale: Any = None, *, axis: int, epsilon: float = 1e-3
) -> Value:
    given = 1 if scale is None else scale, 0 if offset is None else offset, mean, variance
    numbers = [ops.broadcast(as_tensor(vector, x.dtype), [x.length(axis)]) for vector in given]
    return _batch_norm(x, axes_of(x, axis), numbers, epsilon)


@operation("LayerNorm", to=ops.layer_norm)
def layer_norm(
    x: Value,
    gamma: Any = None,
    beta: Any = None,
    *,
    axis: Any = -1,
    epsilon: float | None = None,
    rms_scaling: bool = False,
) -> Value:
    wide, axes, epsilon = widened(x), sorted(axes_of(x, axis)), EPSILON if epsilon is None else float(epsilon)
    scale, offset = (None if given is None else as_tensor(given, wide.dtype) for given in (gamma, beta))
    if axes == list(range(x.rank - len(axes), x.rank)) and not rms_scaling:
        return ops.layer_norm(wide, scale, offset, axis=-len(axes), epsilon=epsilon).astype(x.dtype)
    mean, variance = moments(wide, axes)
    if rms_scaling:  # which, despite its name, divides by the standard deviation
        return _affine(wide * ops.rsqrt(variance + epsilon), axes, scale, None).astype(x.dtype)
    return _affine((wide - mean) * ops.rsqrt(variance + epsilon), axes, scale, offset).astype(x.dtype)


@keras.op("LayerNormalization", to=ops.layer_norm)
def layer_normalization(
    x: Value, *, axis: Any, epsilon: float, center: bool, scale: bool, rms_scaling: bool = False, layer: LayerCall
) -> Masked:
    x = x.astype(layer.dtype) if layer.version == 2 else as_float(x)
    dims, wide = [x.dims[at] for at in sorted(axes_of(x, axis))], dtypes.widened(x.dtype)
    gamma = layer.weight("gamma", dims, wide) if scale or rms_scaling else None
    beta = layer.weight("beta", dims, wide) if center and not rms_scaling else None
    y = layer_norm(x, gamma, beta, axis=axis, epsilon=epsilon, rms_scaling=rms_scaling)
    return layer.masked(y.astype(layer.dtype))


@operation("RMSNorm", to=ops.rms_norm)
def rms_norm(x: Value, scale: Any = None, *, axis: Any = -1, epsilon: float | None = None) -> Value:
    wide, axes, epsilon = widened(x), sorted(axes_of(x, axis)), EPSILON if epsilon is None else float(epsilon)
    scale = None if scale is None else as_tensor(scale, wide.dtype)
    if axes == list(range(x.rank - len(axes), x.rank)):
        return ops.rms_norm(wide, scale, axis=-len(axes), epsilon=epsilon).astype(x.dtype)
    y = wide * ops.rsqrt(ops.reduce_mean(wide * wide, axes, keepdims=True) + epsilon)
    return (y if scale is None else y * scale).astype(x.dtype)


@keras.op("RMSNormalization", to=ops.rms_norm)
def rms_normalization(x: Value, *, axis: Any = -1, epsilon: float = 1e-6, layer: LayerCall) -> Value:
    return rms_norm(x.astype(layer.dtype), layer.weight("scale"), axis=axis, epsilon=epsilon)


@keras.op("GroupNormalization", to=ops.group_norm)
def group_normalization(
    x: Value, *, groups: int, axis: int, epsilon: float, center: bool, scale: bool, layer: LayerCall
) -> Masked:
    if layer.version == 2 and layer.mask is not None:
        raise UnsupportedError("group normalisation under a mask is not supported")
    (axis,), x = axes_of(x, axis), widened(x.astype(layer.dtype) if layer.version == 2 else as_float(x))
    attrs = {"groups": x.length(axis) if groups == -1 else groups, "epsilon": float(epsilon)}
    parameters = _parameters(layer, x, [axis], scale, center)
    if axis in (1, x.rank - 1):
        y = ops.group_norm(x, *parameters, channels_last=axis > 1, **attrs)
    else:
        y = move_axis(ops.group_norm(move_axis(x, axis, 1), *parameters, **attrs), 1, axis)
    return layer.masked(y.astype(layer.dtype))


@tf_function("math.l2_normalize")
def l2_normalize(x: Value, axis: Any = None, epsilon: float = 1e-12) -> Value:
    """`epsilon` is the least sum of squares."""
    wide = widened(x)
    total = ops.reduce_sum(wide * wide, axes_of(x, axis), keepdims=True)
    return (wide * ops.rsqrt(ops.maximum(total, epsilon))).astype(x.dtype)


@operation("Normalize")
def normalize(x: Value, *, axis: Any = -1, order: int = 2, epsilon: float | None = None) -> Value:
    x, least = as_float(x), EPSILON if epsilon is None else epsilon
    check(order in (1, 2), f"the order must be 1 or 2, not {order}")
    if order == 2:
        return l2_normalize(x, axis, least * least)
    return x / ops.maximum(ops.reduce_sum(abs(x), axes_of(x, axis), keepdims=True), least)


@keras.op("UnitNormalization")
def unit_normalization(x: Value, *, axis: Any = -1, layer: LayerCall) -> Masked:
    return layer.masked(l2_normalize(x.astype(layer.dtype), axis, 1e-12 if layer.version == 2 else 1e-24))


@operation("Moments", hints=["synchronized"])
@tf_function("nn.moments")
def mean_and_variance(x: Value, axes: Any, keepdims: bool = False) -> list[Value]:
    found = moments(widened(x), axes := axes_of(x, axes))
    return [(moment if keepdims else ops.squeeze(moment, axes)).astype(x.dtype) for moment in found]


@keras.op("Normalization")
def normalization(
    x: Value, *, axis: Any = -1, mean: Any = None, variance: Any = None, invert: bool = False, layer: LayerCall
) -> Masked:
    x, axes = x.astype(layer.dtype), sorted(axes_of(x, [] if axis is None else axis))

    def statistic(name: str, given: Any) -> Value:
        numbers = layer.weight(name) if mean is None else as_tensor(given, layer.dtype)
        return along(ops.broadcast(numbers, [x.length(at) for at in axes], both_ways=True), x, axes)

    centre, spread = statistic("mean", mean), ops.maximum(ops.sqrt(statistic("variance", variance)), EPSILON)
    y = centre + x * spread if invert else (x - centre) / spread
    return layer.masked(y) if layer.version == 3 else Masked(y)


@keras.op("Rescaling")
def rescaling(x: Value, *, scale: Any, offset: Any = 0.0, layer: LayerCall) -> Masked:
    y = x.astype(layer.dtype) * as_tensor(scale, layer.dtype)
    y = y if isinstance(offset, int | float) and offset == 0 else y + as_tensor(offset, layer.dtype)
    return layer.masked(y) if layer.version == 3 else Masked(y)
