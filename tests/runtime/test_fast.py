import math
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.api import costs
from graphlift.errors import GraphliftError, LimitError, RunError
from graphlift.runtime import executor, fast
from graphlift.runtime.fast import panels, program, winograd
from tests import oracles
from tests.ops.test_long_sums import SUMS, TERMS
from tests.passes.graphs import graph_of
from tests.runtime.random_graphs import check_against_the_interpreter, compile_everything, interpreted, numbers
from tests.test_catalogue import CASES, WORKING, expected_of, load, model_of


@pytest.fixture
def compiled(monkeypatch):
    return compile_everything(monkeypatch)


@pytest.mark.parametrize(
    ("family", "kernels"),
    [
        ("activations", {"softmax", "sigmoid", "maximum", "minimum"}),
        ("attention", {"multiply"}),
        ("convolution", {"conv", "add"}),
        ("elementwise", {"add", "subtract", "multiply", "divide", "exp", "tanh", "sqrt", "is_nan", "bitwise_or"}),
        ("functions", set()),
        ("normalization", {"layer_norm"}),
        ("pooling", {"max_pool", "sum_pool"}),
        ("quantization", {"cast", "rint"}),
        ("recurrent", set()),
        ("reductions", {"reduce_sum", "reduce_mean", "reduce_max", "reduce_min"}),
        ("shapes", {"concat"}),
        ("slicing", {"pad"}),
        ("tensorflow_control_flow", {"add"}),
    ],
)
def test_the_catalogue(family, kernels, compiled):
    for name in (name for name in WORKING if name.startswith(f"{family}-")):
        results = load(model_of(name), sizes=True).run(model_of(name).feeds)
        oracles.assert_same(list(results.values()), expected_of(name), CASES[name].rtol)
    assert compiled and kernels <= set(compiled)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_agree_with_the_interpreter(seed, compiled):
    check_against_the_interpreter(seed)


def run(function, *arrays):
    graph = graphlift.build(function, {str(i): ("float32", x.shape) for i, x in enumerate(arrays)})
    return graph(*arrays), interpreted(graph, *arrays)[0]


