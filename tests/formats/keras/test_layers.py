"""Every row, against the Keras that saved the model."""

import json
import sys
import warnings

import h5py
import numpy as np
import pytest
import tf_keras

import graphlift
from graphlift.api.graph import cut_of
from graphlift.errors import UnsupportedError
from graphlift.formats.opening import open_source
from graphlift.mapping import keras as table
from tests import oracles
from tests.formats.keras.catalogue import CASES
from tests.formats.keras.models import VERSIONS, built, predict, randomize, save

FILES = [(name, suffix) for name, case in CASES.items() for suffix in case.suffixes]
X = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("float32")


def assert_all_same(got, expected, tolerance):
    for (name, result), want in zip(got.items(), expected, strict=True):
        try:
            oracles.assert_same(result, want, tolerance)
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None


@pytest.mark.parametrize(("name", "suffix"), FILES)
def test_results(name, suffix, monkeypatch):
    files, feeds, expected, names = built(name)
    monkeypatch.setitem(sys.modules, "keras", None)  # or it would stand in for a missing row
    graph = graphlift.load(files[suffix])
    assert list(graph.inputs) == list(feeds)
    if len(set(names)) == len(names):  # Keras 3 repeats the name of a layer that gives several outputs
        assert list(graph.outputs) == names
    assert_all_same(graph.run(feeds), expected, CASES[name].tolerance)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.is_exported])
def test_as_onnx(name, tmp_path):
    files, feeds, expected, _ = built(name)
    graph = graphlift.load(next(iter(files.values())))
    with warnings.catch_warnings(action="ignore"):
        names = graphlift.save(graph, tmp_path / "model.onnx")
    given, outputs = {names[key]: x for key, x in feeds.items()}, [names[key] for key in graph.outputs]
    results = oracles.run_onnxruntime((tmp_path / "model.onnx").read_bytes(), given, outputs)
    assert_all_same(dict(zip(outputs, results)), expected, max(CASES[name].tolerance, 1e-3))


def test_every_row_has_a_case():
    used = {layer.row() for name in CASES for layer in open_source(next(iter(built(name).files.values()))).model.walk()}
    functions = {row.function for row in used if row}
    elsewhere = {"CuDNNGRU", "CuDNNLSTM", "TensorFlowOpLayer"}  # below
    built_in = (row for row in table if row.function.__module__.startswith("graphlift"))
    assert {row.full_name for row in built_in if row.function not in functions} == elsewhere


def test_standard_layers_become_our_composites():
    def used(name):
        return {node.op.name for node in cut_of(graphlift.load(built(name).files[".keras"])).graph.nodes}

    assert {"lstm", "gru"} <= used("masked_recurrent-keras3")
    assert "attention" in used("attention-keras2")
    assert {"batch_norm", "layer_norm", "group_norm", "rms_norm"} <= used("normalization-keras3")


def edit_config(path, change):
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        change(config["config"]["layers"])
        file.attrs["model_config"] = json.dumps(config)
    return path


@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
def test_cudnn_layers(kind, tmp_path):
    """They run only on a GPU, so Keras converts their weights for the ordinary layer."""
    layer = getattr(tf_keras.layers, kind)(
        2, input_shape=(4, 3), return_sequences=True, recurrent_dropout=0.1, name="a"
    )
    path = save(plain := randomize(tf_keras.Sequential([layer])), tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        name = file["model_weights/a"].attrs["weight_names"][2]
        size = 2 * file["model_weights/a"].pop(name).shape[-1]
        file["model_weights/a"][name] = np.linspace(-1, 1, size, dtype="float32")
    cudnn = {"class_name": f"CuDNN{kind}", "config": {"name": "a", "units": 2, "return_sequences": True}}
    edit_config(path, lambda layers: layers[-1].update(cudnn))
    plain.load_weights(path)
    oracles.assert_same(graphlift.load(path)(X), predict(plain, {"x": X})[0])


def test_a_tensorflow_node_as_a_layer(tmp_path):
    node = {"name": "less", "op": "Sub", "input": ["c", "x"], "attr": {"T": {"type": "DT_FLOAT"}}}
    layer = {"class_name": "TensorFlowOpLayer", "config": {"name": "less", "node_def": node, "constants": {"0": 2}}}
    path = save(tf_keras.Sequential([tf_keras.layers.ReLU(input_shape=(4, 3))]), tmp_path / "model.h5")
    oracles.assert_same(graphlift.load(edit_config(path, lambda layers: layers.append(layer)))(X), 2 - X.clip(0))


def test_a_key_that_no_row_knows_is_refused(tmp_path):
    path = save(tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=[3], name="dense")]), tmp_path / "model.h5")
    with pytest.raises(UnsupportedError, match=r"node 'dense' \(Dense\): the attribute gain=2 is not supported"):
        graphlift.load(edit_config(path, lambda layers: layers[-1]["config"].update(gain=2)))


def test_a_layer_that_stays_random_in_a_prediction(tmp_path):
    x, layers = tf_keras.Input([1000]), tf_keras.layers
    dropped = graphlift.load(save(tf_keras.Model(x, layers.Dropout(0.5)(x, training=True)), tmp_path / "a.h5"))
    values, counts = np.unique(dropped(np.ones((1, 1000), "float32")), return_counts=True)
    assert (values.tolist(), 400 < counts[0] < 600) == ([0, 2], True)
    with pytest.raises(UnsupportedError, match="training=True"):
        graphlift.load(save(tf_keras.Model(x, layers.GaussianNoise(1)(x, training=True)), tmp_path / "b.h5"))


@pytest.mark.parametrize("version", VERSIONS)
def test_state_carries_over(version, tmp_path):
    keras, layers = VERSIONS[version], VERSIONS[version].layers
    stack = [layers.LSTM(2, stateful=True, return_sequences=True, recurrent_dropout=0.1, name="lstm")]
    stack += [layers.Bidirectional(layers.SimpleRNN(2, stateful=True), name="both")]
    model = randomize(keras.Sequential([keras.Input(batch_shape=X.shape, name="x"), *stack]))
    graph = graphlift.load(save(model, tmp_path / "model.keras"))
    names = ["lstm/state_0", "lstm/state_1", "both/forward_layer/state_0", "both/backward_layer/state_0"]
    state = dict(graph.state)
    assert list(state) == names
    for call in range(3):
        results, (expected,) = graph.with_state().run({"x": X, **state}), predict(model, {"x": X})
        oracles.assert_same(results["both"], expected)
        assert np.allclose(graph(X), expected, atol=1e-6) == (call == 0)
        state = {name: results[f"next/{name}"] for name in state}
