"""Write the catalogue's cases as ONNX with default options, and run the files in another release of ONNX Runtime.

usage: python -m tests.benchmarks.oldest_runtime PYTHON

PYTHON is an interpreter that has the oldest release that graphlift supports. Exits 1 if that cannot load a file which
was written without a warning that it needs a later one. Wrong results are listed too: they are that release's faults.
"""

import pickle
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import graphlift
from graphlift.ir import dtypes
from tests import oracles
from tests.test_catalogue import CASES, WORKING, expected_of, load, model_of

# It answers each request in turn, so that a crash loses only one.
WORKER = """
import pickle, sys, onnxruntime
onnxruntime.set_default_logger_severity(4)
while request := pickle.load(sys.stdin.buffer):
    path, feeds, outputs = request
    answer = "does not load"
    try:
        session = onnxruntime.InferenceSession(path)
        answer = "fails as it runs"
        answer = outputs and session.run(outputs, {x.name: feeds[x.name] for x in session.get_inputs()})
    except Exception:
        pass
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()
"""


def outcome(name, path, worker):
    model = model_of(name)
    graph = load(model, CASES[name].needs_sizes)
    with warnings.catch_warnings(record=True, action="always") as said:
        graphlift.save(graph, path)
    if any("later ONNX Runtime" in str(warning.message) for warning in said):
        return "is said to need a later release"
    can_be_fed = all(value.dtype.kind != "V" for value in (graph.inputs | graph.outputs).values())
    feeds = {key: as_text(x) for key, x in model.feeds.items() if can_be_fed}
    pickle.dump((str(path), feeds, model.outputs if can_be_fed else []), worker.stdin)
    worker.stdin.flush()
    if isinstance(results := pickle.load(worker.stdout), str):
        return results
    try:
        oracles.assert_same(results, expected_of(name) if can_be_fed else [], CASES[name].rtol)
    except AssertionError:
        return "gives other results"
    return "is right"


def as_text(x):
    is_text = isinstance(x, np.ndarray) and x.dtype.kind in "OSU"
    return np.vectorize(bytes.decode, [object])(dtypes.as_array(x)) if is_text else x


def main():
    def start():
        return subprocess.Popen([sys.argv[1], "-c", WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    worker, counts = start(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in WORKING if "onnx" not in CASES[name].refusing):
            try:
                found = outcome(name, Path(folder, "model.onnx"), worker)
            except EOFError:
                found, worker = "crashes it", start()
            counts[found] += 1
            if found != "is right":
                print(name, found, flush=True)
    worker.communicate(pickle.dumps(None))
    print(dict(counts))
    sys.exit(counts["does not load"] > 0)


if __name__ == "__main__":
    main()
