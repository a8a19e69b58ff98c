"""Normalisation. A scale or bias may have another float dtype than the data, whose dtype the result has."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT
from graphlift.ir.types import broadcast_shapes, compatible, merge_shapes, normal_axis
from graphlift.ops.array.creation import arange
from graphlift.ops.array.shapes import expand_dims, reshape, shape, vector
from graphlift.ops.core.definition import check, composite
from graphlift.ops.math.elementwise import absolute, equal, rsqrt, sqrt, where
from graphlift.ops.math.reductions import reduce_mean, reduce_prod, reduce_sum, size
from graphlift.ops.math.summation import accurate_sum, summing_dtype
from graphlift.ops.nn.pooling import sum_pool
from graphlift.ops.nn.windows import Ints, length_of


def axes_from(x: Value, first: int) -> Any:
    """The axes of `x` from `first` to the last. The rank need not be known."""
    if first < 0 or x.shape is not None:
        return list(range(first, 0 if first < 0 else x.rank))
    return arange(first, size(shape(x)), 1)


def moments(x: Value, axes: Any) -> tuple[Value, Value]:
    """The mean and the variance over `axes`, which are kept."""
    mean = reduce_mean(x, axes, keepdims=True)
    centred = x - mean
    return mean, reduce_mean(centred * centred, axes, keepdims=True)


def per_channel(numbers: Value, x: Value, channels_last: bool) -> Value:
    """A vector, in the dtype of `x` and shaped to lie along its channels."""
    numbers = numbers.astype(x.dtype)
    return numbers if channels_last or x.rank <= 2 else expand_dims(numbers, list(range(1, x.rank - 1)))


def _standardized(x: Value, axes: Any, epsilon: float) -> Value:
    mean = reduce_mean(x, axes, keepdims=True)
    return _by_root_mean_square(x - mean, axes, epsilon)


def _by_root_mean_square(x: Value, axes: Any, epsilon: float) -> Value:
    return x * rsqrt(reduce_mean(x * x, axes, keepdims=True) + epsilon)


def scaled_and_shifted(x: Value, scale: Value | None, bias: Value | None = None) -> Value:
    x = x if scale is None else x * scale.astype(x.dtype)
    return x if bias is None else x + bias.astype(x.dtype)


def _channelwise(x: Value, *vectors: Value, channels_last: bool, groups: int = 1, **_: Any) -> Type:
    check(x.shape != (), "the data must have channels")
    dims = x.shape or (None, None)
    channels = dims[-1] if channels_last else (*dims, 1)[1]
    for numbers in vectors:
        merge_shapes(numbers.shape, (channels,), "the actual and expected shapes of a per-channel parameter")
    check(
        groups > 0 and not (isinstance(channels, int) and channels % groups),
        f"the channels of {x.type} cannot be split into {groups} groups",
    )
    return x.type


@composite(same="x", kinds=FLOAT, by_channel=True)
def batch_norm(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    channels_last: bool = False,
) -> Value:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias, with one of each for a channel."""
    factor = scale.astype(x.dtype) * rsqrt(variance.astype(x.dtype) + epsilon)
    mean, factor, bias = (per_channel(numbers, x, channels_last) for numbers in (mean, factor, bias))
    return (x - mean) * factor + bias


batch_norm.rule(_channelwise)


@batch_norm.kernel
def _(x: Array, *vectors: Array, epsilon: float, channels_last: bool) -> Array:
    scale, bias, mean, variance = (v if channels_last else v.reshape(-1, *[1] * (x.ndim - 2)) for v in vectors)
    y: Array = x - mean
    y *= scale / np.sqrt(variance + epsilon)
    y += bias
    return y


def batch_axes(x: Value, channels_last: bool) -> list[int]:
    """Every axis but the channels'."""
    return [axis for axis in range(x.rank) if axis != (x.rank - 1 if channels_last else 1)]


def batch_moments(x: Value, channels_last: bool) -> tuple[Value, Value]:
    """Each channel's mean and variance, as vectors: what `batch_norm` takes while training."""
    mean, variance = moments(x, batch_axes(x, channels_last))
    return reshape(mean, [-1]), reshape(variance, [-1])


@composite(same="x", kinds=FLOAT, by_channel=True)
def instance_norm(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5, channels_last: bool = False) -> Value:
    """Each channel of each sample brought to mean 0 and variance 1, then scaled and shifted."""
    y = _standardized(x, list(range(1, x.rank - 1) if channels_last else range(2, x.rank)), epsilon)
    return scaled_and_shifted(y, per_channel(scale, x, channels_last), per_channel(bias, x, channels_last))


instance_norm.rule(_channelwise)


