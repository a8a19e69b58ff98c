"""Sound models that are easily taken for broken."""

import shutil

import numpy as np
import onnx
import pytest

import graphlift
from tests.benchmarks.lossy import quantized, small_cnn
from tests.models import graph_def, onnx_text


def test_a_quantised_model_agrees_with_its_copy_at_a_tight_tolerance(tmp_path):
    model, samples = small_cnn(tmp_path)
    copy = shutil.copy(original := quantized(model, samples), tmp_path / "copy.onnx")
    assert graphlift.validate(original, samples[:2], converted=copy, rtol=1e-3).verdict == "match"
    assert graphlift.validate(original, samples[:2]).ok


def test_an_eigenvectors_sign_is_free_where_the_conversion_spells_the_op_out(tmp_path):
    def build(tf):
        x = tf.placeholder("float32", [8, 3, 3], "x")
        values, vectors = tf.linalg.eigh(tf.matmul(x, x, transpose_a=True))
        tf.matmul(vectors * tf.sqrt(values + 1)[:, None], vectors, transpose_b=True, name="y")

    graphlift.save(graphlift.load(model := graph_def(build)), tmp_path / "out.onnx")
    report = graphlift.validate(model, converted=tmp_path / "out.onnx")
    assert report.ok and "only signs differ, which are free" in {check.note for check in report.tensors}


def test_sums_of_bfloat16_may_be_rounded_term_by_term():
    def build(tf):
        x = tf.cast(tf.placeholder("float32", [2, 16, 16], "x"), "bfloat16")
        tf.cast(tf.einsum("aij,akj->aik", x, x * 0.3), "float32", name="y")

    graphlift.validate(graph_def(build)).raise_for_mismatch()


def test_a_sum_whose_terms_cancel_is_as_uncertain_as_its_terms():
    """Keras's normalisations take the mean of numbers that are already centred."""
    x = np.random.default_rng(0).normal(size=(1, 20_000)).astype("f4")
    x -= x.mean()
    model, mean = onnx_text("(float[1,N] x) => (float[1,1] y)", "y = ReduceMean(x)"), x.mean(dtype="f8", keepdims=True)
    reports = [graphlift.validate(model, {"x": x}, expected={"y": np.float32(mean + off)}) for off in (1e-7, 1e-5)]
    assert [report.verdict for report in reports] == ["rounding", "differ"]


def test_an_activation_is_not_paired_with_a_weight_of_its_name():
    signature, weights = "(float[1,4] x) => (float[1,4] y)", "float[2,4] w = {1, 2, 3, 4, 5, 6, 7, 8}"
    source = onnx_text(signature, "a = Neg(w) b = ReduceSum(a) y = Mul(x, b)", weights=weights)
    converted = onnx_text(signature, "a = Neg(x) y = Mul(a, k)", weights="float k = {36}")
    graphlift.validate(source, converted=converted).raise_for_mismatch()


def test_what_block_lstm_leaves_unwritten_is_not_compared():
    def build(tf):
        x, state = tf.placeholder("float32", [40, 8, 3], "x"), tf.zeros([8, 5])
        peepholes = dict.fromkeys(["wci", "wcf", "wco"], tf.zeros([5]))
        weights = {"w": np.random.default_rng(0).standard_normal((8, 20), "f4"), "b": tf.zeros([20])}
        steps = tf.constant(2, "int64")
        gates = tf.raw_ops.BlockLSTM(seq_len_max=steps, x=x * x, cs_prev=state, h_prev=state, **weights, **peepholes)
        tf.add(gates.i, gates.o, "y")

    graphlift.validate(graph_def(build)).raise_for_mismatch()


def test_a_half_copy_does_not_fail_on_an_inner_mean_near_zero():
    signature, centre = "(float[4,64] x) => (float[4,64] y)", "m = ReduceMean<axes=[1]>({0}) c = Sub({0}, m)"
    tail = "again = ReduceMean<axes=[1]>(c) {} = Add(c, again)"
    single = onnx_text(signature, f"{centre.format('x')} {tail.format('y')}", opset=13)
    half = onnx_text(
        signature, f"h = Cast<to=10>(x) {centre.format('h')} {tail.format('z')} y = Cast<to=1>(z)", opset=13
    )
    graphlift.validate(single, converted=half).raise_for_mismatch()


@pytest.mark.parametrize("outputs", [None, "a"])
def test_a_model_in_the_hugging_face_cache_with_external_data(tmp_path, outputs):
    model = onnx_text("(float[2,512] x) => (float[2,512] y)", "a = Mul(x, w) y = Tanh(a)")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.linspace(0, 1, 512, dtype="f4"), "w"))
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    blobs.mkdir(), snapshot.mkdir(parents=True)
    onnx.save(model, snapshot / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    for number, file in enumerate(list(snapshot.iterdir())):
        file.rename(blobs / f"hash{number}")
        file.symlink_to(f"../../../blobs/hash{number}")
    report = graphlift.validate(snapshot / "model.onnx", outputs=outputs)
    assert report.verdict == "match" and report.reference == "model.onnx in ONNX Runtime" and not report.warnings


def test_boxes_of_equal_score_may_be_taken_in_any_order():
    signature = "(float[1,3,4] boxes, float[1,1,3] scores) => (int64[?,3] chosen)"
    model = onnx_text(signature, "chosen = NonMaxSuppression(boxes, scores, most)", weights="int64[1] most = {2}")
    boxes, other = (
        np.float32([[[0, 0, 1, 1], [2, 2, 3, 3], [4, 4, 5, 5]]]),
        {"chosen": np.int64([[0, 0, 2], [0, 0, 1]])},
    )
    for scores, verdict in ([0.5, 0.5, 0.5], "unchecked"), ([0.7, 0.6, 0.5], "differ"):
        feeds = {"boxes": boxes, "scores": np.float32([[scores]])}
        assert graphlift.validate(model, feeds, expected=other).verdict == verdict
