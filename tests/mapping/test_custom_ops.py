"""Ops that a user defines, and rows that a user declares in their own script."""

import numpy as np
import onnx.parser
import pytest

import graphlift
from graphlift import mapping, ops
from graphlift.errors import InputError, OpError, RunError, UnsupportedError
from graphlift.ops.core.definition import OPS
from tests.conftest import FIXTURES
from tests.oracles import assert_same, run_onnxruntime, run_tensorflow

pytestmark = pytest.mark.usefixtures("own_rows")

X, VECTOR = np.float32([1, -2, 3]), ("float32", [None])


def tensorflow_model(attributes='attr { key: "by" value { f: 2.5 } }'):
    return f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
        node {{ name: "y" op: "Scale" input: "x" attr {{ key: "T" value {{ type: DT_FLOAT }} }} {attributes} }}
    """.encode()


def onnx_model(version=1):
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 18, "acme": {version}]>
        g (float[N] x) => (float[N] y) {{ y = acme.Scale<by = 2.5>(x) }}
    """)


def scale_op():
    @graphlift.custom_op
    def scale(x, *, by):
        return x * by

    return scale


@pytest.mark.parametrize(
    ("model", "declare"),
    [
        (tensorflow_model, lambda: mapping.tensorflow.op("Scale")),
        (onnx_model, lambda: mapping.onnx.op("Scale", domain="acme")),
    ],
)
def test_a_custom_op_is_refused_until_it_is_mapped(model, declare):
    with pytest.raises(UnsupportedError, match=r"(?s)Scale \(1 node.*docs/extending.md"):
        graphlift.load(model())
    declare()(lambda x: x)
    with pytest.raises(UnsupportedError, match=r"the attribute by=2\.5 is not supported; its row must take it"):
        graphlift.load(model())
    declare()(lambda x, *, by: x * by)
    assert_same(graphlift.load(model())(X), X * 2.5)
    scale = scale_op()
    declare()(lambda x, *, by: scale(x, by=by) + 1)
    assert_same(graphlift.load(model())(X), X * 2.5 + 1)


def test_rows_are_chosen_by_version():
    mapping.onnx.op("Scale", domain="acme", until=1)(lambda x, *, by: x * by)
    mapping.onnx.op("Scale", domain="acme", since=2)(lambda x, *, by: x / by)
    assert_same([graphlift.load(onnx_model(version))(X) for version in (1, 3)], [X * 2.5, X / 2.5])


def test_a_row_replaces_a_built_in_one(pictures):
    mapping.tensorflow.same(Softmax=ops.log_softmax)
    assert graphlift.load(FIXTURES / "shapes.pb")(pictures).max() <= 0


def test_a_custom_op_runs_on_arrays_in_graphs_and_in_loops():
    scale = scale_op()
    assert_same(scale(X, by=2), 2 * X)
    assert_same(scale(X.astype("float16"), by=2), 2 * X.astype("float16"))
    loop = graphlift.build(lambda x: ops.while_loop(lambda y: y[0] < 8, lambda y: [scale(y, by=2)], [x]), x=VECTOR)
    assert_same(loop(X), 8 * X)


def test_results_may_be_several_and_of_any_type():
    @graphlift.custom_op(result=lambda x: [(x.dtype, [None]), ("int64", [None])])
    def tally(x):
        return np.unique(x, return_counts=True)

    graph = graphlift.build(tally, x=("string", [None]))
    assert [x.tolist() for x in graph(["b", "a", "b"])] == [[b"a", b"b"], [1, 2]]


def test_a_result_type_that_needs_sizes_waits_for_the_feeds():
    @graphlift.custom_op(result=lambda x: (x.dtype, [2 * x.shape[0]]))
    def twice(x):
        return np.tile(x, 2)

    mapping.tensorflow.same(Scale=twice)
    assert graphlift.load(tensorflow_model(""))(X).tolist() == [*X, *X]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x[:2], r"gives float32\[2\], not float32\[3\]"),
        (lambda x: x > 0, r"gives bool\[3\], not float32\[3\]"),
        (lambda x: (x, x), "must return one array"),
        (lambda x: None, "must return one array"),
        (lambda x: x.sort(), "read-only"),
        (lambda x: next(iter(())), "raises StopIteration"),
    ],
)
def test_a_kernel_that_breaks_its_promise_is_stopped(function, cause):
    @graphlift.custom_op
    def faulty(x):
        return function(x)

    mapping.tensorflow.same(Scale=faulty)
    with pytest.raises(RunError, match=rf"node 'y' \(Scale\): custom.faulty .*{cause}"):
        graphlift.load(tensorflow_model(""))(feed := X.copy())
    assert feed.tolist() == X.tolist()


