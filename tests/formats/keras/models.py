"""Building, saving and running models in either version of Keras."""

import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from tests.formats.keras.catalogue import CASES, Kit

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


class Built(NamedTuple):
    files: dict[str, bytes]  # by suffix
    feeds: dict
    expected: list
    names: list[str]


@cache
def built(name):
    """A case of the catalogue, as Keras saves it and with the results that Keras gives."""
    case = CASES[name]
    kit = Kit(VERSIONS[case.version], case.version)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        outputs = tf.nest.flatten(case.build(kit))
        model = randomize(kit.keras.Model(kit.inputs, outputs))
        files = {suffix: save(model, Path(folder, f"model{suffix}")).read_bytes() for suffix in case.suffixes}
    return Built(files, kit.feeds, predict(model, kit.feeds, "channels_first" in name), list(model.output_names))
