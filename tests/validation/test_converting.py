import numpy as np
import pytest

import graphlift
from graphlift import mapping, ops
from graphlift.errors import InputError
from tests import oracles
from tests.models import onnx_text

POOLING = onnx_text("(float[N,3,4,6] x) => (float[N,3,2,3] y)", "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)")


def test_convert_writes_the_file_and_returns_the_report(tmp_path):
    report = graphlift.convert(POOLING, tmp_path / "out.onnx", opset=13, shapes={"x": (2, 3, 4, 6)})
    assert (report.verdict, report.written, report.names) == ("match", tmp_path / "out.onnx", {"x": "x", "y": "y"})
    assert graphlift.load(report.written).inputs["x"].shape == (2, 3, 4, 6)


def test_a_file_that_differs_is_reported_and_not_written(own_rows, tmp_path):
    mapping.to_onnx.op(ops.tanh)(lambda x: ops.sigmoid(x))
    graph = graphlift.build(ops.tanh, x=("float32", [4]))
    report = graphlift.convert(graph, tmp_path / "out.onnx")
    assert (report.verdict, report.written, list(tmp_path.iterdir())) == ("differ", None, [])
    assert graphlift.convert(graph, tmp_path / "out.onnx", verify=False).verdict == "unchecked"
    assert (tmp_path / "out.onnx").exists()


def test_channels_move_last(tmp_path):
    assert graphlift.convert(POOLING, tmp_path / "out.onnx", inputs_as_nhwc="x", outputs_as_nhwc=["y"]).ok
    x = np.random.default_rng(0).standard_normal((1, 4, 6, 3), np.float32)
    oracles.assert_same(graphlift.load(tmp_path / "out.onnx")(x), x.reshape(1, 2, 2, 3, 2, 3).max((2, 4)))


def test_a_misspelt_option_is_refused(tmp_path):
    with pytest.raises(InputError, match="no option 'op_set'"):
        graphlift.convert(POOLING, tmp_path / "out.onnx", op_set=13)
