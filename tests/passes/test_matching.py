import numpy as np
import pytest

from graphlift import ops
from graphlift.passes import OMITTED, Rules, known, made_by, named, number
from tests.passes.graphs import assert_equivalent, graph_of, op_names

X = named("x")


def match(pattern, function, count=1):
    graph = graph_of(function, *[(2, 3)] * count)
    return pattern.match(graph.outputs["0"])


@pytest.mark.parametrize(
    ("pattern", "function", "fits"),
    [
        (X * made_by(ops.sigmoid, X), lambda a, b: ops.sigmoid(a) * a, True),
        (X * made_by(ops.sigmoid, X), lambda a, b: ops.sigmoid(a) * b, False),
        (1 - X, lambda a, b: a - 1, False),
        (X * 0.1, lambda a, b: 0.1 * a, True),
        (X * 0.1, lambda a, b: 0.1001 * a, False),
        (X * number(0.1, rtol=0.01), lambda a, b: 0.1001 * a, True),
        (X**2 | X * X, lambda a, b: a * a, True),
        (X + known("c"), lambda a, b: a + b, False),
        ((X + named("y")) - X, lambda a, b: (a + b) - b, True),  # the first order that fits the sum is the wrong one
        (made_by(ops.softmax, axis=0), lambda a, b: ops.softmax(a, axis=1), False),
        (made_by(ops.reduce_sum, X, OMITTED), lambda a, b: ops.reduce_sum(a), True),
        (made_by(ops.reduce_sum, X, OMITTED), lambda a, b: ops.reduce_sum(a, [0]), False),
        (made_by(ops.top_k), lambda a, b: ops.top_k(a, 1)[1], False),
        (made_by(ops.top_k, output=1), lambda a, b: ops.top_k(a, 1)[1], True),
    ],
)
def test_what_a_pattern_matches(pattern, function, fits):
    assert bool(match(pattern, function, 2)) == fits


def test_attributes_are_bound():
    assert match(made_by(ops.softmax, axis=named("axis")), lambda a: ops.softmax(a, axis=1)) == {"axis": 1}


def doubling(rounds=False):
    rules = Rules()
    rules.rule(X * 2, rounds=rounds)(lambda x: x + x)
    return rules


def test_rules_reach_into_loops():
    graph = graph_of(lambda x: ops.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), [0, x])[1], (3,))
    assert "multiply" not in op_names(doubling().apply(graph))
    assert_equivalent(graph, doubling().apply(graph))


def test_a_graph_without_a_match_is_returned_as_it_is():
    graph = graph_of(lambda x: x * 3, (3,))
    assert doubling().apply(graph) is graph


def test_a_replacement_of_another_shape_is_declined():
    assert op_names(doubling().apply(graph_of(lambda x: x * np.full((1, 1), 2, "f4"), (3,)))) == ["multiply"]


def test_a_rule_that_rounds_is_held_back_before_a_step():
    graph = graph_of(lambda x: [ops.floor(x * 2), ops.exp(x) * 2], (3,))
    assert op_names(doubling(rounds=True).apply(graph)) == ["multiply", "floor", "exp", "add"]
