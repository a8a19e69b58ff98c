import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops

W = np.random.default_rng(0).normal(size=(400, 300)).astype("f4")


def size_and_check(function, tmp_path, suffix=".onnx"):
    graph, x = graphlift.build(function, {"x": ("int64", [2])}), {"x": np.int64([5, 7])}
    graphlift.save(graph, path := tmp_path / f"out{suffix}")
    np.testing.assert_allclose(*(next(iter(g.run(x).values())) for g in (graphlift.load(path), graph)), atol=1e-3)
    return path.stat().st_size


def tied(change):
    def function(x):
        w = ops.constant(W)
        return ops.gather(w, x) @ change(w)

    return function


@pytest.mark.parametrize("suffix", [".onnx", ".pb"])
@pytest.mark.parametrize(
    "function",
    [
        tied(lambda w: ops.transpose(w, perm=[1, 0])),
        tied(lambda w: ops.transpose(w * 0.5, perm=[1, 0])),
        tied(lambda w: ops.reshape(w, [300, 400])),
        tied(lambda w: w[:300]),
        tied(lambda w: ops.constant(W.T.copy())),
    ],
)
def test_a_weight_that_is_used_in_two_forms_is_written_once(function, suffix, tmp_path):
    assert size_and_check(function, tmp_path, suffix) < 1.05 * W.nbytes


def test_half_precision_weights_stay_half(tmp_path):
    size = size_and_check(lambda x: ops.gather(ops.constant(W.astype("f2")).astype("f4"), x), tmp_path)
    assert size < 0.55 * W.nbytes


def test_many_small_folds_add_up_to_little(tmp_path):
    def function(x):
        return sum(ops.gather(ops.fill([100, 100], float(n), dtype="float32"), x) for n in range(50))

    assert size_and_check(function, tmp_path) < 100_000


def test_a_weight_that_is_cut_into_parts_is_folded(tmp_path):
    def function(x):
        w = ops.constant(W)
        return ops.gather(w[:100] * 2, x) + ops.gather(w[100:] * 3, x)

    assert size_and_check(function, tmp_path) < 1.05 * W.nbytes
    assert {node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node} == {"Gather", "Add"}
