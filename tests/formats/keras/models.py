"""Building, saving and running models in either version of Keras."""

import warnings

import keras
import numpy as np
import tensorflow as tf
import tf_keras

VERSIONS = {2: tf_keras, 3: keras}


def randomize(model):
    """So that no weight is all zeros or ones, which would hide a mix-up."""
    random = np.random.default_rng(1)
    for weight in (weight for weight in model.weights if isinstance(weight, tf.Variable | keras.Variable)):
        if "float" in str(weight.dtype) and None not in tuple(weight.shape):
            is_positive = any(word in weight.name for word in ("variance", "stddev"))
            if not any(word in weight.name for word in ("summary", "count")):
                values = random.uniform(0.5, 1.5, weight.shape) if is_positive else random.normal(0, 0.5, weight.shape)
                weight.assign(values.astype(np.asarray(weight).dtype))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()
    return model


def save(model, path):
    with warnings.catch_warnings(action="ignore"):
        model.save(path)
    return path


def predict(model, feeds, is_compiled=False):
    """The outputs as a flat list. Only TensorFlow's compiler runs windows over channels-first data on a CPU."""

    def call(*tensors):
        return model(list(tensors) if len(tensors) > 1 else tensors[0], training=False)

    run = tf.function(call, jit_compile=True, autograph=False) if is_compiled else call
    with warnings.catch_warnings(action="ignore"):
        return [np.asarray(y) for y in tf.nest.flatten(run(*map(tf.constant, feeds.values())))]
