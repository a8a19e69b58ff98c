"""`fill`, `lin_space` and `broadcast`: on arrays, in graphs, differentiated, and given bad input."""

import numpy as np
import pytest

import graphlift
from graphlift import mapping, ops
from graphlift.errors import GraphliftError, OpError

f32 = np.float32


def assert_identical(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def run(function, *arrays):
    feeds = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    return graphlift.build(function, feeds).run(feeds)["output"]


def gradients(function, *arrays, wrt=None):
    feeds = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    return list(graphlift.grad(graphlift.build(function, feeds), wrt=wrt).run(feeds).values())


def traced(function, **inputs):
    """The value that `function` builds, from inputs that are described but never fed."""
    built = []
    graphlift.build(lambda *values: built.append(function(*values)) or built[0], inputs)
    return built[0]


@pytest.mark.parametrize(
    ("value", "dtype"), [(0.1, "f8"), (2.5, "f2"), (2**63 - 1, "i8"), (255, "u1"), (True, "?"), (1j, "c8"), (b"a", "O")]
)
def test_fill_holds_the_value_exactly(value, dtype):
    want = np.full((2, 3), value, dtype)
    assert_identical(ops.fill([2, 3], value, dtype=dtype), want)
    assert_identical(run(lambda dims: ops.fill(dims, value, dtype=dtype), [2, 3]), want)
    assert_identical(run(lambda x: ops.fill([2, 3], x, dtype=dtype), np.array(value, dtype)), want)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_fill_makes_scalars_and_empty_tensors(shape):
    assert_identical(ops.fill(shape, 7, dtype="i4"), np.full(shape, 7, "i4"))


def test_fill_writes_to_out():
    out = np.zeros((2, 2), f32)
    assert ops.fill([2, 2], 3, dtype=f32, out=out) is out
    assert_identical(out, np.full((2, 2), 3, f32))


@pytest.mark.parametrize("out", [np.zeros((2, 3), f32), np.zeros((2, 2), "f8"), np.zeros((1, 2, 2), f32)])
def test_fill_leaves_a_wrong_out_alone(out):
    with pytest.raises(OpError, match="out is"):
        ops.fill([2, 2], 3, dtype=f32, out=out)
    assert not out.any()


def test_results_are_the_callers_own():
    x = f32([1, 2])
    for result in (
        ops.fill([2, 2], 1, dtype=f32),
        ops.broadcast(x, [2, 2]),
        run(lambda x: ops.broadcast(x, [2, 2]), x),
    ):
        result[0, 0] = 9
        assert (result[1, 0], x[0]) == (1, 1)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(("start", "stop", "num"), [(0.1, 0.7, 7), (3.3, -1e-3, 50), (1.0, 1.0, 3), (0.1, 9.0, 2)])
def test_lin_space_ends_exactly(start, stop, num, dtype):
    ends = np.array([start, stop], dtype)
    eager = ops.lin_space(start, stop, num, dtype=dtype)
    assert_identical(eager[[0, -1]], ends)
    np.testing.assert_allclose(eager, np.linspace(*ends.astype("f8"), num), atol=8 * np.finfo(dtype).eps)
    assert_identical(run(lambda *inputs: ops.lin_space(*inputs, dtype=dtype), *ends, num), eager)


def test_lin_space_of_one_is_the_start():
    assert_identical(ops.lin_space(2, np.inf, 1, dtype=f32), f32([2]))


def test_lin_space_refuses_a_fed_count_of_zero():
    with pytest.raises(GraphliftError, match="num must be positive"):
        run(lambda num: ops.lin_space(0, 1, num, dtype=f32), 0)


@pytest.mark.parametrize(("shape", "target"), [((), (2,)), ((3, 1), (2, 3, 4)), ((1,), (0,)), ((), ())])
def test_broadcast_keeps_the_dtype(shape, target):
    x = np.arange(np.prod(shape), dtype="i2").reshape(shape)
    assert_identical(ops.broadcast(x, target), np.broadcast_to(x, target))
    assert_identical(run(ops.broadcast, x, np.array(target, "i4")), np.broadcast_to(x, target))


def test_broadcast_both_ways():
    assert_identical(ops.broadcast(f32([[1], [2]]), [3], both_ways=True), f32([[1, 1, 1], [2, 2, 2]]))


@pytest.mark.parametrize(
    ("function", "type", "attrs"),
    [
        (lambda x, n: ops.fill(ops.shape(x), 1, dtype="i1"), "int8[batch, 1]", {"dtype": np.dtype("i1")}),
        (lambda x, n: ops.fill(ops.stack(n, 3), 1, dtype=f32), "float32[?, 3]", {"dtype": np.dtype(f32)}),
        (lambda x, n: ops.lin_space(0, 1, 5, dtype="f8"), "float64[5]", {"dtype": np.dtype("f8")}),
        (lambda x, n: ops.lin_space(0, 1, n, dtype="f2"), "float16[?]", {"dtype": np.dtype("f2")}),
        (lambda x, n: ops.broadcast(x, [2, 4, 3]), "float32[2, 4, 3]", {"both_ways": False}),
        (lambda x, n: ops.broadcast(x, [3], both_ways=True), "float32[batch, 3]", {"both_ways": True}),
    ],
)
def test_types_and_attributes_are_known_before_running(function, type, attrs):
    value = traced(function, x=(f32, ["batch", 1]), n=("i8", []))
    assert (str(value.type), value.node.attrs) == (type, attrs)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.fill([2], dtype=f32), "takes the inputs"),
        (lambda x: ops.fill([2], 1, 1, dtype=f32), "takes the inputs"),
        (lambda x: ops.fill([2], 1), "needs the attribute 'dtype'"),
        (lambda x: ops.fill([2], 1, dtype=None), "dtype"),
        (lambda x: ops.fill(x[0], 1, dtype=f32), "shape must be integer"),
        (lambda x: ops.fill([[2]], 1, dtype=f32), "must be a vector"),
        (lambda x: ops.fill([-1], 1, dtype=f32), "negative dimension"),
        (lambda x: ops.fill([2], x, dtype=f32), "must be one number"),
        (lambda x: ops.fill([2], x[0, 0], dtype="i4"), "cannot hold"),
        (lambda x: ops.fill([2], 1.5, dtype="i4"), "not int32"),
        (lambda x: ops.fill([2], np.int64(300), dtype="u1"), "cannot hold"),
        (lambda x: ops.lin_space(0, 1, dtype=f32), "takes the inputs"),
        (lambda x: ops.lin_space(0, 1, 2), "needs the attribute 'dtype'"),
        (lambda x: ops.lin_space(0, 1, 2, dtype="i4"), "must be float"),
        (lambda x: ops.lin_space(0, 1, x[0, 0], dtype=f32), "num must be integer"),
        (lambda x: ops.lin_space(0, 1, 0, dtype=f32), "must be positive"),
        (lambda x: ops.lin_space(x, 1, 2, dtype=f32), "must be one number"),
        (lambda x: ops.broadcast(x), "takes the inputs"),
        (lambda x: ops.broadcast(x, x[0]), "target must be integer"),
        (lambda x: ops.broadcast(x, [3]), "cannot broadcast"),
        (lambda x: ops.broadcast(x, [2, 1]), "cannot broadcast"),
        (lambda x: ops.broadcast(x, [2], both_ways=True), "do not broadcast"),
    ],
)
def test_bad_input_is_rejected_before_running(function, message):
    with pytest.raises(OpError, match=message):
        function(np.ones((2, 3), f32))
    with pytest.raises(OpError, match=message):
        traced(function, x=(f32, [2, 3]))


