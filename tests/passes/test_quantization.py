"""Simulated quantisation as pairs, and as what ONNX Runtime makes of those."""

import numpy as np
import onnx
import onnxruntime
import pytest

import graphlift
from graphlift import ops
from graphlift.api.graph import cut_of
from graphlift.ops.core.evaluation import interpreter
from graphlift.passes import as_pairs, move_codes

RNG = np.random.default_rng(0)
FILTERS = RNG.normal(size=(3, 3, 3, 4)).astype("float32")
TIES = np.arange(-4, 300, dtype="float32") / 2


def graph_of(function, *shape):
    return cut_of(graphlift.build(function, {"x": ("float32", shape)})).graph


def names(graph):
    return [node.op.name for node in graph.nodes]


def trained_layer(x):
    reach = np.abs(FILTERS).max((0, 1, 2))
    w = ops.fake_quantize(ops.constant(FILTERS), -reach, reach, narrow_range=True, divides=False)
    y = ops.conv(ops.fake_quantize(x, -3.0, 3.1), w, padding="same", channels_last=True)
    return ops.fake_quantize(ops.relu6(ops.bias_add(y, np.float32([1, 0, -1, 2]))), 0.0, 6.0)


def test_a_trained_layer_becomes_pairs_and_coded_weights():
    paired = as_pairs(graph_of(trained_layer, 2, 5, 5, 3), keep_ties=False)
    assert sorted(names(paired)) == ["conv", *["dequantize"] * 3, "quantize", "quantize", "relu6"]
    (conv,) = [node for node in paired.nodes if node.op is ops.conv]
    codes, scale, zero = (x.static for x in conv.inputs[1].node.inputs)
    assert (codes.dtype, codes.min(), codes.max(), scale.shape, zero.any()) == (np.int8, -127, 127, (4,), False)


def test_onnx_runtime_runs_it_on_its_integer_kernel(tmp_path):
    graph, x = graphlift.build(trained_layer, {"x": ("float32", [2, 5, 5, 3])}), RNG.normal(size=(2, 5, 5, 3)) * 2
    graphlift.save(graph, tmp_path / "layer.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "layer.onnx", options).run(None, {"x": x.astype("float32")})
    assert "QLinearConv" in [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]
    steps = np.rint((found - graph.run({"x": x.astype("float32")})["output"]) * 255 / 6)
    assert abs(steps).max() <= 1 and np.mean(steps != 0) < 0.02  # it rounds the bias


@pytest.mark.parametrize("unsigned", [False, True])
@pytest.mark.parametrize(("bits", "narrow_range"), [(8, False), (8, True), (3, False), (12, True), (16, False)])
def test_ties_that_can_be_reproduced_are(bits, narrow_range, unsigned):
    top = float(2**bits - 2 - narrow_range)
    graph = graph_of(lambda x: ops.fake_quantize(x, -1.0, top, bits=bits, narrow_range=narrow_range), None)
    paired = as_pairs(graph, unsigned=unsigned)
    assert names(paired)[-2:] == ["quantize", "dequantize"]
    np.testing.assert_array_equal(interpreter(paired)(TIES), interpreter(graph)(TIES))
    off_ties = TIES + np.float32(0.1)
    np.testing.assert_array_equal(interpreter(as_pairs(graph, keep_ties=False))(off_ties), interpreter(graph)(off_ties))


@pytest.mark.parametrize(
    "function", [lambda x: ops.fake_quantize(x, 0.0, 0.0), lambda x: ops.fake_quantize(x, -1.0, ops.reduce_max(x))]
)
def test_a_range_that_is_unset_or_computed_gives_no_pair(function):
    assert "quantize" not in names(as_pairs(graph_of(function, 4)))


@pytest.mark.parametrize(
    ("move", "is_moved"),
    [
        (lambda w: ops.transpose(w, perm=(2, 0, 1)), True),
        (lambda w: w[:, ::-1, 1:], True),
        (lambda w: ops.reshape(w, [1, 2, 3, 2, 2]), True),
        (lambda w: ops.reshape(w, [6, 4]), True),
        (lambda w: ops.reshape(w, [3, 8]), False),
    ],
)
def test_weights_are_moved_as_codes_where_their_scales_can_follow(move, is_moved):
    codes, scales = RNG.integers(-127, 127, (2, 3, 4), "int8"), np.float32([0.5, 2, 3])
    graph = graph_of(lambda x: x * move(ops.dequantize(ops.constant(codes), scales, dtype="float32", axis=1)))
    moved = move_codes(graph)
    assert (names(moved) == ["dequantize", "multiply"]) == is_moved
    np.testing.assert_array_equal(interpreter(moved)(np.float32(1)), interpreter(graph)(np.float32(1)))