@pytest.mark.parametrize(
    ("op", "exact"),
    [
        (ops.exp, np.exp),
        (ops.tanh, np.tanh),
        (ops.erf, np.vectorize(math.erf)),
        (ops.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
        (ops.relu, lambda x: np.maximum(x, 0)),
        (ops.relu6, lambda x: np.clip(x, 0, 6)),
    ],
)
def test_functions_are_accurate_over_their_whole_range(op, exact, compiled):
    sizes = np.concatenate([np.geomspace(1e-30, 3e38, 5000), np.linspace(0, 110, 20_000), [np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype("f4")
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(run(op, x)[0], exact(x.astype("f8")).astype("f4"), rtol=6e-7, atol=1e-38)
    assert compiled


@pytest.mark.parametrize("seed", range(30))
def test_chains_broadcast(seed, compiled):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 17, 40], 4)
    others = [numbers(rng, *np.where(rng.random(4) < 0.5, shape, 1)[rng.integers(3) :]) for _ in range(5)]
    found, expected = run(
        lambda x, a, b, c, d: ((x + a) * b - c) * others[4] + d * x, numbers(rng, *shape), *others[:4]
    )
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
    assert compiled


@pytest.mark.parametrize("seed", range(30))
def test_windows(seed, compiled):
    rng = np.random.default_rng(seed)
    rank, channels = rng.integers(1, 4), int(rng.choice([2, 15, 16, 17, 33, 64]))
    x, size = numbers(rng, 2, *rng.integers(6, 10, rank), channels), rng.integers(1, 4, rank).tolist()
    motion = {name: rng.integers(1, 3, rank).tolist() for name in ("strides", "dilations")}
    motion |= {"padding": rng.integers(0, 3, (rank, 2)).tolist(), "channels_last": True}
    filters, bias = numbers(rng, *size, 1, channels), numbers(rng, channels)
    np.testing.assert_allclose(*run(lambda x: ops.conv(x, filters, bias, groups=channels, **motion), x), atol=1e-5)
    x.flat[7] = np.nan
    np.testing.assert_array_equal(*run(lambda x: ops.max_pool(x, size=size, ceil_mode=seed % 2 == 0, **motion), x))
    assert {"conv", "max_pool"} <= set(compiled)


@pytest.mark.parametrize("seed", range(30))
def test_products(seed, compiled):
    rng = np.random.default_rng(seed)
    rank, (reads, writes) = rng.integers(1, 4), rng.choice([1, 3, 16, 31, 32, 70], 2)
    x, size = numbers(rng, rng.integers(1, 3), *rng.integers(6, 14, rank), reads), rng.integers(1, 4, rank).tolist()
    motion = {name: rng.integers(1, 3, rank).tolist() for name in ("strides", "dilations")}
    motion |= {"padding": rng.integers(0, 3, (rank, 2)).tolist(), "channels_last": True}
    filters, bias, matrix = numbers(rng, *size, reads, writes), numbers(rng, writes), numbers(rng, writes, reads).T
    np.testing.assert_allclose(*run(lambda x: ops.conv(x, filters, bias, **motion), x), atol=1e-4)
    np.testing.assert_allclose(*run(lambda x: x[..., ::-1] @ matrix, x), atol=1e-5)
    matrices = numbers(rng, *x.shape[:-2], writes, reads).swapaxes(-1, -2)
    np.testing.assert_allclose(*run(ops.matmul, x, matrices), atol=1e-5)
    np.testing.assert_allclose(*run(lambda x: ops.reduce_mean(x, list(range(1, rank + 1))), x), atol=1e-6)
    assert {"conv", "reduce_mean"} <= set(compiled) and compiled.count("matmul") == 2


@pytest.mark.parametrize(("size", "strides", "dilations"), [(2, 2, 1), (4, 2, 1), (2, 3, 2)])
@pytest.mark.parametrize("writes", [1, 19])
def test_transposed_convolutions(size, strides, dilations, writes, compiled):
    rng = np.random.default_rng(0)
    x, filters = numbers(rng, 2, 5, 9, 6), numbers(rng, size, size, writes, 6)
    motion = {"strides": [strides] * 2, "dilations": [dilations] * 2, "padding": [(1, 0), (0, -1)]}
    found, expected = run(lambda x: ops.conv_transpose(x, filters, channels_last=True, **motion), x)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert "sum_patches" in compiled


def test_plans_share_packed_weights(compiled):
    weights = np.ones((5, 9), "f4")
    run = executor.Executor(graph_of(lambda x: ops.gemm(x, weights, transpose_b=True), (None, 9)))
    for batch in (1, 2):
        assert run(np.ones((batch, 9), "f4"))[0].tolist() == [[9] * 5] * batch
    assert compiled == ["matmul"] * 2 and [key[0] for key in panels._kept].count(weights.ctypes.data) == 1


@pytest.mark.parametrize("op", [ops.softmax, ops.layer_norm, ops.rms_norm])
@pytest.mark.parametrize("width", [3, 16, 45, 1000])
def test_rows(op, width, compiled):
    x = numbers(np.random.default_rng(width), 8, width) * 20
    x[0] += 500
    x[1, 1], x[2, 1], x[3, 1], x[4], x[5, 1:] = np.nan, np.inf, -np.inf, -np.inf, -1e9
    np.testing.assert_allclose(*run(op, x), rtol=1e-4, atol=1e-5)
    assert compiled == [op.name]


@pytest.mark.parametrize("name", ["softmax of a transpose", "reduce_mean", "layer_norm", "matrix by matrix"])
def test_long_sums_do_not_drift(name, compiled):
    terms = np.random.default_rng(0).uniform(1.1, 1.11, (TERMS, 3)).astype("f4")
    exact = graphlift.build(SUMS[name], x=("float64", terms.shape))(terms)
    np.testing.assert_allclose(graphlift.build(SUMS[name], x=terms)(terms), exact, rtol=2e-5)


@pytest.mark.parametrize("rows", [1, 6])
def test_long_products_do_not_drift(rows, compiled):
    x, w = np.full((rows, 500, 100), 0.1, "f4"), np.ones((500, 100, 16), "f4")
    np.testing.assert_allclose(run(lambda x: ops.reshape(x, [rows, -1]) @ w.reshape(-1, 16), x)[0], 5000, rtol=2e-5)
    sparse = run(lambda x: ops.conv(x, w[:250], dilations=[2], channels_last=True), x)[0]
    np.testing.assert_allclose(sparse, 2500, rtol=2e-5)
    assert {"matmul", "conv"} <= set(compiled)


def test_a_blur_of_whole_numbers_stays_exact(compiled):
    image = np.arange(256, dtype="f4").repeat(24 * 24).reshape(256, 24, 24).transpose(1, 2, 0)[None].copy()

    def blurred(x):
        return (ops.conv(x, np.ones((3, 3, 256, 64), "f4"), channels_last=True) / 9).astype("int32")

    assert (run(blurred, image)[0] == sum(range(256))).all() and {"conv", "cast"} <= set(compiled)


@pytest.mark.parametrize(("padding", "lengths"), [("same", (13, 12)), ([(0, 2), (1, 0)], (9, 16))])
def test_winograd_is_as_accurate_as_the_plain_sum(padding, lengths, compiled, monkeypatch):
    used, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *arguments: used.append(convolve(*arguments)))
    rng = np.random.default_rng(0)
    x, filters, bias = numbers(rng, 2, *lengths, 48), numbers(rng, 3, 3, 48, 64), numbers(rng, 64)

    def function(x):
        return ops.relu(ops.conv(x, filters.astype(x.dtype), bias.astype(x.dtype), padding=padding, channels_last=True))

    np.testing.assert_allclose(run(function, x)[0], function(x.astype("f8")), atol=2e-5)
    x[0, 5, 5, 5] = np.inf
    np.testing.assert_allclose(*run(function, x), atol=1e-4)
    assert len(used) == 2
    run(lambda x: ops.floor(function(x)), x)
    assert len(used) == 2


@pytest.mark.parametrize(("dtype", "axis", "has_zeros"), [("uint8", 1, True), ("int4", 0, False), ("uint4", 0, True)])
def test_weights_of_four_bits_stay_packed(dtype, axis, has_zeros, compiled):
    rng, dtype = np.random.default_rng(0), ops.constant(0, dtype).dtype
    codes, zeros = (rng.integers(0, 16, (rows, 37)).astype(dtype) for rows in (64, 4))
    arrays = [array.T if axis else array for array in (codes, numbers(rng, 4, 37), zeros)[: 2 + has_zeros]]

    def function(x):
        weights = ops.dequantize(*map(ops.constant, arrays), dtype="float32", axis=axis, block_size=16)
        return x @ (ops.transpose(weights, perm=(1, 0)) if axis else weights)

    graph = graphlift.build(function, x=("float32", [None, 64]))
    for rows in (1, 5, 64):
        x = numbers(rng, rows, 64)
        np.testing.assert_allclose(graph(x), interpreted(graph, x)[0], atol=1e-4)
    np.testing.assert_array_equal(graph(x := np.eye(64, dtype="f4")), interpreted(graph, x)[0])
    assert compiled == ["nibble_product"] * 4
    (node,) = graph._cut.executor._prepared.nodes  # its body runs whatever the kernel declines
    np.testing.assert_array_equal(node.op(x, node.operands[1].static, **node.attrs), graph(x))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_arithmetic_on_integers_wraps_as_numpys_does(dtype, compiled):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    x, counts = rng.integers(limits.min, limits.max, 999, dtype), rng.integers(-3, 70, 999).astype(dtype)

    def function(x, counts):
        mixed = ops.where(x < counts, ops.shift_right(x * x, counts), ops.shift_left(x - counts, counts) | counts)
        small = ops.clip(-x, 3, 99).astype("float32")
        return [mixed, *(mixed.astype(other) for other in ("int8", "int64", "float32", "bool")), small.astype(dtype)]

    graph = graphlift.build(function, x=x, counts=counts)
    for found, expected in zip(graph(x, counts), interpreted(graph, x, counts), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    assert {"shift_right", "shift_left", "minimum"} <= set(compiled)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 2, 1), (13, 70, 33), (7, 2000, 48)])
