"""Damaged and oversized models: each is refused with its cause."""

import numpy as np
import pytest
from onnx import helper

import graphlift
from graphlift.errors import GraphliftError, LimitError, ModelError
from tests.formats.onnx.models import X, of_nodes, only_result, parse

LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'
BRANCHES = "then_branch = a() => (o) {{ o = Neg({}) }}, else_branch = b() => (o) {{ o = Abs(x) }}"


@pytest.mark.parametrize(
    ("nodes", "functions", "message"),
    [
        ("a = Add(x, y)  y = Neg(a)", "", "has a cycle"),
        (f"y = If(c) <{BRANCHES.format('y')}>", "", "has a cycle"),
        ("y = Neg(x)  y = Abs(x)", "", r"\(Abs\): duplicate name: the tensor 'y' is defined twice"),
        ("x = Neg(c)  y = Abs(x)", "", "the tensor 'x' is defined twice"),
        ("y = Add(x, ghost)", "", r"node 'y' \(Add\): dangling name: nothing defines the tensor 'ghost'"),
        (f"y = If(c) <{BRANCHES.format('ghost')}>", "", "nothing defines the tensor 'ghost'"),
        ("z = Neg(x)", "", "nothing defines the output 'y'"),
        ("y = Add(x)", "", "input 1 is missing"),
        ("y = Neg(x, x)", "", "it has 2 inputs, but the op has at most 1"),
        ("y, z = Neg(x)", "", "it has 2 outputs"),
        ("y = Add(x, c)", "", r"node 'y' \(Add\): .*one dtype"),
        ("y = Softmax<axis=1.0>(x)", "", "the attribute axis must be an integer, not a float"),
        ("y = Softmax<axis=0, axis=0>(x)", "", "the attribute axis is set twice"),
        ("y = Softmax<colour=1>(x)", "", "the attribute colour=1 is not supported"),
        ("y = Concat(x, x)", "", "the attribute axis is missing"),
        ("y = Loop(, c, x) <body = b(i, go) => (again, r) { again = Not(go)  r = Neg(x) }>", "", "takes 2 inputs"),
        ("y = Loop(, c, x) <body = b(i, go, h) => (again) { again = Not(go) }>", "", "at least 2 outputs"),
        ("y, z = Loop(, c, x) <body = b(i, go, h) => (again, h) { again = Not(go) }>", "", "2 outputs, but gives 1"),
        ("y = local.F(x)", f"{LOCAL} F(v) => (r) {{ r = local.F(v) }}", "the function 'F' is recursive"),
        (
            "y = local.F(x)",
            f"{LOCAL} F(v) => (r) {{ r = local.G(v) }} {LOCAL} G(v) => (r) {{ r = local.F(v) }}",
            "is recursive",
        ),
        ("y = local.F(x, x)", f"{LOCAL} F(v) => (r) {{ r = Neg(v) }}", "takes 1 inputs, not 2"),
        ("y = local.F(x)", f"{LOCAL} F(v) => (r) {{ q = Neg(v) }}", "nothing defines the tensor 'r'"),
        ("y = local.F(x)", f"{LOCAL} F(v) => (r) {{ r = Neg(x) }}", r"'y/r' \(Neg\): dangling"),
        ("y = local.F(x)", f"{LOCAL} F(v) => (r) {{ r = Neg(v) }}" * 2, "two functions are called 'F'"),
    ],
)
def test_damaged_graph(nodes, functions, message, tmp_path):
    model = parse(f"g (float[2] x, bool c) => (y) {{ {nodes} }} {functions}")
    model.graph.output[0].name = "z" if "y, z = Loop" in nodes else "y"
    (path := tmp_path / "bad.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(GraphliftError, match=f"bad.onnx: .*{message}"):
        graphlift.load(path)


def whole_file():
    return parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { h = Add(x, w)  y = Softmax<axis=0>(h) }")


def test_a_truncated_file_is_refused():
    model = whole_file()
    del model.opset_import[1:]
    data = model.SerializeToString()
    for length in range(len(data)):
        with pytest.raises(ModelError):
            graphlift.load(data[:length])


def test_a_changed_byte_gives_a_result_or_one_of_our_errors():
    data, rng, refused = whole_file().SerializeToString(), np.random.default_rng(0), 0
    for position in rng.integers(len(data), size=600):
        try:
            graphlift.load(data[:position] + rng.bytes(1) + data[position + 1 :]).run({"x": X})
        except GraphliftError:
            refused += 1
    assert 0 < refused < 600


@pytest.mark.parametrize("text", ["ir_version: 8 graph { nodes", '{"irVersion": [', "<ir_version: 8> g (float[2] x"])
def test_bad_text(text):
    with pytest.raises(ModelError, match="the text is not an ONNX model"):
        graphlift.load(text.encode())


def nested_branches(depth):
    model = of_nodes([helper.make_node("Constant", [], ["c"], value=helper.make_tensor("", 9, [], [True]))], ["y0"])
    graph = model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["c"], output=[f"y{level}"])
        graph, other = (node.attribute.add(name=name, type=5).g for name in ("then_branch", "else_branch"))
        graph.output.add(name=f"y{level + 1}")
        other.output.add(name="x")
    graph.node.add(op_type="Neg", input=["x"], output=[f"y{depth}"])
    return model.SerializeToString()


def test_nesting_limit():
    assert only_result(nested_branches(graphlift.limits.nesting), x=X).tolist() == [-1, 2]
    for depth in (graphlift.limits.nesting + 1, 300):
        with pytest.raises(LimitError, match="nest"):
            graphlift.load(nested_branches(depth))


def doubling_functions(depth):
    functions = [f"{LOCAL} F{i}(v) => (r) {{ a = local.F{i + 1}(v)  r = local.F{i + 1}(a) }}" for i in range(depth)]
    last = f"{LOCAL} F{depth}(v) => (r) {{ r = Neg(v) }}"
    return parse(f"g (float[2] x) => (y) {{ y = local.F0(x) }} {' '.join(functions)} {last}")


@pytest.mark.parametrize(("depth", "message"), [(30, "nodes after inlining"), (2000, "levels of nested")])
def test_functions_are_counted_before_they_are_inlined(depth, message):
    with pytest.raises(LimitError, match=message):
        graphlift.load(doubling_functions(depth))


def test_an_endless_loop_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(graphlift.limits, "iterations", 50)
    model = parse("g (float[2] x) => (y) { y = Loop(, , x) <body = b(i, go, h) => (go, r) { r = Neg(h) }> }")
    with pytest.raises(LimitError, match="loop iterations"):
        only_result(model, x=X)
