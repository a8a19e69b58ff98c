"""No model runs code, reads outside its folder or talks to the terminal: in graphlift or in its engines."""

import inspect
import re
import shutil

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import mapping
from graphlift.errors import UnsupportedError
from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.protos import MetaGraphDef, SavedModel
from graphlift.validation.engines.engine import EngineError, own_engine
from tests.conftest import FIXTURES
from tests.formats.onnx.models import parse
from tests.formats.tensorflow.graphs import FLOAT, constant, function, inner, library, node, placeholder, text
from tests.safety.specimens import X

CONTROLS = "\x1b[2J\x07\r\x9b\u202e"
STRING = "DT_STRING"


def test_the_only_row_that_takes_a_file_reads_a_vocabulary():
    def arguments(row):
        found = op_def(row.name)  # which an op from outside TensorFlow itself lacks
        return [*found.attrs, *(x.name for x in found.inputs)] if found else inspect.signature(row.function).parameters

    words = {row.name: " ".join(arguments(row)) for row in mapping.tensorflow}
    reaching = [
        op for op in words if re.search(r"file|(?<!top_)path|url|directory|address|prefix|\btoken\b", words[op])
    ]
    assert reaching == ["InitializeTableFromTextFile", "InitializeTableFromTextFileV2"]


@pytest.mark.parametrize("op", ["WriteFile", "PyFunc", "Send"])
def test_an_op_that_only_a_control_edge_in_a_branch_reaches_is_refused(op):
    branch = function("f", "b:output:0", inner("bad", op), inner("b", "Identity", "a", "^bad", T=FLOAT))
    calls = dict.fromkeys(["then_branch", "else_branch"], 'func { name: "f" }')
    choice = node("y", "If", "c", "x", Tin=f"list {{ {FLOAT} }}", Tout=f"list {{ {FLOAT} }}", **calls)
    with pytest.raises(UnsupportedError, match=f"{op} .*a model is only data"):
        graphlift.load(text(placeholder("x"), placeholder("c", "DT_BOOL"), choice, library(branch)))


def test_onnxs_python_op_is_refused_in_a_subgraph_of_a_function():
    branch = "b () => (z) { z = com.microsoft.PythonOp(c) }"
    model = parse(
        'g (bool c) => (y) { y = local.f(c) } <domain: "local", opset_import: ["": 18, "com.microsoft": 1]>'
        f"f (c) => (y) {{ y = If(c) <then_branch = {branch}, else_branch = {branch}> }}"
    )
    with pytest.raises(UnsupportedError, match=r"com\.microsoft\.PythonOp"):
        graphlift.load(model)


def with_table(filename, *more):
    """`y` is -x, which needs no table. TensorFlow would fill it all the same."""
    table = node("table", "HashTableV2", key_dtype=f"type: {STRING}", value_dtype="type: DT_INT64")
    filling = node("fill", "InitializeTableFromTextFileV2", "table", filename, key_index="i: -2", value_index="i: -1")
    return text(placeholder("x"), node("y", "Neg", "x", T=FLOAT), table, filling, *more)


def run_in_its_engine(path, outputs="y"):
    return own_engine(graphlift.load(path, outputs=outputs)).run({"x": X})["y"]


@pytest.fixture
def folder(tmp_path):
    """An empty folder for a model, with a file beside it that the model must not read."""
    (tmp_path / "secret.txt").write_text("secret\n")
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


def test_tensorflow_finds_a_vocabulary_in_the_models_folder(folder):
    (folder / "words (é).txt").write_text("word\n")
    (folder / "graph.pbtxt").write_bytes(
        with_table("name", constant("name", 'string_val: "words (é).txt"', dtype=STRING))
    )
    np.testing.assert_array_equal(run_in_its_engine(folder / "graph.pbtxt"), -X)


@pytest.mark.parametrize("way", ["named", "relative", "linked", "computed"])
def test_tensorflow_reads_no_vocabulary_outside_it(way, folder):
    (folder / "link.txt").symlink_to(secret := folder.parent / "secret.txt")
    name = {"relative": "../secret.txt", "linked": "link.txt"}.get(way, secret)
    nodes = (
        constant("name", f'string_val: "{name}"', dtype=STRING),
        node("same", "Identity", "name", T=f"type: {STRING}"),
    )
    (folder / "graph.pbtxt").write_bytes(with_table("same" if way == "computed" else "name", *nodes))
    with pytest.raises(
        EngineError, match="filename cannot be empty" if way == "computed" else "not a file in the model"
    ):
        run_in_its_engine(folder / "graph.pbtxt")


