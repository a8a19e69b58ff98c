"""`--target onnxruntime` keeps the ops of com.microsoft."""

import onnx
import pytest

import graphlift
from graphlift.errors import InputError
from tests import oracles
from tests.test_catalogue import CASES, WORKING, expected_of, load, model_of

NAMES = [name for name in WORKING if name.startswith("microsoft") and CASES[name].expected is None]


def own_ops(model):
    return [node.op_type for node in model.graph.node if node.domain == "com.microsoft"]


@pytest.mark.parametrize("name", NAMES)
def test_they_are_written_as_the_source_has_them(name, tmp_path):
    model = model_of(name)
    graphlift.save(load(model, CASES[name].needs_sizes), path := tmp_path / "out.onnx", runtime="onnxruntime")
    assert own_ops(onnx.load(path)) == own_ops(onnx.load_from_string(model.source))
    oracles.assert_same(oracles.run_onnxruntime(path, model.feeds, model.outputs), expected_of(name), CASES[name].rtol)


def test_a_native_file_keeps_them_and_without_the_flag_a_warning_names_it(tmp_path):
    model = model_of(next(name for name in NAMES if "MatMulNBits" in name))
    graphlift.save(load(model, sizes=False), native := tmp_path / "model.safetensors")
    graph, path = graphlift.load(native), tmp_path / "out.onnx"
    graphlift.save(graph, path, runtime="onnxruntime")
    assert own_ops(onnx.load(path)) == ["MatMulNBits"]
    with pytest.warns(UserWarning, match=r"\(MatMulNBits\).*--target onnxruntime"):
        graphlift.save(graph, path)
    assert own_ops(onnx.load(path)) == []
    with pytest.raises(InputError, match="must be 'onnxruntime', not 'tensorrt'"):
        graphlift.save(graph, path, runtime="tensorrt")