def test_integer_products_are_exact(dtype, rows, depth, columns, compiled):
    rng, (low, high) = np.random.default_rng(0), (np.iinfo(dtype).min, np.iinfo(dtype).max)
    w, zeros = (rng.choice([low, high, 3], shape).astype(dtype) for shape in ((depth, columns), columns))
    x, zero = rng.choice([0, 255, 254], (2, rows, depth)).astype("uint8"), np.uint8(1)
    graph = graphlift.build(lambda x, zero: ops.integer_matmul(x, w, zero, zeros), x=x, zero=zero)
    np.testing.assert_array_equal(graph(x, zero), (x.astype("i8") - 1) @ (w.astype("i8") - zeros))
    assert compiled == ["integer_matmul"]


@pytest.mark.parametrize(
    ("op", "gates", "attrs"),
    [
        (ops.rnn, 1, {"direction": "reverse", "activations": [("Relu",)], "clip": 2.0}),
        (ops.gru, 3, {"direction": "bidirectional"}),
        (ops.gru, 3, {"linear_before_reset": True, "activations": [("HardSigmoid", 0.2, 0.5), ("Tanh",)]}),
        (ops.lstm, 4, {"direction": "bidirectional", "keep_cells": True, "cell_clip": 0.7}),
        (ops.lstm, 4, {"input_forget": True, "clip": 1.5}),
    ],
)
def test_recurrent_layers(op, gates, attrs, compiled):
    rng, sides, size = np.random.default_rng(0), 1 + (attrs.get("direction") == "bidirectional"), 19
    weights = [numbers(rng, sides, *dims) / 2 for dims in ((gates * size, 5), (gates * size, size), [2 * gates * size])]

    def function(x, lengths, h):
        return op(x, *weights, lengths, h, *([h * 2, numbers(rng, sides, 3 * size)] if op is ops.lstm else []), **attrs)

    types = {"x": ("float32", [None, None, 5]), "lengths": ("int32", [None]), "h": ("float32", [sides, None, size])}
    graph = graphlift.build(function, types)
    for times, batch in [(7, 1), (3, 2), (6, 11)]:
        feeds = numbers(rng, times, batch, 5), (times - np.arange(batch, dtype="i4")) % (times + 1)
        feeds += (numbers(rng, sides, batch, size),)
        for found, expected in zip(graph(*feeds), interpreted(graph, *feeds), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5)
    assert compiled.count(op.name) == 3
    with pytest.raises(GraphliftError, match="lengths must be 0 to 6"):
        graph(feeds[0], feeds[1] + 1, feeds[2])