def test_tensorflow_reads_no_asset_outside_it(folder):
    shutil.copytree(FIXTURES / "saved_model", folder, dirs_exist_ok=True)
    model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    model.meta_graphs[0].asset_file_def[0].filename = "../../secret.txt"
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    engine = own_engine(graphlift.load(folder, outputs="x"))
    with pytest.raises(EngineError, match=r"secret\.txt' is not a file in the model's folder"):
        engine.load()


def test_tensorflow_restores_no_other_checkpoint(folder):
    for copy in (folder, folder.parent / "other"):
        shutil.copytree(FIXTURES / "checkpoint", copy, dirs_exist_ok=True)
    np.testing.assert_array_equal(run_in_its_engine(folder), graphlift.load(folder)(X))
    meta_graph = MetaGraphDef.FromString((folder / "model.meta").read_bytes())
    nodes = {node.name: node for node in meta_graph.graph_def.node}
    nodes["save/filename/input"].attr["value"].tensor.string_val[0] = bytes(folder.parent / "other" / "model")
    nodes["save/RestoreV2"].input[0] = "save/filename/input"
    (folder / "model.meta").write_bytes(meta_graph.SerializeToString())
    with pytest.raises(EngineError, match="RestoreV2"):
        run_in_its_engine(folder)


def test_tensorflow_is_not_given_an_op_that_hides_in_a_branch_that_graphlift_skips(folder):
    bad = function("bad", "b:output:0", inner("read", "ReadFile"), inner("b", "Identity", "a", "^read", T=FLOAT))
    calls = {"then_branch": 'func { name: "good" }', "else_branch": 'func { name: "bad" }'}
    types = {"Tcond": "type: DT_BOOL", "Tin": f"list {{ {FLOAT} }}", "Tout": f"list {{ {FLOAT} }}"}
    nodes = (
        placeholder("x"),
        constant("c", "bool_val: true", dtype="DT_BOOL"),
        node("y", "If", "c", "x", **types, **calls),
    )
    (folder / "graph.pbtxt").write_bytes(text(*nodes, library(function("good", "a"), bad)))
    with pytest.raises(EngineError, match="'read' would run ReadFile"):
        run_in_its_engine(folder / "graph.pbtxt")


def test_onnx_runtime_is_not_given_an_unused_tensor_from_outside(folder):
    model = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }")
    tensor = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.UINT8, dims=[7], data_location=1)
    tensor.external_data.add(key="location", value="../secret.txt")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(EngineError, match="outside the model's folder"):
        run_in_its_engine(folder / "model.onnx")


def test_tensorflow_prints_nothing_for_a_model(folder, capfd):
    shout = constant("words", r'string_val: "shout\033[2J"', dtype=STRING), node("say", "PrintV2", "words")
    echo = node("y", "Print", "x", "words", "^say", T=FLOAT, U=f"list {{ type: {STRING} }}")
    (folder / "graph.pbtxt").write_bytes(text(placeholder("x"), *shout, echo))
    np.testing.assert_array_equal(run_in_its_engine(folder / "graph.pbtxt"), X)
    assert "shout" not in "".join(capfd.readouterr())


def loud_model(op):
    """Every name in it holds control characters, and so does the string that it returns."""
    model = parse(f'g (float[n] x) => (float[n] y, string s) {{ y = {op}(x) s = Constant <value_string = "s"> () }}')
    graph, model.producer_name = model.graph, CONTROLS
    for info in (*graph.input, *graph.output):
        info.name += CONTROLS
    for call in graph.node:
        call.name, call.op_type = CONTROLS + call.output[0], call.op_type.replace("Unknown", CONTROLS)
        call.input[:], call.output[:] = ([name + CONTROLS for name in side] for side in (call.input, call.output))
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = CONTROLS
    graph.node[1].attribute[0].s = CONTROLS.encode()
    return model.SerializeToString()


@pytest.mark.parametrize("json", ["", "--json"])
@pytest.mark.parametrize(
    "line",
    [
        "inspect sound.onnx --nodes",
        "inspect unknown.onnx",
        "run sound.onnx --data x.npy --profile",
        "run sound.onnx",
        "run sound.onnx --outputs y\x1b[2J",
        "run unknown.onnx",
        "convert sound.onnx out.onnx",
        "convert sound.onnx out.pb --no-verify",
        "validate sound.onnx",
        "validate sound.onnx other.onnx",
        "ops \x1b[2J",
    ],
)
def test_control_characters_are_spelled_out(line, json, command, tmp_path):
    for name, op in {"sound": "Neg", "other": "Abs", "unknown": "Unknown"}.items():
        (tmp_path / f"{name}.onnx").write_bytes(loud_model(op))
    np.save(tmp_path / "x.npy", X[0])
    shown = "".join(command(f"{line} {json}")[1:])
    assert set(shown).isdisjoint("\x1b\x07\r\x9b\u202e")
    assert line.startswith("validate") or r"\x1b" in shown or r"\u001b" in shown
