"""Keras as the judge."""

import dataclasses

import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.formats.keras.loading import reason_to_withhold
from graphlift.mapping import keras as table
from graphlift.validation.engines.engine import own_engine
from tests import oracles
from tests.formats.keras.models import VERSIONS, built, randomize, save
from tests.safety.specimens import FIXTURES, X


@pytest.mark.parametrize(
    ("name", "engine"), [("dense.h5", "Keras 2"), ("dense.keras", "Keras 3"), ("tfjs_layers", "Keras 2")]
)
def test_each_version_has_its_own(name, engine):
    report = graphlift.validate(FIXTURES / name)
    assert report.ok
    assert engine in str(report)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_wrong_row_is_named_even_in_a_nested_model(version, own_rows, tmp_path):
    keras, layers = VERSIONS[version], VERSIONS[version].layers
    inner = keras.Sequential([layers.Dense(4), layers.ELU(name="bend"), layers.Dense(4)], name="inner")
    path = save(randomize(keras.Sequential([keras.Input([3]), inner, layers.Dense(2)])), tmp_path / "model.h5")
    table.add(dataclasses.replace(table.find("ELU"), function=lambda x, *, alpha: ops.relu(x)))
    report = graphlift.validate(path)
    assert not report.ok
    assert "'inner/bend' (ELU)" in str(report)


@pytest.mark.parametrize("name", ["dense.h5", "dense.keras"])
@pytest.mark.parametrize(("inputs", "outputs"), [("x", ["inner/dense"]), ("inner", ["y", "flatten"])])
def test_a_part_of_a_model(name, inputs, outputs):
    graph = graphlift.load(FIXTURES / name, inputs, outputs)
    feeds = {inputs: X if inputs == "x" else X[:, :2]}
    oracles.assert_same(own_engine(graph).run(feeds), graph.run(feeds))


@pytest.mark.parametrize("name", ["nesting-keras2", "nesting-keras3", "text-keras3", "layers_of_applications-keras2"])
def test_keras_reads_the_file_itself(name):
    files, feeds, expected, _ = built(name)
    graph = graphlift.load(list(files.values())[-1])
    oracles.assert_same(list(own_engine(graph).run(feeds).values()), expected)


def test_state_is_kept_until_it_is_reset():
    engine, feeds = own_engine(graphlift.load(FIXTURES / "stateful.keras")), {"x": X[None]}
    first, second = engine.run(feeds)["gru"], engine.run(feeds)["gru"]
    engine.reset()
    assert not np.allclose(first, second)
    oracles.assert_same(engine.run(feeds)["gru"], first)


@pytest.mark.parametrize(
    "entry",
    [
        {"class_name": "__lambda__", "config": {}},
        {"class_name": "Lambda", "config": {"function": ["code", None, None]}},
        {"class_name": "TFSMLayer", "config": {"filepath": "other"}},
        {"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}},
        {"class_name": "TFOpLambda", "config": {"function": "io.read_file"}},
        {"class_name": "TensorFlowOpLayer", "config": {"node_def": {"op": "ReadFile"}}},
        {"class_name": "function", "module": "keras.utils", "config": "get_file"},
        {"class_name": "Path", "module": "pathlib", "config": {}},
    ],
)
def test_what_keras_is_never_given(entry):
    """Not even where graphlift reads nothing, such as in an initializer."""
    dense = {"class_name": "Dense", "module": "keras.layers", "config": {"units": 2}}
    assert reason_to_withhold(dense, "keras") is None
    assert reason_to_withhold(dense | {"config": {"kernel_initializer": entry}}, "keras")
