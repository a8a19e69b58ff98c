"""Activations. Where ONNX Runtime lacks the float64 kernel, the composite's body is written."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, widened

node = to_onnx.node

to_onnx.same(Sigmoid=ops.sigmoid)
to_onnx.op(ops.softmax, to="Softmax")(lambda x, *, axis: node("Softmax", x, axis=axis))
to_onnx.op(ops.log_softmax, to="LogSoftmax")(lambda x, *, axis: node("LogSoftmax", x, axis=axis))
to_onnx.op(ops.relu, to="Relu")(lambda x: node("Relu", x) if dtypes.kind(x.dtype) == "f" else ops.maximum(x, 0))


def is_single(x: Value) -> bool:
    return dtypes.widened(x.dtype) == dtypes.FLOAT32


def _activation(op: Op[Value], name: str, since: int = 0, overflows: bool = False) -> None:
    """If it `overflows`, ONNX Runtime takes an exponential of float16 inputs in float16."""

    @to_onnx.op(op, to=name)
    def activation(x: Value, **attrs: float) -> Any:
        floats: dict[str, Any] = {name: float(attr) for name, attr in attrs.items()}
        if not (is_single(x) and to_onnx.allows(since)):
            return NotImplemented
        return node(name, widened(x) if overflows else x, since=since, **floats).astype(x.dtype)


_activation(ops.leaky_relu, "LeakyRelu")
_activation(ops.elu, "Elu")
_activation(ops.selu, "Selu")
_activation(ops.softplus, "Softplus", overflows=True)
_activation(ops.softsign, "Softsign")
_activation(ops.hard_sigmoid, "HardSigmoid")
_activation(ops.hard_swish, "HardSwish", since=14)
_activation(ops.mish, "Mish", since=18)


@to_onnx.op(ops.gelu, to="Gelu")
def gelu(x: Value, *, approximate: bool) -> Any:
    if not (is_single(x) and to_onnx.allows(20)):
        return NotImplemented
    return node("Gelu", x, approximate="tanh" if approximate else "none", since=20)


@to_onnx.op(ops.prelu, to="PRelu")
def prelu(x: Value, slope: Value) -> Any:
    """PRelu broadcasts only the slope."""
    fits = x.shape is not None and ops.prelu(x, slope).shape == x.shape
    return node("PRelu", x, slope) if fits and is_single(x) else NotImplemented