@composite(same="x", kinds=FLOAT, by_channel=True)
def group_norm(
    x: Value, scale: Value, bias: Value, *, groups: int, epsilon: float = 1e-5, channels_last: bool = False
) -> Value:
    """Each group of channels of each sample brought to mean 0 and variance 1, then scaled and shifted by channel."""
    dims, width = shape(x), length_of(x, -1 if channels_last else 1) // groups
    grouped = vector(dims[:-1], groups, width) if channels_last else vector(dims[:1], groups, width, dims[2:])
    axes = [axis for axis in range(1, x.rank + 1) if axis != (x.rank - 1 if channels_last else 1)]
    y = reshape(_standardized(reshape(x, grouped), axes, epsilon), dims)
    return scaled_and_shifted(y, per_channel(scale, x, channels_last), per_channel(bias, x, channels_last))


group_norm.rule(_channelwise)


@composite(same="x", kinds=FLOAT)
def layer_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, *, axis: int = -1, epsilon: float = 1e-5
) -> Value:
    """`x` brought to mean 0 and variance 1 over `axis` and all later axes, times `scale`, plus `bias`."""
    return scaled_and_shifted(_standardized(x, axes_from(x, axis), epsilon), scale, bias)


@composite(same="x", kinds=FLOAT)
def rms_norm(x: Value, scale: Value | None = None, *, axis: int = -1, epsilon: float = 1e-5) -> Value:
    """`x` divided by its root mean square over `axis` and all later axes, times `scale`."""
    return scaled_and_shifted(_by_root_mean_square(x, axes_from(x, axis), epsilon), scale)


@layer_norm.rule
@rms_norm.rule
def _(x: Value, *parameters: Value | None, axis: int, epsilon: float) -> Type:
    if x.shape is not None:
        normal_axis(axis, x.rank)
    for given in (parameter for parameter in parameters if parameter is not None):
        check(compatible(broadcast_shapes(x.shape, given.shape), x.shape), f"{given.type} is larger than {x.type}")
    return x.type


_EINSUM_LANES = 8  # partial sums that NumPy keeps side by side, at the least


@rms_norm.kernel
def _rms_norm(x: Array, scale: Array | None, *, axis: int, epsilon: float, out: Array | None = None) -> Array:
    axis %= x.ndim
    rows = x.reshape(*x.shape[:axis], np.prod(x.shape[axis:]))
    is_long = summing_dtype(x.dtype, rows.shape[-1] // _EINSUM_LANES) != x.dtype
    squares = accurate_sum(rows * rows, -1) if is_long else np.einsum("...i,...i->...", rows, rows)
    squares = squares.reshape(x.shape[:axis] + (1,) * (x.ndim - axis))
    y: Array = np.multiply(x, 1 / np.sqrt(squares / rows.shape[-1] + epsilon), out=out)
    return y if scale is None else np.multiply(y, scale, out=y)


@layer_norm.kernel
def _(x: Array, scale: Array | None, bias: Array | None, *, axis: int, epsilon: float) -> Array:
    sums = accurate_sum(x, tuple(range(axis % x.ndim, x.ndim)), keepdims=True)
    centred = x - sums / (x.size // sums.size) if x.size else x.copy()
    y = _rms_norm(centred, scale, axis=axis, epsilon=epsilon, out=centred)
    return y if bias is None else np.add(y, bias, out=y)


@composite(same="x", kinds=FLOAT, slides=True)
def local_response_norm(
    x: Value, *, size: int, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5, channels_last: bool = False
) -> Value:
    """x / (bias + alpha * s) ** beta, where s sums the squares of `size` channels around each one."""
    return x / (bias + alpha * channel_sums(x * x, size, channels_last)) ** beta


def channel_sums(x: Value, size: int, channels_last: bool) -> Value:
    """Each element replaced by the sum over the `size` channels around it."""
    dims = shape(x)
    rows = vector(reduce_prod(dims[:-1]), dims[-1:], 1) if channels_last else vector(dims[:2], reduce_prod(dims[2:]))
    return reshape(sum_pool(reshape(x, rows), size=[size], padding="same", channels_last=True), dims)


local_response_norm.rule(_channelwise)


@composite(same="x", kinds=FLOAT, along="axis")
def lp_normalize(x: Value, *, axis: int = -1, p: int = 2) -> Value:
    """`x` divided by its 1-norm or 2-norm along `axis`, and 0 where that is 0."""
    check(p in (1, 2), f"p must be 1 or 2, not {p}")
    sums = reduce_sum(absolute(x) if p == 1 else x * x, [axis], keepdims=True)
    divisor = where(equal(sums, 0), np.inf, sums)
    return x / (divisor if p == 1 else sqrt(divisor))


@composite(same="x", kinds=FLOAT, along="axes")
def mean_variance_norm(x: Value, *, axes: Ints, epsilon: float = 1e-9) -> Value:
    """(x - mean) / (standard deviation + epsilon), both taken over `axes`."""
    mean, variance = moments(x, axes)
    return (x - mean) / (sqrt(variance) + epsilon)
