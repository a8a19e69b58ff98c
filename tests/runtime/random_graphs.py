"""Seeded graphs that mix in-place ops, views, kernels that return their inputs, and control flow."""

import numpy as np

import graphlift
from graphlift import ops
from graphlift.ops.core.evaluation import interpreter, run_state
from graphlift.runtime import executor

SIDE = 8


def compile_everything(monkeypatch):
    """Has the kernels take tensors of any size, from the first run, in small parts. Lists the ops that they ran."""
    from graphlift.runtime.fast import program, regions, threads

    taken, run = [], program.Program._run

    def recording(self, layout, arrays):
        results = run(self, layout, arrays)
        taken.extend(node.op.name for node in self._region.nodes if results is not None)
        return results

    monkeypatch.setattr(program.Program, "_run", recording)
    for module, settings in {
        executor: {"_PLAIN_RUNS": 0, "_HEAVY": 0},
        regions: {"_LEAST_WORK": 1},
        threads: {"_PART": 64, "_SHARE": 256},
    }.items():
        for name, setting in settings.items():
            monkeypatch.setattr(module, name, setting)
    return taken


def numbers(rng, *shape):
    return rng.uniform(-1, 1, shape).astype("f4")


def _looped(rng, a, b):
    w, steps = numbers(rng, SIDE, SIDE), ops.list_unstack(ops.stack(a, b, a))

    def body(i, x, y):
        return i + 1, y, ops.tanh(ops.list_get(steps, i) @ w + x * ops.exp(-abs(b)))

    return ops.while_loop(lambda i, *_: i < 3, body, [0, a, b])[1]


def _listed(rng, a, b):
    items = ops.list_unstack(ops.stack(a, b))
    return ops.list_get(ops.list_set(items, 0, b - a), 0) + ops.list_get(ops.list_push(items, a * 2), 2)


_STEPS = [
    lambda rng, a, b: a + b,
    lambda rng, a, b: a - b,
    lambda rng, a, b: ops.tanh(a * b),
    lambda rng, a, b: ops.maximum(a, b),
    lambda rng, a, b: a * ops.sigmoid(a),
    lambda rng, a, b: ops.relu(a) + numbers(rng, SIDE),
    lambda rng, a, b: a * b[:, :1],
    lambda rng, a, b: a - a[:1],
    lambda rng, a, b: a + ops.transpose(a, perm=(1, 0)),
    lambda rng, a, b: ops.tanh(a @ b),
    lambda rng, a, b: ops.transpose(a, perm=(1, 0)),
    lambda rng, a, b: a[::-1],
    lambda rng, a, b: ops.reshape(ops.reshape(a, [-1])[::-1], [SIDE, SIDE]),
    lambda rng, a, b: ops.concat(*ops.split(a, [3, SIDE - 3])[::-1]),
    lambda rng, a, b: ops.stop_gradient(a),
    lambda rng, a, b: ops.broadcast(ops.gather(a, 2), [SIDE, SIDE]),
    lambda rng, a, b: ops.softmax(a),
    lambda rng, a, b: ops.cond(ops.reduce_sum(b) > 0.123, lambda: a, lambda: a * 0.5 - b)[0],
    _looped,
    _listed,
]


def random_graph(seed):
    rng = np.random.default_rng(seed)

    def function(x, y):
        values = [x, y, ops.constant(numbers(rng, SIDE, SIDE))]
        for _ in range(25):
            a, b = (values[-min(rng.geometric(0.4), len(values))] for _ in range(2))
            values.append(_STEPS[rng.integers(len(_STEPS))](rng, a, b))
        return [values[-1], values[-2], values[rng.integers(len(values))]]

    return graphlift.build(function, x=("float32", [SIDE, SIDE]), y=("float32", [SIDE, SIDE]))


def feeds(seed):
    rng = np.random.default_rng(seed)
    arrays = [numbers(rng, SIDE, SIDE), numbers(rng, SIDE, SIDE).T]
    for array in arrays:
        array.flags.writeable = False
    return arrays


def interpreted(graph, *arrays):
    """The results of running each node as it was built, into fresh memory."""
    token = run_state.set({})
    try:
        with np.errstate(all="ignore"):
            return interpreter(graph._cut.graph)(*arrays)
    finally:
        run_state.reset(token)


def check_against_the_interpreter(seed):
    graph = random_graph(seed)
    # Straight from the executor and not copied, so that a later run would spoil a result that lay in a buffer.
    results = [graph._cut.executor(*feeds(run)) for run in range(3)]
    for run, found in enumerate(results):
        for got, want in zip(found, interpreted(graph, *feeds(run)), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4)
