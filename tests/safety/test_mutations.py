"""A slice of tests/benchmarks/mutations.py, on the fixtures alone."""

from collections import Counter

import numpy as np
import pytest

import graphlift
from tests.safety import specimens
from tests.safety.specimens import X

FIXTURES = {specimen.name: specimen for specimen in specimens.fixtures()}
DENSE = X @ (np.arange(6).reshape(3, 2) / 4 - 0.5) + [1, -1]


@pytest.mark.parametrize("name", [name for name in FIXTURES if not name.startswith(("shapes", "jax"))])
def test_the_sound_fixtures_compute_what_their_script_says(name, tmp_path):
    graph, feeds = graphlift.load(specimens.write(FIXTURES[name], tmp_path)), FIXTURES[name].feeds
    results = graph.run(feeds)
    np.testing.assert_array_equal(results["y"], 8 * X if name.startswith("control_flow") else DENSE)
    if name.startswith("control_flow"):
        np.testing.assert_array_equal(graph.run({"x": -X})["y"], 8 * X)
    if name == "saved_model":
        assert results["id"].tolist() == [2, -1]


@pytest.mark.parametrize("name", FIXTURES)
def test_a_damaged_fixture_gives_a_result_or_one_of_our_errors(name, tmp_path, monkeypatch):
    for limit, amount in specimens.LIMITS.items():
        monkeypatch.setattr(graphlift.limits, limit, amount)
    done, seeds = Counter(), range(40)
    for seed in seeds:
        path = specimens.mutate(FIXTURES[name], seed, tmp_path / str(seed), share_of_bytes=0.4)
        done += specimens.exercise(FIXTURES[name], path, seed)
    assert done["ran"] < len(seeds)  # the damage is not always harmless
    assert done["ran"] or FIXTURES[name].kind == "archive"  # nor always fatal, unless a checksum covers it all
