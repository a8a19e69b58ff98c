"""What a newcomer types first. CI also runs this at the lowest declared versions, and on the newest Python."""

import itertools

import pytest


@pytest.mark.parametrize("name", ["inspect", "run", "convert", "validate"])
def test_a_missing_argument_gets_the_usage(name, command):
    outcome = command(name)
    assert outcome.code == 2 and "missing argument 'model'" in outcome.err.lower()


@pytest.mark.parametrize("name", ["", "inspect", "run", "convert", "validate", "ops"])
def test_help(name, command):
    outcome = command(f"{name} --help")
    assert outcome.code == 0 and "Usage: graphlift" in outcome.out


def test_a_model_goes_through_every_format(command):
    files = ["fixtures/shapes.pb", "m.onnx", "m.tflite", "m.safetensors", "back.onnx"]
    for source, target in itertools.pairwise(files):
        outcome = command(f"convert {source} {target}")
        assert outcome.code == 0 and "verified: MATCH" in outcome.out, outcome
