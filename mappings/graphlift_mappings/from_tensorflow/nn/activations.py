"""Activations and biases, and the ops that `tf.gradients` makes for them and for the elementary functions."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import SELU_ALPHA, SELU_GAMMA, check

tensorflow.same(Relu=ops.relu, Relu6=ops.relu6, Sigmoid=ops.sigmoid, Elu=ops.elu, Selu=ops.selu)
tensorflow.same(Softplus=ops.softplus, Softsign=ops.softsign, Softmax=ops.softmax, LogSoftmax=ops.log_softmax)
tensorflow.op("LeakyRelu", to=ops.leaky_relu)(lambda x, *, alpha=0.2: ops.leaky_relu(x, alpha=alpha))


def _channel_axis(data_format: str) -> int:
    check(data_format in ("NHWC", "NCHW"), f"data_format must be NHWC or NCHW, not {data_format!r}")
    return 1 if data_format == "NCHW" else -1


@tensorflow.op("BiasAdd", "BiasAddV1", to=ops.bias_add)
def bias_add(value: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    return ops.bias_add(value, bias, axis=_channel_axis(data_format))


@tensorflow.op("BiasAddGrad", to=ops.bias_add_grad)
def bias_add_grad(gradient: Value, *, data_format: str = "NHWC") -> Value:
    return ops.bias_add_grad(gradient, axis=_channel_axis(data_format))


def _conjugate(x: Value) -> Value:
    return ops.conj(x) if x.dtype.kind == "c" else x


# g is the incoming gradient, x the forward op's input and y its result.
tensorflow.op("ReluGrad")(lambda g, x: ops.where(x > 0, g, 0))
tensorflow.op("Relu6Grad")(lambda g, x: ops.where((x > 0) & (x < 6), g, 0))
tensorflow.op("LeakyReluGrad")(lambda g, x, *, alpha=0.2: ops.where(x > 0, g, g * alpha))
tensorflow.op("EluGrad")(lambda g, y: ops.where(y < 0, g * (y + 1), g))
tensorflow.op("SeluGrad")(lambda g, y: g * ops.where(y < 0, y + SELU_ALPHA * SELU_GAMMA, SELU_GAMMA))
tensorflow.op("SoftplusGrad")(lambda g, x: g * ops.sigmoid(x))
tensorflow.op("SoftsignGrad")(lambda g, x: g / (1 + abs(x)) ** 2)
tensorflow.op("SigmoidGrad")(lambda y, g: g * _conjugate(y * (1 - y)))
tensorflow.op("TanhGrad")(lambda y, g: g * _conjugate(1 - y * y))
tensorflow.op("SqrtGrad")(lambda y, g: g * 0.5 / _conjugate(y))
tensorflow.op("RsqrtGrad")(lambda y, g: g * -0.5 * _conjugate(y * y * y))
tensorflow.op("ReciprocalGrad", "InvGrad")(lambda y, g: -g * _conjugate(y * y))
