import json
import sys

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import mapping, ops
from graphlift.errors import InputError, MismatchError, UnsupportedError
from tests import oracles
from tests.benchmarks import planted_faults
from tests.conftest import FIXTURES
from tests.models import change_weight, graph_def, onnx_text

SHAPES = FIXTURES / "shapes.pb"
X = {"x": np.float32([[0.3, -1.2, 0.7, 2.1]])}


@pytest.fixture
def converted(shapes, tmp_path):
    graphlift.save(shapes, path := tmp_path / "shapes.onnx")
    return path


@pytest.fixture
def wrong_row(own_rows):
    """Makes graphlift read TensorFlow's MaxPool wrongly."""

    @mapping.tensorflow.op("MaxPool")
    def average(x, *, ksize, strides, padding):
        return ops.average_pool(x, size=ksize[1:3], strides=strides[1:3], channels_last=True)


def chain(middle):
    return onnx_text("(float[1,4] x) => (float[1,4] y)", f"a = Tanh(x) {middle} y = Exp(b)")


def test_a_model_agrees_with_its_engine_at_every_tensor():
    report = graphlift.validate(SHAPES)
    assert report.ok and report.first_divergence is None and report.samples == 3
    assert {"conv1/Conv2D", "conv2/MaxPool", "features", "probabilities"} <= {check.node for check in report.tensors}
    assert {check.status for check in report.tensors} == {"pass"}
    assert (report.unchecked, report.warnings) == ({}, [])
    report.raise_for_mismatch()


def test_the_node_at_fault_is_told_from_those_that_inherit_its_error(wrong_row):
    report = graphlift.validate(SHAPES)
    statuses = {check.node: check.status for check in report.tensors}
    assert (report.first_divergence.node, report.first_divergence.op) == ("conv1/MaxPool", "MaxPool")
    assert [statuses[f"conv{node}"] for node in ("1/Relu", "2/Conv2D", "2/MaxPool")] == ["pass", "inherited", "fail"]
    with pytest.raises(MismatchError, match=r"(?s)^DIFFER.*conv1/MaxPool.*not rounding"):
        report.raise_for_mismatch()


def test_the_reproducer_is_the_sources_own_node(wrong_row, tmp_path):
    graphlift.validate(SHAPES).save_reproducer(tmp_path / "case")
    model = (tmp_path / "case/model.pb").read_bytes()
    feeds, expected = (dict(np.load(tmp_path / f"case/{name}.npz")) for name in ("inputs", "expected"))
    assert graphlift.load(model)._cut.source.describe().ops == {"Placeholder": 1, "MaxPool": 1}
    oracles.assert_same(oracles.run_tensorflow(model, feeds, list(expected)), list(expected.values()))
    assert not graphlift.validate(model, tmp_path / "case").ok


def test_a_changed_weight_is_pinned_across_layouts(converted, tmp_path):
    assert graphlift.validate(SHAPES, converted=converted).ok
    node = change_weight(converted, "Conv", 1)
    report = graphlift.validate(SHAPES, converted=converted)
    assert report.first_divergence.node == node.name
    assert [check.node for check in report.tensors if check.status == "fail"] == [node.name]
    report.save_reproducer(tmp_path / "case")
    assert [inner.op_type for inner in onnx.load(tmp_path / "case/model.onnx").graph.node] == ["Conv"]
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["first_divergence"]["node"] == node.name


def test_recorded_results_need_no_engine(shapes, pictures, monkeypatch):
    feeds = {"image": pictures}
    expected = shapes.run(feeds, ["features", "logits", "probabilities"])
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(UnsupportedError, match=r"graphlift\[tensorflow\].*--expected"):
        graphlift.validate(SHAPES, feeds)
    assert graphlift.validate(SHAPES, feeds, expected=expected).ok
    expected["logits"][0, 0] += 1
    assert graphlift.validate(SHAPES, feeds, expected=expected).first_divergence.name == "logits"