def decoder(ids, past):
    """One layer of a text model, with its arithmetic on shapes."""
    rng, length = np.random.default_rng(0), ops.shape(ids)[1]
    x = ops.gather(numbers(rng, 50, 24), ids) + ops.constant(numbers(rng, 99, 24))[ops.shape(past)[2] :][:length]
    heads = ops.reshape(ops.layer_norm(x) @ numbers(rng, 24, 48), [ops.shape(x)[0], length, -1, 8])
    query, key = ops.split(ops.transpose(heads, perm=(0, 2, 1, 3)), [3, 3], axis=1)
    keys = ops.concat(past, key, axis=2)
    mixed = ops.softmax(query @ ops.transpose(keys, perm=(0, 1, 3, 2))) @ keys
    return ops.gelu(ops.reshape(ops.transpose(mixed, perm=(0, 2, 1, 3)), ops.shape(x)) + x), keys


def test_one_trace_serves_all_lengths(compiled, monkeypatch):
    traced, trace, rng = [], program.Trace, np.random.default_rng(0)
    monkeypatch.setattr(program, "Trace", lambda *arguments: traced.append(1) or trace(*arguments))
    graph = graphlift.build(decoder, ids=("int64", [None, None]), past=("float32", [None, 3, None, 8]))

    def check(batch, new, old):
        feeds = rng.integers(-50, 50, (batch, new)), numbers(rng, batch, 3, old, 8)
        for found, expected in zip(graph(*feeds), interpreted(graph, *feeds), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)

    for old in range(20, 60):
        check(2, 5, old)
    assert len(traced) == 1 and compiled.count("softmax") == 40
    for _ in range(60):  # sizes of 0 and 1, and ones that happen to be equal, lead to other choices
        check(*rng.choice([1, 2, 3, 8, 17], 2), rng.choice([0, 1, 2, 3, 8, 17]))
    assert compiled.count("softmax") == 100
    with pytest.raises(RunError, match="index 50 is out of range"):
        graph(np.full((2, 5), 50), numbers(rng, 2, 3, 20, 8))
    with pytest.raises(GraphliftError, match=r"concat: .* 4 and 2"):
        graph(np.full((2, 5), 1), numbers(rng, 4, 3, 20, 8))


def test_shapes_that_recur_get_a_plan_of_their_own(compiled, monkeypatch):
    planned, plan = [], fast.plan
    monkeypatch.setattr(
        fast, "plan", lambda graph, shapes, *rest: planned.append(*shapes) or plan(graph, shapes, *rest)
    )
    graph = graphlift.build(lambda x: x + x, x=("float32", [None]))
    for length in [*range(10, 99), *[5, 6] * 20]:
        assert graph(np.ones(length, "f4")).tolist() == [2] * length
    assert planned == [(None,), (5,), (6,)]


