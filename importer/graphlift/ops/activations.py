"""Activation functions."""

from __future__ import annotations

import numpy as np

from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT, INEXACT, REAL
from graphlift.ops.definition import composite
from graphlift.ops.elementwise import exp, log, stop_gradient, unary, where
from graphlift.ops.reductions import reduce_max, reduce_sum

relu = unary("relu", lambda x: np.maximum(x, 0), REAL, lambda g, y, x: where(x > 0, g, 0))
sigmoid = unary("sigmoid", lambda x: 1 / (1 + np.exp(-x)), INEXACT, lambda g, y, x: g * y * (1 - y))


@composite(same="x", kinds=FLOAT)
def softmax(x: Value, *, axis: int = -1) -> Value:
    weights = exp(x - stop_gradient(reduce_max(x, [axis], keepdims=True)))
    return weights / reduce_sum(weights, [axis], keepdims=True)


softmax.gradient(lambda g, y, x, axis: y * (g - reduce_sum(g * y, [axis], keepdims=True)))


@composite(same="x", kinds=FLOAT)
def log_softmax(x: Value, *, axis: int = -1) -> Value:
    shifted = x - stop_gradient(reduce_max(x, [axis], keepdims=True))
    return shifted - log(reduce_sum(exp(shifted), [axis], keepdims=True))
