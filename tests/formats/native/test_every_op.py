"""The native files of released versions keep opening, and keep their meaning."""

import json

import pytest

import graphlift
from graphlift.ops.core.definition import all_ops
from tests import oracles
from tests.conftest import FIXTURES
from tests.formats.native.records import decode

FILES = sorted((FIXTURES / "every_op").glob("*.safetensors"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_gives_the_recorded_results(path):
    record = json.loads(path.with_suffix(".json").read_text())
    results = graphlift.load(path).run(decode(record["feeds"]))
    for name, recorded in decode(record["results"]).items():
        try:
            oracles.assert_same(results[name], recorded)
        except AssertionError as error:
            pytest.fail(f"{name}: {error}")


def test_every_op_is_in_one_of_them():
    held = {node.op.name for path in FILES for node in graphlift.load(path)._cut.source.graph.walk()}
    assert sorted(all_ops().keys() - held) == [], "run `python -m fixtures.make_every_op`"
