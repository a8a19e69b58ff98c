"""Rows and ops that come from a --plugin file, or from an installed package."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mapping.test_custom_ops import onnx_model, tensorflow_model

PLUGIN = """
import graphlift
from graphlift import mapping

@graphlift.custom_op
def scale(x, *, by):
    return x * by

@mapping.tensorflow.op("Scale")
@mapping.onnx.op("Scale", domain="acme")
def _(x, *, by):
    return scale(x, by=by)
"""
EXPORT = "mapping.to_onnx.op(scale)(lambda x, *, by: x * by)\n"


@pytest.fixture
def files(command, own_rows):
    Path("model.pbtxt").write_bytes(tensorflow_model())
    Path("model.onnx").write_bytes(onnx_model().SerializeToString())
    Path("x.json").write_text('{"x": [1, 2]}')
    Path("plugin.py").write_text(PLUGIN)


@pytest.mark.parametrize("model", ["model.pbtxt", "model.onnx"])
def test_a_plugin_file_serves_every_command(model, command, files):
    assert command(f"run {model} --data x.json").code == 2
    assert json.loads(command(f"run {model} --data x.json --json --plugin plugin.py").out)["y"] == [2.5, 5]
    assert command(f"inspect {model} --plugin plugin.py").code == 0
    assert "custom.scale" in command("ops scale --plugin plugin.py").out
    assert command(f"convert {model} out.safetensors --data x.json --plugin plugin.py").code == 0
    refused = command(f"convert {model} out.onnx --shape 2 --plugin plugin.py")
    assert refused.code == 2 and "nothing to express custom.scale" in refused.err
    Path("plugin.py").write_text(PLUGIN + EXPORT)
    assert command(f"convert {model} out.onnx --shape 2 --plugin plugin.py").code == 0
    assert json.loads(command("run out.onnx --data x.json --json").out)["y"] == [2.5, 5]


def test_a_broken_plugin_file_is_named_with_its_line(command, files):
    Path("plugin.py").write_text("import graphlift\nmapping.tensorflow\n")
    outcome = command("inspect model.onnx --plugin plugin.py")
    assert outcome.code == 2 and "plugin.py: the plugin does not load: line 2: NameError" in outcome.err


def with_installed(source, script):
    """Runs `script` where a package of that `source` is installed."""
    (info := Path("site/acme_ops-1.0.dist-info")).mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-ops\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[graphlift.mappings]\nacme = acme_ops\n")
    Path("site/acme_ops.py").write_text(source)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(["site", *sys.path])}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("first", ["", "import acme_ops"])
def test_an_installed_package_is_found_by_its_entry_point(first, files):
    saving = f"{first}\nimport graphlift\ngraphlift.save(graphlift.load('model.pbtxt'), 'out.safetensors')"
    with_installed(PLUGIN, saving)
    running = "import graphlift\nprint(graphlift.load('out.safetensors')([1, 2]).tolist())"
    assert with_installed(PLUGIN, running) == "[2.5, 5.0]\n"


def test_a_broken_package_stops_every_load_and_not_only_the_first(files):
    script = """import graphlift
for _ in range(2):
    try:
        graphlift.load('fixtures/shapes.pb')
    except graphlift.GraphliftError as error:
        print(error)"""
    assert with_installed("1 / 0", script).count("the plugin acme_ops does not load: ZeroDivisionError") == 2
