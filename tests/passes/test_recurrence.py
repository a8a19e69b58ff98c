import numpy as np
import pytest

from graphlift import ops
from graphlift.ops.control.lists import repeat
from graphlift.passes import fuse
from tests.passes.graphs import assert_equivalent, graph_of, op_names, weights

SIZE = 4


def dense(*inputs, seed, count=1):
    joined = ops.concat(*inputs, axis=1)
    return joined @ weights(joined.length(1), count * SIZE, seed=seed) + weights(count * SIZE, seed=seed)


def lstm(x, h, c, forget=ops.sigmoid, squash=ops.tanh, clip=None, peep=0, output=lambda h: h):
    i, new, f, o = ops.split(dense(x, h, seed=1, count=4), [SIZE] * 4, axis=1)
    i, f = (gate + c * weights(SIZE, seed=2) if peep else gate for gate in (i, f))
    c = forget(f + 1) * c + ops.sigmoid(i) * ops.tanh(new)
    c = ops.clip(c, *clip) if clip else c
    return output(ops.sigmoid(o + c * weights(SIZE, seed=3) if peep == 3 else o) * squash(c)), c


def gru(x, h, blend=lambda z, h, new: z * h + (1 - z) * new, resets_last=False):
    gates = ops.sigmoid(dense(x, seed=1, count=2) + dense(h, seed=2, count=2))
    reset = gates[:, :SIZE]
    recalled = reset * dense(h, seed=3) if resets_last else dense(h * reset, seed=3)
    return (blend(gates[:, SIZE:], h, ops.tanh(dense(x, seed=4) + recalled)),)


def stacked(x, h, below):
    (below,) = gru(x, below)
    return ops.relu(dense(below * 0.5, h, seed=5)), below


def looped(cell, states, count=None, shown=None, mask=None, time=7):
    """`mask(x, time, lengths)` says where a step is taken, and `shown` what the history has for it."""

    def function(x, scores, *start):
        steps, lengths = ops.list_unstack(x), (scores * 20 + 3).astype("int64")

        def step(time, history, *old):
            new = cell(now := ops.list_get(steps, time), *old)
            output = new[0]
            if mask:
                taken = mask(now, time, lengths)
                new = [ops.where(taken, *pair) for pair in zip(new, old)]
                output = shown(taken, output, new[0])
            return [ops.list_set(history, time, output), *new]

        length = ops.shape(x)[0]
        history = ops.list_reserve(length, [3, SIZE], dtype=x.dtype)
        history, *last = repeat(count(length, lengths) if count else length, step, [history, *start])
        return [ops.list_stack(history, [3, SIZE]), *last]

    return graph_of(function, (time, 3, 2), (3,), *[(3, SIZE)] * states)


def by_lengths(x, time, lengths):
    return ops.expand_dims(time < lengths, [1])


def by_flags(x, time, lengths):
    return ops.reduce_max(x > 0.2, [1], keepdims=True)


def zeros(taken, new, state):
    return ops.where(taken, new, 0)


def until_longest(length, lengths):
    return ops.minimum(length, ops.reduce_max(lengths))


LAYERS = {
    "lstm": (["lstm"], lstm, 2, {}),
    "open length": (["lstm"], lstm, 2, {"time": None}),
    "peepholes and clip": (["lstm"], lambda *a: lstm(*a, peep=3, clip=(-0.2, 0.2)), 2, {}),
    "unsquashed": (["lstm"], lambda *a: lstm(*a, squash=lambda c: c), 2, {}),
    "gru": (["gru"], gru, 1, {}),
    "reset last": (["gru"], lambda *a: gru(*a, resets_last=True), 1, {}),
    "update inverted": (["gru"], lambda *a: gru(*a, blend=lambda z, h, new: h + z * (new - h)), 1, {}),
    "projected before": (["rnn"], lambda x, h: [ops.tanh(ops.concat(x, x, axis=1) + dense(h, seed=1))], 1, {}),
    "stacked": (["gru", "rnn"], stacked, 2, {}),
    "stops early": (["gru"], gru, 1, {"count": lambda length, _: length - 2}),
    "no steps": (["gru"], gru, 1, {"count": lambda length, _: length - 9}),
    "lengths": (["gru", "rnn"], stacked, 2, {"mask": by_lengths, "shown": zeros}),
    "until the longest": (["lstm"], lstm, 2, {"mask": by_lengths, "shown": zeros, "count": until_longest}),
    "mask": (["gru", "rnn"], stacked, 2, {"mask": by_flags, "shown": zeros}),
    "mask, repeating": (["lstm"], lstm, 2, {"mask": by_flags, "shown": lambda taken, new, state: state}),
}

