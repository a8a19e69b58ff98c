"""Activations and biases."""

from __future__ import annotations

from collections.abc import Callable

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.mapping import onnx
from graphlift.ops.helpers import Op, check, vector
from graphlift_mappings.from_onnx.math.elementwise import as_float

onnx.same(Relu=ops.relu, Sigmoid=ops.sigmoid, Softplus=ops.softplus, Softsign=ops.softsign)
onnx.same(HardSwish=ops.hard_swish, Mish=ops.mish, BiasAdd=ops.bias_add)
onnx.same(since=7, PRelu=ops.prelu)

onnx.op("LeakyRelu", to=ops.leaky_relu)(lambda x, *, alpha=0.01: ops.leaky_relu(x, alpha=alpha))
onnx.op("Elu", to=ops.elu)(lambda x, *, alpha=1.0: ops.elu(x, alpha=alpha))
onnx.op("Selu", to=ops.selu)(lambda x, *, alpha, gamma: ops.selu(x, alpha=alpha, gamma=gamma))
onnx.op("Celu")(lambda x, *, alpha=1.0: ops.where(x < 0, alpha * ops.expm1(ops.minimum(x, 0) / alpha), x))
onnx.op("HardSigmoid", to=ops.hard_sigmoid)(lambda x, *, alpha, beta: ops.hard_sigmoid(x, alpha=alpha, beta=beta))
onnx.op("ThresholdedRelu")(lambda x, *, alpha=1.0: ops.where(x > alpha, x, 0))
onnx.op("Swish")(lambda x, *, alpha=1.0: x * ops.sigmoid(x if alpha == 1 else alpha * x))

# Experimental ops that ONNX has since removed.
onnx.op("Affine")(lambda x, *, alpha=1.0, beta=0.0: x * alpha + beta)
onnx.op("Scale")(lambda x, *, scale=1.0: x * scale)
onnx.op("ScaledTanh")(lambda x, *, alpha, beta: alpha * ops.tanh(beta * x))
onnx.op("ParametricSoftplus")(lambda x, *, alpha, beta: alpha * ops.softplus(beta * x))


@onnx.op("PRelu", until=6, to=ops.prelu)
def prelu_by_channel(x: Value, slope: Value) -> Value:
    """In the opsets before broadcasting, a vector holds one slope for each channel."""
    return ops.prelu(x, ops.expand_dims(slope, range(1, x.rank - 1)) if slope.rank == 1 and x.rank > 2 else slope)


@onnx.op("Gelu", to=ops.gelu)
def gelu(x: Value, *, approximate: str = "none") -> Value:
    check(approximate in ("none", "tanh"), f"approximate must be none or tanh, not {approximate!r}")
    return ops.gelu(x, approximate=approximate == "tanh")


@onnx.op("Shrink")
def shrink(x: Value, *, bias: float = 0.0, lambd: float = 0.5) -> Value:
    real = as_float(x)
    return ops.where(real < -lambd, real + bias, ops.where(real > lambd, real - bias, 0)).astype(x.dtype)


def _hardmax(x: Value, *, axis: int) -> Value:
    counts = ops.cumsum(ops.fill(ops.shape(x), 1, dtype=dtypes.INT64), axis, exclusive=True)
    return ops.equal(counts, ops.argmax(x, axis, keepdims=True)).astype(x.dtype)


def _normalisation(name: str, function: Callable[..., Value]) -> None:
    to = function if isinstance(function, Op) else None
    onnx.op(name, since=13, to=to)(lambda x, *, axis=-1: function(x, axis=axis))

    @onnx.op(name, until=12, to=to)
    def over_flattened_tail(x: Value, *, axis: int = 1) -> Value:
        """Every axis from `axis` on counts as one."""
        if axis == -1 or (x.shape is not None and all(n == 1 for n in x.shape[normal_axis(axis, x.rank) + 1 :])):
            return function(x, axis=axis)
        dims = ops.shape(x)
        rows = ops.reshape(x, vector(ops.reduce_prod(dims[:axis]), ops.reduce_prod(dims[axis:])))
        return ops.reshape(function(rows, axis=-1), dims)


_normalisation("Softmax", ops.softmax)
_normalisation("LogSoftmax", ops.log_softmax)
_normalisation("Hardmax", _hardmax)
