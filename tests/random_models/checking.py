"""Running a random model in every way, and comparing each with its own engine, optimisations off."""

import numpy as np
import pytest

import graphlift
from tests.oracles import run_litert
from tests.runtime.random_graphs import compile_everything

TOLERANCE = 2e-4  # of an output's largest number, or of 1


def in_onnxruntime(serialized, feeds, outputs, optimized):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(serialized, options).run(outputs, feeds)


def in_tensorflow(serialized, feeds, outputs, optimized):
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = not optimized
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(serialized), name="")
        return session.run([f"{name}:0" for name in outputs], {f"{name}:0": x for name, x in feeds.items()})


def in_litert(serialized, feeds, outputs, optimized):
    return run_litert(serialized, feeds, outputs, delegate=optimized)


ENGINES = {"onnx": in_onnxruntime, "pb": in_tensorflow, "tflite": in_litert}


def agree(found, expected):
    def close(a, b):
        return a.shape == b.shape and np.abs(a - b).max() <= TOLERANCE * max(np.abs(b).max(), 1)

    return all(close(a, b) for a, b in zip(found, expected, strict=True))


def outcomes(model, folder):
    """For each way to run `model`: "agrees", "differs" or, for an engine that optimises, "moved by the engine".

    Engines fuse scales across steps too. That is not the written file's fault if the same file agrees unoptimised.
    """
    feeds = {"x": model.x}
    expected = ENGINES[model.format](model.serialized, feeds, model.outputs, optimized=False)

    def judged(results):
        return "agrees" if agree(list(results), expected) else "differs"

    def load(**options):
        return graphlift.load(model.serialized, ["x"], model.outputs, **options)

    graph = load()
    found = {"run": judged(graph.run(feeds).values())}
    with pytest.MonkeyPatch.context() as monkeypatch:
        compile_everything(monkeypatch)
        found["fast"] = judged(load().run(feeds).values())
    graphlift.save(graph, folder / "m.safetensors")
    found["native"] = judged(graphlift.load(folder / "m.safetensors").run(feeds).values())
    for suffix, engine in ENGINES.items():
        graphlift.save(
            load(shapes={"x": model.x.shape}) if suffix == "tflite" else graph, path := folder / f"m.{suffix}"
        )
        plain, optimized = (judged(engine(path.read_bytes(), feeds, model.outputs, on)) for on in (False, True))
        is_moved = (plain, optimized) == ("agrees", "differs") and (model.has_step or "extremes" in model.layers)
        found |= {suffix: plain, f"{suffix}, optimised": "moved by the engine" if is_moved else optimized}
    return found
