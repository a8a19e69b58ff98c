import math

import numpy as np
import pytest

from graphlift import ops
from graphlift.ir import Origin, coming_from
from graphlift.ops.array.shapes import vector
from graphlift.passes import fuse
from tests.passes.graphs import assert_equivalent, graph_of, numbers, op_names, run, weights

IMAGE = (None, 6, 6, 4)
MARGIN = [[0, 0], [1, 2], [0, 1], [0, 0]]


def conv(x, dtype="float32", **attrs):
    return ops.conv(x, weights(3, 3, 4, 4, dtype=dtype), channels_last=True, **attrs)


def batch_norm(y, channels, **attrs):
    return ops.batch_norm(y, *(numbers(channels, seed=seed) for seed in range(4)), **attrs)


def fused(function, *shapes, dtype="float32"):
    graph = graph_of(function, *shapes or [IMAGE], dtype=dtype)
    assert_equivalent(graph, result := fuse(graph))
    return op_names(result)


@pytest.mark.parametrize(
    "after",
    [
        lambda y: y * numbers(4) + numbers(1, 1, 1, 4),
        lambda y: (2 - y) / numbers(4) - 3,
        lambda y: batch_norm(ops.bias_add(y, numbers(4)), 4, channels_last=True),
    ],
)
def test_scales_and_shifts_go_into_the_convolution(after):
    assert fused(lambda x: after(conv(x))) == ["conv"]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("op", [ops.conv, ops.conv_transpose])
def test_each_channel_of_a_grouped_convolution_gets_its_own_scale(op, channels_last):
    reads, writes = (2, 6) if op is ops.conv else (3, 4)
    w = weights(2, 3, reads, writes) if channels_last else weights(writes, reads, 2, 3)

    def model(x):
        return batch_norm(op(x, w, numbers(6), groups=2, channels_last=channels_last), 6, channels_last=channels_last)

    assert fused(model, (1, 4, 4, 4)) == [op.name]


def test_scales_and_shifts_go_into_matrix_products():
    assert fused(lambda x: batch_norm(x @ weights(3, 4) + 1, 4), (2, 3)) == ["gemm"]
    assert fused(lambda x: (x @ weights(3, 4) + 1) * numbers(4), (2, 2, 3)) == ["matmul", "add"]
    gemm = {"alpha": 2.0, "beta": 3.0, "transpose_b": True}
    assert fused(lambda x: ops.gemm(x, weights(4, 3), numbers(1, 4), **gemm) * numbers(4), (2, 3)) == ["gemm"]


@pytest.mark.parametrize(
    "after",
    [
        lambda y: y * np.float32([1, np.inf, 1, 1]),
        lambda y: y / np.float32([1, 0, 1, 1]),
        lambda y: y + np.nan,
        lambda y: (y + 2.0**23) - 2.0**23,
        lambda y: y * numbers(4, 1),  # along the width
        lambda y: y * numbers(1, 1, 1, 1, 4),  # it adds an axis
        lambda y: numbers(4) / y,
        lambda y: batch_norm(y, 4),  # its channels are the height
        lambda y: (y, y * 2),
    ],
)
def test_what_is_no_tame_scale_of_the_channels_stays(after):
    graph = graph_of(lambda x: after(conv(x)), IMAGE)
    assert op_names(fuse(graph)) == op_names(graph)


def test_weights_that_would_overflow_stay():
    assert fused(lambda x: (x * 1e-30) @ (weights(3, 4) * 1e30) * 1e30, (2, 3)) == ["multiply", "matmul", "multiply"]


def test_narrow_floats_stay():
    assert fused(lambda x: conv(x, "float16") * 3, dtype="float16") == ["conv", "multiply"]


def test_shared_weights_are_not_copied():
    w = weights(4, 4)
    assert fused(lambda x: (x @ w * 2) @ w + 1, (2, 4)) == ["matmul", "multiply", "gemm"]


def test_the_fused_node_keeps_its_origin_and_takes_the_last_name():
    def model(x):
        with coming_from(Origin("first", "Conv2D")):
            y = conv(x)
        return ops.relu(y * 2 + 1)

    graph = fuse(graph_of(model, IMAGE))
    assert graph.names == {"n2": graph.nodes[0].outputs[0], "n3": graph.nodes[1].outputs[0]}
    assert graph.nodes[0].origin.name == "first"


def test_loops_are_fused_too():
    def model(x):
        return ops.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, conv(y, padding="same") * 2), [0, x])[1]

    assert "multiply" not in fused(model)


def test_only_zero_padding_of_the_space_goes_into_the_convolution():
    assert fused(lambda x: conv(ops.pad(x, MARGIN), padding="same", strides=(2, 2))) == ["conv"]
    assert fused(lambda x: conv(ops.pad(x, MARGIN, 1.0))) == ["pad", "conv"]
    assert fused(lambda x: conv(ops.pad(x, MARGIN, mode="edge"))) == ["pad", "conv"]
    assert fused(lambda x: conv(ops.pad(x, [[1, 0], *MARGIN[1:]]))) == ["pad", "conv"]


