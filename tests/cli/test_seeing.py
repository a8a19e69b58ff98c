"""What `inspect` shows, and advice that works."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from tests.conftest import FIXTURES
from tests.models import graph_def, onnx_text


def test_nodes_are_shown_with_their_inputs_and_attributes(command):
    body = "a = LeakyRelu<alpha = 0.5>(x) b = Identity(a) y = Concat<axis = -1>(b, w)"
    onnx.save(onnx_text("(float[2] x) => (y)", body, weights="float[1] w = {3}"), "m.onnx")
    tensors = json.loads(command("inspect m.onnx --nodes --json").out)["tensors"]
    assert {name: (x["op"], x["inputs"], x["attributes"]) for name, x in tensors.items()} == {
        "x": ("input", [], {}),
        "w": ("constant", [], {"value": [3]}),
        "a": ("LeakyRelu", ["x"], {"alpha": 0.5}),
        "b": ("Identity", ["a"], {}),
        "y": ("Concat", ["a", "w"], {"axis": -1}),
    }
    assert "Concat(a, w, axis=-1)" in command("inspect m.onnx --nodes").out


def test_each_target_says_what_stands_in_its_way(command):
    hashing = graph_def(lambda v1: v1.strings.to_hash_bucket_fast(v1.placeholder(v1.string, [2], "x"), 9, name="y"))
    Path("m.pb").write_bytes(hashing.SerializeToString())
    targets = json.loads(command("inspect m.pb --json").out)["targets"]
    assert targets["native"] is targets["tensorflow"] is None and "StringToHashBucketFast" in targets["onnx"]
    assert "targets" not in json.loads(command("inspect m.pb --json --no-targets").out)


def test_a_fed_value_is_not_blamed_on_shapes(tmp_path):
    def function(v1):
        v1.abs(v1.signal.rfft(v1.placeholder(v1.float32, [None, 8], "x"), v1.placeholder(v1.int32, [1], "length")))

    graph = graphlift.load(graph_def(function))
    with pytest.raises(graphlift.GraphliftError, match="with_weights") as error:
        graphlift.save(graph, tmp_path / "m.tflite")
    assert "--shape" not in str(error.value)
    graphlift.save(graph.with_weights({"length": [8]}), tmp_path / "m.tflite")


def test_out_of_memory_names_the_tensor_and_the_limits(monkeypatch):
    for limit in ("tensor_bytes", "memory"):
        monkeypatch.setattr(graphlift.limits, limit, 1 << 62)
    graph = graphlift.build(lambda x, n: ops.exp(ops.broadcast(x, n)), x=("float32", []), n=("int64", [1]))
    with pytest.raises(graphlift.GraphliftError, match=r"out of memory .*1125899906842624.*GRAPHLIFT_MAX_MEMORY"):
        graph(1, np.int64([1 << 50]))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGHUP")
def test_a_closed_terminal_leaves_no_scratch_folder(tmp_path):
    plugin = "import os, signal, graphlift.api.saving as saving\n"
    plugin += "saving.release_files_in = lambda _: os.kill(os.getpid(), signal.SIGHUP)\n"
    (tmp_path / "hang_up.py").write_text(plugin)
    line = ["convert", FIXTURES / "shapes.pb", "m.onnx", "--no-verify", "--plugin", "hang_up.py"]
    ended = subprocess.run(
        [sys.executable, "-m", "graphlift", *line],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    assert ended.returncode == 128 + signal.SIGHUP
    assert [path.name for path in tmp_path.iterdir()] == ["hang_up.py"]
