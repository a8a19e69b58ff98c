"""Validate every case in some folders against its own engine, and count the alarms.

usage: python tests/benchmarks/false_alarms.py [--no-data] [--via SUFFIX] FOLDER...

A case is a folder with a model, `inputs.npz` and `expected.npz`, which name the inputs and outputs. With --no-data,
the samples are made up. With --via, each model is converted first, and validated against its conversion. Exits 1 on
any alarm.
"""

import argparse
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import graphlift
from graphlift.data.feeds.made_up import NoSamplesError
from graphlift.validation.engines.engine import EngineError

SUFFIXES = (".pb", ".onnx", ".meta", ".tflite", ".json", ".h5", ".keras", "")


def outcome_of(case, has_data, via):
    model = next(path for suffix in SUFFIXES if (path := case / f"model{suffix}").exists())
    inputs, outputs = (list(np.load(case / name)) for name in ("inputs.npz", "expected.npz"))
    with tempfile.TemporaryDirectory() as folder:
        try:
            graph, converted = graphlift.load(model, inputs or None, outputs), via and Path(folder, f"converted{via}")
            if converted:
                graphlift.save(graph, converted)
            feeds = case / "inputs.npz" if has_data else None
            report = graphlift.validate(graph, feeds, converted=converted)
            if any("--lossy" in warning for warning in report.warnings):
                report = graphlift.validate(graph, feeds, converted=converted, lossy=True)
                return "match, as lossy" if report.ok else report.verdict, report
        except EngineError as error:
            return "the engine cannot run it", error.cause
        except NoSamplesError as error:
            return "unchecked, for want of samples", error.cause
        except graphlift.GraphliftError as error:
            return "refused", error
    return report.verdict, report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--no-data", action="store_true")
    parser.add_argument("--via")
    parser.add_argument("folders", nargs="+", type=Path)
    arguments, tally = parser.parse_args(), Counter()
    warnings.simplefilter("ignore")
    for case in (path.parent for folder in arguments.folders for path in sorted(folder.glob("**/expected.npz"))):
        outcome, details = outcome_of(case, not arguments.no_data, arguments.via)
        tally[outcome] += 1
        if outcome != "match":
            print(f"{case.name}: {outcome}: {details}", flush=True)
    print(
        f"{tally['differ']} alarms in {tally.total()} models:",
        ", ".join(f"{n} {name}" for name, n in tally.most_common()),
    )
    sys.exit(tally["differ"] > 0)
