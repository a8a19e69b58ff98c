"""Validate every case in some folders against its own engine, and count the alarms.

usage: python tests/benchmarks/false_alarms.py FOLDER...

A case is a folder with a model, `inputs.npz` and `expected.npz`, which names the outputs. Exits 1 on any alarm.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import graphlift
from graphlift.validation.engines.engine import EngineError


def outcome_of(case):
    model = next(path for name in ("model.pb", "model.onnx", "model.meta", "model") if (path := case / name).exists())
    try:
        report = graphlift.validate(model, case / "inputs.npz", outputs=list(np.load(case / "expected.npz")))
    except EngineError as error:
        return "the engine cannot run it", error.cause
    except graphlift.GraphliftError as error:
        return "refused", error
    return report.verdict, report


if __name__ == "__main__":
    tally = Counter()
    for case in (path.parent for folder in sys.argv[1:] for path in sorted(Path(folder).glob("*/expected.npz"))):
        outcome, details = outcome_of(case)
        tally[outcome] += 1
        if outcome != "match":
            print(f"{case.name}: {outcome}: {details}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    sys.exit(tally["differ"] > 0)
