"""Convolution and pooling with random shapes, dtypes and attributes, run and exported, against the engines."""

import numpy as np
import pytest

import graphlift
from tests import oracles
from tests.catalogue.case import const, onnx, tf_graph

FLOATS = ["float32", "float32", "float64", "float16"]


class Draw:
    """A random window that fits in random data."""

    def __init__(self, seed, ranks, dtypes, dilates=True):
        self.rng = np.random.default_rng(seed)
        self.rank, self.dtype = int(self.pick(ranks)), self.pick(dtypes)
        self.size, self.strides = self.counts(4), self.counts(3)
        self.dilations = self.counts(3) if dilates and self.pick([False, True]) else [1] * self.rank
        self.spans = [(taps - 1) * gap + 1 for taps, gap in zip(self.size, self.dilations)]
        self.space = [span + more - 1 for span, more in zip(self.spans, self.counts(5))]
        self.batch, self.channels = self.pick([1, 2]), self.pick([1, 2, 3])
        self.pads = [[int(self.rng.integers(taps)) for _ in range(2)] for taps in self.size]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def counts(self, most):
        return self.rng.integers(1, most + 1, self.rank).tolist()

    def array(self, *shape):
        return self.rng.uniform(-3, 3, shape).astype(self.dtype)

    def tensorflow_padding(self, explicit):
        pairs = [[0, 0], *self.pads, [0, 0]]
        return self.pick(["SAME", "VALID", pairs] if explicit and self.rank == 2 else ["SAME", "VALID"])

    def onnx_attributes(self):
        attrs = {"kernel_shape": self.size, "strides": self.strides, "dilations": self.dilations}
        # ONNX Runtime's auto_pad takes no dilations, and crops where a window is shorter than its stride.
        is_plain = max(self.dilations) == 1 and all(np.greater_equal(self.size, self.strides))
        if is_plain and self.pick([False, True]):
            return {**attrs, "auto_pad": self.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        return {**attrs, "pads": np.transpose(self.pads).ravel().tolist()}


def tensorflow_convolution(seed):
    draw = Draw(seed, [2, 2, 2, 3], FLOATS)
    kind = draw.pick(["plain", "grouped", "depthwise", "transposed"] if draw.rank == 2 else ["plain", "transposed"])
    # What TensorFlow's CPU kernels can do.
    dilations = draw.dilations if draw.rank == 2 and kind in ("plain", "grouped") else [1] * draw.rank
    strides = draw.strides[:1] * 2 if kind == "depthwise" else draw.strides
    padding, groups = draw.tensorflow_padding(explicit=True), 2 if kind == "grouped" else 1
    x = draw.array(draw.batch, *draw.space, draw.channels * groups)
    w = draw.array(*draw.size, draw.channels, draw.pick([1, 2]) * groups)

    def build(tf, x, w, *, shapes=(x.shape, w.shape)):
        x, w = map(tf.ensure_shape, (x, w), shapes)
        if kind == "depthwise":
            return tf.nn.depthwise_conv2d(x, w, [1, *strides, 1], padding)
        conv = tf.nn.conv2d if draw.rank == 2 else tf.nn.conv3d
        y = conv(x, w, [1, *strides, 1], padding, dilations=[1, *dilations, 1])
        return tf.gradients(y, [x, w], y) if kind == "transposed" else y

    return tf_graph(build, x, w)


def tensorflow_pooling(seed):
    draw = Draw(seed, [1, 2, 2, 3], FLOATS, dilates=False)
    is_max = draw.pick([False, True])
    draw.dtype = "float32" if draw.rank == 3 else draw.pick([draw.dtype, "int32", "int8"]) if is_max else draw.dtype
    padding = draw.tensorflow_padding(explicit=is_max)

    def build(tf, x):
        return (tf.nn.max_pool if is_max else tf.nn.avg_pool)(x, draw.size, draw.strides, padding)

    return tf_graph(build, draw.array(draw.batch, *draw.space, draw.channels))


def onnx_convolution(seed):
    draw = Draw(seed, [1, 2, 2, 3], ["float32"])
    groups, writes, attrs = draw.pick([1, 1, 2]), draw.pick([1, 2]), draw.onnx_attributes()
    x, bias = draw.array(draw.batch, draw.channels * groups, *draw.space), draw.array(writes * groups)
    if draw.pick([False, True]):
        return onnx(
            "Conv", x, const(draw.array(writes * groups, draw.channels, *draw.size)), bias, group=groups, **attrs
        )
    if "pads" in attrs:
        attrs["output_padding"] = [int(draw.rng.integers(stride)) for stride in draw.strides]
    w = const(draw.array(draw.channels * groups, writes, *draw.size))
    return onnx("ConvTranspose", x, w, bias, group=groups, **attrs)


def onnx_pooling(seed):
    draw = Draw(seed, [1, 2, 2, 3], ["float32"])
    op, attrs = draw.pick(["MaxPool", "AveragePool", "LpPool"]), draw.onnx_attributes()
    if "pads" in attrs:
        attrs["ceil_mode"] = draw.pick([0, 1])
    if op == "AveragePool":
        attrs["count_include_pad"] = draw.pick([0, 1])
    return onnx(op, draw.array(draw.batch, draw.channels, *draw.space), opset=22, **attrs)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("draw_case", [tensorflow_convolution, tensorflow_pooling, onnx_convolution, onnx_pooling])
def test_against_the_engines(draw_case, seed, tmp_path):
    model = draw_case(seed).make()
    engines = {"tensorflow": (oracles.run_tensorflow, ".pb"), "onnx": (oracles.run_onnxruntime, ".onnx")}
    expected = engines[model.format][0](model.source, model.feeds, model.outputs)
    shapes = {name: x.shape for name, x in model.feeds.items() if seed % 2}
    graph = graphlift.load(model.source, list(model.feeds), model.outputs, shapes)
    oracles.assert_same(list(graph.run(model.feeds).values()), expected)
    for run, suffix in engines.values():
        graphlift.save(graph, path := tmp_path / f"model{suffix}")
        oracles.assert_same(run(path.read_bytes(), model.feeds, model.outputs), expected)