def test_a_profile_times_the_compiled_kernels(compiled, monkeypatch):
    monkeypatch.setattr(executor, "_PLAIN_RUNS", 2)
    graph = graphlift.build(lambda x: ops.softmax(ops.tanh(x @ np.ones((4, 4), "f4"))), x=("float32", [None, 4]))
    seconds = costs.profile(graph, {"x": np.ones((3, 4), "f4")})
    assert "matmul" in compiled and {origin.op for origin in seconds} == {"matmul", "softmax"}


def test_images_of_any_size(compiled):
    rng = np.random.default_rng(0)
    dense, depthwise = numbers(rng, 3, 3, 3, 20), numbers(rng, 3, 5, 1, 20)
    motion = {"padding": "same", "strides": (2, 2), "channels_last": True}

    def function(x):
        x = ops.conv(ops.relu(ops.conv(x, dense, **motion)), depthwise, groups=20, **motion)
        return ops.reduce_mean(ops.pad(ops.max_pool(x, size=(2, 2), **motion), [[0, 0], [1, 0], [2, -1], [0, 3]]), [1])

    graph = graphlift.build(function, x=("float32", [None, None, None, 3]))
    for _ in range(30):
        x = numbers(rng, rng.integers(1, 3), *rng.integers(1, 70, 2), 3)
        np.testing.assert_allclose(graph(x), interpreted(graph, x)[0], atol=1e-4)
    assert compiled.count("max_pool") == 30


def test_the_memory_limit_counts_what_stays_inside_a_program(compiled, monkeypatch):
    graph = graphlift.build(lambda x: ops.reduce_sum(x[:, None] * x), x=("float32", [1000]))
    monkeypatch.setattr(graphlift.limits, "memory", 1 << 20)
    with pytest.raises(LimitError, match="bytes of tensors alive"):
        graph(np.ones(1000, "f4"))


def test_one_graph_runs_from_many_threads(compiled):
    rng = np.random.default_rng(0)
    filters, images = numbers(rng, 3, 3, 1, 32), numbers(rng, 8, 1, 40, 40, 32)

    def function(x):
        return ops.softmax(ops.gelu(ops.conv(x, filters, groups=32, channels_last=True)))

    graph = graphlift.build(function, x=("float32", images.shape[1:]))
    expected = [graph(image) for image in images]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(graph, [*images] * 10)), expected * 10)
    assert compiled.count("softmax") == 88


HEAVY = """
import os, sys, threading
import numpy as np
import graphlift

x = np.linspace(-5, 5, 1 << 20, dtype="f4").reshape(-1, 64)
graph = graphlift.build(graphlift.ops.rms_norm, x=("float32", x.shape))
first = graph(x)

def agrees():
    return all(np.allclose(graph(x), first, rtol=1e-5) for _ in range(4))

def has_helper():
    return any(thread.name == "graphlift" for thread in threading.enumerate())
"""


def in_new_process(script, **variables):
    environment = {**os.environ, "NUMBA_NUM_THREADS": "2", **variables}
    done = subprocess.run([sys.executable, "-c", HEAVY + textwrap.dedent(script)], env=environment, timeout=120)
    assert done.returncode == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_compiler_is_loaded_after_the_first_answer_and_survives_a_fork():
    in_new_process("""
        assert "llvmlite" not in sys.modules
        assert agrees() and has_helper()
        if not os.fork():
            os._exit(0 if agrees() and has_helper() else 1)
        assert os.wait()[1] == 0 and agrees()
    """)


@pytest.mark.parametrize("variables", [{"GRAPHLIFT_FAST": "0"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_it_can_be_turned_off(variables):
    in_new_process("assert all((graph(x) == first).all() for _ in range(4)) and not has_helper()", **variables)


def test_it_needs_no_folder_to_write_to(tmp_path):
    (blocked := tmp_path / "file").touch()  # permissions do not stop root, so a file stands where the folder would be
    in_new_process("assert agrees() and has_helper()", NUMBA_CACHE_DIR=str(blocked))


def test_compiled_code_is_kept_and_made_again_if_it_is_damaged(tmp_path):
    in_new_process("assert agrees()", NUMBA_CACHE_DIR=str(tmp_path))
    kept = {path: path.read_bytes() for path in tmp_path.glob("graphlift/*")}
    for path, content in kept.items():
        path.write_bytes(content[:-100])
    in_new_process("assert agrees()", NUMBA_CACHE_DIR=str(tmp_path))
    assert kept and all(path.read_bytes() == content for path, content in kept.items())
