"""Time graphlift beside TensorFlow and ONNX Runtime, and see how its own time grows with a graph.

usage: python tests/benchmarks/speed.py FOLDER [--only cold|warm|growth] [--rounds N]

FOLDER holds cases. A case is a folder with model.pb or model.onnx, and with inputs.npz and expected.npz, whose keys
name the inputs and outputs. ONNX Runtime runs model.onnx, or else peer.onnx, another converter's version of model.pb.
An engine without a file sits the case out. Every measurement is a new process, the engines take turns, and the best
round counts. An answer that differs from the expected one stops the benchmark. Exits 1 if a goal is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

WORKER = Path(__file__).with_name("speed_worker.py")
MODELS = {
    "graphlift": ["model.pb", "model.onnx"],
    "graphlift[fast]": ["model.pb", "model.onnx"],
    "onnxruntime": ["model.onnx", "peer.onnx"],
    "tensorflow": ["model.pb"],
}
# The most that the first engine may take, as a multiple of the second's.
GOALS = {
    "first answer": [("graphlift[fast]", "tensorflow", 0.1), ("graphlift[fast]", "onnxruntime", 1.5)],
    "peak memory": [("graphlift[fast]", "tensorflow", 0.2)],
    "one more call": [
        ("graphlift", "onnxruntime", 3.5),
        ("graphlift[fast]", "onnxruntime", 2),
        ("graphlift[fast]", "tensorflow", 1),
    ],
    "peak memory after many calls": [("graphlift[fast]", "tensorflow", 0.2)],
}
SIZES, MOST_GROWTH = (10_000, 100_000), 12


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
    return {"one more call": report["seconds"] * 1e3, "peak memory after many calls": report["bytes"] / 2**20}


def table(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{row[key]:,.1f}' if key in row else '' for key in columns)} |", flush=True)


def meets(what, ratio, most):
    print(f"{what}: {ratio:.3g}x, goal {most}x{'' if ratio <= most else ' MISSED'}", flush=True)
    return ratio <= most


def beside_peers(mode, cases, rounds):
    best = {}
    for case in cases:
        files = {engine: [case / name for name in names if (case / name).exists()] for engine, names in MODELS.items()}
        for engine in [engine for engine in files if files[engine]] * rounds:
            for figure, found in measure(mode, engine, files[engine][0]).items():
                row = best.setdefault(figure, {}).setdefault(case.name, {})
                row[engine] = min(row.get(engine, found), found)
    for figure, rows in best.items():
        table(f"{figure}, {'MiB' if 'memory' in figure else 'ms'}", list(MODELS), rows)
        for ours, peer, most in GOALS[figure]:
            if ratios := [row[ours] / row[peer] for row in rows.values() if peer in row]:
                yield meets(f"{ours} against {peer}", geometric_mean(ratios), most)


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
    table("processor time, ms", [small, large], rows)
    return [meets(stage, row[large] / row[small], MOST_GROWTH) for stage, row in rows.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["cold", "warm", "growth"], action="append")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (cases := sorted(path.parent for path in options.folder.glob("*/expected.npz"))):
        parser.error(f"{options.folder} holds no cases")
    met = []
    for part in options.only or ["cold", "warm", "growth"]:
        met += growth(options.rounds) if part == "growth" else beside_peers(part, cases, options.rounds)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
