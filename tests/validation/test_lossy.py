import json

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import mapping, ops
from graphlift.errors import InputError
from tests.benchmarks import lossy
from tests.models import onnx_text


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    model, samples = lossy.small_cnn(tmp_path_factory.mktemp("cnn"))
    return model, lossy.quantized(model, samples), samples


def recorded(name, want, got, **options):
    """The report on a model that returns `got`, where `want` was recorded."""
    graph = graphlift.build(lambda x: {name: ops.stop_gradient(x)}, x=got)
    return graphlift.validate(graph, {"x": got}, expected={name: want}, lossy=True, **options)


def test_the_ratio_and_the_cosine_are_as_defined():
    want, got = np.float32([3, 4, 0]), np.float32([3, 4, 0.25])
    difference = recorded("y", want, got).outputs[0].cumulative
    assert difference.snr == pytest.approx(20 * np.log10(5 / 0.25))
    assert difference.cosine == pytest.approx(5 / np.linalg.norm(got))
    assert recorded("y", want, got, min_snr=26).ok and not recorded("y", want, got, min_snr=26.1).ok
    assert not recorded("y", want, np.float32([3, 4, np.nan]), min_snr=0).ok


def test_a_top_class_that_changes_fails_unless_it_was_as_good_as_tied():
    want = np.float32([[101, 100, 100], [100, 101, 100], [100, 100, 101]])
    report = recorded("logits", want, want[::-1] * 1)
    assert report.outputs[0].cumulative.snr > 40 and not report.ok
    assert report.outputs[0].agreement == pytest.approx(1 / 3)
    assert recorded("embedding", want, want[::-1] * 1).ok
    assert recorded("logits", np.float32([[5, 4.99, 0]]), np.float32([[4.99, 5, 0]])).ok


def test_a_few_labels_may_change():
    labels = np.arange(40)
    assert recorded("y", labels, np.where(labels < 4, 7, labels)).ok
    assert not recorded("y", labels, np.where(labels < 5, 7, labels)).ok


def test_a_quantised_model_passes_and_a_folded_relu_is_paired_rightly(cnn):
    source, quantized, samples = cnn
    report = graphlift.validate(source, samples, converted=quantized, lossy=True)
    assert report.verdict == "match" and report.outputs[0].agreement > 0.8
    by_node = {check.node: check for check in report.tensors}
    assert {"conv1", "conv2", "conv3", "join", "depthwise", "conv5", "dense"} <= by_node.keys()
    assert min(check.isolated.snr for check in report.tensors) > 30
    assert by_node["conv5"].cumulative.snr < by_node["conv5"].isolated.snr
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["noisiest"][0]["isolated"]["cosine"] > 0.99


def test_without_the_flag_it_fails_and_the_flag_is_suggested(cnn, command):
    outcome = command(f"validate {cnn[0]} {cnn[1]}")
    assert outcome.code == 1 and "--lossy" in outcome.out
    assert command(f"validate {cnn[0]} {cnn[1]} --lossy").code == 0
    assert command(f"validate {cnn[0]} {cnn[1]} --lossy --min-snr 60").code == 1


def test_a_wrong_scale_is_named_first():
    clean, tally = lossy.experiment(5)
    assert clean.ok and tally["named first"] == tally["failed the outputs"] > 2


def test_integer_tensors_are_compared_by_the_numbers_that_they_stand_for(cnn):
    source, _, samples = cnn
    report = graphlift.validate(source, samples, converted=lossy.quantized(source, samples, "QOperator"), lossy=True)
    assert report.ok and len(report.tensors) > 6 and min(check.isolated.snr for check in report.tensors) > 30


@pytest.mark.parametrize("options", [{"lossy": True, "rtol": 0.1}, {"min_snr": 30}, {"lossy": True, "min_snr": -1}])
def test_criteria_that_would_be_ignored_are_refused(cnn, options):
    with pytest.raises(InputError, match="--min-snr"):
        graphlift.validate(cnn[0], converted=cnn[1], **options)


