"""Layers that do nothing outside training, and Masking."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall, Masked
from graphlift.ir import Value
from graphlift.mapping import keras
from graphlift.ops.helpers import check
from graphlift_mappings.from_keras.common import in_each_rank, tf_function


@keras.op("Dropout", to=ops.dropout)
def dropout(x: Value, *, rate: float, noise_shape: Any = None, layer: LayerCall) -> Masked:
    if layer.is_training and rate and noise_shape is None:  # Monte Carlo dropout
        return layer.masked(ops.dropout(x, float(rate), True)[0])
    return noise(x, rate=rate, layer=layer)


@keras.op(
    "AlphaDropout",
    "GaussianDropout",
    "GaussianNoise",
    *in_each_rank("SpatialDropout{}D"),
    hints=["noise_shape", "data_format"],
)
def noise(x: Value, *, rate: float = 0, stddev: float = 0, layer: LayerCall) -> Masked:
    if rate or stddev:
        layer.refuse_training()
    return layer.masked(x)


@keras.op("StochasticDepth")
def stochastic_depth(x: Value, *, drop_path_rate: float, layer: LayerCall) -> Value:
    """ConvNeXt's."""
    return noise(x, rate=drop_path_rate, layer=layer).value


@keras.op("ActivityRegularization", hints=["l1", "l2"])
def regularization(x: Value, *, layer: LayerCall) -> Masked:
    return layer.masked(x)


@keras.op("Identity")
def identity(x: Any, *, layer: LayerCall) -> Any:
    return layer.masked(x) if isinstance(x, Value) else x


@keras.op("Masking")
def masking(x: Value, *, mask_value: float = 0.0) -> Masked:
    counts = ops.reduce_max(~ops.equal(x, mask_value), [-1], keepdims=True)
    return Masked(ops.where(counts, x, 0), ops.squeeze(counts, [-1]))


@tf_function("nn.dropout", hints=["noise_shape"])
def tf_dropout(x: Value, rate: float) -> Value:
    check(rate == 0, "tf.nn.dropout is random even in a prediction")
    return x
