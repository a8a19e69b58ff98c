import math

import pytest

from graphlift import ops
from graphlift.passes import recognize
from tests.passes.graphs import assert_equivalent, graph_of, op_names

SLOPE = math.sqrt(2 / math.pi)
SPELLINGS = {
    "gelu": [
        lambda x: x * (ops.erf(x / 1.4142135) + 1) * 0.5,
        lambda x: 0.5 * x * (1 + ops.erf(x * 0.707107)),
        lambda x: x * (0.5 + 0.5 * ops.erf(x / math.sqrt(2))),
        lambda x: 0.5 * x * ops.erfc(-x * math.sqrt(0.5)),
        lambda x: 0.5 * x * (1 + ops.tanh(SLOPE * (x + 0.044715 * x**3))),
        lambda x: x * (1 + ops.tanh(x * SLOPE * (1 + 0.044715 * x * x))) / 2,
    ],
    "hard_swish": [
        lambda x: x * ops.relu6(x + 3) / 6,
        lambda x: ops.clip(x + 3, 0, 6) * (1 / 6) * x,
        lambda x: x * (ops.minimum(ops.maximum(x + 3, 0), 6) / 6),
        lambda x: x * ops.clip(x / 6 + 0.5, 0, 1),
        lambda x: ops.hard_sigmoid(x, alpha=1 / 6) * x,
    ],
}


@pytest.mark.parametrize(("name", "spelled"), [(name, f) for name, forms in SPELLINGS.items() for f in forms])
def test_every_spelling_becomes_one_node(name, spelled):
    graph = graph_of(lambda x: spelled(x * 8), (3, 4))
    found = recognize(graph)
    assert op_names(found) == ["multiply", name]
    assert_equivalent(graph, found)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda x: x * (ops.erf(x / 1.41) + 1) * 0.5,
        lambda x: x * (ops.erf(x / 1.4142135) + 1),
        lambda x: ops.exp(x) * (ops.erf(x / 1.4142135) + 1) * 0.5,
        lambda x: 0.5 * x * (1 + ops.tanh(SLOPE * (x + 0.044715 * x**2))),
        lambda x: x * ops.hard_sigmoid(x),
        lambda x: ops.floor(x * ops.relu6(x + 3) / 6),
    ],
)
def test_a_near_miss_or_a_step_downstream_leaves_it_spelled_out(spelled):
    assert not {"gelu", "hard_swish"} & set(op_names(recognize(graph_of(spelled, (3, 4)))))