def test_fill_sums_the_gradient_for_its_value_and_has_none_for_its_shape():
    weights = f32([[1, 2, 3], [4, 5, 6]])
    found = gradients(lambda dims, x: ops.fill(dims.astype("i4"), x, dtype=f32) * weights, f32([2, 3]), f32(7))
    assert_identical(found[0], f32([0, 0]))
    assert_identical(found[1], np.array(21, f32))


@pytest.mark.parametrize(("num", "want"), [(1, [1, 0, 0]), (2, [1, 2, 0]), (5, [5, 10, 0])])
def test_lin_space_has_the_true_gradient(num, want):
    def weighted(start, stop, count):
        return ops.lin_space(start, stop, count.astype("i4"), dtype=f32) * np.arange(1, num + 1, dtype=f32)

    assert_identical(np.array(gradients(weighted, f32(-1), f32(3), f32(num))), f32(want))


def test_broadcast_sums_the_gradient_back():
    weights = np.arange(24, dtype=f32).reshape(2, 3, 4)
    (found,) = gradients(lambda x, dims: ops.broadcast(x, dims) * weights, np.ones((3, 1), f32), [2, 3, 4])
    assert_identical(found, weights.sum((0, 2))[:, None])


@pytest.mark.parametrize(
    ("op", "names"),
    [
        (ops.fill, {"Fill", "ConstantFill", "ConstantOfShape"}),
        (ops.lin_space, {"LinSpace"}),
        (ops.broadcast, {"BroadcastTo", "Expand"}),
    ],
)
def test_the_tables_name_them(op, names):
    assert {
        row.name for table in (mapping.tensorflow, mapping.onnx) for row in table if op in (row.to, row.function)
    } == names
