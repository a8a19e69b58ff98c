"""How a model is put together: names, order, scopes, functions and versions."""

import runpy
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphlift
from graphlift.errors import InputError, UnsupportedError
from graphlift.formats.onnx.read.bodies import Body
from graphlift.formats.onnx.read.library import Library
from tests.formats.onnx.models import X, of_nodes, only_result, parse

WEIGHTED = "g (float[N] x, float[2] w) => (float[N] y) <float[2] w = {10, 20}> { h = Add(x, w)  y = Neg(h) }"
LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def test_unsorted_nodes():
    model = parse("g (float[2] x) => (float[2] y) { y = Add(a, b)  b = Neg(a)  a = Abs(x)  }")
    assert only_result(model, x=X).tolist() == [0, 0]


def test_an_initializer_that_is_an_input_is_a_default():
    graph = graphlift.load(parse(WEIGHTED))
    assert list(graph.inputs) == ["x"]
    assert graph.run({"x": X})["y"].tolist() == [-11, -18]
    assert graph.run({"x": X, "w": X})["y"].tolist() == [-2, 4]


def test_symbols_are_labels():
    graph = graphlift.load(parse("g (float[N] a, float[N] b) => (float[N] y) { y = Concat<axis=0>(a, b) }"))
    assert graph.inputs["a"].shape == ("N",)
    assert graph.run({"a": X, "b": X[:1]})["y"].tolist() == [1, -2, 1]


def test_declared_shapes_of_inner_tensors_and_outputs_are_ignored():
    model = parse("g (float[N] x) => (int64[7] y) <float[5] h> { h = Neg(x)  y = Shape(h) }")
    assert only_result(model, x=X).tolist() == [2]


def test_cutting_skips_an_unsupported_op():
    model = parse("g (float[2] x) => (float[2] y) <float[2] h> { h = local.Mystery(x)  y = Neg(h) }")
    with pytest.raises(UnsupportedError, match=r"local.Mystery \(1 node, such as 'h'\)"):
        graphlift.load(model)
    assert graphlift.load(model, inputs=["h"]).run({"h": X})["y"].tolist() == [-1, 2]
    with pytest.raises(InputError, match="no tensor called 'hh'; did you mean 'h'"):
        graphlift.load(model, outputs=["hh"])


def test_subgraphs_read_every_outer_scope_and_may_reuse_names():
    model = parse("""g (float[2] x, bool c) => (float[2] y) <float[2] w = {10, 20}> {
        y = If(c) <then_branch = a() => (float[2] o) { m = Mul(late, w)
            o = If(c) <then_branch = b() => (float[2] p) <float[2] w = {1, 1}> { q = Add(m, x)  p = Add(q, w) },
                else_branch = d() => (float[2] p) { p = Identity(x) }> },
            else_branch = e() => (float[2] o) { o = Identity(w) }>
        late = Abs(x) }""")
    assert only_result(model, x=X, c=True).tolist() == [12, 39]
    assert only_result(model, x=X, c=False).tolist() == [10, 20]


def test_functions_take_attributes_defaults_and_omitted_inputs():
    model = parse(f"""g (float[2] x) => (float[2] y) {{
            a = local.Outer<slope=0.5>(x)  b = local.Leak(x)  y = Add(a, b) }}
        {LOCAL} Outer<slope>(v) => (r) {{ r = local.Leak<alpha: float = @slope>(v) }}
        {LOCAL} Leak<alpha: float = 0.25>(v, low) => (r) {{
            c = Clip(v, low)  r = LeakyRelu<alpha: float = @alpha>(c) }}""")
    assert only_result(model, x=X).tolist() == [2, -1.5]


def test_a_function_has_its_own_opset_and_its_attributes_reach_subgraphs():
    model = parse("""g (float[1, 2, 2] x, bool c) => (float[1, 2, 2] y) { y = local.Old<at=1>(x, c) }
        <domain: "local", opset_import: ["": 11]> Old<at>(v, c) => (r) {
            r = If(c) <then_branch = a() => (o) { o = Softmax<axis: int = @at>(v) },
                else_branch = b() => (o) { o = Neg(v) }>
        }""")
    assert only_result(model, x=np.zeros((1, 2, 2), "f4"), c=True).ravel().tolist() == [0.25] * 4


