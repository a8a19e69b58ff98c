"""Quantise a CNN with ONNX Runtime, plant faults in its scales, and see which node `validate --lossy` names first.

usage: python tests/benchmarks/lossy.py [COUNT] [SEED] [QDQ|QOperator]

A fault multiplies one scale, of a node's weights or of its result, by 2 to 32, or divides it so.
"""

import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import graphlift


def small_cnn(folder, seed=0):
    """A residual network with a depthwise layer, as a file, and samples for it."""
    rng, nodes, weights = np.random.default_rng(seed), [], []

    def add(op, name, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def learned(name, *shape):
        values = rng.normal(0, np.sqrt(2 / np.prod(shape[1:])) if shape[1:] else 0.1, shape)
        weights.append(numpy_helper.from_array(values.astype("f4"), name))
        return name

    def conv(name, x, inputs, outputs, stride=1, group=1):
        parameters = learned(f"{name}_w", outputs, inputs // group, 3, 3), learned(f"{name}_b", outputs)
        return add("Conv", name, x, *parameters, pads=[1] * 4, strides=[stride] * 2, group=group)

    x = add("Relu", "relu1", conv("conv1", "image", 3, 16))
    x = add("MaxPool", "pool", x, kernel_shape=[2, 2], strides=[2, 2])
    branch = conv("conv3", add("Relu", "relu2", conv("conv2", x, 16, 16)), 16, 16)
    x = add("Relu", "relu3", add("Add", "join", x, branch))
    x = add("Relu", "relu4", conv("depthwise", x, 16, 16, group=16))
    x = add("Relu", "relu5", conv("conv5", x, 16, 32, stride=2))
    x = add("Flatten", "flatten", x)
    nodes.append(helper.make_node("Gemm", [x, learned("w", 10, 512), learned("b", 10)], ["logits"], "dense", transB=1))
    ends = [
        [helper.make_tensor_value_info(name, 1, ["N", *dims])]
        for name, dims in (("image", [3, 16, 16]), ("logits", [10]))
    ]
    graph = helper.make_graph(nodes, "cnn", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), folder / "cnn.onnx")
    return folder / "cnn.onnx", [{"image": rng.standard_normal((8, 3, 16, 16), "f4")} for _ in range(4)]


def quantized(model, samples, form="QDQ"):
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        feeds = iter(samples)

        def get_next(self):
            return next(self.feeds, None)

    logging.disable(logging.WARNING)
    try:
        types = dict.fromkeys(["activation_type", "weight_type"], quantization.QuantType.QUInt8)
        target = model.with_name(f"{form}.onnx")
        quantization.quantize_static(model, target, Reader(), quantization.QuantFormat[form], **types)
    finally:
        logging.disable(logging.NOTSET)
    return target


def owners(source):
    """For the scale of each weight and result, the node that it belongs to. A Relu is folded into the one before."""
    makers, found = {node.output[0]: node for node in source.graph.node}, {}
    for node in source.graph.node:
        found[f"{node.output[0]}_scale"] = (makers[node.input[0]] if node.op_type == "Relu" else node).name
        found |= {f"{name}_scale": node.name for name in node.input[1:2] if name not in makers}
    return found


def experiment(count, seed=0, form="QDQ"):
    rng, tally = np.random.default_rng(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        source, samples = small_cnn(Path(folder))
        sound, nodes = quantized(source, samples, form), owners(onnx.load(source))
        clean = graphlift.validate(source, samples, converted=sound, lossy=True)
        for _ in range(count):
            model = onnx.load(sound)
            scales = [tensor for tensor in model.graph.initializer if tensor.name in nodes]
            scale, factor = scales[rng.integers(len(scales))], 2 ** (rng.choice([-1, 1]) * rng.uniform(1, 5))
            scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * np.float32(factor), scale.name))
            report = graphlift.validate(source, samples, converted=model, lossy=True)
            tally["planted"] += 1
            if not report.ok:
                is_named = report.first_divergence.node.removesuffix("_quant") == nodes[scale.name]
                tally.update(["failed the outputs", *["named first"] * is_named])
                if not is_named:
                    print(f"{scale.name} × {factor:.2f}: {report}")
    return clean, tally


if __name__ == "__main__":
    count, seed, form = [*sys.argv[1:], *["30", "0", "QDQ"][len(sys.argv) - 1 :]]
    clean, tally = experiment(int(count), int(seed), form)
    print(clean, ", ".join(f"{number} {outcome}" for outcome, number in tally.items()), sep="\n")
    sys.exit(not clean.ok or tally["named first"] < tally["failed the outputs"])