def test_zero_padding_goes_into_a_max_pool_only_where_it_cannot_win():
    def pool(x, size):
        return ops.max_pool(ops.pad(x, MARGIN), size=(size, size), channels_last=True)

    assert fused(lambda x: pool(ops.relu(x), 3)) == ["relu", "max_pool"]
    assert fused(lambda x: pool(ops.relu(x), 2)) == ["relu", "pad", "max_pool"]
    assert fused(lambda x: pool(x, 3)) == ["pad", "max_pool"]


def test_a_detour_through_the_batch_becomes_a_dilation():
    def model(x, **attrs):
        y = conv(ops.space_to_batch(x, [2, 3], [[2, 2], [3, 6]]), **attrs)
        return ops.batch_to_space(y, [2, 3], [[0, 0], [0, 3]]) * 2

    assert fused(model) == ["conv"]
    assert "batch_to_space" in fused(lambda x: model(x, padding="same"))


def test_an_expression_is_computed_once():
    assert fused(lambda x: ops.exp(x + 1) * ops.exp(x + 1)) == ["add", "exp", "multiply"]
    assert fused(lambda x: (1 / (x * 0.0), 1 / (x * -0.0))).count("multiply") == 2


def test_random_ops_are_never_merged():
    graph = graph_of(lambda x: ops.shuffle(x) - ops.shuffle(x), IMAGE)
    assert op_names(fuse(graph)).count("shuffle") == 2


@pytest.mark.parametrize(
    "nothing",
    [
        lambda x: ops.transpose(ops.transpose(x, perm=(0, 3, 1, 2)), perm=(0, 2, 3, 1)),
        lambda x: ops.reshape(ops.reshape(x, [-1, 144]), ops.shape(x)),
        lambda x: ops.squeeze(ops.expand_dims(x, [1]), [1]),
        lambda x: ops.pad(ops.concat(1 * ops.cast(x, dtype="float32") / 1), [[0, 0]] * 4),
    ],
)
def test_nodes_that_do_nothing_go(nothing):
    assert fused(lambda x: ops.relu(nothing(x))) == ["relu"]


def test_a_reshape_that_may_swap_unknown_lengths_stays():
    graph = graph_of(lambda x: ops.reshape(x, ops.shape(x)[::-1]), ("n", "n"))
    assert "reshape" in op_names(fuse(graph))


def test_a_reduction_keeps_the_axes_that_a_reshape_puts_back():
    def model(x, *dims):
        means = ops.reduce_mean(x, [1, 2])
        return ops.reshape(means, vector(ops.shape(means)[0], *dims))

    assert fused(lambda x: model(x, 1, 1, 4)) == ["reduce_mean"]
    assert fused(lambda x: model(x, 4, 1, 1)) == ["reduce_mean", "reshape"]


def run_fused(function, x):
    graph = graph_of(function, x.shape)
    return [run(version, [x])["0"] for version in (fuse(graph), graph)]


STEPS = {
    "cast": lambda y: y.astype("uint8"),
    "floor": ops.floor,
    "ceil": lambda y: ops.ceil(-y),
    "comparison": lambda y: y < 7,
    "in a branch": lambda y: ops.cond(ops.reduce_sum(y) > -1, lambda: ops.floor(y), lambda: y)[0],
    "in a later pass": lambda y: ops.while_loop(
        lambda i, *_: i < 2, lambda i, a, b: (i + 1, ops.floor(b), y), [0, y, y]
    )[1],
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_mean_of_whole_numbers_is_not_moved_across_a_step(step):
    x = np.broadcast_to(np.arange(256, dtype="f4")[:, None, None, None], (256, 1, 5, 5))
    np.testing.assert_array_equal(*run_fused(lambda x: step(ops.conv(x, np.ones((1, 1, 5, 5), "f4")) / 25), x))


def test_only_the_last_layer_before_a_step_is_left_unfused():
    def network(x):
        for seed in range(3):
            x = ops.relu(ops.conv(x, weights(4, 4, 3, 3, seed=seed), padding="same") * 0.3)
        return ops.argmax(x, 1)

    assert op_names(fuse(graph_of(network, (1, 4, 5, 5)))).count("multiply") == 1


@pytest.mark.parametrize(
    ("x", "w", "scales"),
    [
        ([1e30], [1e-25], [1e-25]),
        ([1e30], [1e8], [1e-25, 1e-25]),
        ([1e30, 1e30], [1, -1], [1e10]),
        ([1e-30], [1e35], [1e5]),
    ],
)
def test_fusing_neither_overflows_nor_underflows(x, w, scales):
    def function(x):
        return math.prod(scales, start=x @ np.float32(w)[:, None])

    np.testing.assert_allclose(*run_fused(function, np.float32([x])), rtol=1e-6, equal_nan=False)


def test_a_dead_channel_does_not_keep_a_layer_from_fusing():
    graph = graph_of(lambda x: x @ weights(16, 3) * np.float32([1, 1e-38, 2]), (2, 16))
    assert op_names(fuse(graph)) == ["matmul"]
