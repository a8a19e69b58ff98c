"""Three models from the Hugging Face hub, in graphlift and in ONNX Runtime: their differences and times.

    python tests/benchmarks/hub_models.py

It downloads about 180 MB, and exits with 1 if a model differs. Rounding to 8 bits magnifies a difference in the last
bit of a float, so the quantised model is judged node by node, each node on ONNX Runtime's inputs.
"""

import statistics
import sys
import time

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

import graphlift

TOLERANCE = 1e-4  # of a tensor's largest magnitude


def sentences():
    mask = np.arange(64) < np.array([[64], [40], [17], [9]])
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask.astype("int64"), "token_type_ids": np.zeros_like(ids)}


def phonemes():
    """The scales are those of the noise, the length and the durations' noise."""
    ids = np.random.default_rng(0).integers(14, 60, (1, 41)) * (np.arange(41) % 2)
    return {"input": ids, "input_lengths": np.int64([41]), "scales": np.float32([0, 1, 0])}


def session(model, optimized=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def error(got, want):
    """The largest difference, as a share of the largest magnitude. Integers must be equal."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    if np.array_equal(got, want):
        return 0.0
    return np.nan_to_num(np.abs(got - want).max() / np.abs(want).max(), nan=np.inf) if got.dtype.kind == "f" else np.inf


def milliseconds(run):
    def once():
        start = time.perf_counter()
        run()
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(7))


def node_errors(path, feeds):
    model = onnx.load(path)
    inner = [name for node in model.graph.node for name in node.output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    known = feeds | dict(zip(inner, session(model.SerializeToString(), optimized=False).run(inner, feeds)))
    known |= {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    errors = {}
    for node in model.graph.node:
        weights = [onnx.numpy_helper.from_array(known[name], name) for name in dict.fromkeys(node.input) if name]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        alone = onnx.helper.make_graph([node], "node", [], outputs, weights)
        results = graphlift.load(onnx.helper.make_model(alone, opset_imports=model.opset_import)).run({})
        errors[node.name] = max(error(results[name], known[name]) for name in node.output)
    return errors


def compare(repository, file, feeds, tolerance=None):
    """Without a tolerance for the result, the model is judged by its nodes."""
    path = hf_hub_download(repository, file)
    graph, peer = graphlift.load(path), session(path)
    worst = max(map(error, graph.run(feeds).values(), peer.run(list(graph.outputs), feeds)))
    ours, theirs = milliseconds(lambda: graph.run(feeds)), milliseconds(lambda: peer.run(None, feeds))
    print(f"{repository} {file}\n  result: {worst:.1e}; graphlift {ours:.0f} ms, ONNX Runtime {theirs:.0f} ms")
    if tolerance:
        return worst <= tolerance
    errors = node_errors(path, feeds)
    name, matching = max(errors, key=errors.get), sum(found <= TOLERANCE for found in errors.values())
    print(f"  {matching} of {len(errors)} nodes match; worst: {errors[name]:.1e}, {name}")
    return errors[name] <= TOLERANCE


if __name__ == "__main__":
    matches = [
        compare("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", sentences(), TOLERANCE),
        compare("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", sentences()),
        compare("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", phonemes(), TOLERANCE),
    ]
    sys.exit(not all(matches))
