"""What TensorFlow spells out, or has an op of its own for, is written as ONNX's own op wherever that is exact."""

from collections import Counter

import numpy as np
import onnx
import pytest

import graphlift
from tests import oracles
from tests.catalogue.case import const, tf_graph

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.uniform(-1, 1, shape).astype("f4")


def ops_in(graph):
    inner = (ops_in(a.g) for node in graph.node for a in node.attribute if a.HasField("g"))
    return sum(inner, Counter(node.op_type for node in graph.node))


@pytest.fixture
def written(tmp_path):
    """The ops of the converted graph, which has been checked against TensorFlow."""

    def convert(function, *arrays, shapes=None):
        model = tf_graph(function, *arrays).make()
        graph = graphlift.load(model.source, list(model.feeds), model.outputs, dict(zip(model.feeds, shapes or ())))
        graphlift.save(graph, path := tmp_path / "out.onnx")
        expected = oracles.run_tensorflow(model.source, model.feeds, model.outputs)
        oracles.assert_same(oracles.run_onnxruntime(path, model.feeds, model.outputs), expected)
        return ops_in(onnx.load(path).graph)

    return convert


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_dilated_convolution_of_open_sizes_is_one_conv(written, padding):
    w, x, shapes = floats(3, 2, 2, 3), floats(2, 9, 8, 2), [(None, None, None, 2)]
    for function in (
        lambda tf, x: tf.nn.atrous_conv2d(x, w, 3, padding),
        lambda tf, x: tf.compat.v1.nn.convolution(x, w, padding, dilation_rate=[2, 3]),
        lambda tf, x: tf.nn.depthwise_conv2d(x, w, [1] * 4, padding, dilations=[2, 2]),
    ):
        assert written(function, x, shapes=shapes) == {"Conv": 1, "Transpose": 2}
    found = written(
        lambda tf, x: tf.nn.convolution(x, w[0], padding=padding, dilations=4), x[0], shapes=[(None, None, 2)]
    )
    assert found.keys() <= {"Conv", "Transpose", "Unsqueeze", "Squeeze"}


def test_a_detour_through_the_batch_whose_padding_is_fed_stays(written):
    w = floats(2, 2, 1, 1)

    def function(tf, x, widths):
        y = tf.nn.conv2d(tf.space_to_batch(x, [2, 2], tf.ensure_shape(widths, [2, 2])), w, 1, "VALID")
        return tf.batch_to_space(y, [2, 2], [[0, 0], [0, 0]])

    assert "Pad" in written(function, floats(1, 4, 5, 1), np.int32([[1, 1], [0, 1]]))


def test_products_with_factors_sums_and_transposes_are_one_gemm(written):
    arrays = floats(3, 2), floats(3, 4), floats(4)
    for function in (
        lambda tf, a, b, c: 2 * tf.matmul(a, b, transpose_a=True) + 0.5 * c,
        lambda tf, a, b, c: tf.nn.bias_add(tf.matmul(a, b, transpose_a=True), c),
    ):
        assert written(function, *arrays, shapes=[(3, None), (3, 4), (4,)]) == {"Gemm": 1}


def test_a_sum_that_may_broadcast_the_product_is_no_gemm(written):
    assert written(lambda tf, a, b, c: a @ b + c, floats(1, 2), floats(2, 3), floats(4, 3)) == {"MatMul": 1, "Add": 1}


@pytest.mark.parametrize(
    ("size", "options", "is_exact"),
    [
        ((8, 20), {"half_pixel_centers": True}, True),
        ((2, 10), {"half_pixel_centers": True}, False),
        ((16, 10), {}, True),
        ((7, 9), {"align_corners": True}, True),
        ((12, 10), {}, False),
    ],
)
def test_bicubic_is_resize_where_tensorflows_table_rounds_nothing(written, size, options, is_exact):
    x = floats(2, 4, 5, 2)
    found = written(lambda tf, x: tf.raw_ops.ResizeBicubic(images=x, size=size, **options), x, shapes=[(None, 4, 5, 2)])
    assert ("Resize" in found) == is_exact


@pytest.mark.parametrize("size", [const([5, 7], "i4"), const([1, 3], "i4"), np.int32([5, 7]), np.int32([4, 1])])
def test_crop_and_resize_is_short_also_for_boxes_that_are_flipped_flat_or_outside(written, size):
    boxes = np.float32([[0, 0, 1, 1], [1, 0.8, 0.1, 0], [0.5, 0.5, 0.5, 0.5], *floats(40, 4) + 0.5])
    found = written(
        lambda tf, x, boxes, batch, size: tf.image.crop_and_resize(x, boxes, batch, size, extrapolation_value=9),
        floats(2, 11, 6, 3),
        boxes,
        np.arange(len(boxes), dtype="i4") % 2,
        size,
    )
    assert found.total() < 90


def counted(write, size, **options):
    def function(tf, x, count):
        def step(i, h, items):
            return i + 1, h * 0.5 + 1, write(items, i, h)

        items = tf.TensorArray("float32", size, element_shape=[2], **options)
        return tf.while_loop(lambda i, *_: i < count, step, [0, tf.ensure_shape(x, [2]), items])[2].stack()

    return function


@pytest.fixture(params=["TensorFlow 1", "TensorFlow 2"])
def either_control_flow(request):
    import tensorflow as tf

    if request.param == "TensorFlow 1":
        tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("count", [0, 2, 5])
@pytest.mark.parametrize(
    "function",
    [
        counted(lambda items, i, h: items.write(i, h), 0, dynamic_size=True),
        counted(lambda items, i, h: items.write(items.size(), h), 0, dynamic_size=True),
        counted(lambda items, i, h: items.write(i, h), 3, dynamic_size=True),
        counted(lambda items, i, h: items.write(i, h), 6),
    ],
    ids=["growing", "appended", "reserved and growing", "stopped early"],
)
@pytest.mark.usefixtures("either_control_flow")
def test_a_tensor_array_that_is_written_in_order_is_a_scan_output(written, function, count):
    found = written(function, floats(2), np.int32(count))
    assert found["Loop"] == 1
    assert not [op for op in found if "Sequence" in op]


@pytest.mark.parametrize("padding", ["SAME", "VALID", [[0, 0], [1, 0], [2, 1], [0, 0]]])
@pytest.mark.parametrize(("strides", "dilations"), [(1, 1), ([2, 3], [2, 1])])
def test_filters_of_unknown_size_are_written(written, padding, strides, dilations, tmp_path):
    def function(tf, x, w):
        return tf.nn.conv2d(x, w, strides, padding, dilations=dilations)

    arrays = floats(2, 7, 6, 2), floats(3, 2, 2, 3)
    assert written(function, *arrays)["Conv"] == 1
    model = tf_graph(function, *arrays).make()
    graphlift.save(graphlift.load(model.source), path := tmp_path / "out.pb")
    oracles.assert_same(*(oracles.run_tensorflow(m, model.feeds, ["out0"]) for m in (path.read_bytes(), model.source)))
