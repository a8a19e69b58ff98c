"""`bias_add`, `bias_add_grad` and `bias`, in a graph and called on arrays."""

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import OpError
from graphlift.ir import Type

VALUE = np.arange(24, dtype="float32").reshape(2, 3, 4)
LAST, MIDDLE = np.float32([10, 20, 30, 40]), np.float32([10, 20, 30])

CALLS = [
    (ops.bias_add, [VALUE, LAST], {}, VALUE + LAST),
    (ops.bias_add, [VALUE, MIDDLE], {"axis": 1}, VALUE + MIDDLE[:, None]),
    (ops.bias_add, [np.int8([[127, 1]]), np.int8([1, 1])], {"axis": 1}, np.int8([[-128, 2]])),
    (ops.bias_add, [np.zeros((0, 4), "float16"), LAST.astype("float16")], {}, np.zeros((0, 4), "float16")),
    (ops.bias_add_grad, [VALUE], {}, np.float32([60, 66, 72, 78])),
    (ops.bias_add_grad, [VALUE], {"axis": 1}, np.float32([60, 92, 124])),
    (ops.bias, [VALUE], {"mean": 11.0}, np.array(12, "float32")),
    (ops.bias, [VALUE.astype("float64"), np.array([0, -1])], {"mean": 2.0}, np.float64([44, 76, 108])),
]

REJECTED = [
    (ops.bias_add, [VALUE], {}, "was given 1"),
    (ops.bias_add, [VALUE, LAST, LAST], {}, "was given 3"),
    (ops.bias_add, [VALUE, LAST.astype("float64")], {}, "one dtype, not float32 and float64"),
    (ops.bias_add, [VALUE > 0, LAST > 0], {}, "not bool"),
    (ops.bias_add, [VALUE, MIDDLE], {}, "differ: 4 and 3"),
    (ops.bias_add, [VALUE, LAST[:1]], {}, "differ: 4 and 1"),
    (ops.bias_add, [VALUE, LAST[None]], {}, "must be a vector"),
    (ops.bias_add, [LAST, LAST], {}, "rank 2 or more"),
    (ops.bias_add, [VALUE, LAST], {"axis": 3}, "out of range"),
    (ops.bias_add, [VALUE, LAST], {"mean": 1.0}, "no attribute 'mean'"),
    (ops.bias_add_grad, [VALUE, VALUE], {}, "was given 2"),
    (ops.bias_add_grad, [LAST], {}, "rank 2 or more"),
    (ops.bias, [VALUE, np.array([0]), np.array([1])], {}, "was given 3"),
    (ops.bias, [VALUE.astype("int32")], {}, "not int32"),
    (ops.bias, [VALUE, np.float32([0])], {}, "axes must be integer"),
    (ops.bias, [VALUE, np.array([3])], {}, "out of range"),
    (ops.bias, [VALUE], {"mean": "zero"}, "zero"),
]


def build(op, arrays, attrs):
    """The first array is the graph's input, and the others are constants."""
    return graphlift.build(lambda x: op(x, *arrays[1:], **attrs), {"x": (arrays[0].dtype, arrays[0].shape)})


@pytest.mark.parametrize(("op", "arrays", "attrs", "expected"), CALLS)
def test_graph_infers_and_computes(op, arrays, attrs, expected):
    graph = build(op, arrays, attrs)
    assert graph.outputs["output"].type == Type(expected.dtype, expected.shape)
    np.testing.assert_array_equal(graph.run({"x": arrays[0]})["output"], expected, strict=True)


@pytest.mark.parametrize(("op", "arrays", "attrs", "expected"), CALLS)
def test_eager_call_returns_or_fills(op, arrays, attrs, expected):
    np.testing.assert_array_equal(op(*arrays, **attrs), expected, strict=True)
    out = np.full_like(expected, 99)
    assert op(*arrays, **attrs, out=out) is out
    np.testing.assert_array_equal(out, expected)


def test_out_may_be_the_input():
    value = VALUE.copy()
    ops.bias_add(value, LAST, out=value)
    np.testing.assert_array_equal(value, VALUE + LAST)


@pytest.mark.parametrize("out", [np.zeros((2, 3, 4), "float64"), np.zeros((2, 2, 3, 4), "float32")])
def test_out_of_another_type_is_left_alone(out):
    with pytest.raises(OpError, match=r"but the result is float32\[2, 3, 4\]"):
        ops.bias_add(VALUE, LAST, out=out)
    assert not out.any()


def test_out_is_not_for_graphs():
    with pytest.raises(OpError, match="not for building graphs"):
        build(ops.bias, [VALUE], {"out": np.zeros((), "float32")})


@pytest.mark.parametrize(("op", "arrays", "attrs", "message"), REJECTED)
def test_rejected_before_running(op, arrays, attrs, message):
    with pytest.raises(OpError, match=message):
        build(op, arrays, attrs)
    with pytest.raises(OpError, match=message):
        op(*arrays, **attrs)


def test_bias_tells_the_channels():
    graph = graphlift.build(lambda x: ops.bias_add(x, MIDDLE, axis=1), {"x": ("float32", ["batch", None, 4])})
    assert graph.outputs["output"].shape == ("batch", 3, 4)


@pytest.mark.parametrize(
    ("op", "arrays", "defaults", "attrs"),
    [
        (ops.bias_add, [VALUE, MIDDLE], {"axis": -1}, {"axis": 1}),
        (ops.bias_add_grad, [VALUE], {"axis": -1}, {"axis": 1}),
        (ops.bias, [VALUE], {"mean": 0.0}, {"mean": 2.5}),
    ],
)
def test_attributes_are_exposed(op, arrays, defaults, attrs):
    node = build(op, arrays, attrs).outputs["output"].node
    assert (op.defaults, node.op, node.attrs) == (defaults, op, attrs)


def test_bias_add_is_written_as_add(tmp_path):
    graphlift.save(build(ops.bias_add, [VALUE, MIDDLE], {"axis": 1}), tmp_path / "model.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node] == ["Add"]
