"""Files that look wrong, but that TensorFlow or ONNX Runtime runs."""

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

import graphlift
from graphlift.errors import ModelError
from tests.models import graph_def, onnx_text


def packed_strings(content):
    graph = graph_def(lambda v1: v1.constant(["", "", ""], name="y"))
    tensor = graph.node[0].attr["value"].tensor
    tensor.ClearField("string_val")
    tensor.tensor_content = content
    return graph


def test_strings_that_are_packed_in_tensor_content():
    graph = packed_strings(b"\x02\x00\xc8\x01ab" + b"x" * 200)
    expected = tf.io.parse_tensor(graph.node[0].attr["value"].tensor.SerializeToString(), tf.string).numpy()
    assert graphlift.load(graph)().tolist() == expected.tolist() == [b"ab", b"", b"x" * 200]
    with pytest.raises(ModelError, match="add up to 3 bytes, but it has 2"):
        graphlift.load(packed_strings(b"\x02\x00\x01ab"))


def test_names_that_are_not_utf8(tmp_path):
    model = onnx_text("(float[2] x) => (float[2] y)", "innerXX = Neg(x) y = Mul(innerXX, x)")
    model.graph.node[0].name = "nodeXX"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString().replace(b"XX", "卷".encode("gbk")))
    feeds = {"x": np.float32([1, 2])}
    (expected,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feeds)
    results = graphlift.load(tmp_path / "m.onnx").run(feeds, ["y", r"inner\xbe\xed"])
    assert [result.tolist() for result in results.values()] == [expected.tolist(), [-1, -2]]
    assert graphlift.validate(tmp_path / "m.onnx").ok


def test_listed_integers_keep_all_their_bits():
    model = onnx_text("() => (uint64[2] y)", "y = Identity(w)")
    model.graph.initializer.add(name="w", data_type=onnx.TensorProto.UINT64, dims=[2], uint64_data=[1, 2**64 - 1])
    assert graphlift.load(model)().tolist() == [1, 2**64 - 1]


@pytest.mark.parametrize("is_static", [True, False])
@pytest.mark.parametrize(
    ("taps", "stride", "padding", "height"),
    [(1, 2, "SAME", 0), (3, 4, "SAME", 0), (3, 2, "VALID", 0), (3, 4, "VALID", 0), (3, 4, "VALID", 2)],
)
def test_a_transposed_convolution_over_an_empty_axis(taps, stride, padding, height, is_static):
    feeds = {"g": np.ones((1, 0, 4, 2), "float32"), "sizes": np.int32([1, height, 4, 3])}

    @tf.function(input_signature=[tf.TensorSpec([1, 0 if is_static else None, 4, 2]), tf.TensorSpec([4], tf.int32)])
    def spread(g, sizes):
        sizes, filters = feeds["sizes"] if is_static else sizes, tf.ones([taps, 1, 3, 2])
        return tf.nn.conv2d_transpose(g, filters, sizes, [stride, 1], padding)

    graph = graphlift.load(spread.get_concrete_function().graph.as_graph_def(), list(feeds), "Identity")
    np.testing.assert_array_equal(graph(**feeds), spread(**feeds).numpy(), strict=True)
