"""Adding a bias along one axis, and measuring one."""

from __future__ import annotations

from graphlift.ir import Type, Value
from graphlift.ir.dtypes import INEXACT, NUMBER
from graphlift.ir.types import merge_dims, normal_axis
from graphlift.ops.array.creation import arange
from graphlift.ops.array.shapes import expand_dims, shape
from graphlift.ops.core.definition import check, composite
from graphlift.ops.math.reductions import reduce_sum, size


def _channel_axis(value: Value, axis: int) -> int:
    check(value.rank >= 2, f"the value must have rank 2 or more, not {value.type}")
    return normal_axis(axis, value.rank)


@composite(same="value bias", kinds=NUMBER, along="axis")
def bias_add(value: Value, bias: Value, *, axis: int = -1) -> Value:
    """`value` plus the vector `bias`, which lies along `axis`."""
    trailing = -axis - 1 if axis < 0 else value.rank - axis - 1
    return value + (expand_dims(bias, list(range(1, trailing + 1))) if trailing else bias)


@bias_add.rule
def _(value: Value, bias: Value, *, axis: int) -> Type:
    check(bias.shape is None or bias.rank == 1, f"the bias must be a vector, not {bias.type}")
    if value.shape is None:
        return value.type
    dims, axis = list(value.shape), _channel_axis(value, axis)
    dims[axis] = merge_dims(dims[axis], bias.shape[0] if bias.shape else None, "the channels and the bias's length")
    return value.type.with_shape(dims)


bias_add.kernel(lambda value, bias, axis: value + bias.reshape(-1, *[1] * (value.ndim - 1 - axis % value.ndim)))


@composite(same="gradient", kinds=NUMBER)
def bias_add_grad(gradient: Value, *, axis: int = -1) -> Value:
    """The gradient of `bias_add`'s bias: `gradient` summed over every axis but `axis`."""
    if gradient.shape is not None:
        kept = _channel_axis(gradient, axis)
        return reduce_sum(gradient, [other for other in range(gradient.rank) if other != kept])
    rank = size(shape(gradient))
    return reduce_sum(gradient, (arange(1, rank, 1) + axis) % rank)


bias_add.gradient(lambda g, y, value, bias, axis: (g, bias_add_grad(g, axis=axis)))


@composite(same="x", kinds=INEXACT, indices="axes")
def bias(x: Value, axes: Value | None = None, *, mean: float = 0.0) -> Value:
    """The sum of `x - mean` over `axes`; by default, over all."""
    return reduce_sum(x - mean, axes)
