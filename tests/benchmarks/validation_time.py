"""Time per-node validation of a frozen graph beside loading and running it once in TensorFlow.

usage: python tests/benchmarks/validation_time.py CASE

CASE is a folder with `model.pb` and `inputs.npz`. Each side runs in three fresh processes, and the best counts.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np


def in_tensorflow(tf, case):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(tf.GraphDef.FromString((case / "model.pb").read_bytes()), name="")
        feeds = {f"{name}:0": x for name, x in np.load(case / "inputs.npz").items()}
        session.run([f"{name}:0" for name in np.load(case / "expected.npz")], feeds)


def in_graphlift(_, case):
    import graphlift

    graphlift.validate(case / "model.pb").raise_for_mismatch()


def measure(side, case):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, __file__, case, side], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, float(done.stdout)


SIDES = {"TensorFlow": in_tensorflow, "validate": in_graphlift}

if __name__ == "__main__" and sys.argv[2:]:
    import tensorflow.compat.v1

    start = time.perf_counter()
    SIDES[sys.argv[2]](tensorflow.compat.v1, Path(sys.argv[1]))
    print(time.perf_counter() - start)
elif __name__ == "__main__":
    peer, own = np.min([[measure(side, sys.argv[1]) for side in SIDES] for _ in range(3)], axis=0)
    for label, theirs, ours in zip(["whole process", "after importing TensorFlow"], peer, own):
        print(f"{label}: validate {ours:.2f} s, TensorFlow {theirs:.2f} s, {ours / theirs:.2f}x")
