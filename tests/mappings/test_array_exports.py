"""Ops that move data are written as few nodes, and mean the same at the oldest opset."""

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from graphlift.ops.array.shapes import vector
from tests import oracles

IMAGE = ("float32", ["batch", 4, 6, 8])


@pytest.mark.parametrize(
    ("function", "nodes"),
    [
        (lambda x: ops.reshape(x, vector(ops.shape(x)[0], 24, 8)), ["Reshape"]),
        (lambda x: x[:, 1:, ::-1], ["Slice"]),
        (lambda x: x[:, -1], ["Gather"]),
        (lambda x: ops.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], mode="reflect"), ["Pad"]),
        (lambda x: ops.slice_at(x, [0, 1, 0, 0], [-1, 2, -1, 3]), ["Slice"]),
        (lambda x: ops.depth_to_space(x, block=2, channel_major=True), ["DepthToSpace"]),
        (lambda x: ops.space_to_depth(x, block=2), ["SpaceToDepth"]),
        (lambda x: ops.fill(ops.shape(x), 2, dtype="i4"), ["Shape", "ConstantOfShape"]),
        (lambda x: ops.band(x, 1), ["Trilu"]),
    ],
)
def test_few_onnx_nodes(function, nodes, tmp_path):
    graphlift.save(graphlift.build(function, x=IMAGE), path := tmp_path / "out.onnx")
    assert [node.op_type for node in onnx.load(path).graph.node] == nodes


@pytest.mark.parametrize(("shape", "target"), [((2, 0), (0, 5, 0)), ((3, 0), (4, 0, 2)), ((2, 6), (3, -1, 2))])
def test_a_zero_stays_a_zero_at_opset_13(shape, target, tmp_path):
    graph = graphlift.build(ops.reshape, x=("float32", [None, None]), target=("int64", [3]))
    graphlift.save(graph, path := tmp_path / "out.onnx", opset=13)
    x = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    found = oracles.run_onnxruntime(path.read_bytes(), {"x": x, "target": np.array(target)}, ["output"])
    oracles.assert_same(found, [x.reshape(target)])