@pytest.mark.parametrize("target", ["half.onnx", "half.pb", "half.safetensors"])
def test_float16_halves_the_file_and_keeps_the_interface(cnn, tmp_path, target):
    report = graphlift.convert(cnn[0], tmp_path / target, float16=True)
    assert report.ok and report.outputs[0].cumulative.snr > 50 and not report.in_float32
    assert report.written.stat().st_size < (0.75 if target == "half.pb" else 0.6) * cnn[0].stat().st_size
    half = graphlift.load(report.written)
    assert {value.dtype.name for value in (half.inputs | half.outputs).values()} == {"float32"}


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (
            "a = Mul(x, large) [square] s = Mul(a, a) [mean] m = ReduceMean(s) [root] r = Sqrt(m) b = Div(a, r)",
            "square",
        ),
        (
            "a = Mul(x, small) [square] s = Mul(a, a) [mean] m = ReduceMean(s) [root] r = Sqrt(m) b = Div(a, r)",
            "square",
        ),
        ("[shift] a = Add(x, large) t = Exp(x) [other] c = Add(t, large) [back] b = Sub(a, c)", "shift"),
        ("[scale] a = Mul(x, large) c = Floor(a) b = Sub(a, c)", "scale"),
    ],
    ids=["overflow", "underflow", "cancellation", "step"],
)
def test_float16_keeps_the_nodes_that_need_float32(command, body, kept):
    weights = "float large = {1000.0}, float small = {0.00001}"
    onnx.save(onnx_text("(float[N,32] x) => (float[N,32] y)", f"{body} [last] y = Tanh(b)", weights=weights), "m.onnx")
    rng = np.random.default_rng(0)
    np.savez("samples.npz", x=rng.standard_normal((16, 32), "f4"))
    outcome = command("convert m.onnx half.onnx --float16 --data samples.npz")
    listed = outcome.out.partition("kept in float32")[2].partition("verified: MATCH")[0]
    assert outcome.code == 0 and f"'{kept}'" in listed and "'last'" not in listed
    # graphlift rounds every result, as a processor with float16 does.
    x = rng.standard_normal((4, 32), "f4")
    np.testing.assert_allclose(graphlift.load("half.onnx")(x), graphlift.load("m.onnx")(x), atol=0.01)


def test_float16_halves_the_weights_in_a_loop(tmp_path):
    weights = np.random.default_rng(0).normal(0, 0.05, (256, 256)).astype("f4")

    def repeated(x):
        return ops.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, ops.tanh(x @ weights)), (0, x))[1]

    report = graphlift.convert(graphlift.build(repeated, x=("float32", [1, 256])), tmp_path / "m.onnx", float16=True)
    assert report.ok and report.written.stat().st_size < 0.6 * weights.nbytes


def test_convert_judges_by_the_noise_on_request(own_rows, tmp_path):
    mapping.to_onnx.op(ops.tanh)(lambda x: ops.erf(x * 0.85))
    graph, path = graphlift.build(ops.tanh, x=("float32", [64])), tmp_path / "out.onnx"
    assert [graphlift.convert(graph, path, min_snr=floor).ok for floor in (None, 20, 60)] == [False, True, False]


def test_against_a_float_model_a_level_is_no_mere_rounding():
    signature, weights = "(float[64] x) => (float[64] y)", "float s = {0.05}, int8 z = {0}"
    body = "q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) y = Exp(d)"
    report = graphlift.validate(
        onnx_text(signature, "y = Exp(x)"), converted=onnx_text(signature, body, weights=weights)
    )
    assert report.verdict == "differ" and "--lossy" in str(report)


def test_a_test_for_nan_keeps_nothing_in_float32(tmp_path):
    """PyTorch's attention ends so."""

    def attention(x):
        weights = ops.softmax(x * 0.3)
        return ops.where(ops.is_nan(weights), 0.0, weights)

    report = graphlift.convert(graphlift.build(attention, x=("float32", [4, 8])), tmp_path / "m.onnx", float16=True)
    assert report.ok and report.in_float32 == {}


def test_random_draws_are_not_taken_for_noise(tmp_path):
    source, half = tmp_path / "m.onnx", tmp_path / "half.pb"
    body = "draws = RandomNormalLike(x)  scaled = Mul(x, draws)  y = Add(x, scaled)  z = Tanh(x)"
    onnx.save(onnx_text("(float[64] x) => (float[64] y, float[64] z)", body), source)
    report = graphlift.convert(source, half, float16=True)
    assert [check.status for check in report.outputs] == ["unchecked", "pass"] and "--inputs" in str(report)
    assert report.written and report.half_snr > 50
    assert graphlift.validate(source, converted=half, lossy=True, inputs=["x", "draws"]).verdict == "match"


def test_draws_in_a_branch_that_is_not_taken_excuse_nothing():
    branches = (
        "then_branch = a () => (float[64] r) { r = RandomNormalLike(x) }, "
        "else_branch = b () => (float[64] t) { t = Tanh(x) }"
    )
    model = onnx_text("(float[64] x, bool training) => (float[64] y)", f"y = If <{branches}> (training)")
    feeds = {"x": np.linspace(-2, 2, 64, dtype="f4"), "training": np.array(False)}
    assert graphlift.validate(model, feeds, expected={"y": -np.tanh(feeds["x"])}, lossy=True).verdict == "differ"
