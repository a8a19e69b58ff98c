import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from tests import oracles
from tests.formats.onnx.models import parse


def converted(model, tmp_path, **options):
    graphlift.save(graphlift.load(model), path := tmp_path / "out.onnx", **options)
    return onnx.load(path)


def op_types(graph):
    return [node.op_type for node in graph.node]


def test_metadata_survives(tmp_path):
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.doc_string, model.model_version, model.domain = "Finds cafés", 3, "org.example"
    onnx.helper.set_model_props(model, {"names": "{0: 'café'}", "stride": "32"})
    written = converted(model, tmp_path)
    assert list(written.metadata_props) == list(model.metadata_props)
    assert (written.doc_string, written.model_version, written.domain) == ("Finds cafés", 3, "org.example")


def test_an_output_keeps_the_names_of_its_dimensions_but_no_unproven_size(tmp_path):
    model = parse("g (float[N, H, W] x) => (float[N, rows, 7] y) <int64[3] r = {1, 2, 2}> { y = Tile(x, r) }")
    dims = converted(model, tmp_path).graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in dims] == ["N", "rows", 0]


def test_a_reduction_over_an_open_dimension_stays_one_node(tmp_path):
    for op in ("ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare"):
        model = parse(f"g (float[N, T] x) => (float[N, 1] y) {{ y = {op}<axes = [1]>(x) }}", opset=13)
        assert op_types(converted(model, tmp_path).graph) == [op]


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Shape<start = -2>(x) y = Expand(x, s)",
        "s = Shape<start = 1, end = 2>(x) y = ConstantOfShape(s)",
        "p = Concat<axis = 0>(n, n, n, n) y = Pad(x, p)",
        "h = Shape<end = 2>(x) s = Concat<axis = 0>(h, n) y = Resize(x, , , s)",
        "s = Shape(x) one = Constant<value_int = 1>() t = Gather(s, one) r = Range(one, t, one) y = Cast<to = 1>(r)",
    ],
)
def test_what_exporters_compute_from_shapes_takes_no_more_nodes(nodes, tmp_path):
    model = parse(f"g (float[?, ?, ?, ?] x, int64[2] n) => (y) {{ {nodes} }}")
    written = converted(model, tmp_path)
    assert len(written.graph.node) <= len([op for op in op_types(model.graph) if op != "Constant"])
    feeds = {"x": np.arange(48, dtype="f4").reshape(1, 4, 3, 4), "n": np.int64([2, 1])}
    oracles.assert_same(*(oracles.run_onnxruntime(m.SerializeToString(), feeds, ["y"]) for m in (written, model)))


def test_a_helper_that_two_rows_need_is_written_once_but_random_draws_are_not_merged(tmp_path):
    model = parse("""g (float[N, M] x) => (y) {
        a = RandomUniformLike(x) b = RandomUniformLike(x) c = EyeLike<k = 1>(x) d = EyeLike(x) y = Sum(a, b, c, d) }""")
    found = op_types(converted(model, tmp_path).graph)
    assert (found.count("Range"), sum(op.startswith("Random") for op in found)) == (2, 2)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MaxPool<kernel_shape = [2, 2]>(h)",
        "y = AveragePool<kernel_shape = [2, 2]>(h)",
        "s = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>() y = Resize(h, , s)",
        "s = Constant<value_floats = [1.0, 2.0]>() y = InstanceNormalization(h, s, s)",
        "s = Constant<value = float[1, 1, 1, 2] {0.1, 0.2}>() y = GridSample(h, s)",
    ],
)
def test_an_op_after_pytorchs_conditional_squeeze_needs_no_rank(nodes, tmp_path):
    model = parse(f"""g (float[1, 2, 3, 4, N] x) => (float[?, ?, ?, ?] y)
        <int64[1] one = {{1}}, int64[1] last = {{4}}> {{
        n = Shape<start = 4>(x) is_one = Equal(n, one)
        h = If(is_one) <then_branch = a() => (p) {{ p = Squeeze(x, last) }}, else_branch = b() => (q) {{ q = Neg(x) }}>
        {nodes} }}""")
    feeds = {"x": np.arange(24, dtype="f4").reshape(1, 2, 3, 4, 1)}
    models = converted(model, tmp_path), model
    oracles.assert_same(*(oracles.run_onnxruntime(m.SerializeToString(), feeds, ["y"]) for m in models))


def test_an_output_of_unknown_rank_is_declared_on_a_copy_that_nothing_reads(tmp_path):
    model = parse("""g (float[N, 1, 3] x) => (squeezed, rank) {
        squeezed = Squeeze(x) dims = Shape(squeezed) rank = Size(dims) }""")
    with pytest.warns(UserWarning, match="rank of the output 'squeezed'"):
        written = converted(model, tmp_path).SerializeToString()
    assert oracles.run_onnxruntime(written, {"x": np.ones((2, 1, 3), "f4")}, ["rank"]) == [2]


def test_an_output_that_is_read_takes_no_name_for_a_dimension_from_the_source(tmp_path):
    model = parse("g (float[N] x) => (float[N] y, float[N] z) <int64[1] r = {2}> { y = Tile(x, r) z = Neg(y) }")
    outputs = converted(model, tmp_path).graph.output
    assert [output.type.tensor_type.shape.dim[0].dim_param for output in outputs] == ["", "N"]


def test_external_data_holds_the_weights_but_not_the_small_constants(tmp_path):
    w, x = np.arange(6000, dtype="f4").reshape(3, 2000), np.ones((2, 3), "f4")
    graph = graphlift.build(lambda x: ops.reshape(x @ w, [-1, 10]), {"x": ("float32", [None, 3])})
    graphlift.save(graph, path := tmp_path / "out.onnx", external_data=True)
    assert path.stat().st_size < 1000
    assert (tmp_path / "out.onnx.data").read_bytes() == w.tobytes()
    oracles.assert_same(oracles.run_onnxruntime(path, {"x": x}, ["output"]), [(x @ w).reshape(-1, 10)])
