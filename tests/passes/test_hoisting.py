import pytest

from graphlift import ops
from graphlift.passes import hoist
from tests.passes.graphs import assert_equivalent, graph_of, op_names, weights


def looped(step, count=3):
    """`step(h, i, x, w)` gives the next `h`, from a sequence `x` and a matrix `w`."""

    def function(h, x, w):
        return ops.while_loop(lambda i, _: i < count, lambda i, h: (i + 1, step(h, i, x, w)), [0, h])[1]

    return function


def inside_after_hoisting(function, sequence=(3, 2, 4)):
    graph = graph_of(function, (2, 4), sequence, (4, 4))
    hoisted = hoist(graph)
    assert_equivalent(graph, hoisted)
    (loop,) = [node for node in hoisted.nodes if node.subgraphs]
    return op_names(loop.attrs["body"])


def test_what_every_pass_computes_alike_is_computed_once():
    function = looped(lambda h, i, x, w: h @ ops.exp(ops.transpose(w, perm=(1, 0)) @ w))
    assert inside_after_hoisting(function) == ["add", "matmul"]


@pytest.mark.parametrize(("axis", "sequence"), [(0, (3, 2, 4)), (1, (2, 3, 4)), (-1, (2, 4, 3))])
@pytest.mark.parametrize("constant", [False, True])
def test_the_steps_of_a_sequence_are_projected_at_once(axis, sequence, constant):
    def function(h, x, w):
        steps, w = ops.list_unstack(x, axis=axis), weights(4, 4) if constant else w
        return looped(lambda h, i, *_: ops.tanh(ops.list_get(steps, 2 - i) @ w + h))(h, x, w)

    assert ("matmul" in inside_after_hoisting(function, sequence)) == (axis == -1)


def test_a_product_with_the_state_stays():
    def function(h, x, w):
        steps = ops.list_unstack(x)
        return looped(lambda h, i, *_: ops.list_get(steps, i) @ ops.concat(h, h))(h, x, w)

    assert "matmul" in inside_after_hoisting(function)


def test_what_could_fail_stays_in_a_loop_that_may_not_run():
    def function(h, x, w):
        outside = ops.reduce_max(w).astype("int64") + 99
        return looped(lambda h, *_: h + ops.gather(x, outside), count=outside - 99)(h, x, w)

    assert "gather" in inside_after_hoisting(function)