def test_an_op_may_be_defined_again_but_only_by_its_own_module():
    def relu(x):
        return x + 1

    graphlift.custom_op(relu)
    assert_same([graphlift.custom_op(relu)(X), ops.relu(X)], [X + 1, np.maximum(X, 0)])
    relu.__module__ = "elsewhere"
    with pytest.raises(InputError, match="has defined an op called 'relu' already"):
        graphlift.custom_op(relu)
    with pytest.raises(InputError, match="`def`"):
        graphlift.custom_op(np.sinc)


def test_a_gradient_is_optional_and_checked():
    @graphlift.custom_op
    def hypot(x, y):
        return np.hypot(x, y)

    graph = graphlift.build(hypot, x=VECTOR, y=("float32", []))
    with pytest.raises(UnsupportedError, match=r"custom\.hypot has no gradient"):
        graphlift.grad(graph)
    hypot.gradient(lambda g, z, x, y: (g * x / z, g * y / z))
    assert_same(graphlift.grad(graph)([3, 0], 4), [np.float32([0.6, 0]), np.float32(1.8)])
    for rule, error, cause in [
        (lambda g, z, x, y: g, UnsupportedError, "no gradient for its input 'y'"),
        (lambda g, z, x, y: None, OpError, "returns nothing"),
        (lambda g, z, x, y: (g.astype("float64"), g), OpError, "a gradient of float64"),
    ]:
        hypot.gradient(rule)
        with pytest.raises(error, match=cause):
            graphlift.grad(graph)


def test_a_custom_op_is_saved_natively_and_elsewhere_only_with_a_row(tmp_path):
    scale = scale_op()
    graph = graphlift.build(lambda x: scale(x, by=2.5), x=VECTOR)
    for name in ("a.onnx", "a.pb"):
        with pytest.raises(UnsupportedError, match=r"nothing to express custom\.scale"):
            graphlift.save(graph, tmp_path / name)
    assert not list(tmp_path.iterdir())

    mapping.to_onnx.op(scale)(lambda x, *, by: mapping.to_onnx.node("Mul", x, np.float32(by)))
    mapping.to_tensorflow.op(scale)(lambda x, *, by: x * by)
    for name, run in (("a.onnx", run_onnxruntime), ("a.pb", run_tensorflow)):
        graphlift.save(graph, tmp_path / name)
        assert_same(run((tmp_path / name).read_bytes(), {"x": X}, ["output"]), [X * 2.5])

    graphlift.save(graph, tmp_path / "a.safetensors")
    assert_same(graphlift.load(tmp_path / "a.safetensors")(X), X * 2.5)
    del OPS["custom.scale"]
    with pytest.raises(UnsupportedError, match=r"custom\.scale .*a plugin that is missing"):
        graphlift.load(tmp_path / "a.safetensors")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (lambda table: lambda x, *, by: x.astype("int32"), "gives int32"),
        (lambda table: lambda x, *, by: (x, x), "2 results"),
        (lambda table: lambda x, *, by: table.node("Frobnicate", x), "Frobnicate"),
        (lambda table: lambda x, *, by: table.node("Relu", x, by=by), "by"),
    ],
)
@pytest.mark.parametrize(("table", "name"), [(mapping.to_onnx, "a.onnx"), (mapping.to_tensorflow, "a.pb")])
def test_a_wrong_export_row_is_an_error(row, cause, table, name, tmp_path):
    table.op(scale := scale_op())(row(table))
    with pytest.raises(graphlift.GraphliftError, match=cause):
        graphlift.save(graphlift.build(lambda x: scale(x, by=2.5), x=VECTOR), tmp_path / name)
    assert not list(tmp_path.iterdir())
