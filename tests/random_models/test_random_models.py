import pytest

from graphlift.passes import fusing
from tests.random_models.checking import outcomes
from tests.random_models.generator import generate

# Divides a convolution, multiplies that, and takes the floor. TensorFlow's optimiser can abort on such a graph.
SCALED_BEFORE_A_STEP = 59
# Adds a constant of the shape [1, 1, 6, 1] after a bias, which that optimiser takes for the bias.
SHIFTED_AFTER_A_BIAS = 2635


@pytest.mark.parametrize("seed", [*range(24), SCALED_BEFORE_A_STEP, SHIFTED_AFTER_A_BIAS])
def test_every_way_to_run_a_model_agrees_with_its_engine(seed, tmp_path):
    found = outcomes(generate(seed), tmp_path)
    assert [way for way, outcome in found.items() if outcome == "differs"] == []


def test_a_scale_that_is_fused_across_a_step_is_noticed(monkeypatch, tmp_path):
    monkeypatch.setattr(fusing, "fragile_values", lambda graph: set())
    assert outcomes(generate(SCALED_BEFORE_A_STEP), tmp_path)["run"] == "differs"
