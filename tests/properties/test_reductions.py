"""Reductions, running totals and positions, with random shapes, dtypes and attributes, against TensorFlow."""

import numpy as np
import pytest

import graphlift
from tests import oracles
from tests.catalogue.case import const, tf_graph

REALS = ["float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64"]
NUMBERS = [*REALS, "complex64"]
DTYPES = {
    **dict.fromkeys(["Sum", "Prod", "Cumsum", "Cumprod"], NUMBERS),
    **dict.fromkeys(["Mean", "Max", "Min", "ArgMax", "ArgMin"], REALS),
    **dict.fromkeys(["Any", "All"], ("bool",)),
}


def random_array(rng, op):
    dtype, least_rank = np.dtype(rng.choice(DTYPES[op])), int(op.startswith(("Arg", "Cum")))
    lengths = [1, 2, 2, 3, 3, 4, 5] + [0] * (not op.startswith("Arg"))
    shape = rng.choice(lengths, rng.integers(least_rank, 5))
    if dtype.kind in "biu":  # small, so that there are ties, and so that products are exact in float64 too
        low, high = (-1, 2) if "rod" in op else (-9, 10)
        return np.asarray(rng.integers(low * (dtype.kind == "i"), 2 if dtype.kind == "b" else high, shape), dtype)
    # Quarters add up exactly even in float16, whatever the order.
    values = rng.choice([-1, 1, 1, 1, 0.5, 2], shape) if "rod" in op else rng.integers(-8, 9, shape) / 4
    return np.asarray(values * (1j if dtype.kind == "c" else 1), dtype)


def random_node(rng, op):
    """The op's name, its input, its axes and its attributes."""
    x, index_dtype = random_array(rng, op), rng.choice(["int32", "int64"])
    axes = rng.permutation(x.ndim) - x.ndim * rng.integers(2, size=x.ndim)
    first, second = rng.integers(2, size=2).astype(bool).tolist()
    if op.startswith("Arg"):
        return op, x, const(axes[0], index_dtype), {"output_type": index_dtype}
    if op.startswith("Cum"):
        return op, x, np.array(axes[0], index_dtype), {"exclusive": first, "reverse": second}
    axes = axes[: rng.integers(x.ndim + 1)].astype(index_dtype)
    return op, x, const(axes) if first else axes, {"keep_dims": second}


def case_of(nodes):
    def build(tf, operands):
        results = []
        for (op, _, _, attrs), (x, axes) in zip(nodes, operands):
            named = {"x" if op.startswith("Cum") else "input": x, "dimension" if op.startswith("Arg") else "axis": axes}
            results.append(getattr(tf.raw_ops, op)(**named, **attrs))
        return results

    return tf_graph(build, [[x, axes] for _, x, axes, _ in nodes])


@pytest.mark.parametrize("op", DTYPES)
def test_matches_tensorflow(op, tmp_path):
    rng = np.random.default_rng(list(DTYPES).index(op))
    model = case_of([random_node(rng, op) for _ in range(30)]).make()
    expected = oracles.run_tensorflow(model.source, model.feeds, model.outputs)
    graph = graphlift.load(model.source, list(model.feeds), model.outputs)
    oracles.assert_same(list(graph.run(model.feeds).values()), expected)

    graphlift.save(graph, tmp_path / "model.pb")
    oracles.assert_same(
        oracles.run_tensorflow((tmp_path / "model.pb").read_bytes(), model.feeds, model.outputs), expected
    )


@pytest.mark.parametrize("op", DTYPES)
def test_onnx_export_matches_tensorflow(op, tmp_path):
    rng = np.random.default_rng(100 + list(DTYPES).index(op))
    nodes = [node for _ in range(20) if (node := random_node(rng, op))[1].dtype.kind != "c"]
    model = case_of(nodes).make()
    shapes = {name: x.shape for name, x in model.feeds.items() if x.ndim == 1}  # how many axes there are
    graphlift.save(graphlift.load(model.source, list(model.feeds), model.outputs, shapes), tmp_path / "model.onnx")
    found = oracles.run_onnxruntime((tmp_path / "model.onnx").read_bytes(), model.feeds, model.outputs)
    oracles.assert_same(found, oracles.run_tensorflow(model.source, model.feeds, model.outputs))
