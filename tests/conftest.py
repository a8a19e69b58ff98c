import os
import shlex
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import graphlift
from graphlift import mapping
from graphlift.ops.core.definition import OPS, all_ops

# oneDNN rewrites graphs and reorders sums; the oracle should be TensorFlow's plain kernels.
os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs a graphlift command line in a scratch folder that holds `fixtures`."""
    from graphlift.cli import main

    (tmp_path / "fixtures").symlink_to(FIXTURES)
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["graphlift", *shlex.split(line)])
        with warnings.catch_warnings(action="default"), pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def own_rows(monkeypatch):
    """Rows and ops that the test declares are forgotten after it."""
    for table in (getattr(mapping, name) for name in mapping.__all__ if name != "SourceNode"):
        list(table)  # which loads it
        monkeypatch.setattr(table, "_rows", {key: list(rows) for key, rows in table._rows.items()})
    built_in = set(all_ops())
    yield
    for name in OPS.keys() - built_in:
        if not name.startswith("_"):
            del OPS[name]


@pytest.fixture(scope="session")
def shapes():
    """The trained classifier in fixtures/."""
    return graphlift.load(FIXTURES / "shapes.pb")


@pytest.fixture(scope="session")
def pictures():
    return np.load(FIXTURES / "shapes.npz")["image"]
