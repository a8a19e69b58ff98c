import subprocess
import sys

import onnx
import pytest

from graphlift.errors import UnsupportedError
from graphlift.formats.onnx.write.checking import check_file

SCRIPT = """
import sys, graphlift
graphlift.save(graphlift.build(lambda x: x + 1, {"x": ("float32", [2])}), sys.argv[1])
assert not {"onnx", "ml_dtypes"} & sys.modules.keys()
import onnx
onnx.checker.check_model(sys.argv[1], full_check=True)
"""


def test_writing_leaves_the_onnx_package_unloaded_and_usable(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "model.onnx"], check=True)


def test_the_check_infers_shapes(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 18]> g (float[2] x) => (float[3] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "model.onnx")
    with pytest.raises(UnsupportedError, match="ONNX's own check"):
        check_file(path)
