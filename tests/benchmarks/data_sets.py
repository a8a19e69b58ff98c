"""Peak memory and time over one large .npy file: graphlift in batches, beside ONNX Runtime on the whole array.

    python -m tests.benchmarks.data_sets [GIGABYTES]

The model is a dense layer whose result is as large as its feed. Needs three times that much disk, and a Unix.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import graphlift
from graphlift import ops

WIDTH, CHUNK = 256, 4096
PEER = """import numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
numpy.save("peer.npy", session.run(None, {"x": numpy.load("x.npy", mmap_mode="r")})[0])"""
GRAPHLIFT = [sys.executable, "-m", "graphlift"]
COMMANDS = {
    "ONNX Runtime, whole": [sys.executable, "-c", PEER],
    "run -o y.npy": [*GRAPHLIFT, "run", "model.onnx", "--data", "x.npy", "-o", "y.npy"],
    "validate --expected": [*GRAPHLIFT, "validate", "model.onnx", "--data", "x.npy", "--expected", "peer.npy"],
    "run --scheduler local": [
        *GRAPHLIFT,
        "run",
        "model.onnx",
        "--data",
        "x.npy",
        "-o",
        "y.npy",
        "--scheduler",
        "local",
    ],
}


def write_inputs(rows):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(WIDTH, WIDTH)).astype("float32")
    graphlift.save(graphlift.build(lambda x: ops.relu(x @ weights), x=("float32", [None, WIDTH])), "model.onnx")
    with open("x.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (rows, WIDTH)})
        for _ in range(rows // CHUNK):
            file.write(rng.random((CHUNK, WIDTH), "float32"))


def measured(command):
    """Seconds, and the peak resident megabytes of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main(gigabytes=2.0):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs(int(float(gigabytes) * 1e9) // (4 * WIDTH * CHUNK) * CHUNK)
        print(f"x.npy: {os.path.getsize('x.npy') / 1e6:,.0f} MB")
        for name, command in COMMANDS.items():
            print("{:24}{:7.1f} s{:8,.0f} MB".format(name, *measured(command)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
