import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.passes import recognize
from tests.passes.graphs import assert_equivalent, graph_of, op_names, weights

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


def mean(x, axis=-1):
    return ops.expand_dims(ops.reduce_sum(x, [axis]), [axis]) / x.length(axis)


def softmax(x, peak_axis=1):
    shares = ops.exp(x - ops.expand_dims(ops.maximum(-np.inf, ops.reduce_max(x, [peak_axis])), [peak_axis]))
    return shares / ops.expand_dims(ops.reduce_sum(shares, [1]), [1])


def in_one_pass(x, scale):
    return (x - mean(x)) * (ops.rsqrt(ops.maximum(0, mean(x * x) - mean(x) * mean(x)) + 0.01) * scale) + weights(4)


def elu(x, bound=0):
    return ops.where(x > bound, x, 1.5 * ops.expm1(ops.where(x > bound, 0, x)))


def pooled(x, count):
    return ops.sum_pool(x[None], size=[3], padding=[(1, 1)], channels_last=True) / count


def looked_up(x, length):
    index = (x * 20).astype("int32")
    return ops.gather(weights(5), ops.clip(ops.where(index < 0, index + length, index), 0, 4), wrap=False)


# Each op, a spelling of it, and one that is nearly the same.
SPELLINGS = [
    ("relu", lambda x: ops.maximum(0, x), lambda x: ops.maximum(0.1, x)),
    ("relu6", lambda x: ops.minimum(ops.maximum(x * 20, 0), 6), lambda x: ops.minimum(ops.maximum(x * 20, 0), 5)),
    ("clip", lambda x: ops.minimum(ops.maximum(x, -0.1), 0.2), lambda x: ops.maximum(ops.maximum(x, -0.1), 0.2)),
    ("leaky_relu", lambda x: ops.where(x >= 0, x, 0.2 * x), lambda x: ops.where(x <= 0, x, 0.2 * x)),
    ("sigmoid", lambda x: 1 / (1 + ops.exp(-x)), lambda x: 1 / (1 + ops.exp(x))),
    ("elu", elu, lambda x: elu(x, 0.1)),
    ("reduce_mean", mean, lambda x: ops.reduce_sum(x, [1]) / 3),
    ("softmax", softmax, lambda x: softmax(x, 0)),
    ("layer_norm", lambda x: in_one_pass(x, weights(1, 4)), lambda x: in_one_pass(x, weights(4, 1))),
    ("rms_norm", lambda x: x * ops.rsqrt(mean(x * x) + 0.01), lambda x: x * ops.rsqrt(mean(x * x, 0) + 0.01)),
    ("average_pool", lambda x: pooled(x, 3), lambda x: pooled(x, 2)),
    ("average_pool", lambda x: pooled(x, np.float32([[[2], [3], [3], [2]]])), lambda x: pooled(x, weights(4))),
]


@pytest.mark.parametrize(("name", "spelled", "near_miss"), SPELLINGS)
def test_a_spelling_becomes_its_op_and_a_near_miss_does_not(name, spelled, near_miss):
    for function in (spelled, near_miss):
        found = recognize(graph := graph_of(function, (4, 4)))
        assert (op_names(found)[-1] == name) == (function is spelled)
        assert_equivalent(graph, found)


def test_a_step_downstream_leaves_it_spelled_out():
    assert "softmax" not in op_names(recognize(graph_of(lambda x: ops.floor(softmax(x) * 9), (4, 4))))


@pytest.mark.parametrize("length", [5, 4])
def test_a_lookup_counts_from_the_end_by_itself(length):
    found = recognize(graph := graph_of(lambda x: looked_up(x, length), (4, 4)))
    assert ("where" in op_names(found)) == (length != 5)
    assert_equivalent(graph, found)
