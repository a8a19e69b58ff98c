import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.passes import recognize
from tests.passes.graphs import assert_equivalent, graph_of, op_names

X = np.array([[0, -18], [-20, 1]], "f4")


def spelled_out(peak_axis=1, sum_axis=1, keepdims=True):
    def function(x):
        shifted = x - ops.reduce_max(x, [peak_axis], keepdims=True)
        return shifted - ops.log(ops.reduce_sum(ops.exp(shifted), [sum_axis], keepdims=keepdims))

    return graphlift.build(function, {"x": ("float32", [2, 2])})(X)


def test_a_spelled_out_log_softmax_keeps_its_small_values():
    np.testing.assert_allclose(np.diag(spelled_out()), -np.exp([-18, -21]), rtol=1e-5)


@pytest.mark.parametrize(("peak_axis", "keepdims"), [(0, True), (1, False)])
def test_a_near_miss_is_left_alone(peak_axis, keepdims, monkeypatch):
    monkeypatch.setattr(ops.log_softmax, "compute", lambda *_, **__: pytest.fail("it was taken for a log-softmax"))
    shifted = X - X.max(peak_axis, keepdims=True)
    expected = shifted - np.log(np.exp(shifted).sum(1, keepdims=keepdims))
    np.testing.assert_allclose(spelled_out(peak_axis, 1, keepdims), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("axes", "exponent", "is_one_node"), [((1, 1), 2, True), ((0, 0), 2, False), ((0, 1), 2, False), ((1, 1), 4, False)]
)
def test_a_spelled_out_layer_norm(axes, exponent, is_one_node):
    def function(x):
        centred = x - ops.reduce_mean(x, axes[:1], keepdims=True)
        return centred / ops.sqrt(ops.reduce_mean(centred**exponent, axes[1:], keepdims=True) + 0.01)

    graph = graph_of(function, (3, 5))
    assert (op_names(recognize(graph)) == ["layer_norm"]) == is_one_node
    assert_equivalent(graph, recognize(graph))
