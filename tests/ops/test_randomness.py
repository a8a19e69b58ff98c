"""What the catalogue's fixed results cannot show: distributions, and how streams go on."""

import itertools

import numpy as np
import pytest
from scipy import stats

import graphlift
from graphlift import ops
from graphlift.errors import UnsupportedError
from tests import oracles
from tests.catalogue.case import const, onnx, tf, tf_graph

COUNT = 4000
SHAPE = const([COUNT], "i4")
CHANCES = np.array([0.1, 0.2, 0.7])
LOGITS = const(np.log([CHANCES]), "f4")
# A sound generator fails one test in a billion.
UNLIKELY = 1e-9

pytestmark = pytest.mark.filterwarnings("ignore:.*(not its values|repeat its first values)")

DRAWS = {
    "uniform": (tf("RandomUniform", shape=SHAPE, dtype="float32"), stats.uniform()),
    "half": (tf("RandomUniform", shape=SHAPE, dtype="float16"), stats.uniform()),
    "normal": (tf("RandomStandardNormal", shape=SHAPE, dtype="float64"), stats.norm()),
    "truncated": (tf("TruncatedNormal", shape=SHAPE, dtype="float32"), stats.truncnorm(-2, 2)),
    "integer": (tf("RandomUniformInt", shape=SHAPE, minval=const(-3), maxval=const(4)), stats.randint(-3, 4)),
    "gamma": (tf("RandomGamma", shape=SHAPE, alpha=const(0.7), seed=1), stats.gamma(0.7)),
    "poisson": (tf("RandomPoissonV2", shape=SHAPE, rate=const(3.5)), stats.poisson(3.5)),
    "classes": (
        tf("Multinomial", logits=LOGITS, num_samples=const(COUNT, "i4")),
        stats.rv_discrete(values=(range(3), CHANCES)),
    ),
    "binomial": (
        tf("StatelessRandomBinomial", shape=SHAPE, seed=const([1, 2]), counts=const(9.0), probs=const(0.3)),
        stats.binom(9, 0.3),
    ),
    "tail": (
        tf(
            "ParameterizedTruncatedNormal",
            shape=const([1, COUNT]),
            means=const(1.0),
            stdevs=const(2.0),
            minvals=const(3.0),
            maxvals=const(7.0),
        ),
        stats.truncnorm(1, 3, 1, 2),
    ),
    "onnx-uniform": (onnx("RandomUniform", shape=[COUNT], low=-1.0, high=3.0), stats.uniform(-1, 4)),
    "onnx-normal": (onnx("RandomNormal", shape=[COUNT], mean=2.0, scale=3.0, seed=5.0), stats.norm(2, 3)),
    "bernoulli": (onnx("Bernoulli", const(np.full(COUNT, 0.2, "f4"))), stats.bernoulli(0.2)),
}


def load(case):
    model = case.make()
    return graphlift.load(model.source, outputs=model.outputs)


def run(graph, route, folder):
    if route == "run":
        return list(graph.run({}).values())
    graphlift.save(
        graph, path := folder / ("out.pb" if route == "tf" else "out.onnx"), opset=22 if route == "onnx-22" else None
    )
    return (oracles.run_tensorflow if route == "tf" else oracles.run_onnxruntime)(
        path.read_bytes(), {}, list(graph.outputs)
    )


@pytest.mark.parametrize(
    "name, route", [*itertools.product(DRAWS, ["run", "tf", "onnx"]), ("normal", "onnx-22"), ("classes", "onnx-22")]
)
def test_distribution(name, route, tmp_path):
    case, law = DRAWS[name]
    if name in ("gamma", "poisson", "binomial") and route.startswith("onnx"):
        with pytest.raises(UnsupportedError, match=f"ONNX has no {name}"):
            run(load(case), route, tmp_path)
        return
    samples = np.sort(run(load(case), route, tmp_path)[0].ravel()).astype(float)
    assert len(samples) == COUNT
    assert law.support()[0] <= samples[0] and samples[-1] <= law.support()[1]
    # The Dvoretzky-Kiefer-Wolfowitz bound holds for discrete laws too.
    gap = abs(np.searchsorted(samples, samples, "right") / COUNT - law.cdf(samples)).max()
    assert gap < np.sqrt(np.log(2 / UNLIKELY) / (2 * COUNT))


@pytest.mark.parametrize("route", ["run", "tf", "onnx"])
def test_shuffle_moves_whole_rows(route, tmp_path):
    rows = np.arange(200).reshape(100, 2)
    (shuffled,) = run(load(tf("RandomShuffle", value=const(rows))), route, tmp_path)
    assert not np.array_equal(shuffled, rows)
    np.testing.assert_array_equal(shuffled[np.argsort(shuffled[:, 0])], rows)


@pytest.mark.parametrize("route", ["run", "tf", "onnx"])
def test_like_nodes_without_seeds_are_not_merged(route, tmp_path):
    first, second = run(load(tf_graph(lambda tf: [tf.random.uniform([8]) for _ in range(2)])), route, tmp_path)
    assert not np.array_equal(first, second)


def test_runs_differ_unless_seeded():
    fresh, seeded = (load(tf("RandomUniform", shape=SHAPE, dtype="float32", seed=seed)) for seed in (0, 7))
    assert not np.array_equal(fresh.run({})["out0"], fresh.run({})["out0"])
    np.testing.assert_array_equal(seeded.run({})["out0"], seeded.run({})["out0"])


def test_a_seeded_stream_goes_on_in_a_loop(tmp_path):
    def summed(tf):
        return tf.while_loop(
            lambda i, _: i < 3, lambda i, x: (i + 1, x * 2 + tf.random.uniform([5], seed=4)), [0, tf.zeros(5)]
        )

    model = tf_graph(summed).make()
    graph = graphlift.load(model.source, outputs=model.outputs)
    for route in ("run", "tf"):
        oracles.assert_same(run(graph, route, tmp_path), oracles.run_tensorflow(model.source, {}, model.outputs))
    with pytest.raises(UnsupportedError, match="seeded stream"):
        run(graph, "onnx", tmp_path)


@pytest.mark.parametrize(
    "case",
    [
        tf("RandomGamma", shape=const([4]), alpha=const([0.5, 3.0]), seed=1, seed2=2),
        tf("StatelessRandomPoisson", shape=const([9]), seed=const([1, 2]), lam=const(20.0), dtype="int32"),
        tf("RandomShuffle", value=const(np.arange(20)), seed=3),
        tf("Multinomial", logits=LOGITS, num_samples=const(30, "i4"), seed=3),
    ],
    ids=lambda case: case.name,
)
def test_streams_that_are_not_reproduced_warn_and_keep_their_seeds(case, tmp_path):
    model = case.make()
    with pytest.warns(UserWarning, match="not its values"):
        graph = graphlift.load(model.source, outputs=model.outputs)
    oracles.assert_same(run(graph, "tf", tmp_path), oracles.run_tensorflow(model.source, {}, model.outputs))


def test_saving_a_seeded_op_as_onnx_warns_that_it_repeats(tmp_path):
    with pytest.warns(UserWarning, match="'RandomUniform'.*repeat its first values"):
        run(load(tf("RandomUniform", shape=SHAPE, dtype="float32", seed=7)), "onnx", tmp_path)


def test_dropout_keeps_its_share_and_scales_it():
    y, kept = ops.dropout(np.ones(COUNT, "f4"), np.float32(0.75), np.True_, seed=1.0)
    assert abs(kept.mean() - 0.25) < 0.03
    np.testing.assert_array_equal(y, kept * 4)
