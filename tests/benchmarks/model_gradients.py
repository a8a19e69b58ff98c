"""Gradients of whole models beside TensorFlow's: python -m tests.benchmarks.model_gradients FOLDER...

Each folder holds a frozen `model.pb` with one output, and its `inputs.npz`. The loss is a seeded weighted sum of the
output, and the gradients are those of every floating-point input and of every weight that is not a scalar. In float32,
rounding decides on which side of a ReLU's kink an activation falls, so both engines also run the file rewritten in
float64. Each engine has one thread. Exits 1 unless the float64 gradients agree, and the float32 ones are as close to
them as TensorFlow's own, within a factor.
"""

import gc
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
from graphlift.errors import UnsupportedError

EXACT, FACTOR = 1e-9, 4


def timed(function):
    """Its result, and the least processor time of a few calls after the first, in milliseconds."""
    result, times = function(), []
    for _ in range(5):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return result, 1000 * min(times)


def errors(found, wanted):
    """For each gradient, the largest difference as a share of its largest element."""
    return [np.abs(a - b).max() / (np.abs(b).max() or 1) for a, b in zip(found, wanted, strict=True)]


def shown(shares):
    return f"{max(shares):.1e} at most, {np.median(shares):.1e} in the median"


def in_float64(message):
    """Rewrites a GraphDef, or a part of one, in place."""
    if message.DESCRIPTOR.name == "TensorProto" and message.dtype == tf.float32:
        message.CopyFrom(tf.make_tensor_proto(tf.make_ndarray(message).astype("float64")))
    for field, value in message.ListFields():
        is_map = bool(field.message_type and field.message_type.GetOptions().map_entry)
        items = list(value.values() if is_map else value if field.is_repeated else [value])
        if field.enum_type and field.enum_type.name == "DataType":
            wide = [tf.float64.as_datatype_enum if item == tf.float32 else item for item in items]
            message.ClearField(field.name)
            message.MergeFrom(type(message)(**{field.name: wide if field.is_repeated else wide[0]}))
        for item in items:
            if hasattr(item, "DESCRIPTOR"):
                in_float64(item)
    return message


def in_graphlift(graph_def, factors, wrt):
    model = graphlift.load(graph_def)
    return graphlift.grad(graphlift.build(lambda *xs: ops.reduce_sum(model(*xs) * factors), model.inputs), wrt=wrt)


def in_tensorflow(graph_def, feeds, output, factors, wrt):
    """A function that gives the gradients."""
    gc.collect()  # TensorFlow knows functions by name, and would meet those of the last graph again
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
        y, *xs = (graph.get_tensor_by_name(name if ":" in name else f"{name}:0") for name in (output, *wrt))
        fetches = [tf.convert_to_tensor(x) for x in tf.gradients(y, xs, tf.constant(factors))]
        session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1))
    return lambda: session.run(fetches, {f"{name}:0": x for name, x in feeds.items()})


def in_onnxruntime(gradients, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as scratch:
        graphlift.save(gradients, path := Path(scratch, "gradients.onnx"))
        session = onnxruntime.InferenceSession(path, options)
    return timed(lambda: session.run(None, feeds))


def measure(folder):
    """Prints the figures, and says whether they are within the bounds."""
    narrow, wide = (tf.GraphDef.FromString((folder / "model.pb").read_bytes()) for _ in range(2))
    model, feeds = graphlift.load(narrow), dict(np.load(folder / "inputs.npz"))
    ((output, y),), forward = timed(lambda: model.run(feeds).items())
    factors = np.random.default_rng(0).normal(size=y.shape).astype(y.dtype)
    wrt = [name for name, x in feeds.items() if x.dtype.kind == "f"] + [n for n, w in model.weights.items() if w.ndim]

    exact = in_tensorflow(in_float64(wide), feeds, output, factors.astype("float64"), wrt)()
    precise = errors(in_graphlift(wide, factors.astype("float64"), wrt).run(feeds).values(), exact)
    print(f"{folder.name}: {len(wrt)} gradients, each beside TensorFlow's in float64")
    print(f"  graphlift in float64  {shown(precise)}")

    gradients = in_graphlift(narrow, factors, wrt)
    runs = {"TensorFlow": timed(in_tensorflow(narrow, feeds, output, factors, wrt))}
    runs["graphlift"] = timed(lambda: gradients.run(feeds).values())
    try:
        runs["ONNX Runtime"] = in_onnxruntime(gradients, feeds)
    except UnsupportedError as refusal:
        print(f"  {refusal}")
    rounding = {engine: errors(found, exact) for engine, (found, _) in runs.items()}
    for engine, (_, milliseconds) in runs.items():
        print(f"  {engine:20}  {shown(rounding[engine])}; {milliseconds:.0f} ms")
    fresh = in_graphlift(narrow, factors, wrt)
    tracemalloc.start()
    fresh.run(feeds)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"  graphlift's first run allocates {peak:.0f} MB at its peak; the forward pass alone takes {forward:.0f} ms")
    return max(precise) < EXACT and max(map(max, rounding.values())) <= FACTOR * max(rounding["TensorFlow"])


if __name__ == "__main__":
    tf.disable_eager_execution()
    verdicts = [measure(Path(name)) for name in sys.argv[1:]]
    sys.exit(0 if all(verdicts) else 1)
