"""Activations, on their own and fused into other ops, and normalisation."""

from __future__ import annotations

from collections.abc import Callable

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value
from graphlift.mapping import tflite

CLAMPS: dict[str, Callable[[Value], Value]] = {
    "RELU": ops.relu,
    "RELU6": ops.relu6,
    "RELU_N1_TO_1": lambda x: ops.clip(x, -1, 1),
    "RELU_0_TO_1": lambda x: ops.clip(x, 0, 1),
}

tflite.same(RELU=ops.relu, RELU6=ops.relu6, RELU_N1_TO_1=CLAMPS["RELU_N1_TO_1"], RELU_0_TO_1=CLAMPS["RELU_0_TO_1"])
tflite.same(LOGISTIC=ops.sigmoid, TANH=ops.tanh, ELU=ops.elu, HARD_SWISH=ops.hard_swish, PRELU=ops.prelu)
tflite.same(LOG_SOFTMAX=ops.log_softmax)
tflite.op("LEAKY_RELU", to=ops.leaky_relu)(lambda x, *, alpha: ops.leaky_relu(x, alpha=alpha))
tflite.op("GELU", to=ops.gelu)(lambda x, *, approximate: ops.gelu(x, approximate=approximate))
tflite.op("SOFTMAX", to=ops.softmax)(lambda x, *, beta: ops.softmax(x if beta == 1 else x * beta))


def activated(x: Value, activation: str) -> Value:
    """Only a clamp can be fused: LiteRT's kernels disagree on what any other activation would mean."""
    if activation != "NONE" and activation not in CLAMPS:
        raise UnsupportedError(f"the fused activation {activation} is not supported")
    return x if activation == "NONE" else CLAMPS[activation](x)


@tflite.op("L2_NORMALIZATION")
def l2_normalization(x: Value) -> Value:
    return x / ops.maximum(ops.sqrt(ops.reduce_sum(x * x, [-1], keepdims=True)), 1e-6)


@tflite.op("LOCAL_RESPONSE_NORMALIZATION", to=ops.local_response_norm)
def local_response_normalization(x: Value, *, radius: int, bias: float, alpha: float, beta: float) -> Value:
    return ops.local_response_norm(x, size=2 * radius + 1, bias=bias, alpha=alpha, beta=beta, channels_last=True)
