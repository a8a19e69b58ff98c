import json
import sys
from pathlib import Path

import onnx
import pytest

import graphlift
from graphlift import mapping, ops
from tests import oracles
from tests.models import change_weight, graph_def, onnx_text


@pytest.mark.parametrize(
    ("target", "engine"),
    [("out.onnx", "ONNX Runtime"), ("OUT.PB", "TensorFlow"), ("é dir", "TensorFlow"), ("out.safetensors", "graphlift")],
)
def test_each_target_is_verified_in_its_engine_and_always_the_same(command, shapes, pictures, target, engine):
    outcome = command(f"convert fixtures/shapes.pb '{target}'")
    assert outcome.code == 0 and f"in {engine} agrees with shapes.pb in TensorFlow" in outcome.out
    oracles.assert_same(graphlift.load(target)(pictures), shapes(pictures))
    file = Path(target, "saved_model.pb") if Path(target).is_dir() else Path(target)
    first = file.read_bytes()
    assert command(f"convert fixtures/shapes.pb '{target}' --no-verify").code == 0
    assert file.read_bytes() == first


def test_without_engines_graphlift_runs_both_files_and_names_the_extras(command, monkeypatch):
    for package in ("tensorflow", "onnxruntime"):
        monkeypatch.setitem(sys.modules, package, None)
    outcome = command("convert fixtures/shapes.pb out.onnx")
    assert outcome.code == 0 and "out.onnx in graphlift agrees with shapes.pb in graphlift" in outcome.out
    assert "graphlift[tensorflow]" in outcome.out and "graphlift[onnxruntime]" in outcome.out


def test_a_failed_verification_leaves_the_old_file(command, own_rows, tmp_path):
    mapping.to_onnx.op(ops.softmax)(lambda x, axis: ops.sigmoid(x))
    Path("out.onnx").write_text("precious")
    outcome = command("convert fixtures/shapes.pb out.onnx")
    assert outcome.code == 1 and "first divergence: node 'probabilities'" in outcome.out
    assert Path("out.onnx").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fixtures", "out.onnx"]


def test_validate_exits_1_on_a_changed_weight(command):
    command("convert fixtures/shapes.pb out.onnx --no-verify")
    assert command("validate fixtures/shapes.pb out.onnx").code == 0
    node = change_weight("out.onnx", "Conv")
    outcome = command("validate fixtures/shapes.pb out.onnx --json --html out.html --reproducer case")
    assert (outcome.code, json.loads(outcome.out)["first_divergence"]["node"]) == (1, node.name)
    assert node.name in Path("out.html").read_text("utf-8")
    assert command("validate case/model.onnx --data case/inputs.npz --expected case/expected.npz").code == 1


def test_tf2onnx_habits(command, shapes, pictures):
    cut = "--inputs image:0[1,16,16,1] --outputs conv1/Relu:0,logits:0"
    layouts = "--inputs-as-nchw image --outputs-as-nchw conv1/Relu"
    assert command(f"convert fixtures/shapes.pb out.onnx {cut} {layouts} --opset 13").code == 0
    model = onnx.load("out.onnx")
    assert model.opset_import[0].version == 13 and "Transpose" not in {node.op_type for node in model.graph.node}
    graph = graphlift.load(model)
    assert {name: value.shape for name, value in (graph.inputs | graph.outputs).items()} == {
        "image:0": (1, 1, 16, 16), "conv1/Relu:0": (1, 8, 16, 16), "logits:0": (1, 4),
    }  # fmt: skip
    want = shapes.run({"image": pictures[:1]}, "conv1/Relu")["conv1/Relu"]
    oracles.assert_same(graph(pictures[:1].transpose(0, 3, 1, 2))[0], want.transpose(0, 3, 1, 2))


@pytest.mark.parametrize("shape", ["image=2,16,16,1", "image:0[2,-1,?,1]", "2x16x16x1", "'image=(2, 16, 16, 1)'"])
def test_spellings_of_a_shape(command, shape):
    assert command(f"convert fixtures/shapes.pb out.onnx --no-verify --shape {shape}").code == 0
    assert graphlift.load("out.onnx").inputs["image"].shape == (2, 16, 16, 1)


def test_an_open_rank_is_asked_for_or_taken_from_the_data(command):
    model = graph_def(lambda tf: tf.nn.relu(tf.placeholder("float32", None, "x"), "y"))
    Path("open.pb").write_bytes(model.SerializeToString())
    outcome = command("convert open.pb out.onnx")
    assert outcome.code == 2 and "--shape" in outcome.err
    assert command("convert open.pb out.onnx --data x=[[1,-1]]").code == 0
    assert graphlift.load("out.onnx").inputs["x"].shape == (None, None)


def test_names_that_tensorflow_cannot_spell_are_reported_and_recorded(command):
    model = onnx_text("(float[2] x) => (float[2] y)", "a = Neg(x) y = Exp(a)")
    model.graph.input[0].name = model.graph.node[0].input[0] = "/in put"
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "onnx::Neg_1"
    onnx.save(model, "odd.onnx")
    assert json.loads(command("convert odd.onnx out.pb --json").out)["names"] == {"/in put": "in_put", "y": "y"}
    report = graphlift.validate("odd.onnx", converted="out.pb")
    assert report.ok and "onnx__Neg_1:0" in [check.name for check in report.tensors]


def test_a_model_may_be_converted_onto_itself(command, shapes, pictures):
    command("convert fixtures/shapes.pb out.onnx --no-verify")
    assert command("convert out.onnx out.onnx --outputs features").code == 0
    oracles.assert_same(graphlift.load("out.onnx")(pictures), shapes.run({"image": pictures}, "features")["features"])


def test_made_up_inputs_that_the_engine_rejects_for_both_files_are_no_difference(command):
    body = 'y = Upsample<mode="linear">(x, scales)'
    onnx.save(onnx_text("(float[4,4,4,4] x, float[4] scales) => (float[?,?,?,?] y)", body, opset=9), "up.onnx")
    outcome = command("convert up.onnx out.onnx")
    assert outcome.code == 0 and "NOT VERIFIED" in outcome.out


def test_a_file_that_could_not_be_run_is_not_called_verified(command):
    body = "s = ReduceSum<keepdims=0>(x) n = Cast<to=7>(s) i = Add(n, far) y = Gather(x, i)"
    onnx.save(onnx_text("(float[2] x) => (float y)", body, weights="int64 far = {1000}"), "picky.onnx")
    outcome = command("convert picky.onnx out.onnx")
    assert outcome.code == 0 and "NOT VERIFIED" in outcome.out and "give --data" in outcome.out
    assert "verified: MATCH" in command("convert picky.onnx out.onnx --data x=[-500,-500]").out
