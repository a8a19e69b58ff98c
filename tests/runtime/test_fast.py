import math
import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.runtime import executor, fast
from graphlift.runtime.fast import chains, products, selection, threads
from tests import oracles
from tests.passes.graphs import graph_of
from tests.runtime.random_graphs import check_against_the_interpreter, interpreted, numbers
from tests.test_catalogue import CASES, WORKING, expected_of, load, model_of


@pytest.fixture
def compiled(monkeypatch):
    """Has the kernels take tensors of any size, from the first run, in small parts. Lists the ops that they took."""
    taken, tuned = [], fast.tuned

    def recording(graph, tasks):
        result = tuned(graph, tasks)
        taken.extend(task.node.op.name for task in result if not any(task is old for old in tasks))
        return result

    monkeypatch.setattr(fast, "tuned", recording)
    for module, settings in {
        executor: {"_PLAIN_RUNS": 0, "_HEAVY": 0},
        selection: {"_SMALLEST": 1, "_FEWEST_LANES": 1},
        chains: {"_SHORTEST_RUN": 1},
        threads: {"_PART": 64, "_SHARED": 1},
    }.items():
        for name, setting in settings.items():
            monkeypatch.setattr(module, name, setting)
    return taken


@pytest.mark.parametrize(
    ("family", "kernels"),
    [
        ("activations", {"softmax", "sigmoid", "maximum", "minimum"}),
        ("attention", {"multiply"}),
        ("convolution", {"conv", "add"}),
        ("elementwise", {"add", "subtract", "multiply", "divide", "exp", "tanh", "sqrt", "absolute"}),
        ("functions", set()),
        ("normalization", {"layer_norm", "rms_norm"}),
        ("pooling", {"max_pool"}),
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


def test_plans_share_packed_weights(compiled):
    weights = np.ones((5, 9), "f4")
    run = executor.Executor(graph_of(lambda x: ops.gemm(x, weights, transpose_b=True), (None, 9)))
    for batch in (1, 2):
        assert run(np.ones((batch, 9), "f4"))[0].tolist() == [[9] * 5] * batch
    assert compiled == ["matmul"] * 2 and [key[0] for key in products._packed].count(weights.ctypes.data) == 1


@pytest.mark.parametrize("op", [ops.softmax, ops.layer_norm, ops.rms_norm])
@pytest.mark.parametrize("width", [3, 16, 45, 1000])
def test_rows(op, width, compiled):
    x = numbers(np.random.default_rng(width), 8, width) * 20
    x[0] += 500
    x[1, 1], x[2, 1], x[3, 1], x[4], x[5, 1:] = np.nan, np.inf, -np.inf, -np.inf, -1e9
    np.testing.assert_allclose(*run(op, x), rtol=1e-4, atol=1e-5)
    assert compiled == [op.name]


def test_one_graph_runs_from_many_threads(compiled):
    rng = np.random.default_rng(0)
    filters, images = numbers(rng, 3, 3, 1, 32), numbers(rng, 8, 1, 40, 40, 32)

    def function(x):
        return ops.softmax(ops.gelu(ops.conv(x, filters, groups=32, channels_last=True)))

    graph = graphlift.build(function, x=("float32", images.shape[1:]))
    expected = [graph(image) for image in images]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(graph, [*images] * 10)), expected * 10)
    assert len(compiled) == 3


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
def test_numba_is_loaded_after_the_first_answer_and_survives_a_fork():
    in_new_process("""
        assert "numba" not in sys.modules
        assert agrees() and has_helper()
        if not os.fork():
            os._exit(0 if agrees() and has_helper() else 1)
        assert os.wait()[1] == 0 and agrees()
    """)


@pytest.mark.parametrize("variables", [{"GRAPHLIFT_FAST": "0"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_it_can_be_turned_off(variables):
    in_new_process("assert all((graph(x) == first).all() for _ in range(4)) and not has_helper()", **variables)


def test_it_needs_no_folder_to_write_to(tmp_path):
    # Permissions do not stop root, so a file stands where each folder would be.
    copy = shutil.copytree(Path(graphlift.__file__).parent, tmp_path / "graphlift", ignore=lambda *_: ["__pycache__"])
    (blocked := copy / "runtime" / "fast" / "__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = f"assert graphlift.__file__.startswith({str(copy)!r}) and agrees() and has_helper()"
    in_new_process(script, PYTHONPATH=str(tmp_path), **folders)
    assert not list(tmp_path.rglob("*.nbi"))
