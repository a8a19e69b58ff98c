"""Time graphlift beside ONNX Runtime, LiteRT and TensorFlow, and see how its own time grows with a graph.

usage: python tests/benchmarks/speed.py FOLDER [--only cold|warm|lengths|growth] [--rounds N]

FOLDER holds cases. A case is a folder with model.pb, model.onnx or model.tflite, and with inputs.npz and expected.npz,
whose keys name the inputs and outputs. A file called slack may hold the largest difference that is allowed.
ONNX Runtime runs model.onnx, or else peer.onnx, another converter's version of model.pb. An engine without a file sits
the case out, and `lengths` is for the cases with an input called input_ids. Every measurement is a new process, the
engines take turns, and the best round counts. An answer that differs from the expected one stops the benchmark.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from statistics import geometric_mean

PARTS = "cold", "warm", "lengths", "growth"
WORKER = Path(__file__).with_name("speed_worker.py")
MODELS = {
    "graphlift": ["model.pb", "model.onnx", "model.tflite"],
    "graphlift[fast]": ["model.pb", "model.onnx", "model.tflite"],
    "onnxruntime": ["model.onnx", "peer.onnx"],
    "litert": ["model.tflite"],
    "tensorflow": ["model.pb"],
}
OURS, PEERS = list(MODELS)[:2], list(MODELS)[2:]
SIZES = 10_000, 100_000


def in_new_process(*arguments, **variables):
    """What the worker reports, and the seconds from its start to its exit."""
    command, start = [sys.executable, WORKER, *arguments], time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1]), time.perf_counter() - start


def measure(mode, engine, model):
    fast = "0" if engine == "graphlift" else "1"
    report, seconds = in_new_process(mode, engine.removesuffix("[fast]"), model, GRAPHLIFT_FAST=fast)
    if mode == "cold":
        return {"first answer": seconds * 1e3, "peak memory": report["bytes"] / 2**20}
    if mode == "lengths":
        return {"a call on a new length": report["seconds"] * 1e3}
    return {"one more call": report["seconds"] * 1e3, "peak memory after many calls": report["bytes"] / 2**20}


def table(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{row[key]:,.1f}' if key in row else '' for key in columns)} |", flush=True)


def beside_peers(mode, cases, rounds):
    best = {}
    for case in cases:
        if mode == "lengths" and "input_ids.npy" not in zipfile.ZipFile(case / "inputs.npz").namelist():
            continue
        files = {engine: [case / name for name in names if (case / name).exists()] for engine, names in MODELS.items()}
        for engine in [engine for engine in files if files[engine]] * rounds:
            for figure, found in measure(mode, engine, files[engine][0]).items():
                row = best.setdefault(figure, {}).setdefault(case.name, {})
                row[engine] = min(row.get(engine, found), found)
    for figure, rows in best.items():
        table(f"{figure}, {'MiB' if 'memory' in figure else 'ms'}", list(MODELS), rows)
        for ours, peer in itertools.product(OURS, PEERS):
            if ratios := [row[ours] / row[peer] for row in rows.values() if peer in row]:
                print(f"{ours} against {peer}: {geometric_mean(ratios):.3g}x, at worst {max(ratios):.3g}x", flush=True)


def write_long_graph(count, stem):
    """`count` nodes of small residual layers, and their weights, in both formats."""
    import numpy as np

    import graphlift
    from graphlift import ops

    def function(x):
        rng = np.random.default_rng(0)
        for _ in range(count // 5):
            x = ops.tanh(x @ rng.normal(size=(4, 4)).astype("f4")) * ops.sigmoid(x) + x
        return x

    graph = graphlift.build(function, x=("float32", [None, 4]))
    for suffix in (".onnx", ".pb"):
        graphlift.save(graph, stem.with_suffix(suffix))


def growth(rounds):
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in SIZES:
            write_long_graph(count, Path(folder, str(count)))
        for suffix in (".onnx", ".pb"):
            for count in SIZES * rounds:
                for stage, seconds in in_new_process("stages", Path(folder, f"{count}{suffix}"))[0].items():
                    row = rows.setdefault(f"{suffix}: {stage}", {})
                    row[f"{count:,} nodes"] = min(row.get(f"{count:,} nodes", seconds * 1e3), seconds * 1e3)
    small, large = (f"{count:,} nodes" for count in SIZES)
    for row in rows.values():
        row["ratio"] = row[large] / row[small]
    table("processor time, ms", [small, large, "ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (cases := sorted(path.parent for path in options.folder.glob("*/expected.npz"))):
        parser.error(f"{options.folder} holds no cases")
    for part in options.only or PARTS:
        if part == "growth":
            growth(options.rounds)
        else:
            beside_peers(part, cases, options.rounds)


if __name__ == "__main__":
    main()
