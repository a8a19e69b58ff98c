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

from graphlift.formats.opening import open_source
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


def _model(name):
    case = CASES[name]
    kit = Kit(VERSIONS[case.version], case.version)
    with warnings.catch_warnings(action="ignore"):
        outputs = tf.nest.flatten(case.build(kit))
        return kit, randomize(kit.keras.Model(kit.inputs, outputs))


def _saved(model, suffix):
    with tempfile.TemporaryDirectory() as folder:
        return save(model, Path(folder, f"model{suffix}")).read_bytes()


@cache
def built(name):
    """A case of the catalogue, as Keras saves it and with the results that Keras gives."""
    kit, model = _model(name)
    files = {suffix: _saved(model, suffix) for suffix in CASES[name].suffixes}
    return Built(files, kit.feeds, predict(model, kit.feeds, "channels_first" in name), list(model.output_names))


def pieces(name, count=6):
    """Small models that each give one of a case's outputs: a suffix, a file and feeds for each."""
    (kit, model), suffixes = _model(name), CASES[name].suffixes
    source = open_source(_saved(model, suffixes[0]))
    for turn, position in enumerate(range(0, len(model.outputs), -(-len(model.outputs) // count))):
        needed = source.select(None, [source.names.outputs[position]]).inputs
        piece = kit.keras.Model([x for key, x in zip(kit.feeds, kit.inputs) if key in needed], model.outputs[position])
        suffix = suffixes[turn % len(suffixes)]
        yield suffix, _saved(piece, suffix), kit.feeds
