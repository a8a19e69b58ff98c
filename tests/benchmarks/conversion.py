"""Convert frozen TensorFlow graphs to ONNX with graphlift and with tf2onnx, and compare the two.

usage: python tests/benchmarks/conversion.py CASE... [--rounds N]

A case is a folder with model.pb, inputs.npz and expected.npz, whose keys name the inputs and outputs. Each converter is
timed as a whole process; each file is then checked against the expected results and timed in ONNX Runtime. The two
sides take turns, and the best time counts. Exits 1 if a goal is missed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

MOST_TRANSPOSES, MOST_TIME_RATIO = 2, 0.1
NOISE = 1.03  # two sessions of one file differ by about this much
CALLS = 30


class Figures(NamedTuple):
    convert: float
    nodes: int
    transposes: int
    run: float


def best_times(functions, rounds):
    def seconds(function):
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return np.min([[seconds(function) for function in functions] for _ in range(rounds)], axis=0)


def checked_call(path, feeds, expected):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # an idle session must not slow the other
    call = partial(onnxruntime.InferenceSession(path, options).run, list(expected), feeds)
    for found, wanted in zip(call(), expected.values(), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3 * np.abs(wanted).max(), err_msg=str(path))
    return call


def measure(case, folder, rounds):
    feeds, expected = (
        {f"{name}:0": array for name, array in np.load(case / file).items()} for file in ("inputs.npz", "expected.npz")
    )
    paths, model = (folder / "graphlift.onnx", folder / "tf2onnx.onnx"), case / "model.pb"
    flags = ["--inputs", ",".join(feeds), "--outputs", ",".join(expected), "--opset", "18"]
    commands = [
        [sys.executable, "-m", "graphlift", "convert", model, paths[0], "--no-verify", *flags],
        [sys.executable, "-m", "tf2onnx.convert", "--graphdef", model, "--output", paths[1], *flags],
    ]
    converts = best_times([partial(subprocess.run, line, check=True, capture_output=True) for line in commands], rounds)
    # Where a session's memory lies changes its speed, so each file gets an early session and a late one.
    calls = [checked_call(path, feeds, expected) for path in (*paths, *paths[::-1])]
    early, late = best_times(calls, CALLS).reshape(2, 2)
    runs = np.minimum(early, late[::-1])
    op_types = [[node.op_type for node in onnx.load(path).graph.node] for path in paths]
    return [Figures(a, len(ops), ops.count("Transpose"), b) for a, ops, b in zip(converts, op_types, runs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=2, help="how often each converter runs")
    arguments, totals, misses = parser.parse_args(), np.zeros(2), []
    print("| Model | Converter | Convert, s | Nodes | Transposes | ONNX Runtime, ms |\n|---|---|--:|--:|--:|--:|")
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            ours, peer = measure(case, Path(folder), arguments.rounds)
        for name, row in ("graphlift", ours), ("tf2onnx", peer):
            cells = [case.name, name, f"{row.convert:.2f}", row.nodes, row.transposes, f"{row.run * 1e3:.1f}"]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
        totals += ours.convert, peer.convert
        goals = {
            f"more than {MOST_TRANSPOSES} transposes": ours.transposes <= MOST_TRANSPOSES,
            "more nodes": ours.nodes <= peer.nodes,
            "slower in ONNX Runtime": ours.run <= peer.run * NOISE,
        }
        misses += [f"{case.name}: {miss}" for miss, is_met in goals.items() if not is_met]
    print(f"\nConverting takes {totals[0] / totals[1]:.3f} of tf2onnx's time.")
    if totals[0] > MOST_TIME_RATIO * totals[1]:
        misses.append(f"converting takes more than {MOST_TIME_RATIO} of tf2onnx's time")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
