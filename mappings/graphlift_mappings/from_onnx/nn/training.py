"""The optimisers of ai.onnx.preview.training. Each takes its tensors by role: all the weights, all the gradients…"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT64
from graphlift.mapping import onnx
from graphlift.ops.helpers import Values, check

_DOMAIN = "ai.onnx.preview.training"


def _each_weight(update: Callable[..., Values], tensors: Sequence[Value], roles: int) -> list[Value]:
    count = len(tensors) // roles
    check(count and len(tensors) == count * roles, f"needs {roles} tensors for each weight, not {len(tensors)} in all")
    return [result for role in zip(*(update(*tensors[i::count]) for i in range(count))) for result in role]


@onnx.op("Adagrad", domain=_DOMAIN)
def adagrad(
    rate: Value, step: Value, *tensors: Value, decay_factor: float, epsilon: float, norm_coefficient: float
) -> list[Value]:
    rate = rate / (1 + step.astype(rate.dtype) * decay_factor)

    def update(x: Value, gradient: Value, squares: Value) -> Values:
        gradient = norm_coefficient * x + gradient
        squares = squares + gradient * gradient
        return x - rate.astype(x.dtype) * gradient / (ops.sqrt(squares) + epsilon), squares

    return _each_weight(update, tensors, 3)


@onnx.op("Adam", domain=_DOMAIN)
def adam(
    rate: Value,
    step: Value,
    *tensors: Value,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
) -> list[Value]:
    power = ops.maximum(step, 1).astype(FLOAT64)
    correction = ops.where(step > 0, ops.sqrt(1 - beta**power) / (1 - alpha**power), 1)
    rate = rate * correction.astype(rate.dtype)

    def update(x: Value, gradient: Value, mean: Value, squares: Value) -> Values:
        gradient = norm_coefficient * x + gradient
        mean, squares = alpha * mean + (1 - alpha) * gradient, beta * squares + (1 - beta) * gradient * gradient
        x = x - rate.astype(x.dtype) * mean / (ops.sqrt(squares) + epsilon)
        return (1 - norm_coefficient_post) * x, mean, squares

    return _each_weight(update, tensors, 4)


@onnx.op("Momentum", domain=_DOMAIN)
def momentum(
    rate: Value, step: Value, *tensors: Value, alpha: float, beta: float, mode: str, norm_coefficient: float
) -> list[Value]:
    check(mode in ("standard", "nesterov"), f"mode must be standard or nesterov, not {mode!r}")

    def update(x: Value, gradient: Value, velocity: Value) -> Values:
        gradient = norm_coefficient * x + gradient
        velocity = alpha * velocity + ops.where(step > 0, beta * gradient, gradient)
        return x - rate.astype(x.dtype) * (velocity if mode == "standard" else gradient + alpha * velocity), velocity

    return _each_weight(update, tensors, 3)
