"""Convert CNNs to TensorFlow Lite with graphlift, onnx2tf and TensorFlow's converter, and compare the three.

usage: python tests/benchmarks/tflite_conversion.py CASE... --onnx2tf COMMAND [--rounds N]

A case is a folder with a frozen model.pb, and inputs.npz and expected.npz for its one input and output. graphlift and
onnx2tf convert its NCHW form in ONNX, and TensorFlow's converter takes the frozen graph. Each is timed as a whole
process. Each file is then checked against the expected result and timed in LiteRT, on one thread. The sides take
turns, and the best time counts. onnx2tf pins its own packages, so it needs an environment of its own.
Exits 1 if a goal is missed.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from conversion import CALLS, NOISE, best_times

import graphlift

CONVERTERS = ("graphlift", "onnx2tf", "TensorFlow")
MOST_TIME_RATIO = 0.2
WITH_TENSORFLOW = """
import pathlib, sys, tensorflow as tf
model, name, output, target, *shape = sys.argv[1:]
converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(model, [name], [output], {name: list(map(int, shape))})
pathlib.Path(target).write_bytes(converter.convert())
"""


class Figures(NamedTuple):
    convert: float
    ops: int
    transposes: int
    run: float


def checked_call(path, image, expected):
    lite = Interpreter(str(path), num_threads=1)
    lite.allocate_tensors()
    lite.set_tensor(lite.get_input_details()[0]["index"], image)
    lite.invoke()
    found = lite.get_tensor(lite.get_output_details()[0]["index"])
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max(), err_msg=str(path))
    return lite.invoke


def measure(case, folder, onnx2tf, rounds):
    ((name, image),), ((output, expected),) = (np.load(case / file).items() for file in ("inputs.npz", "expected.npz"))
    frozen, nchw = case / "model.pb", folder / "nchw.onnx"
    graphlift.convert(
        frozen, nchw, inputs=name, outputs=output, shapes={name: image.shape}, inputs_as_nchw=name, verify=False
    )
    paths = folder / "graphlift.tflite", folder / "onnx2tf/nchw_float32.tflite", folder / "tensorflow.tflite"
    commands = [
        [sys.executable, "-m", "graphlift", "convert", nchw, paths[0], "--inputs-as-nhwc", name, "--no-verify"],
        [onnx2tf, "-i", nchw, "-o", paths[1].parent],
        [sys.executable, "-c", WITH_TENSORFLOW, frozen, name, output, paths[2], *map(str, image.shape)],
    ]
    converts = best_times([partial(subprocess.run, line, check=True, capture_output=True) for line in commands], rounds)
    # Where an interpreter's memory lies changes its speed, so each file gets an early one and a late one.
    calls = [checked_call(path, image, expected) for path in (*paths, *paths[::-1])]
    early, late = best_times(calls, CALLS).reshape(2, -1)
    ops = [[op["op_name"] for op in Interpreter(str(path))._get_ops_details()] for path in paths]
    rows = zip(converts, ops, np.minimum(early, late[::-1]))
    return [Figures(convert, len(names), names.count("TRANSPOSE"), run) for convert, names, run in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--onnx2tf", default="onnx2tf", metavar="COMMAND")
    parser.add_argument("--rounds", type=int, default=2, help="how often each converter runs")
    arguments, misses = parser.parse_args(), []
    print("| Model | Converter | Convert, s | Ops | Transposes | LiteRT, ms |\n|---|---|--:|--:|--:|--:|")
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            ours, onnx2tf, tensorflow = rows = measure(case, Path(folder), arguments.onnx2tf, arguments.rounds)
        for name, row in zip(CONVERTERS, rows):
            cells = [case.name, name, f"{row.convert:.2f}", row.ops, row.transposes, f"{row.run * 1e3:.1f}"]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
        goals = {
            "a transpose": not ours.transposes,
            "more ops than onnx2tf": ours.ops <= onnx2tf.ops,
            "slower in LiteRT than TensorFlow's file": ours.run <= tensorflow.run * NOISE,
            f"more than {MOST_TIME_RATIO} of onnx2tf's time": ours.convert <= MOST_TIME_RATIO * onnx2tf.convert,
        }
        misses += [f"{case.name}: {miss}" for miss, is_met in goals.items() if not is_met]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