def test_overloads():
    model = parse(f"""g (float[2] x) => (float[2] y) {{ a = local.F(x)  b = local.F(x)  y = Sub(a, b) }}
        {LOCAL} F(v) => (r) {{ r = Abs(v) }}  {LOCAL} F(v) => (r) {{ r = Neg(v) }}""")
    model.functions[1].overload = model.graph.node[1].overload = "other"
    assert only_result(model, x=X).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "expected"),
    [("HardSigmoid", ["x"], {"alpha": 0.1}, [0.6, 0.3]), ("Clip", ["x", "", "top"], {}, [0.5, -2])],
)
def test_an_op_without_a_row_is_built_from_its_definition(op, inputs, attributes, expected, monkeypatch):
    table = graphlift.mapping.onnx
    find = table.find
    monkeypatch.setattr(table, "find", lambda name, *rest: None if name == op else find(name, *rest))
    top = numpy_helper.from_array(np.float32(0.5), "top")
    model = of_nodes([helper.make_node(op, inputs, ["y"], **attributes)], initializers=[top])
    np.testing.assert_allclose(only_result(model, x=X), expected, rtol=1e-6)


@pytest.mark.parametrize("version", [1, 2])
def test_the_first_ir_versions_name_no_opset_and_no_attribute_types(version):
    model = of_nodes([helper.make_node("Clip", ["x"], ["y"], min=-1.0, max=0.5, consumed_inputs=[0])])
    model.ir_version = version
    del model.opset_import[:]
    for attribute in model.graph.node[0].attribute:
        attribute.ClearField("type")
    assert only_result(model.SerializeToString(), x=X).tolist() == [0.5, -1]


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(UnsupportedError, match="opset 999 is newer"):
        graphlift.load(parse(WEIGHTED, opset=999))


@pytest.mark.parametrize("form", ["textproto", "json", "onnxtxt"])
@pytest.mark.parametrize("as_windows_saves", [False, True])
def test_text_forms(form, as_windows_saves, tmp_path):
    text = onnx.serialization.registry.get(form).serialize_proto(parse(WEIGHTED))
    (path := tmp_path / "model.txt").write_bytes(
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") if as_windows_saves else text
    )
    assert only_result(path, x=X).tolist() == [-11, -18]


def test_a_long_unsorted_chain_needs_no_recursion():
    count = 2 * sys.getrecursionlimit()
    names = ["x", *map(str, range(count)), "y"]
    nodes = [helper.make_node("Neg", [a], [b]) for a, b in pairwise(names)]
    assert only_result(of_nodes(nodes[::-1]), x=X).tolist() == [-1, 2]


def test_a_plain_model_runs_without_the_heavy_imports(tmp_path):
    onnx.save(parse(WEIGHTED), tmp_path / "model.onnx")
    script = """import sys, graphlift
graphlift.load(sys.argv[1]).run({"x": [1, 2]})
print(sorted({"onnx", "ml_dtypes", "scipy"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.onnx"], text=True) == "[]\n"


def test_every_op_at_every_version_has_a_row_or_a_definition():
    newest = onnx.defs.C.schema_version_map()
    schemas = onnx.defs.get_all_schemas_with_history()
    missing = set()
    for domain, op in {(schema.domain, schema.name) for schema in schemas if schema.domain in ("", "ai.onnx.ml")}:
        first = min(schema.since_version for schema in schemas if (schema.domain, schema.name) == (domain, op))
        for opset in range(first, newest[domain][1] + 1):
            model = of_nodes([helper.make_node(op, [], ["y"], domain=domain)])
            call = Body.of_graph(model.graph).calls[0]
            if Library(model).meaning(call, {domain: opset}).refusal is not None:
                missing.add(f"{op}-{onnx.defs.get_schema(op, opset, domain).since_version}")
    assert sorted(missing) == []


def test_the_signatures_are_those_of_the_installed_onnx():
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts/generate_onnx_data.py"))
    assert script["TARGET"].read_text("utf-8") == script["generate"]()
