"""Models that remember something from one call to the next, against TensorFlow, which does."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import graphlift

CALLS = [np.float32([1, -2]) * step for step in (1, -3, 2, 5)]


class Remembering(tf.Module):
    """Assigns at the top level, in a branch and in a loop; one variable grows, and one is only read."""

    def __init__(self):
        self.weight = tf.Variable([2.0, 3.0], name="weight")
        self.total = tf.Variable([1.0, 1.0], name="x")  # as the signature's input is called
        self.rises = tf.Variable(0, name="rises")
        self.halved = tf.Variable(64.0, name="halved")
        self.history = tf.Variable([0.0], shape=[None], name="history")
        self.seen = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0, name="seen")

    @tf.function(input_signature=[tf.TensorSpec([2], tf.float32)])
    def step(self, x):
        self.total.assign_add(x * self.weight)
        if x[0] > 0:
            self.rises.assign_add(tf.cast(self.weight[0], tf.int32))
        for _ in tf.range(self.rises):
            self.halved.assign(self.halved / self.weight[0])
        self.history.assign(tf.concat([self.history, x], 0))
        key = tf.cast(x[:1] > 0, tf.int64)
        self.seen.insert(key, self.seen.lookup(key) + x[1:])
        return {"y": self.total + self.halved + tf.reduce_mean(self.history) + self.seen.lookup(key)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("remembering"), Remembering()
    tf.saved_model.save(module, str(folder), module.step)
    return folder, [module.step(x)["y"].numpy() for x in CALLS]


def carried(run, state):
    for x in CALLS:
        results = run({"x": x, **state})
        state = {name: results[f"next/{name}"] for name in state}
        yield results["y"]


def test_the_state_is_what_a_run_assigns(model):
    state = graphlift.load(model[0]).state
    tables = [name for name in state if name.endswith(("/keys", "/values"))]
    assert len(tables) == 2
    variables = {name: first.tolist() for name, first in state.items() if name not in tables}
    assert variables == {"x_": [1, 1], "rises": 0, "halved": 64, "history": [0]}


def test_a_plain_run_starts_from_the_saved_values(model):
    graph = graphlift.load(model[0])
    np.testing.assert_allclose([graph(CALLS[0]), graph(CALLS[0])], [model[1][0]] * 2, rtol=1e-6)


def test_carried_state_gives_tensorflows_results(model):
    graph = graphlift.load(model[0])
    explicit = graph.with_state()
    assert explicit.state == {}
    assert (explicit.inputs["x_"].shape, explicit.inputs["history"].shape) == ((2,), (None,))
    np.testing.assert_allclose(list(carried(explicit.run, graph.state)), model[1], rtol=1e-6)
    assert explicit.run({"x": CALLS[0], **graph.state}, "next/rises") == {"next/rises": 2}


def test_it_is_written_as_inputs_and_outputs(model, tmp_path):
    graph = graphlift.load(model[0])
    names = graphlift.save(graph.with_state(), tmp_path / "m.onnx")
    assert all(name == written for name, written in names.items())
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    outputs = [output.name for output in session.get_outputs()]
    results = carried(lambda feeds: dict(zip(outputs, session.run(None, feeds))), graph.state)
    np.testing.assert_allclose(list(results), model[1], rtol=1e-6)


def test_a_model_without_state_is_its_own_explicit_form():
    graph = graphlift.build(lambda x: x + 1, x=("float32", [2]))
    assert graph.state == {} and graph.with_state() is graph


def test_the_commands(model, command):
    Path("calls").mkdir()
    for number, x in enumerate(CALLS):
        np.save(f"calls/{number}.npy", x)
    outcome = command(f"run {model[0]} --data calls --json --state")
    np.testing.assert_allclose([results["y"] for results in json.loads(outcome.out).values()], model[1], rtol=1e-6)
    assert outcome.err == ""
    assert "the model has state" in command(f"run {model[0]} --data calls").err
    assert json.loads(command(f"inspect {model[0]} --json --no-targets").out)["state"]["rises"]["dtype"] == "int32"
    assert command(f"convert {model[0]} m.onnx --state --rename rises=count --no-verify").code == 0
    assert np.load("m.state.npz")["count"] == 0
