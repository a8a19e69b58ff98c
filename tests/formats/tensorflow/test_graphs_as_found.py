"""Graphs as old versions, freezing, training and text editors leave them."""

import subprocess
import sys

import numpy as np
import pytest

import graphlift
from graphlift.errors import InputError
from graphlift.formats.opening import open_source
from graphlift.formats.tensorflow.protos import GraphDef
from tests.formats.tensorflow.graphs import FLOAT, binary, constant, node, placeholder, shape, text

X = placeholder("x")
SUM = [X, constant("c", "float_val: [1, 2]", 2), node("y", "Add", "x", "c")]


def run(model, outputs="y", **feeds):
    results = graphlift.load(model, list(feeds), outputs).run(feeds)
    return [result.tolist() for result in results.values()]


@pytest.mark.parametrize("start", ["", "\ufeff", "# a comment\n\n", "\ufeff \n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_text_as_editors_save_it(start, line_end, tmp_path):
    (path := tmp_path / "graph.txt").write_bytes(text(start, *SUM).replace(b"\n", line_end.encode()))
    assert run(path, x=1.0) == [[2, 3]]


def test_a_binary_graph_is_told_whatever_its_first_node_is_called():
    for length in range(1, 140):
        assert list(graphlift.load(binary(placeholder("x" * length), node("y", "Neg", "x" * length))).outputs) == ["y"]


def test_unsorted_nodes_with_devices_and_runtime_notes():
    nodes = [part.replace(" op:", ' device: "/job:ps/device:GPU:3" op:') for part in reversed(SUM)]
    assert run(binary(node("z", "Neg", "y", "^c", _class='list { s: "loc:@c" }'), *nodes), "z", x=1.0) == [[-2, -3]]


@pytest.mark.parametrize(("producer", "expected"), [(0, None), (21, None), (22, ())])
def test_an_empty_shape_is_unknown_in_old_graphs(producer, expected):
    model = binary(placeholder("x", shape="shape {}"), node("y", "Neg", "x"), f"versions {{ producer: {producer} }}")
    assert graphlift.load(model).inputs["x"].shape == expected


def test_the_last_listed_element_repeats():
    assert run(binary(constant("y", "float_val: [1, 2]", 4))) == [[1, 2, 2, 2]]
    assert run(binary(constant("y", "", 2))) == [[0, 0]]


@pytest.mark.parametrize(
    ("quantised", "plain"),
    [("QUINT8", "uint8"), ("QINT8", "int8"), ("QUINT16", "uint16"), ("QINT16", "int16"), ("QINT32", "int32")],
)
def test_quantised_dtypes_are_plain_integers(quantised, plain):
    result = graphlift.load(binary(constant("y", "int_val: [1, 127]", 2, dtype=f"DT_{quantised}"))).run({})["y"]
    assert (result.dtype, result.tolist()) == (plain, [1, 127])


def test_a_default_is_used_unless_it_is_fed():
    default = node("x", "PlaceholderWithDefault", "c", dtype=FLOAT, shape=f"shape {{ {shape(-1)} }}")
    graph = graphlift.load(binary(default, SUM[1], node("y", "Neg", "x")))
    assert graph.run({})["y"].tolist() == [-1, -2]
    assert graph.run({"x": [5.0]})["y"].tolist() == [-5]


@pytest.mark.parametrize("op", ["VariableV2", "VarHandleOp"])
def test_variables_without_values_must_be_fed(op):
    read = "Identity" if op == "VariableV2" else "ReadVariableOp"
    variable = node("w", op, dtype=FLOAT, shape=f"shape {{ {shape(2)} }}")
    model = binary(X, variable, node("r", read, "w"), node("y", "Mul", "x", "r"))
    with pytest.raises(InputError, match=r"weights are missing.*'w'"):
        graphlift.load(model)
    assert run(model, x=2.0, w=[1.0, 2.0]) == [[2, 4]]


def test_a_frozen_variable_takes_assignments_within_a_run_only():
    update = node("s", "RefSwitch", "c", "p"), node("a", "AssignSub", "s:1", "x"), node("t", "Switch", "x", "p")
    merge = node("m", "Merge", "t", "a", N="i: 2")
    graph = graphlift.load(
        binary(X, placeholder("p", "DT_BOOL"), SUM[1], *update, merge, node("y", "Neg", "c", "^m")), outputs="y"
    )
    results = [graph.run({"x": [1.0, 1.0], "p": p})["y"].tolist() for p in (True, True, False)]
    assert results == [[0, -1], [0, -1], [-1, -2]]


def test_conditionals_that_an_optimiser_gave_one_pivot():
    nodes = [X, placeholder("p", "DT_BOOL"), node("own", "Switch", "p", "p"), node("pivot", "Identity", "own:1")]
    nodes.append(constant("two", "float_val: 2").replace(" attr", ' input: "^pivot" attr', 1))
    for x, y in (("x", "m"), ("m", "y")):
        nodes += [node(f"s{y}", "Switch", x, "p"), node(f"t{y}", "Mul", f"s{y}:1", "two")]
        nodes.append(node(y, "Merge", f"s{y}", f"t{y}", N="i: 2"))
    assert [run(binary(*nodes), x=3.0, p=p) for p in (True, False)] == [[12], [3]]


def test_a_long_chain_needs_no_recursion():
    graph_def = GraphDef.FromString(binary(placeholder("n0")))
    for i in reversed(range(length := 3 * sys.getrecursionlimit())):
        graph_def.node.add(name=f"n{i + 1}", op="Neg" if i % 3 else "Identity", input=[f"n{i}"])
    assert graphlift.load(graph_def).run({"n0": 2.0}) == {f"n{length}": 2}


def test_weights_stay_in_the_mapped_file(tmp_path):
    graph_def = GraphDef.FromString(binary(X, constant("c", "", 4096), SUM[2]))
    graph_def.node[1].attr["value"].tensor.tensor_content = np.arange(4096, dtype="f4").tobytes()
    (path := tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    source = open_source(path)
    weights = source.emit({}, ["c:0"])["c:0"].static
    assert np.shares_memory(weights, np.frombuffer(source.container.data, "u1"))
    assert weights[-1] == 4095


def test_running_imports_no_framework(tmp_path):
    (path := tmp_path / "model.pb").write_bytes(binary(*SUM))
    script = "import graphlift, sys; graphlift.load(sys.argv[1]).run({'x': 1.0}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout
    assert {"tensorflow", "onnx", "ml_dtypes", "scipy"}.isdisjoint(modules.split())


def test_an_unknown_name_suggests_the_nearest():
    model = binary(placeholder("image"), node("logits", "Neg", "image"))
    with pytest.raises(InputError, match="did you mean 'logits'"):
        graphlift.load(model, outputs="logit")
    with pytest.raises(InputError, match="has 1 outputs"):
        graphlift.load(model, outputs="logits:1")
