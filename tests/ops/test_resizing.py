"""Resizing integers, which the engines do only to within one, and exporting a resize as one node."""

import numpy as np
import pytest
from onnx import parser

import graphlift
from graphlift import ops
from tests import oracles


@pytest.mark.parametrize("mode", ["linear", "cubic", "area"])
@pytest.mark.parametrize("shade", [np.uint8(255), np.uint8(101), np.int8(-77)])
def test_an_even_shade_survives_truncation(shade, mode):
    resized = ops.resize(np.full((3, 3), shade), [7, 11], axes=(0, 1), mode=mode, coordinates="asymmetric")
    np.testing.assert_array_equal(resized, np.full((7, 11), shade), strict=True)


def test_sizes_that_copy_the_batch_leave_one_spatial_resize(tmp_path):
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        g (float[N, C, H, W] x) => (float[N, C, 5, 7] y)
        <int64[1] zero = {0}, int64[1] two = {2}, int64[2] size = {5, 7}> {
            dims = Shape(x)
            kept = Slice(dims, zero, two, zero)
            sizes = Concat<axis = 0>(kept, size)
            y = Resize<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">(x, , , sizes)
        }""")
    graphlift.save(graphlift.load(model), path := tmp_path / "out.pb")
    feeds = {"x": np.random.default_rng(0).random((2, 3, 4, 4), "f4")}
    with oracles.tensorflow_session(path.read_bytes()) as session:
        assert [op.type for op in session.graph.get_operations()].count("ResizeBilinear") == 1
        found = session.run(["y:0"], {"x:0": feeds["x"]})
    oracles.assert_same(found, oracles.run_onnxruntime(model.SerializeToString(), feeds, ["y"]))


@pytest.mark.parametrize(("mode", "expected"), [("linear", [1, 3]), ("area", [np.nan, 3.5])])
def test_a_nan_that_has_no_weight_does_not_spread(mode, expected):
    resized = ops.resize(np.float32([1, np.nan, 3, 4]), [2], axes=(0,), mode=mode, coordinates="stepped_asymmetric")
    np.testing.assert_array_equal(resized, expected)
