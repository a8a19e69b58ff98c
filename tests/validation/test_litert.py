"""LiteRT as the judge of TensorFlow Lite files."""

import numpy as np
import pytest

import graphlift
from graphlift.formats.tflite import flatbuffer
from graphlift.validation.engines.engine import EngineError, own_engine
from tests.conftest import FIXTURES
from tests.formats.tflite import cases
from tests.formats.tflite.models import Spec, coded, lite
from tests.formats.tflite.test_files import X, with_signatures


def with_a_fault(name, path):
    """A copy whose second convolution has another bias. Returns that node's name."""
    model = flatbuffer.decode(memoryview((FIXTURES / name).read_bytes()))
    graph = model["subgraphs"][0]
    node = [op for op in graph["operators"] if op["builtin_options_type"] == "Conv2DOptions"][1]
    bias = graph["tensors"][node["inputs"][2]]
    buffer = model["buffers"][bias["buffer"]]
    buffer["data"] = buffer["data"].view(bias["type"].lower()) * -9
    path.write_bytes(b"".join(flatbuffer.encode(model)))
    return graph["tensors"][node["outputs"][0]]["name"]


@pytest.mark.parametrize("name", ["shapes.tflite", "shapes_int8.tflite"])
def test_a_sound_file_matches_in_every_tensor(name):
    report = graphlift.validate(FIXTURES / name)
    assert report.ok and "7 agree" in str(report)


@pytest.mark.parametrize(
    ("source", "name"),
    [("shapes.tflite",) * 2, ("shapes_int8.tflite",) * 2, ("shapes.pb", "shapes.tflite")],
)
def test_a_fault_is_pinned_to_its_node(source, name, tmp_path):
    node = with_a_fault(name, tmp_path / "faulty.tflite")
    report = graphlift.validate(FIXTURES / source, converted=tmp_path / "faulty.tflite")
    assert not report.ok and node in str(report).split("first divergence")[1].split("\n  output")[0]


def test_a_part_of_a_file_runs_as_a_file_of_its_own(tmp_path):
    whole = graphlift.load(FIXTURES / "shapes.tflite")
    first, last = "conv1/MaxPool", "conv2/MaxPool"
    feeds = {first: cases.floats(2, 8, 8, 8)}
    part = graphlift.load(FIXTURES / "shapes.tflite", inputs=[first], outputs=[last])
    expected = part.run(feeds)[last]
    np.testing.assert_allclose(own_engine(part).run(feeds)[last], expected, atol=1e-5)
    own_engine(whole).extract({first: part.inputs[first].type}, last, tmp_path)
    np.testing.assert_array_equal(graphlift.load(tmp_path / "model.tflite").run(feeds)[last], expected)


def test_another_signature_than_the_first():
    assert own_engine(graphlift.load(with_signatures(), signature="square")).run({"x": X})["y"].tolist() == [1, 4, 9]


@pytest.mark.parametrize("case", [cases.counting(3), cases.lstm()], ids=["variable", "LSTM"])
def test_state_lasts_until_a_reset(case):
    engine = own_engine(graphlift.load(bytes(case.file)))
    first, second = (list(engine.run(case.feeds).values())[-1] for _ in range(2))
    engine.reset()
    assert not np.allclose(first, second)
    np.testing.assert_array_equal(list(engine.run(case.feeds).values())[-1], first)
    assert graphlift.validate(bytes(case.file), state=True).ok


def test_the_faulty_reference_kernel_is_not_the_judge():
    (case,) = [case for case in cases.PLAIN if case.name == "LOCAL_RESPONSE_NORMALIZATION"]
    assert graphlift.validate(bytes(case.file)).ok


def test_a_model_that_aborts_litert_is_refused_and_the_next_run_starts_afresh():
    case = lite("ADD", coded(np.int8([1]), 1.0), coded(np.int8([1]), 1.0), results=[Spec("int8", 1e-9)])
    engine = own_engine(graphlift.load(bytes(case.file)))
    for _ in range(2):
        with pytest.raises(EngineError, match="LiteRT cannot run it: it crashed"):
            engine.run(case.feeds)
