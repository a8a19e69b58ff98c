import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from tests import oracles


def running_sums(x, passes, place, length=None):
    """As a recurrent layer: a list is reserved, set on each pass and stacked."""
    count, row = ops.shape(x)[0], ops.constant([2])

    def step(i, total, sums):
        total = total + ops.gather(x, i)
        return i + 1, total, ops.list_set(sums, place(i), total)

    start = [0, np.zeros(2, "f4"), ops.list_reserve(count if length is None else length, row, dtype="float32")]
    return ops.list_stack(ops.while_loop(lambda i, *_: i < passes(count), step, start)[2], row)


def written(graph, tmp_path):
    graphlift.save(graph, path := tmp_path / "model.onnx")
    return path.read_bytes()


@pytest.mark.parametrize("steps", [4, None])
def test_a_list_that_is_filled_in_order_becomes_a_scan_output(steps, tmp_path):
    graph = graphlift.build(lambda x: running_sums(x, lambda count: count, lambda i: i), x=("float32", [steps, 2]))
    model = written(graph, tmp_path)
    (loop,) = (node for node in onnx.load_from_string(model).graph.node if node.op_type == "Loop")
    assert not [node.op_type for node in loop.attribute[0].g.node if "Sequence" in node.op_type]
    assert steps is None or onnx.load_from_string(model).graph.node[-1] == loop
    for count in [4] if steps else [0, 1, 5]:
        x = np.arange(2 * count, dtype="f4").reshape(count, 2)
        oracles.assert_same(oracles.run_onnxruntime(model, {"x": x}, ["output"]), [x.cumsum(0)])


@pytest.mark.parametrize(
    ("passes", "place", "length", "expected"),
    [
        (lambda count: count - 1, lambda i: i, None, [1, 2, 0]),
        (lambda count: count, lambda i: 2 - i, None, [3, 2, 1]),
        (lambda count: count, lambda i: 0, 2, [3, 0]),
        (lambda count: count, lambda i: 0, 1, [3]),
        (lambda count: 0, lambda i: 0, 1, [0]),
    ],
)
@pytest.mark.parametrize("steps", [3, None])
def test_holes_that_remain_read_as_zeros(steps, passes, place, length, expected, tmp_path):
    graph = graphlift.build(lambda x: running_sums(x, passes, place, length), x=("float32", [steps, 2]))
    (result,) = oracles.run_onnxruntime(written(graph, tmp_path), {"x": np.ones((3, 2), "f4")}, ["output"])
    assert result[:, 0].tolist() == expected
