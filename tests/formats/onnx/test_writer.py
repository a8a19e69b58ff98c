import onnx

import graphlift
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
