"""Activations: by name in a layer's config, as layers of their own, and as operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall, Masked, UnknownFunctionError
from graphlift.ir import Value, dtypes
from graphlift.mapping import keras
from graphlift.ops.helpers import positions
from graphlift_mappings.from_keras.common import as_float, axes_of, operation, tf_function

Activation = Callable[[Value], Value]
ZEROS_UNDER_A_MASK = (3, 10)  # from this release, a softmax gives 0 for masked places even if all are masked
HARD_SIGMOID_SLOPES = {2: 0.2, 3: 1 / 6}  # by the version of Keras


def relu(x: Value, negative_slope: float = 0.0, max_value: float | None = None, threshold: float = 0.0) -> Value:
    if negative_slope and max_value is None and not threshold:
        return ops.leaky_relu(x, alpha=negative_slope)
    if threshold:
        y = ops.where(x > threshold, x, 0)
        y = y if max_value is None else ops.clip(y, 0, max_value)
    elif max_value is None:
        y = ops.relu(x)
    else:
        y = ops.relu6(x) if max_value == 6 else ops.clip(x, 0, max_value)
    return y - negative_slope * ops.relu(threshold - x) if negative_slope else y


def softmax(x: Value, axis: Any = -1) -> Value:
    axes = [axis] if isinstance(axis, int) else axes_of(x, axis)
    if len(axes) == 1:
        return ops.softmax(x, axis=axes[0])
    exponentials = ops.exp(x - ops.reduce_max(x, axes, keepdims=True))
    return exponentials / ops.reduce_sum(exponentials, axes, keepdims=True)


def log_softmax(x: Value, axis: Any = -1) -> Value:
    if isinstance(axis, int):
        return ops.log_softmax(x, axis=axis)
    return x - ops.reduce_log_sum_exp(x, axes_of(x, axis), keepdims=True)


def glu(x: Value, axis: int = -1) -> Value:
    values, gates = ops.split(x, [x.length(axis) // 2] * 2, axis=axis)
    return values * ops.sigmoid(gates)


def sparsemax(x: Value, axis: int = -1) -> Value:
    descending = ops.top_k(x, x.length(axis), axis=axis)[0]
    counts = positions(x, axis % x.rank).astype(x.dtype) + 1
    return ops.relu(x - ops.reduce_max((ops.cumsum(descending, axis) - 1) / counts, [axis], keepdims=True))


def silu(x: Value) -> Value:
    return x * ops.sigmoid(x)


# By the class of Keras 3's operation. In snake case, each is also the name of an activation.
_FUNCTIONS: dict[str, Any] = {
    "Celu": lambda x, alpha=1.0: ops.relu(x) + alpha * ops.expm1(ops.minimum(x, 0) / alpha),
    "Elu": lambda x, alpha=1.0: ops.elu(x, alpha=alpha),
    "Glu": glu,
    "HardShrink": lambda x, threshold=0.5: ops.where(abs(x) > threshold, x, 0),
    "HardSigmoid": lambda x: ops.hard_sigmoid(x, alpha=HARD_SIGMOID_SLOPES[3]),
    "HardSilu": lambda x: ops.hard_swish(x),
    "HardTanh": lambda x: ops.clip(x, -1, 1),
    "LeakyRelu": lambda x, negative_slope=0.2: ops.leaky_relu(x, alpha=negative_slope),
    "LogSigmoid": lambda x: -ops.softplus(-x),
    "LogSoftmax": log_softmax,
    "Relu": lambda x: ops.relu(x),
    "Relu6": lambda x: ops.relu6(x),
    "Selu": lambda x: ops.selu(x),
    "Sigmoid": lambda x: ops.sigmoid(as_float(x)),
    "Silu": silu,
    "SoftShrink": lambda x, threshold=0.5: x - ops.clip(x, -threshold, threshold),
    "Softmax": softmax,
    "Softplus": lambda x: ops.softplus(x),
    "Softsign": lambda x: ops.softsign(x),
    "SparsePlus": lambda x: ops.where(x <= -1, 0, ops.where(x < 1, (x + 1) * (x + 1) / 4, x)),
    "SparseSigmoid": lambda x: ops.hard_sigmoid(x, alpha=0.5),
    "Sparsemax": sparsemax,
    "Squareplus": lambda x, b=4: (x + ops.sqrt(x * x + b)) / 2,
    "TanhShrink": lambda x: x - ops.tanh(x),
}
_BY_NAME: dict[str, Callable[..., Value]] = {name.lower(): function for name, function in _FUNCTIONS.items()} | {
    "exponential": ops.exp,
    "gelu": ops.gelu,
    "hardswish": ops.hard_swish,
    "linear": lambda x: x,
    "mish": ops.mish,
    "swish": silu,
    "tanh": ops.tanh,
}

for _name, _function in _FUNCTIONS.items():
    operation(_name)(_function)
operation("ReLU")(relu)
operation("Gelu", to=ops.gelu)(lambda x, approximate=True: ops.gelu(x, approximate=approximate))
operation("Threshold")(lambda x, threshold, default_value: ops.where(x > threshold, x, default_value))

for _name in ("Elu", "Relu", "Relu6", "Selu", "Softsign"):
    tf_function(f"nn.{_name.lower()}")(_FUNCTIONS[_name])
tf_function("math.sigmoid", to=ops.sigmoid)(_FUNCTIONS["Sigmoid"])
tf_function("math.softplus", to=ops.softplus)(_FUNCTIONS["Softplus"])
tf_function("math.log_sigmoid")(_FUNCTIONS["LogSigmoid"])
tf_function("nn.silu")(lambda x, beta=1.0: silu(x) if beta == 1 else x * ops.sigmoid(beta * x))
tf_function("nn.gelu", to=ops.gelu)(lambda x, approximate=False: ops.gelu(x, approximate=approximate))
tf_function("nn.leaky_relu", to=ops.leaky_relu)(lambda x, alpha=0.2: ops.leaky_relu(x, alpha=alpha))
tf_function("nn.softmax", "compat.v1.math.softmax")(lambda x, axis=None: softmax(x, -1 if axis is None else axis))
tf_function("nn.log_softmax")(lambda x, axis=None: log_softmax(x, -1 if axis is None else axis))


def activation_name(config: Any) -> str | None:
    """The name of a built-in activation, in lower case and without underscores. Otherwise None."""
    if isinstance(config, dict) and config.get("class_name") == "function":
        is_own = str(config.get("module")).startswith(("keras.", "tf_keras.", "tensorflow."))
        return activation_name(config["config"]) if is_own else None
    name = str(config or "linear").removesuffix("_v2").replace("_", "").lower()
    return name if name in _BY_NAME else None


def activation_of(config: Any, layer: LayerCall) -> Activation:
    """The function that a config names: a built-in one, a layer, or one that has a row under its own name."""
    if (name := activation_name(config)) == "hardsigmoid":
        return lambda x: ops.hard_sigmoid(x, alpha=HARD_SIGMOID_SLOPES[layer.version])
    if name:
        return _BY_NAME[name]
    if isinstance(config, dict) and config.get("class_name") != "function":
        return lambda x: layer.call_config(config, x)
    name = str(config["config"] if isinstance(config, dict) else config)
    if row := keras.find(name) or keras.find(name.rpartition(">")[2]):
        return row.function
    raise UnknownFunctionError(
        f"the activation {name!r:.60} is not one of Keras's own. Give it a row in a file for --plugin: "
        f"@keras.op({name!r:.60}) on a function of x (see docs/keras.md)"
    )


@keras.op("Activation")
def activation_layer(x: Value, *, activation: Any, layer: LayerCall) -> Masked:
    return layer.masked(activation_of(activation, layer)(x))


@keras.op("ReLU", to=ops.relu)
def relu_layer(
    x: Value, *, max_value: float | None = None, negative_slope: float = 0.0, threshold: float = 0.0, layer: LayerCall
) -> Masked:
    return layer.masked(relu(x, negative_slope, max_value, threshold))


@keras.op("LeakyReLU", to=ops.leaky_relu)
def leaky_relu(x: Value, *, alpha: float | None = None, negative_slope: float = 0.3, layer: LayerCall) -> Masked:
    return layer.masked(ops.leaky_relu(x, alpha=float(negative_slope if alpha is None else alpha)))


@keras.op("ELU", to=ops.elu)
def elu(x: Value, *, alpha: float = 1.0, layer: LayerCall) -> Masked:
    return layer.masked(ops.elu(x, alpha=float(alpha)))


@keras.op("ThresholdedReLU")
def thresholded_relu(x: Value, *, theta: float = 1.0, layer: LayerCall) -> Masked:
    return layer.masked(ops.where(x > float(theta), x, 0))


@keras.op("PReLU", to=ops.prelu)
def prelu(x: Value, *, shared_axes: Any = None, layer: LayerCall) -> Masked:
    shared = axes_of(x, shared_axes or [])
    dims = [1 if axis in shared else x.dims[axis] for axis in range(1, x.rank)]
    return layer.masked(ops.prelu(x, layer.weight("alpha", dims)))


def very_negative(x: Value) -> float:
    """What Keras puts in the place of a masked logit."""
    return -30000.0 if x.dtype == "float16" else -1e9


@keras.op("Softmax", to=ops.softmax)
def softmax_layer(x: Value, *, axis: Any = -1, robust_masking: bool = False, layer: LayerCall) -> Masked:
    if (mask := layer.mask) is None:
        return Masked(softmax(x, axis))
    is_exact = layer.release >= ZEROS_UNDER_A_MASK
    if not (is_exact or robust_masking):
        return layer.masked(softmax(x + (1 - mask.astype(x.dtype)) * very_negative(x), axis))
    allowed = mask if mask.dtype == dtypes.BOOL else mask.astype(dtypes.FLOAT32) > 0.5
    y = softmax(ops.where(allowed, x, very_negative(x)), axis)
    return layer.masked(ops.where(allowed, y, 0) if is_exact else y)