NEAR_MISSES = {
    "another forget gate": (lambda *a: lstm(*a, forget=ops.hard_sigmoid), 2, {}),
    "two peepholes": (lambda *a: lstm(*a, peep=2), 2, {}),
    "uneven clip": (lambda *a: lstm(*a, clip=(-0.1, 0.2)), 2, {}),
    "projection": (lambda *a: lstm(*a, output=lambda h: h @ weights(SIZE, SIZE)), 2, {}),
    "scaled output": (lambda *a: lstm(*a, output=lambda h: h * 2), 2, {}),
    "states swapped": (lambda *a: lstm(*a)[::-1], 2, {}),
    "no blend": (lambda *a: gru(*a, blend=lambda z, h, new: z * h + (2 - z) * new), 1, {}),
    "residual": (lambda x, h: [ops.tanh(dense(x, h, seed=1)) + h], 1, {}),
    "feedback from above": (lambda x, h, below: stacked(ops.concat(x, h, axis=1), h, below), 2, {}),
    "shows skipped steps": (lstm, 2, {"mask": by_flags, "shown": lambda taken, new, state: new}),
    "repeats past lengths": (lstm, 2, {"mask": by_lengths, "shown": lambda taken, new, state: state}),
}


def layers_in(graph):
    return [name for name in op_names(graph) if name in ("while_loop", "rnn", "gru", "lstm")]


@pytest.mark.parametrize(("layers", "cell", "states", "options"), LAYERS.values(), ids=LAYERS)
def test_a_loop_of_standard_cells_becomes_layers(layers, cell, states, options):
    graph = looped(cell, states, **options)
    graph.names.clear()
    raised = fuse(graph)
    assert layers_in(raised) == layers
    assert_equivalent(graph, raised)


@pytest.mark.parametrize(("cell", "states", "options"), NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_a_loop_that_is_not_quite_a_layer_stays(cell, states, options):
    assert layers_in(fuse(looped(cell, states, **options))) == ["while_loop"]


@pytest.mark.parametrize(
    "activation",
    [
        lambda x: ops.maximum(ops.minimum(x * 0.2 + 0.5, 1), 0),
        lambda x: ops.minimum(ops.maximum(x * 0.2 + 0.5, 0), 1),
        lambda x: ops.clip(x * 0.2 + 0.5, 0, 1),
        lambda x: ops.relu6(x + 3) / 6,
        lambda x: ops.relu6(x + 3) * (1 / 6),
        lambda x: 1 / (1 + ops.exp(-x)),
        lambda x: ops.leaky_relu(x, alpha=0.3),
    ],
)
def test_each_spelling_of_an_activation(activation):
    graph = looped(lambda x, h: [activation(dense(x, h, seed=1))], 1)
    graph.names.clear()
    assert layers_in(fuse(graph)) == ["rnn"]
    assert_equivalent(graph, fuse(graph))


def test_states_that_share_one_variable_are_told_apart():
    def function(x, start):
        def step(time, state):
            c, h = (ops.slice_at(state, [0, first], [-1, SIZE]) for first in (0, SIZE))
            return [ops.concat(*lstm(x[time], h, c)[::-1], axis=1)]

        return repeat(ops.shape(x)[0], step, [start])

    graph = graph_of(function, (7, 2, 2), (2, 2 * SIZE))
    assert layers_in(fuse(graph)) == ["lstm"]
    assert_equivalent(graph, fuse(graph))


def test_the_last_of_the_cell_states_needs_no_history():
    def function(x):
        return ops.lstm(x, weights(1, 8, 2), weights(1, 8, 2, seed=1), keep_cells=True)[3][:, 0][-1]

    graph = graph_of(function, (7, 3, 2))
    fused = fuse(graph)
    assert fused.nodes[0].outputs[3] not in fused.readers()
    assert_equivalent(graph, fused)


def keras_model(keras):
    layers, x = keras.layers, keras.Input((None, 3))
    y = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(layers.Masking()(x))
    y = layers.GRU(4, return_sequences=True, go_backwards=True)(y)
    return keras.Model(x, layers.SimpleRNN(4, activation="hard_sigmoid")(y))


def test_keras_loops_are_written_as_onnx_layers(tmp_path):
    import onnx
    import onnxruntime
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    import graphlift

    model, x = keras_model(tf.keras), np.random.default_rng(0).normal(size=(3, 6, 3)).astype("f4")
    x[0, 2] = x[1, 3:] = x[2, 0] = 0
    function = tf.function(model).get_concrete_function(tf.TensorSpec((None, None, 3), name="x"))
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    (tmp_path / "m.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    graphlift.save(graph := graphlift.load(tmp_path / "m.pb"), tmp_path / "m.onnx")
    written = [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node]
    assert [name for name in written if name in ("Loop", "LSTM", "GRU", "RNN")] == ["LSTM", "LSTM", "GRU", "RNN"]
    for found in (graph(x), onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": x})[0]):
        np.testing.assert_allclose(found, function(x), atol=1e-5)
