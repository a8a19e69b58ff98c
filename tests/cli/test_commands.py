import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphlift
from tests.conftest import FIXTURES
from tests.models import onnx_text


def test_run_classifies_the_pictures(command):
    assert command("run fixtures/shapes.pb --data fixtures/shapes.npz -o out.npz") == (0, "", "")
    found = np.load("out.npz")["probabilities"].argmax(1)
    assert np.mean(found == np.load(FIXTURES / "shapes_labels.npy")) > 0.9


def test_run_cuts_where_the_data_says(command):
    outcome = command("run fixtures/shapes.pb --data logits:0=[[0,0,0,0]] --json")
    assert json.loads(outcome.out) == {"probabilities": [[0.25] * 4]}


def test_run_profiles_by_op_and_node(command):
    outcome = command("run fixtures/shapes.pb --data fixtures/shapes.npz --profile")
    assert outcome.out.startswith("probabilities: float32[64, 4]")
    assert "time by op" in outcome.err and "conv1/MaxPool" in outcome.err


def test_inspect_counts_parameters_and_flops(command):
    summary = json.loads(command("inspect fixtures/shapes.pb --json --nodes").out)
    assert (list(summary["inputs"]), list(summary["outputs"])) == (["image"], ["probabilities"])
    assert summary["costs"]["Conv2D"]["parameters"] == 9 * 8 + 9 * 8 * 16
    assert summary["costs"]["Conv2D"]["flops"] == 2 * (16 * 16 * 9 * 8 + 8 * 8 * 9 * 8 * 16)
    assert summary["costs"]["MatMul"]["flops"] == 2 * 16 * 4
    assert summary["tensors"]["conv2/MaxPool:0"]["type"] == "float32[?, 4, 4, 16]"


def test_inspect_counts_a_window_across_channels(command):
    onnx.save(onnx_text("(float[1, 4, 2, 2] x) => (y)", "y = LRN <size = 3> (x)"), "lrn.onnx")
    assert json.loads(command("inspect lrn.onnx --json").out)["costs"]["LRN"]["flops"] >= 3 * 16


def test_unsupported_ops_are_listed_at_once_and_control_characters_spelled_out(command):
    model = onnx_text("(float[2] x) => (float[2] y)", "a = Frob(x) b = Frob(a) y = Nicate(b)")
    model.graph.node[2].name = "\x1b[2Jname"
    onnx.save(model, "odd.onnx")
    inspected, converted = command("inspect odd.onnx"), command("convert odd.onnx out.pb")
    assert (inspected.code, converted.code) == (0, 2)
    for text in (inspected.out, converted.err):
        assert "Frob (2 nodes" in text and "Nicate (1 node" in text and "--plugin" in text
        assert "\x1b" not in text and r"\x1b[2Jname" in text


def test_a_name_cannot_pass_for_a_line_of_output(command):
    model = onnx_text("(float[1] x) => (float[1] y)", "y = Neg(x)")
    model.graph.output[0].name = model.graph.node[0].output[0] = "y\nverified"
    onnx.save(model, "odd.onnx")
    for line in ("inspect odd.onnx --nodes", "run odd.onnx --data x=[1]", "validate odd.onnx", "convert odd.onnx o.pb"):
        assert "y\\nverified" in (out := command(line).out) and "y\nverified" not in out


def test_ops_answers_both_ways(command):
    assert "TensorFlow BiasAddV1 -> bias_add" in command("ops BiasAddV1").out
    (fill,) = json.loads(command("ops fill --json").out)
    assert (fill["tensorflow"], fill["onnx"]) == (["Fill"], ["ConstantFill", "ConstantOfShape"])
    assert command("ops bias").out.count("has no name there") >= 2
    assert graphlift.lookup("LinSpace")[1].onnx == ()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("convert missing.pb out.onnx", "missing.pb: no such file"),
        ("convert empty.pb out.onnx", "empty.pb: the file is empty"),
        ("convert cut.pb out.onnx", "cut.pb: .*truncated"),
        ("convert fixtures/shapes_labels.npy out.onnx", "a NumPy array, not a model"),
        ("convert fixtures/shapes.pb out.onnx --outputs logit", "did you mean 'logits'"),
        ("convert fixtures/shapes.pb out.onnx --shape image=1,2", r"float32\[\?, 16, 16, 1\].*does not fit"),
        ("convert fixtures/shapes.pb out.onnx --shape image=1,1.5", "'1.5' in the shape"),
        ("convert fixtures/shapes.pb out.onnx --opset 9", "from 13"),
        ("convert fixtures/shapes.pb out.onnx --data missing.npz", "missing.npz"),
        ("convert fixtures/shapes.pb out.onnx --inputs-as-nchw logits", "not among the inputs"),
        ("convert fixtures/shapes.pb out.mlmodel", "must end in"),
        (
            "run fixtures/shapes.pb --data logits=[[1,2,3,4]] --outputs features -o out.npz",
            "no feed was given for 'image'",
        ),
        ("run fixtures/shapes.pb -o out.npz --data image=[1]", r"has the shape \[1\]"),
        ("run fixtures/shapes.pb -o out.npz --data 'image=\"text\"'", "its feed is text"),
        ("run fixtures/shapes.pb --plugin missing.py", "missing.py: the plugin does not load"),
        ("validate fixtures/shapes.pb --data imag=[1]", "did you mean 'image'"),
        ("ops BiasAd", "did you mean 'BiasAdd'"),
    ],
)
def test_bad_input_is_one_message_and_exit_2(command, line, cause, tmp_path):
    Path("empty.pb").touch()
    Path("cut.pb").write_bytes((FIXTURES / "shapes.pb").read_bytes()[:3000])
    outcome = command(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert re.fullmatch(f"error: .*{cause}.*\n", outcome.err)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.pb", "empty.pb", "fixtures"]


def test_version(command):
    assert command("--version").out == f"graphlift {graphlift.__version__}\n"


def test_running_imports_nothing_heavy(shapes, tmp_path):
    graphlift.save(shapes, tmp_path / "shapes.onnx")
    script = """import sys, numpy, graphlift
for path in sys.argv[1:]:
    graphlift.load(path)(numpy.ones((1, 16, 16, 1)))
heavy = {"tensorflow", "onnx", "onnxruntime", "ml_dtypes", "scipy", "numba", "rich"}
print(*heavy.intersection(sys.modules), end="")"""
    arguments = [sys.executable, "-c", script, FIXTURES / "shapes.pb", tmp_path / "shapes.onnx"]
    assert subprocess.run(arguments, capture_output=True, text=True, check=True).stdout == ""
