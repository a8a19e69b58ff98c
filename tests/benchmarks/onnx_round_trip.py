"""Of onnx's node tests that ONNX Runtime passes, how many does it still pass after ONNX -> graphlift -> ONNX?

usage: python tests/benchmarks/onnx_round_trip.py [--only REGEX] [--at-least PERCENT]
"""

import argparse
import os
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import graphlift

NEWEST_IR = 11  # the tests are stamped with an IR version that ONNX Runtime does not know yet


def plain(data):
    if isinstance(data, TensorProto):
        return numpy_helper.to_array(data)
    return np.asarray(data) if isinstance(data, np.generic) else data


def check(test, model):
    """Raises unless ONNX Runtime gives the test's results for `model`, which is bytes or a path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    for inputs, expected in test.data_sets:
        results = session.run(None, {info.name: plain(x) for info, x in zip(test.model.graph.input, inputs)})
        Runner.assert_similar_outputs([plain(x) for x in expected], results, test.rtol, test.atol)


def outcome(test, path):
    test.model.ir_version = min(test.model.ir_version, NEWEST_IR)
    try:
        check(test, test.model.SerializeToString())
    except Exception:
        return "fails before", ""
    try:
        graphlift.save(graphlift.load(test.model), path)
        check(test, path)
    except graphlift.GraphliftError as error:
        return "refused", error
    except AssertionError as error:
        return "differs", error
    except Exception as error:
        return "crashes", error
    return "passes", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--at-least", type=float, default=90)
    arguments = parser.parse_args()
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    onnxruntime.set_default_logger_severity(4)
    warnings.simplefilter("ignore")
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for test in load_model_tests(kind="node"):
            if re.search(arguments.only, test.name):
                verdict, error = outcome(test, Path(folder, "model.onnx"))
                counts[verdict] += 1
                if error:
                    print(f"{test.name}: {verdict}: {' '.join(str(error).split()):.240}", flush=True)
    before = counts.total() - counts["fails before"]
    percent = 100 * counts["passes"] / max(before, 1)
    print(f"{counts['passes']} of {before} still pass ({percent:.1f}%): {dict(counts)}")
    sys.exit(percent < arguments.at_least)


if __name__ == "__main__":
    main()
