"""Gradients of whole models beside TensorFlow's: python -m tests.benchmarks.model_gradients FOLDER...

Each folder holds a frozen `model.pb` with one output, and its `inputs.npz`. The loss is a seeded weighted sum of the
output, and the gradients are those of every floating-point input and of every weight that is not a scalar. The referee
is graphlift in float64. Each engine has one thread.
"""

import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import onnxruntime
import tensorflow.compat.v1 as tf

import graphlift
from graphlift import ops
from graphlift.api.building import wrap
from graphlift.errors import UnsupportedError
from graphlift.passes.precision import in_float64


def timed(function):
    """Its result, and the least processor time of a few calls after the first, in milliseconds."""
    result, times = function(), []
    for _ in range(5):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return result, 1000 * min(times)


def error(found, wanted):
    """The largest difference in any one gradient, as a share of its largest element; and that share's median."""
    shares = [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(found, wanted, strict=True) if np.abs(b).max() > 0]
    return f"{max(shares):.1e} at most, {np.median(shares):.1e} in the median"


def in_tensorflow(folder, feeds, output, factors, wrt):
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString((folder / "model.pb").read_bytes()), name="")
        y, *xs = (graph.get_tensor_by_name(name if ":" in name else f"{name}:0") for name in (output, *wrt))
        found = tf.gradients(y, xs, tf.constant(factors), unconnected_gradients="zero")
        fetches = [tf.convert_to_tensor(x) for x in found]
        with tf.Session(config=config) as session:
            return timed(lambda: session.run(fetches, {f"{name}:0": x for name, x in feeds.items()}))


def in_onnxruntime(gradients, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as scratch:
        graphlift.save(gradients, path := Path(scratch, "gradients.onnx"))
        session = onnxruntime.InferenceSession(path, options)
    return timed(lambda: session.run(None, feeds))


def measure(folder):
    model, feeds = graphlift.load(folder / "model.pb"), dict(np.load(folder / "inputs.npz"))
    ((output, y),), forward = timed(lambda: model.run(feeds).items())
    factors = np.random.default_rng(0).normal(size=y.shape).astype(y.dtype)
    wrt = [name for name, x in feeds.items() if x.dtype.kind == "f"] + [n for n, w in model.weights.items() if w.ndim]
    start = time.process_time()
    gradients = graphlift.grad(graphlift.build(lambda *xs: ops.reduce_sum(model(*xs) * factors), model.inputs), wrt=wrt)
    print(f"{folder.name}: {len(wrt)} gradients, built in {time.process_time() - start:.1f} s")

    found, backward = timed(lambda: list(gradients.run(feeds).values()))
    tracemalloc.start()
    gradients.run(feeds)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    wanted, theirs = in_tensorflow(folder, feeds, output, factors, wrt)
    precise = list(wrap(in_float64(gradients._cut.graph)).run(feeds).values())
    print(f"  graphlift     {backward:.0f} ms (forward alone {forward:.0f} ms), {peak:.0f} MB at the peak")
    print(f"                from TensorFlow: {error(found, wanted)}; from float64: {error(found, precise)}")
    print(f"  TensorFlow    {theirs:.0f} ms; from float64: {error(wanted, precise)}")
    try:
        saved, milliseconds = in_onnxruntime(gradients, feeds)
        print(f"  ONNX Runtime  {milliseconds:.0f} ms; from TensorFlow: {error(saved, wanted)}")
    except UnsupportedError as refusal:
        print(f"  ONNX Runtime  {refusal}")


if __name__ == "__main__":
    tf.disable_eager_execution()
    for name in sys.argv[1:]:
        measure(Path(name))
