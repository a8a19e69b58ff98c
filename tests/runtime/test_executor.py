import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import LimitError, RunError
from graphlift.ir import Value
from graphlift.ops.quantization.integer_products import integer_matmul
from graphlift.runtime import Executor, executor, preparing
from tests.passes.graphs import graph_of
from tests.runtime.random_graphs import check_against_the_interpreter, feeds, interpreted, numbers, random_graph


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_agree_with_the_interpreter(seed):
    check_against_the_interpreter(seed)


def test_one_graph_runs_from_many_threads(shapes, pictures):
    batches = [pictures[i : i + 1 + i % 2] for i in range(8)]
    expected, graph, start = list(map(shapes, batches)), pickle.loads(pickle.dumps(shapes)), threading.Barrier(8)

    def run(batch):
        start.wait()  # so that they also race to make the plans
        return [graph(batch) for _ in range(20)]

    with ThreadPoolExecutor(8) as pool:
        for results, want in zip(pool.map(run, batches), expected):
            np.testing.assert_allclose(results, [want] * 20, rtol=1e-4, atol=1e-6)


def test_a_graph_that_has_run_pickles():
    graph = random_graph(0)
    expected = graph(*feeds(0))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(graph))(*feeds(0)), expected)


@pytest.mark.parametrize("seed", range(5))
def test_runs_do_not_affect_each_other(seed):
    graph = random_graph(seed)
    first = graph(*feeds(0))
    graph(*[np.full_like(x, np.nan) for x in feeds(0)])
    for _ in range(3):
        np.testing.assert_array_equal(graph(*feeds(0)), first)


def test_a_failed_run_leaves_nothing_behind():
    graph = graphlift.build(lambda x, i: ops.gather(ops.exp(x), i) + 1, x=("float32", [3]), i=("int64", []))
    with pytest.raises(RunError, match="out of range"):
        graph([1, 2, 3], 3)
    assert graph([0, 0, 0], 1) == 2


def test_feeds_and_weights_are_never_written_to():
    rng = np.random.default_rng(0)
    feed, filters, scale = numbers(rng, 1, 4, 4, 2), numbers(rng, 1, 1, 2, 2), numbers(rng, 1, 4, 4, 2)

    def function(x):
        y = ops.conv(ops.relu(ops.reshape(x, [1, 4, 4, 2])), filters, channels_last=True) * 2
        return ops.relu(scale * y) + ops.stop_gradient(x)

    graph = graphlift.build(function, x=("float32", [None, 4, 4, 2]))
    arrays = [feed, *(value.static for value in graph._cut.graph.constants())]
    before = [array.copy() for array in arrays]
    for _ in range(4):
        graph(feed)
    for array, old in zip(arrays, before):
        np.testing.assert_array_equal(array, old)


@pytest.mark.parametrize(("op", "gates", "attrs"), [(ops.lstm, 4, {}), (ops.gru, 3, {"linear_before_reset": True})])
@pytest.mark.parametrize("is_bare", [False, True])
def test_the_usual_recurrent_layers(op, gates, attrs, is_bare):
    rng = np.random.default_rng(0)
    x, h, w, r = (numbers(rng, *dims) for dims in ((9, 3, 4), (1, 3, 5), (1, gates * 5, 4), (1, gates * 5, 5)))
    bias, x[4] = numbers(rng, 1, gates * 10), x[4] * 1000

    def function(x, h):
        return op(x, w, r, *([] if is_bare else [bias, None, *[h] * (gates - 2)]), **attrs)

    graph, h.flags.writeable = graphlift.build(function, x=x, h=h), False
    for found, expected in zip(graph(x, h), interpreted(graph, x, h), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6, strict=True)


def test_shapes_past_the_first_few_share_one_plan(monkeypatch):
    planned, plan = [], executor.Plan
    monkeypatch.setattr(executor, "Plan", lambda *arguments: planned.append(1) or plan(*arguments))
    graph = graphlift.build(lambda x: ops.reduce_mean(x * 2, [0, 1]), x=("float32", [None, 2, 3]))
    for length in [*range(1, 30)] * 2:
        assert graph(np.full((length, 2, 3), length, "f4")).tolist() == [2 * length] * 3
    assert len(planned) == 9


