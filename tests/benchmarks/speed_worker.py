"""One measurement for speed.py, which starts it. It imports no more than a user of the engine would."""

import gc
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

WARM_UP_CALLS, TIMED_SECONDS = 10, 1.5
LENGTHS = range(8, 56)


def start_graphlift(model, outputs):
    import graphlift

    graph = graphlift.load(model, outputs=outputs)
    return lambda feeds: graph.run(feeds).values()


def start_onnxruntime(model, outputs):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(model, settings)
    spelled = {port.name.removesuffix(":0"): port.name for port in (*session.get_inputs(), *session.get_outputs())}
    fetches = [spelled[name] for name in outputs]
    return lambda feeds: session.run(fetches, {spelled[name]: x for name, x in feeds.items()})


def start_litert(model, outputs):
    from ai_edge_litert.interpreter import Interpreter

    lite = Interpreter(model, num_threads=os.cpu_count())
    lite.allocate_tensors()
    places = {tensor["name"]: tensor["index"] for tensor in lite.get_input_details() + lite.get_output_details()}

    def invoke(feeds):
        for name, x in feeds.items():
            lite.set_tensor(places[name], x)
        lite.invoke()
        return [lite.get_tensor(places[name]) for name in outputs]

    return invoke


def start_tensorflow(model, outputs):
    import tensorflow.compat.v1 as tf

    session = tf.Session(graph=tf.Graph())
    with open(model, "rb") as file, session.graph.as_default():
        tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
    fetches = [f"{name}:0" for name in outputs]
    return lambda feeds: session.run(fetches, {f"{name}:0": x for name, x in feeds.items()})


def seconds_for(call, feeds):
    start = time.perf_counter()
    call(feeds)
    return time.perf_counter() - start


def peak_bytes():
    # Unlike getrusage, this does not start from the peak of the parent process.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024


def run(mode, engine, model):
    case = Path(model).parent
    feeds, expected = (dict(np.load(case / f"{name}.npz")) for name in ("inputs", "expected"))
    call, times, seconds = globals()[f"start_{engine}"](model, list(expected)), [], None
    for _ in range(0 if mode == "cold" else WARM_UP_CALLS):
        call(feeds)
    if mode == "warm":
        while sum(times) < TIMED_SECONDS:
            times.append(seconds_for(call, feeds))
        seconds = sorted(times)[len(times) // 2]
    if mode == "lengths":
        seconds = sum(seconds_for(call, {name: x[:, :n] for name, x in feeds.items()}) for n in LENGTHS) / len(LENGTHS)
    for found, (name, wanted) in zip(call(feeds), expected.items(), strict=True):
        slack = float((case / "slack").read_text()) if (case / "slack").exists() else 1e-3 * np.abs(wanted).max()
        if found.shape != wanted.shape or not np.abs(found - wanted).max() <= slack:
            sys.exit(f"{name} is not as expected")
    return {"seconds": seconds, "bytes": peak_bytes()}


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
