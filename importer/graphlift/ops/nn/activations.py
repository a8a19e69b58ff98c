"""Activation functions. Their gradients at kinks are TensorFlow's."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT, INEXACT, REAL
from graphlift.ir.types import normal_axis
from graphlift.ops.core.definition import composite, like_first
from graphlift.ops.math.elementwise import clip, exp, expm1, log, log1p, minimum, stop_gradient, tanh, unary, where
from graphlift.ops.math.reductions import reduce_max, reduce_sum
from graphlift.ops.math.special import BLOCK, blockwise, erf, erf_kernel
from graphlift.ops.math.summation import accurate_sum

SELU_ALPHA, SELU_GAMMA = 1.6732632423543772, 1.0507009873554805


def _relu(x: Array) -> Any:
    return x.clip(0, np.inf) if x.dtype.kind == "f" else np.maximum(x, 0)  # NumPy's clip is the quicker


def sigmoid_into(type: Type) -> Callable[[Array, Array], Array]:
    one = np.ones((), type.dtype)  # quicker than a Python number

    def fill(x: Array, out: Array) -> Any:
        return np.divide(one, np.add(np.exp(np.negative(x, out), out), one, out), out)

    return fill if (type.size or 0) <= BLOCK else partial(blockwise, fill)


def _sigmoid(x: Array) -> Array:
    return sigmoid_into(Type(x.dtype, x.shape))(x, np.empty(x.shape, x.dtype))


relu = unary("relu", _relu, REAL, lambda g, y, x: where(x > 0, g, 0), doc="`maximum(x, 0)`.")
sigmoid = unary("sigmoid", _sigmoid, INEXACT, lambda g, y, x: g * y * (1 - y), doc="`1 / (1 + exp(-x))`.")


@composite(same="x", kinds=REAL, pointwise=True)
def relu6(x: Value) -> Value:
    """`x` limited to [0, 6]. Unlike `clip`, it passes no gradient at the bounds."""
    return clip(x, 0, 6)


relu6.kernel(lambda x: np.clip(x, 0, 6))
relu6.gradient(lambda g, y, x: where((x > 0) & (x < 6), g, 0))


@composite(same="x slope", kinds=REAL, pointwise=True)
def prelu(x: Value, slope: Value) -> Value:
    """`x` where it is positive, and `slope * x` elsewhere."""
    return where(x > 0, x, x * slope)


@composite(same="x", kinds=FLOAT, pointwise=True)
def leaky_relu(x: Value, *, alpha: float) -> Value:
    """`prelu` with one fixed slope."""
    return prelu(x, alpha)


leaky_relu.kernel(lambda x, alpha: np.maximum(x, x * alpha) if 0 < alpha <= 1 else np.where(x > 0, x, x * alpha))


@composite(same="x", kinds=FLOAT, pointwise=True)
def elu(x: Value, *, alpha: float = 1.0) -> Value:
    """`alpha * (exp(x) - 1)` where `x` is negative, and `x` elsewhere."""
    return where(x < 0, alpha * expm1(minimum(x, 0)), x)


@composite(same="x", kinds=FLOAT, pointwise=True)
def selu(x: Value, *, alpha: float = SELU_ALPHA, gamma: float = SELU_GAMMA) -> Value:
    """`elu`, scaled by `gamma`."""
    return gamma * elu(x, alpha=alpha)


@composite(same="x", kinds=FLOAT, pointwise=True)
def softplus(x: Value) -> Value:
    """`log(1 + exp(x))`, without overflow."""
    return relu(x) + log1p(exp(-abs(x)))


softplus.gradient(lambda g, y, x: g * sigmoid(x))


@composite(same="x", kinds=FLOAT, pointwise=True)
def softsign(x: Value) -> Value:
    """`x / (1 + |x|)`."""
    return x / (1 + abs(x))


@composite(same="x", kinds=FLOAT, pointwise=True)
def hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    """`alpha * x + beta`, limited to [0, 1]."""
    return clip(x * alpha + beta, 0, 1)


@composite(same="x", kinds=FLOAT, pointwise=True)
def hard_swish(x: Value) -> Value:
    """`x * relu6(x + 3) / 6`."""
    return x * relu6(x + 3) * (1 / 6)


@composite(same="x", kinds=FLOAT, pointwise=True)
def mish(x: Value) -> Value:
    """`x * tanh(softplus(x))`."""
    return x * tanh(softplus(x))


@composite(same="x", kinds=FLOAT, pointwise=True)
def gelu(x: Value, *, approximate: bool = False) -> Value:
    """`x` times the normal distribution function at `x`; with `approximate`, by the tanh formula."""
    return _gelu(x, approximate, erf, tanh)  # type: ignore[no-any-return]


def _gelu(x: Any, approximate: bool, erf: Any, tanh: Any) -> Any:
    step = tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))) if approximate else erf(x * math.sqrt(0.5))
    step += 1
    step *= x
    step *= 0.5
    return step


@gelu.kernel
def _(x: Array, *, approximate: bool) -> Array:
    return blockwise(lambda part, out: np.copyto(out, _gelu(part, approximate, erf_kernel, np.tanh)), x)


for _op in (relu6, leaky_relu, elu, selu, softplus, softsign, hard_sigmoid, hard_swish, mish, gelu):
    _op.rule(like_first)


def along_axis(x: Value, *, axis: int, **_: Any) -> Type:
    """The rule of an op that works along one axis, and keeps the type."""
    if x.shape is not None:
        normal_axis(axis, x.rank)
    return x.type


@composite(same="x", kinds=FLOAT, along="axis")
def softmax(x: Value, *, axis: int = -1) -> Value:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    weights = exp(x - stop_gradient(reduce_max(x, [axis], keepdims=True)))
    return weights / reduce_sum(weights, [axis], keepdims=True)


@softmax.kernel
def _(x: Array, *, axis: int) -> Array:
    weights: Array = np.exp(x)
    sums = accurate_sum(weights, axis, keepdims=True)
    if not ((sums > 1e-6) & (sums < 1e30)).all():  # finding each row's peak is slow, and seldom needed
        np.exp(x - x.max(axis, keepdims=True, initial=-np.inf), out=weights)
        sums = accurate_sum(weights, axis, keepdims=True)
    weights /= sums
    return weights


softmax.rule(along_axis)
softmax.gradient(lambda g, y, x, axis: y * (g - reduce_sum(g * y, [axis], keepdims=True)))


@composite(same="x", kinds=FLOAT, along="axis")
def log_softmax(x: Value, *, axis: int = -1) -> Value:
    """The logarithm of `softmax`, without underflow."""
    shifted = x - stop_gradient(reduce_max(x, [axis], keepdims=True))
    return shifted - log(reduce_sum(exp(shifted), [axis], keepdims=True))


@log_softmax.kernel
def _(x: Array, *, axis: int) -> Array:
    # The largest element's weight is exactly 1. It is left out of the sum so that the small ones are not rounded away.
    shifted: Array = x - x.max(axis, keepdims=True, initial=-np.inf)
    weights, peaks = np.exp(shifted), shifted == 0
    weights -= peaks
    shifted -= np.log1p(
        accurate_sum(weights, axis, keepdims=True) + (peaks.sum(axis, keepdims=True) - 1).astype(x.dtype)
    )
    return shifted


log_softmax.rule(along_axis)
log_softmax.gradient(lambda g, y, x, axis: g - exp(y) * reduce_sum(g, [axis], keepdims=True))
