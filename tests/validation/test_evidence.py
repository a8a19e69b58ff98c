"""MATCH is said only where the samples could have shown a fault."""

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from tests.models import onnx_text

ANY_BATCH = "(float[N,8] x) => (float[N,8] y)"


@pytest.mark.parametrize(
    ("body", "flaw"),
    [
        ("a = Sub(x, x) y = Add(a, k)", "the same on every sample"),
        ("a = Sub(x, x) y = Div(a, a)", "NaN or infinite on every sample"),
        ("a = Abs(x) b = Neg(a) c = Less(k, b) d = Reshape(c, flat) y = Compress(x, d)", "empty on every sample"),
    ],
)
def test_an_output_that_shows_nothing_is_unchecked(command, body, flaw):
    weights = "float k = {2.0}, int64[1] flat = {-1}"
    onnx.save(onnx_text("(float[N,8] x) => (float[] y, float[N,8] z)", f"{body} z = Exp(x)", weights=weights), "m.onnx")
    outcome = command("validate m.onnx")
    assert outcome.code == 2 and outcome.out.startswith("UNCHECKED") and flaw in outcome.out


def test_data_that_shows_nothing_is_unchecked_too():
    model = onnx_text(ANY_BATCH, "y = Relu(x)")
    negative = -np.arange(1, 9, dtype="f4")[None]
    assert graphlift.validate(model, {"x": negative}).verdict == "unchecked"
    assert graphlift.validate(model, [{"x": negative}, {"x": 2 * negative}]).verdict == "unchecked"
    assert graphlift.validate(model, [{"x": negative}, {"x": -negative}]).verdict == "match"
    assert graphlift.validate(model, {"x": np.ones((1, 8), "f4")}).verdict == "match"


def test_an_output_that_depends_on_no_fed_number_needs_no_more_evidence():
    model = onnx_text(
        "(float[2,8] x) => (int64[2] size, float c)", "size = Shape(x) c = Exp(k)", weights="float k = {2}"
    )
    assert graphlift.validate(model).verdict == "match"


def test_a_saturated_output_is_warned_of():
    report = graphlift.validate(onnx_text(ANY_BATCH, "a = Mul(x, k) y = Sign(a)", weights="float k = {1000000.0}"))
    assert report.ok and "saturated" in report.warnings[0]


def test_a_wave_is_made_long_enough_for_its_frames(tmp_path):
    def framed(gain):
        path = tmp_path / f"{gain}.onnx"
        graphlift.save(graphlift.build(lambda wave: wave[:, 399::160] * gain, wave=("float32", [None, None])), path)
        return path

    assert graphlift.validate(framed(2), converted=framed(2)).verdict == "match"
    assert graphlift.validate(framed(2), converted=framed(-7)).verdict == "differ"


def test_other_ranges_are_tried_until_an_output_changes():
    def beyond(factor):
        return onnx_text(ANY_BATCH, "a = Sub(x, k) b = Relu(a) y = Mul(b, f)", weights=f"float k = {{50}}, {factor}")

    assert graphlift.validate(beyond("float f = {2}")).verdict == "match"
    assert graphlift.validate(beyond("float f = {2}"), converted=beyond("float f = {3}")).verdict == "differ"


def test_whole_numbers_show_a_step_that_rounding_tips():
    def blur(body, weight):
        weights = f"float[1,1,5,5] w = {{{', '.join([weight] * 25)}}}, float k = {{25}}"
        return onnx_text("(float[N,1,5,5] x) => (uint8[N,1,1,1] y)", f"{body} y = Cast<to=2>(mean)", weights=weights)

    exact = blur("a = Abs(x) total = Conv(a, w) mean = Div(total, k)", "1")
    assert graphlift.validate(exact, converted=exact).verdict == "match"
    report = graphlift.validate(exact, converted=blur("a = Abs(x) mean = Conv(a, w)", "0.04"))
    assert report.verdict == "differ" and "whole pixels" in report.sample


def branching(tmp_path, threshold):
    def function(x):
        return ops.cond(ops.reduce_max(x) > threshold, lambda: ops.exp(-x), lambda: x * 2)[0]

    graphlift.save(graphlift.build(function, x=("float32", [4])), path := tmp_path / "branching.onnx")
    return path


def test_a_branch_that_no_sample_took_is_named(tmp_path):
    report = graphlift.validate(branching(tmp_path, 1e9))
    assert report.untaken_branches == ["the then branch of node 'If' (If)"]
    assert "no sample took the then branch" in str(report)


def test_other_ranges_are_tried_to_take_a_branch(tmp_path):
    report = graphlift.validate(branching(tmp_path, 20.0))
    assert (report.verdict, report.untaken_branches) == ("match", [])