def test_tensors_are_never_paired_by_guess():
    source = chain("b = Neg(a)")
    renamed = onnx_text("(float[1,4] p) => (float[1,4] s)", "q = Tanh(p) r = Abs(q) s = Exp(r)")
    with pytest.raises(InputError, match="--pair"):
        graphlift.validate(source, X, converted=renamed)
    report = graphlift.validate(source, X, converted=renamed, names={"x": "p", "y": "s"})
    assert (report.first_divergence.name, report.unchecked) == ("s", {"without a counterpart": 2})
    report = graphlift.validate(source, X, converted=renamed, names={"x": "p", "b": "r", "y": "s"})
    assert report.first_divergence.name == "r"


def test_a_name_that_a_converter_reused_raises_no_alarm():
    reordered = onnx_text("(float[1,4] x) => (float[1,4] y)", "a = Neg(x) b = Tanh(a) y = Exp(b)")
    report = graphlift.validate(chain("b = Neg(a)"), X, converted=reordered)
    assert report.ok and report.unchecked == {"without a counterpart": 1}


def test_a_fault_that_the_outputs_hide_is_still_found():
    def scaled(factor):
        return onnx_text(
            "(float[1,4] x) => (float[1,4] y)", "a = Mul(x, k) y = Sign(a)", weights=f"float k = {{{factor}}}"
        )

    report = graphlift.validate(scaled(2.0), X, converted=scaled(3.0))
    assert (report.ok, report.outputs[0].status, report.first_divergence.name) == (False, "pass", "a")


def test_cancellation_is_told_to_be_rounding():
    signature, big = "(float[1,4] x) => (float[1,4] y)", "float big = {100000.0}"
    lossy = onnx_text(signature, "a = Add(x, big) y = Sub(a, big)", weights=big)
    exact = onnx_text(signature, "y = Identity(x)")
    report = graphlift.validate(exact, X, converted=lossy)
    assert (report.verdict, report.ok) == ("rounding", True)
    assert not graphlift.validate(exact, X, converted=lossy, rtol=report.needed_rtol * 0.9).ok
    assert graphlift.validate(exact, X, converted=lossy, rtol=report.needed_rtol * 1.1).verdict == "match"


def test_an_output_that_rounding_swamps_is_warned_of():
    signature = "(float[1,4] x) => (float[1,4] y)"
    lossy = onnx_text(signature, "a = Add(x, big) y = Sub(a, big)", weights="float big = {10000000.0}")
    report = graphlift.validate(onnx_text(signature, "y = Identity(x)"), X, converted=lossy)
    assert report.verdict == "rounding" and "rounding alone changes" in report.warnings[0]


def test_an_engines_rough_tail_of_a_sigmoid_is_rounding():
    model, x = onnx_text("(float[3] x) => (float[3] y)", "y = Sigmoid(x)"), np.float32([-17, -18, -19])
    assert graphlift.validate(model, {"x": x}, expected={"y": np.float32([6e-8, 0, 0])}).verdict == "rounding"
    assert not graphlift.validate(model, {"x": x}, expected={"y": np.float32([1e-5, 0, 0])}).ok


def test_a_threshold_that_the_last_bit_tips_is_rounding():
    def thresholded(three_tenths):
        body = f"{three_tenths} above = Greater(a, k) y = Cast<to=1>(above)"
        return onnx_text(
            "(float[1,4] x) => (float[1,4] y)", body, weights=f"float k = {{{X['x'][0, 0]}}}, float e = {{1.0000001}}"
        )

    report = graphlift.validate(thresholded("a = Identity(x)"), X, converted=thresholded("a = Mul(x, e)"))
    assert report.verdict == "rounding"


def test_the_first_nan_is_named():
    report = graphlift.validate(chain("b = Neg(a)"), X, converted=chain("b = Sqrt(a)"))
    assert (report.first_non_finite.name, report.first_non_finite.cumulative.non_finite) == ("b", "candidate")


def test_random_nodes_and_loop_interiors_are_unchecked_not_passed():
    def build(tf):
        x = tf.placeholder("float32", [1, 4], "x")
        (looped,) = tf.while_loop(
            lambda y: tf.reduce_sum(tf.abs(y)) < 50, lambda y: [y * 2], [x], return_same_structure=True
        )
        tf.multiply(looped, tf.random.uniform([1, 4]), name="y")

    report = graphlift.validate(graph_def(build), X)
    assert report.ok and report.unchecked["from random ops"] == 1 and report.unchecked["inside loops and branches"] > 2


