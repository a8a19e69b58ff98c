"""Activations and biases."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import SELU_ALPHA, SELU_GAMMA, Op

node = to_tensorflow.node

to_tensorflow.same(Relu=ops.relu, Relu6=ops.relu6, Sigmoid=ops.sigmoid, Softplus=ops.softplus, Softsign=ops.softsign)
to_tensorflow.op(ops.leaky_relu, to="LeakyRelu")(lambda x, *, alpha: node("LeakyRelu", x, alpha=float(alpha)))
to_tensorflow.op(ops.elu, to="Elu")(lambda x, *, alpha: node("Elu", x) if alpha == 1 else NotImplemented)


@to_tensorflow.op(ops.selu, to="Selu")
def selu(x: Value, *, alpha: float, gamma: float) -> Any:
    is_standard = np.array_equal(np.array([alpha, gamma], x.dtype), np.array([SELU_ALPHA, SELU_GAMMA], x.dtype))
    return node("Selu", x) if is_standard else NotImplemented


@to_tensorflow.op(ops.gelu)
def gelu(x: Value, *, approximate: bool) -> Any:
    """In the order of steps that TensorFlow Lite, which has no Erf, recognises."""
    if approximate or x.dtype != np.float32:
        return NotImplemented
    return (x * 0.5) * (ops.erf(x * math.sqrt(0.5)) + 1)


def _is_last(x: Value, axis: int) -> bool:
    return axis == -1 or (x.shape is not None and normal_axis(axis, x.rank) == x.rank - 1)


def _along_last_axis(op: Op[Value], name: str) -> None:
    to_tensorflow.op(op, to=name)(
        lambda *inputs, axis: node(name, *inputs) if _is_last(inputs[0], axis) else NotImplemented
    )


_along_last_axis(ops.softmax, "Softmax")
_along_last_axis(ops.log_softmax, "LogSoftmax")
_along_last_axis(ops.bias_add, "BiasAdd")
_along_last_axis(ops.bias_add_grad, "BiasAddGrad")
