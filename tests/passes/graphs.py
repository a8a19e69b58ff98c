"""Small graphs for the tests of passes, and the check that a pass kept every number and name."""

import numpy as np

from graphlift import ops
from graphlift.ir import Graph, Scope, Type
from graphlift.ir.tracing import as_values, by_position
from graphlift.ops.core.evaluation import interpreter, run_state
from graphlift.passes import fold
from tests import oracles


def numbers(*shape, dtype="float32", seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.5, 1.5, shape).astype(dtype)


def weights(*shape, dtype="float32", seed=0):
    return ops.constant(numbers(*shape, dtype=dtype, seed=seed) - 1, dtype)


def graph_of(function, *shapes, dtype="float32"):
    """Every node's result is named by the node's position."""
    with Scope() as scope:
        inputs = [scope.parameter(Type(np.dtype(dtype), shape)) for shape in shapes]
        graph = fold(Graph(by_position(inputs), by_position(as_values(function(*inputs))), scope.effects))
    names = {f"n{i}": node.outputs[0] for i, node in enumerate(graph.nodes)}
    return Graph(graph.inputs, graph.outputs, graph.effects, names)


def op_names(graph):
    return [node.op.name for node in graph.walk()]


def run(graph, feeds):
    """The outputs, and every named tensor."""
    exposed = Graph(graph.inputs, graph.outputs | graph.names, graph.effects)
    token = run_state.set({})
    with np.errstate(all="ignore"):
        results = dict(zip(exposed.outputs, interpreter(exposed)(*feeds)))
    run_state.reset(token)
    return results


def assert_equivalent(old, new):
    feeds = [
        numbers(*(dim if isinstance(dim, int) else 2 for dim in x.shape), dtype=x.dtype, seed=i) - 1
        for i, x in enumerate(old.inputs.values())
    ]
    before, after = run(old, feeds), run(new, feeds)
    assert list(old.outputs) == list(new.outputs)
    for name, found in after.items():
        source, _, layout = name.partition("__")
        moves = {"": (0, 0), "nchw": (-1, 1), "nhwc": (1, -1)}[layout]
        oracles.assert_same(found, np.moveaxis(before[source], *moves) if layout else before[source])
