"""State from call to call, and batches that the source does not take."""

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from graphlift.validation import adapting
from tests.models import onnx_text


@pytest.fixture(scope="module")
def smoother(tmp_path_factory):
    import tensorflow as tf

    module = tf.Module()
    module.level = tf.Variable(np.float32([1, 2, 3]), name="level")
    step = lambda x: {"y": tf.tanh(module.level.assign(0.5 * module.level + x) / 4)}  # noqa: E731
    module.call = tf.function(step, input_signature=[tf.TensorSpec([3], name="x")])
    tf.saved_model.save(module, str(path := tmp_path_factory.mktemp("smoother")), signatures=module.call)
    return path


def test_a_match_says_that_state_was_not_checked(smoother, command):
    for line in f"validate {smoother}", f"convert {smoother} out.onnx":
        outcome = command(line)
        assert outcome.code == 0 and "on a first call only" in outcome.out and "--state" in outcome.out
    assert "--state" in command(f"convert {smoother} out.onnx --no-verify").err


def test_calls_in_a_row_agree_with_the_engine(smoother, command):
    outcome = command(f"validate {smoother} --state")
    assert outcome.code == 0 and "over 3 calls in a row" in outcome.out
    assert graphlift.validate(smoother, [{"x": np.float32([n, 0, -n])} for n in range(5)], state=True).calls == 5


@pytest.mark.parametrize("target", ["out.onnx", "out.pb", "out.safetensors"])
def test_state_that_is_written_as_inputs_and_outputs_is_checked(smoother, tmp_path, target):
    report = graphlift.convert(smoother, tmp_path / target, state=True)
    assert (report.verdict, report.calls, report.state_file) == ("match", 3, tmp_path / "out.state.npz")
    report = graphlift.validate(smoother, converted=tmp_path / target, state=True)
    assert (report.verdict, report.calls) == ("match", 3)


def test_a_conversion_that_forgets_differs_on_the_second_call(smoother, tmp_path):
    graphlift.convert(smoother, tmp_path / "out.onnx", verify=False)
    report = graphlift.validate(smoother, converted=tmp_path / "out.onnx", state=True)
    assert report.verdict == "differ" and report.first_divergence.note == "on call 2: it keeps no state"


def test_a_conversion_that_hands_on_the_wrong_state_differs(smoother, tmp_path):
    graphlift.convert(smoother, path := tmp_path / "out.onnx", state=True, verify=False)
    model = onnx.load(path)
    (last,) = (info.name for info in model.graph.output if info.name.startswith("next/"))
    for node in model.graph.node:
        for names in node.input, node.output:
            names[:] = ["right" if name == last else name for name in names]
    model.graph.node.append(onnx.helper.make_node("Neg", ["right"], [last]))
    assert graphlift.validate(smoother, converted=model).ok
    assert "the state differs" in graphlift.validate(smoother, converted=model, state=True).first_divergence.note


def test_an_opened_batch_is_checked_with_several_samples_in_it(tmp_path, monkeypatch):
    model = onnx_text("(float[1,4] x) => (float[1,4] y)", "y = Exp(x)")
    assert graphlift.convert(model, tmp_path / "out.onnx", open_batch=True).ok
    mixing = graphlift.build(lambda x: {"y": ops.exp(ops.cumsum(x, 0))}, x=("float32", [None, 4]))
    monkeypatch.setattr(adapting, "with_open_batch", lambda graph: mixing)
    for feeds in None, {"x": np.float32([[1, 2, 3, 4]])}:
        report = graphlift.convert(model, tmp_path / "out.onnx", feeds, open_batch=True)
        assert not report.written and "3 samples in one batch" in report.first_divergence.note
