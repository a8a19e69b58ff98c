import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.data.batching.independence import examine
from graphlift.errors import InputError
from graphlift.ir import Type, Value

ROWS = 12
X = np.random.default_rng(0).normal(size=(ROWS, 4, 6)).astype("f4")
W = np.random.default_rng(1).normal(size=(6, 6)).astype("f4")


def count(x):
    return ops.shape(x)[0]


def recurrence(x, step):
    steps = ops.list_unstack(x, axis=1)
    start = [np.int64(0), ops.broadcast(np.float32(0), ops.stack(count(x), np.int64(6)))]
    return ops.while_loop(lambda i, h: i < 4, lambda i, h: (i + 1, step(h) + ops.list_get(steps, i)), start)[1]


APART = {
    "dense": lambda x: ops.softmax(ops.relu(x @ W)),
    "reduced": lambda x: x / ops.reduce_max(x, [1, 2], keepdims=True),
    "flattened": lambda x: ops.reshape(ops.reshape(x, [-1, 6]) @ W, ops.stack(count(x), np.int64(24))),
    "time-major": lambda x: ops.transpose(
        ops.reshape(ops.reshape(ops.transpose(x, perm=[1, 0, 2]), [-1, 6]) @ W, [4, -1, 6]), perm=[1, 0, 2]
    ),
    "attention": lambda x: ops.softmax(ops.einsum(x, x, equation="bik,bjk->bij")) @ x,
    "looked up": lambda x: ops.gather(W, ops.argmax(x, 2)),
    "sliced": lambda x: ops.pad(x[:, ::-1, 1:3], [[0, 0], [1, 0], [0, 2]]),
    "loop": lambda x: recurrence(x, lambda h: ops.tanh(h @ W)),
}
MIXED = {
    "mean": lambda x: x - ops.reduce_mean(x, [0]),
    "norm": lambda x: x / ops.reduce_max(x),
    "softmax": lambda x: ops.softmax(x, axis=0),
    "cumsum": lambda x: ops.cumsum(x, 0),
    "sorted": lambda x: ops.top_k(x, count(x), axis=0)[0],
    "reversed": lambda x: x[::-1],
    "shifted": lambda x: ops.pad(x, [[1, -1], [0, 0], [0, 0]]),
    "rolled": lambda x: ops.concat(x[1:], x[:1]),
    "first row": lambda x: x - x[0],
    "by count": lambda x: x / count(x).astype("float32"),
    "by position": lambda x: x + ops.arange(0, count(x), 1).astype("float32")[:, None, None],
    "scrambled": lambda x: ops.transpose(ops.reshape(x, [24, -1]), perm=[1, 0]),
    "pairs": lambda x: ops.einsum(x, x, equation="aij,bij->a"),
    "outer": lambda x: x[:, 0] @ ops.transpose(x[:, 1], perm=[1, 0]),
    "head": lambda x: x[:8],
    "transposed": lambda x: ops.transpose(x, perm=[1, 0, 2]),
    "constant": lambda x: ops.shape(x)[1:],
    "quantised": lambda x: ops.dynamic_quantize(x)[0],
    "loop": lambda x: recurrence(x, lambda h: h - ops.reduce_mean(h, [0])),
}


def built(function):
    return graphlift.build(function, x=("float32", [None, 4, 6]))


def doubt(graph, size):
    return examine(graph._cut.graph, {"x": Type(X.dtype, X.shape)}, {}, (size, ROWS)).doubt


def streamed(graph, feeds, size):
    return np.concatenate([results["output"] for _, results in graphlift.stream(graph, feeds, batch_size=size)])


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("name", APART)
def test_independent_rows_are_shown_to_be(name, size):
    graph = built(APART[name])
    assert doubt(graph, size) is None
    np.testing.assert_allclose(streamed(graph, {"x": X}, size), graph(X), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("size", [1, 4, 5])
@pytest.mark.parametrize("name", MIXED)
def test_a_model_that_mixes_rows_is_never_split(name, size):
    graph = built(MIXED[name])
    assert doubt(graph, size)
    with pytest.raises(InputError, match="cannot be split"):
        streamed(graph, {"x": X}, size)


def test_mixing_that_no_trial_would_show_is_refused():
    graph = built(lambda x: x / ops.maximum(ops.reduce_max(x), 100.0))
    with pytest.raises(InputError, match="reduce_max mixes the items"):
        streamed(graph, {"x": X}, 4)


def test_a_shared_feed_that_happens_to_be_as_long_is_not_split():
    graph = graphlift.build(lambda x, scale: x * scale, x=("float32", [None, None]), scale=("float32", [None]))
    with pytest.raises(InputError, match="cannot be split"):
        streamed(graph, {"x": W, "scale": W[0]}, 1)


def test_a_shared_flag_settles_which_branch_counts():
    def normalised(x, training):
        return ops.cond(training, lambda: x - ops.reduce_mean(x, [0]), lambda: x - 1)[0]

    graph = graphlift.build(normalised, x=X, training=("bool", []))._cut.graph
    rows = {"x": Type(X.dtype, X.shape)}
    doubts = [examine(graph, rows, {"training": Value.of(np.array(flag))}, (4, ROWS)).doubt for flag in (False, True)]
    assert doubts[0] is None and doubts[1].is_certain


def test_what_cannot_be_shown_is_split_on_request_after_a_trial_and_with_a_warning():
    graph = built(lambda x: ops.gather(x, ops.arange(0, count(x), 1)))
    with pytest.warns(UserWarning, match="a trial showed no change"):
        assert np.array_equal(streamed(graph, {"x": X}, 5), X)
