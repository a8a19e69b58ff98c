"""Load, run and convert very long graphs and a very large one, each command in a new process.

    python -m tests.benchmarks.scale [chains] [weights] [--nodes 100000] [--gigabytes 3] [--folder SCRATCH]

Reports CPU time and peak resident memory, which counts the touched pages of mapped files too. ONNX Runtime or
TensorFlow loading and running the same file is the peer. Needs Linux, and three times the large model's size on disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np

from graphlift.formats.onnx.schema import ModelProto
from graphlift.formats.tensorflow.protos import GraphDef

WIDTH = 4096
PEERS = {
    ".onnx": "import onnxruntime as o; o.InferenceSession(model).run(None, {'x': x})",
    ".pb": "import tensorflow.compat.v1 as tf; tf.disable_eager_execution(); "
    "tf.import_graph_def(tf.GraphDef.FromString(open(model, 'rb').read()), name=''); "
    "tf.Session().run('y:0', {'x:0': x})",
}


def links(count):
    """The tensors that each node of a chain from x to y reads and gives."""
    names = ["x", *(f"t{i}" for i in range(1, count)), "y"]
    return enumerate(pairwise(names))


def onnx_model(width):
    model = ModelProto(ir_version=9, opset_import=[{"version": 18}])
    for side, name in (model.graph.input, "x"), (model.graph.output, "y"):
        side.add(
            name=name, type={"tensor": {"elem_type": 1, "shape": {"dim": [{"dim_value": 1}, {"dim_value": width}]}}}
        )
    return model


def write_chains(folder, count):
    """Add x and negate in turn: x, 2x, -2x, -x, x and so on. Returns the files, the feed and the right result."""
    model, graph_def, x = onnx_model(4), GraphDef(), np.arange(4, dtype="f4")[None]
    placeholder = graph_def.node.add(name="x", op="Placeholder")
    placeholder.attr["dtype"].type = 1
    for size in x.shape:
        placeholder.attr["shape"].shape.dim.add(size=size)
    for i, (read, given) in links(count):
        op, inputs = ("Neg", [read]) if i % 2 else ("Add", [read, "x"])
        model.graph.node.add(op_type=op, input=inputs, output=[given])
        graph_def.node.add(name=given, op=op, input=inputs).attr["T"].type = 1
    (folder / "chain.onnx").write_bytes(model.SerializeToString())
    (folder / "chain.pb").write_bytes(graph_def.SerializeToString())
    return ["chain.onnx", "chain.pb"], x, x * [1, 2, -2, -1][count % 4]


def write_weights(folder, gigabytes):
    """Products with 64 MiB matrices, of which the nth rotates a vector by n places: engines share equal weights."""
    model, x = onnx_model(WIDTH), np.arange(WIDTH, dtype="f4")[None]
    matrix = np.eye(WIDTH, dtype="f4")
    with (folder / "large.data").open("wb") as file:
        for i, (read, given) in links(count := int(-(-gigabytes * 1e9 // matrix.nbytes))):
            place = {"location": "large.data", "offset": file.tell(), "length": matrix.nbytes}
            entries = [{"key": key, "value": str(value)} for key, value in place.items()]
            model.graph.initializer.add(
                name=f"w{i}", data_type=1, dims=matrix.shape, data_location=1, external_data=entries
            )
            node = model.graph.node.add(op_type="MatMul", input=[read, f"w{i}"], output=[given])
            if is_transposed := i % 2:  # as PyTorch exports a linear layer
                node.op_type = "Gemm"
                node.attribute.add(name="transB", type=2, i=1)
            np.roll(matrix, i + 1, axis=1 - is_transposed).tofile(file)
    (folder / "large.onnx").write_bytes(model.SerializeToString())
    return ["large.onnx"], x, np.roll(x, count * (count + 1) // 2)


def measure(label, arguments, folder, size=None):
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        said = log.read()
    peak = usage.ru_maxrss * 1024
    remarks = [f"{peak / size:.2f} × the model"] if size else []
    remarks += [f"FAILED: {said[-300:]!r}"] if status else []
    remarks += [line for line in said.splitlines() if "verified" in line.lower()]
    print(
        f"| {label} | {usage.ru_utime + usage.ru_stime:.1f} s | {peak / 1e9:.2f} GB | {'; '.join(remarks)} |",
        flush=True,
    )
    return not status


def benchmark(folder, models, x, y, targets):
    np.savez(folder / "in.npz", x=x)
    size = (folder / "large.data").stat().st_size if (folder / "large.data").exists() else None

    def graphlift(line):
        return measure(f"`{line}`", ["-m", "graphlift", *line.split()], folder, size)

    def runs(model):
        return graphlift(f"run {model} --data in.npz -o out.npz") and np.array_equal(
            np.load(folder / "out.npz")["y"], y
        )

    passed = []
    for model in models:
        passed += graphlift(f"inspect {model}"), runs(model)
        peer = f"import numpy; model, x = {model!r}, numpy.load('in.npz')['x']; {PEERS[Path(model).suffix]}"
        measure(f"its own engine runs {model}", ["-c", peer], folder, size)
        for target in targets:
            passed += graphlift(f"convert {model} {target} --no-verify"), runs(target)
            passed.append(graphlift(f"convert {model} {target} --data in.npz"))
            for written in folder.glob(f"{target}*"):
                written.unlink()
    return all(passed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["chains", "weights"])
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--gigabytes", type=float, default=3)
    parser.add_argument("--folder", type=Path, help="where the models are written, and removed from afterwards")
    options, passed = parser.parse_args(), []
    writers = {"chains": (write_chains, options.nodes), "weights": (write_weights, options.gigabytes)}
    for write, amount in map(writers.__getitem__, options.parts):
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
                written = pool.submit(write, Path(name), amount).result()
            passed.append(benchmark(Path(name), *written, ["out.onnx", "out.safetensors"]))
    sys.exit(None if all(passed) else "a command failed, or gave a wrong result")


if __name__ == "__main__":
    main()