@pytest.mark.parametrize(
    "idle",
    [
        "b = Dropout(a, half, no)",
        "b = If(no) <then_branch = t () => (float[1,4] r) { r = RandomNormalLike(a) },"
        " else_branch = e () => (float[1,4] s) { s = Identity(a) }>",
    ],
)
def test_a_random_op_that_decides_nothing_excuses_nothing(idle):
    signature = "(float[1,4] x, bool no) => (float[1,4] y)"
    faulty = onnx_text(signature, f"a = Abs(x) {idle} y = Exp(b)", weights="float half = {0.5}")
    assert not graphlift.validate(onnx_text(signature, "y = Exp(x)"), X | {"no": False}, converted=faulty).ok


def test_a_second_made_up_sample_that_the_engine_rejects_is_left_out(monkeypatch):
    from graphlift.validation.engines.onnxruntime import OnnxRuntime

    def only_one_row(engine, feeds, inner, fetch=OnnxRuntime._fetch):
        with engine.blaming():
            (_,) = feeds["x"]
        return fetch(engine, feeds, inner)

    monkeypatch.setattr(OnnxRuntime, "_fetch", only_one_row)
    report = graphlift.validate(onnx_text("(float[N,4] x) => (float[N,4] y)", "y = Exp(x)"))
    assert (report.ok, report.samples) == (True, 2) and "left out" in report.warnings[0]


def test_a_wholly_random_output_proves_nothing():
    report = graphlift.validate(onnx_text("(float[1,4] x) => (float[1,4] y)", "y = RandomNormalLike(x)"), X)
    assert (report.verdict, report.ok) == ("unchecked", False)


def test_ties_order_and_signs_raise_no_alarm():
    def build(tf):
        x = tf.placeholder("float32", [6, 6], "x")
        _, u, v = tf.linalg.svd(x)
        values, indices = tf.nn.top_k(tf.round(x), 4, sorted=False)
        for name, tensor in {
            "u": u * 2,
            "v": v,
            "q": tf.linalg.eigh(x + tf.transpose(x))[1],
            "top": values,
            "at": indices,
        }.items():
            tf.identity(tensor, name)

    report = graphlift.validate(graph_def(build))
    report.raise_for_mismatch()
    assert "only signs differ, which are free" in {check.note for check in report.tensors}


def test_other_ties_pass_and_wrong_choices_do_not():
    model = onnx_text("(float[4] x) => (int64[2] at)", "top, at = TopK(x, k)", weights="int64[1] k = {2}")
    feeds = {"x": np.float32([5, 1, 5, 5])}
    assert graphlift.validate(model, feeds, expected={"at": np.array([3, 0])}).ok
    assert not graphlift.validate(model, feeds, expected={"at": np.array([0, 1])}).ok
    assert not graphlift.validate(model, feeds, expected={"at": np.array([0, 0])}).ok


def test_the_calls_of_a_saved_model_are_looked_into(tmp_path):
    import tensorflow as tf

    module = tf.Module()
    module.weights = tf.Variable(np.float32([1, 2, 3, 4]))
    module.call = tf.function(lambda x: {"y": tf.tanh(x * module.weights)}, input_signature=[tf.TensorSpec([None, 4])])
    tf.saved_model.save(module, str(tmp_path), signatures=module.call)
    report = graphlift.validate(tmp_path)
    assert report.ok and {"Mul", "Tanh"} <= {check.op for check in report.tensors}


def test_tensorflow_is_not_given_a_model_whose_set_up_writes_a_file(tmp_path):
    import tensorflow as tf

    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", [1, 4], "x")
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": -x})
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        writing = tf.io.write_file(str(tmp_path / "written"), "text")
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature}, main_op=writing)
        builder.save()
    with pytest.raises(UnsupportedError, match="WriteFile"):
        graphlift.validate(tmp_path / "model", X)
    assert not (tmp_path / "written").exists()


def test_planted_faults_are_caught_and_pinned():
    tally = planted_faults.experiment(8, [planted_faults.cnn])
    assert tally["all", "changed an output"] == tally["all", "caught"] == tally["all", "pinned"] > 3
