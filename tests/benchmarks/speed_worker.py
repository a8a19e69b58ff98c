"""One measurement for speed.py, which starts it. It imports no more than a user of the engine would."""

import gc
import json
import os
import sys
import time

import numpy as np

WARM_UP_CALLS, TIMED_SECONDS = 5, 2


def start_graphlift(model, feeds, outputs):
    import graphlift

    graph = graphlift.load(model, outputs=outputs)
    return lambda: graph.run(feeds).values()


def start_onnxruntime(model, feeds, outputs):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(model, settings)
    spelled = {port.name.removesuffix(":0"): port.name for port in (*session.get_inputs(), *session.get_outputs())}
    inputs, fetches = {spelled[name]: x for name, x in feeds.items()}, [spelled[name] for name in outputs]
    return lambda: session.run(fetches, inputs)


def start_tensorflow(model, feeds, outputs):
    import tensorflow.compat.v1 as tf

    session = tf.Session(graph=tf.Graph())
    with open(model, "rb") as file, session.graph.as_default():
        tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
    inputs, fetches = {f"{name}:0": x for name, x in feeds.items()}, [f"{name}:0" for name in outputs]
    return lambda: session.run(fetches, inputs)


def seconds_for(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def peak_bytes():
    # Unlike getrusage, this does not start from the peak of the parent process.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024


def run(mode, engine, model):
    feeds, expected = (dict(np.load(f"{os.path.dirname(model)}/{name}.npz")) for name in ("inputs", "expected"))
    call, times = globals()[f"start_{engine}"](model, feeds, list(expected)), []
    if mode == "warm":
        for _ in range(WARM_UP_CALLS):
            call()
        while sum(times) < TIMED_SECONDS:
            times.append(seconds_for(call))
    for found, (name, wanted) in zip(call(), expected.items(), strict=True):
        if found.shape != wanted.shape or not np.abs(found - wanted).max() <= 1e-3 * np.abs(wanted).max():
            sys.exit(f"{name} is not as expected")
    return {"seconds": sorted(times)[len(times) // 2] if times else None, "bytes": peak_bytes()}


def processor_seconds(function, *arguments):
    """With the collection of the garbage that it leaves, which would otherwise be charged to a later stage."""
    gc.freeze()
    start = time.process_time()
    result = function(*arguments)
    gc.collect()
    return result, time.process_time() - start


def stages(model):
    import graphlift

    def timed(source):
        seconds = {}
        graph, seconds["import"] = processor_seconds(graphlift.load, source)
        _, seconds["plan and run"] = processor_seconds(graph, np.ones((1, 4), "f4"))
        for suffix in (".onnx", ".pb", ".safetensors"):
            _, seconds[f"export to {suffix}"] = processor_seconds(graphlift.save, graph, source + suffix)
        return seconds

    # Loading modules takes a fixed time, which would flatter the ratio.
    tiny = f"{model}.tiny{os.path.splitext(model)[1]}"
    graphlift.save(graphlift.build(graphlift.ops.tanh, x=("float32", [None, 4])), tiny)
    timed(tiny)
    return timed(model)


print(json.dumps(stages(sys.argv[2]) if sys.argv[1] == "stages" else run(*sys.argv[1:])))