def allocated_by(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_plans_share_one_widened_copy_of_integer_weights(monkeypatch):
    monkeypatch.setattr(executor, "_fast", lambda: None)
    weights = np.random.default_rng(0).integers(-128, 128, (256, 2048), "int8")
    graph = graphlift.build(lambda x: integer_matmul(x, weights), x=("uint8", [None, 256]))
    np.testing.assert_array_equal(graph(np.ones((1, 256), "uint8")), weights.sum(0, keepdims=True))
    assert allocated_by(lambda: graph(np.ones((2, 256), "uint8"))) < weights.nbytes


def test_a_second_run_computes_in_the_buffers_of_the_first():
    graph = graphlift.build(lambda x: ops.reduce_sum(ops.relu(ops.exp(x * 2) - 1)), x=("float32", [100_000]))
    x = np.zeros(100_000, "f4")
    assert x.nbytes < allocated_by(lambda: graph(x)) < 2 * x.nbytes
    assert allocated_by(lambda: graph(x)) < x.nbytes / 4


def unaligned(*shape):
    return Value.of(np.ndarray(shape, "f4", bytes(4 * np.prod(shape) + 1), 1))


def arguments_of(op, graph, *batches):
    """What each call to `op` gets."""
    calls = []

    def watch(node, function):
        def run(*arrays):
            calls.extend([arrays] if node.op is op else [])
            return function(*arrays)

        return run

    watched = Executor(graph, watch)
    for batch in batches:
        watched(batch)
    return calls


def test_weights_are_scaled_and_aligned_once_for_all_shapes():
    graph = graph_of(lambda x: ops.tanh(x @ unaligned(4, 4) * 3) @ unaligned(4, 4), (None, 4))
    calls = arguments_of(ops.matmul, graph, np.ones((1, 4), "f4"), np.ones((2, 4), "f4"))
    assert len(calls) == 4 and all(call[1].flags.aligned for call in calls)
    assert calls[0][1] is calls[2][1] and calls[1][1] is calls[3][1]


def test_a_table_is_not_copied_to_read_a_row():
    table = unaligned(10_000, 64)
    run = Executor(graph_of(lambda i: ops.gather(table, i), (2,), dtype="int64"))
    assert allocated_by(lambda: run(np.int64([1, 2]))) < table.type.nbytes / 4


def test_a_huge_model_runs_on_its_weights_where_they_lie(monkeypatch):
    weights = np.ones((64, 64), "f4")
    monkeypatch.setattr(preparing, "_COPIED", weights.nbytes - 1)
    graph = graph_of(lambda x: ops.gemm(x, Value.of(weights), transpose_b=True) * 3, (None, 64))
    ((_, used, _),) = arguments_of(ops.matmul, graph, np.ones((1, 64), "f4"))
    assert np.shares_memory(used, weights)


def all_at_once(x):
    parts = [ops.cumsum(x + i, 0) for i in range(10)]
    return sum(ops.reduce_sum(part) for part in parts)


def one_by_one(x):
    return sum(ops.reduce_sum(ops.cumsum(x + i, 0)) for i in range(10))


def collected(x):
    items = ops.list_reserve(0, dtype="float32")
    _, items = ops.while_loop(lambda i, _: i < 10, lambda i, items: (i + 1, ops.list_push(items, x + 1)), [0, items])
    return ops.list_length(items)


def replaced(x):
    return ops.while_loop(lambda i, _: i < 10, lambda i, y: (i + 1, y + x), [0, x])[1]


def of_unknown_size(function):
    return lambda x: function(ops.compress(x, x > 0))


@pytest.mark.parametrize("adapt", [lambda function: function, of_unknown_size])
@pytest.mark.parametrize(("greedy", "modest"), [(all_at_once, one_by_one), (collected, replaced)])
def test_the_memory_limit_counts_what_is_alive(greedy, modest, adapt, monkeypatch):
    x = np.ones(1000, "f4")
    greedy, modest = (graphlift.build(adapt(function), x=("float32", [1000])) for function in (greedy, modest))
    greedy(x)
    monkeypatch.setattr(graphlift.limits, "memory", 6 * x.nbytes)
    modest(x)
    with pytest.raises(LimitError, match=r"op \w+: [\d,]+ bytes of tensors alive .* GRAPHLIFT_MAX_MEMORY"):
        greedy(x)
