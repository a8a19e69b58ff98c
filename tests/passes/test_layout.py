import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.formats.exporting import tidied
from graphlift.ops.array.shapes import vector
from graphlift.passes import assign_layout
from tests import oracles
from tests.passes.graphs import assert_equivalent, graph_of, numbers, op_names, weights


class Layers:
    """Layers for images of 4 channels in one layout. Each keeps that number of channels."""

    def __init__(self, channels_last):
        self.attrs = {"channels_last": channels_last}
        self.channel, self.space = (3, [1, 2]) if channels_last else (1, [2, 3])
        self.shape = self.arranged(None, 6, 5, 4)

    def arranged(self, batch, height, width, channels):
        return (batch, height, width, channels) if self.channel == 3 else (batch, channels, height, width)

    def conv(self, x, reads=4, writes=4):
        w = weights(2, 3, reads, writes) if self.channel == 3 else weights(writes, reads, 2, 3)
        return ops.conv(x, w, padding="same", **self.attrs)

    def residual(self, x):
        return ops.relu(x + self.conv(x))

    def scaled(self, x):
        return ops.tanh(x) * numbers(*self.arranged(1, 1, 1, 4)[1:]) + ops.reduce_max(x)

    def pooled(self, x):
        return ops.max_pool(x, size=(2, 2), padding="same", **self.attrs)

    def normalized(self, x):
        return ops.batch_norm(x, *(numbers(4, seed=seed) for seed in range(4)), **self.attrs)

    def excited(self, x):
        means = ops.reduce_mean(x, self.space)
        return x * ops.sigmoid(self.conv(ops.reshape(means, vector(*self.arranged(ops.shape(means)[0], 1, 1, 4)))))

    def branched(self, x):
        left, right = ops.split(x, [1, 3], axis=self.channel)
        return ops.concat(self.conv(right, 3, 3), ops.softmax(left, axis=self.space[0]), axis=self.channel - 4)

    def padded(self, x):
        x = ops.pad(x, self.arranged((0, 0), (1, 0), (0, 2), (0, 0)), mode="edge")
        return ops.strided_slice(x, [1], [99], self.space[1:])

    def enlarged(self, x):
        sizes = ops.gather(ops.shape(x), self.space) + 1
        return ops.resize(ops.tile(x, self.arranged(1, 1, 2, 1)), sizes, axes=self.space)

    def shuffled(self, x):
        return ops.depth_to_space(self.conv(x, 4, 16), block=2, **self.attrs)

    def by_rows(self, x):
        return ops.expand_dims(ops.relu(ops.reduce_sum(x, self.space[:1])), self.space[1:])

    def accumulated(self, x):
        return ops.cumsum(ops.cumprod(x, self.channel), self.space[0], reverse=True)

    def ranked(self, x):
        return ops.top_k(x, 3, axis=self.space[1])[0] * ops.reduce_norm(x, self.space, keepdims=True)

    def quantized(self, x):
        attrs, scales = {"axis": self.channel}, numbers(4) / 8
        return ops.dequantize(ops.quantize(x, scales, dtype="int8", **attrs), scales, dtype="float32", **attrs)


SINKING = [
    "residual",
    "accumulated",
    "ranked",
    "pooled",
    "normalized",
    "excited",
    "branched",
    "padded",
    "enlarged",
    "shuffled",
    "by_rows",
    "quantized",
]


def laid_out(function, layers, *shapes):
    graph = graph_of(function, *shapes or [layers.shape])
    result = tidied(graph, not layers.attrs["channels_last"])
    assert_equivalent(graph, result)
    assert {node.attrs["channels_last"] for node in result.walk() if node.op is ops.conv} == {layers.channel == 1}
    return result


@pytest.fixture(params=[False, True], ids=["to_nhwc", "to_nchw"])
def layers(request):
    return Layers(request.param)


@pytest.mark.parametrize("layer", SINKING)
def test_one_transpose_in_and_one_out(layer, layers):
    graph = laid_out(lambda x: layers.conv(getattr(layers, layer)(layers.conv(x))), layers)
    assert op_names(graph).count("transpose") == 2


def test_a_classifier_needs_no_transpose_out(layers):
    def model(x):
        y = layers.residual(x)
        return ops.reduce_mean(y * ops.sigmoid(y), layers.space) @ weights(4, 3)

    assert op_names(laid_out(model, layers)).count("transpose") == 1


def test_results_that_share_a_tensor_share_its_transpose(layers):
    graph = laid_out(lambda x: ops.split(ops.relu(layers.conv(x)), [1, 1, 2], axis=layers.channel), layers)
    assert op_names(graph).count("transpose") == 2


def test_the_transposes_of_an_earlier_conversion_cancel():
    def model(x):
        y = ops.tanh(ops.transpose(x, perm=(0, 3, 1, 2)))
        return ops.transpose(Layers(False).conv(y), perm=(0, 2, 3, 1)) * numbers(4)

    assert op_names(laid_out(model, Layers(False), Layers(True).shape)) == ["tanh", "conv"]


def test_a_tensor_in_the_other_layout_says_so_in_its_name(layers):
    graph = laid_out(lambda x: ops.relu(layers.conv(x)), layers)
    suffix = "__nchw" if layers.channel == 3 else "__nhwc"
    assert set(graph.names) == {"n0" + suffix, "n1" + suffix, "n1"}


def test_loops_and_branches_are_laid_out_too(layers):
    def model(x):
        y = layers.conv(x)
        z = ops.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, layers.residual(z) + y), [0, y])[1]
        return ops.cond(ops.reduce_sum(z) > 0, lambda: layers.conv(z), lambda: y)

    laid_out(model, layers)


def test_a_graph_without_windows_is_left_alone():
    graph = graph_of(lambda x: ops.relu(ops.transpose(x, perm=(0, 2, 1))), (2, 3, 4))
    assert assign_layout(graph, True) is graph


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_keep_their_numbers_and_names(seed, layers):
    def model(x):
        rng, tensors = np.random.default_rng(seed), [x, layers.conv(x)]
        for layer in rng.choice([*SINKING[:-1], "scaled", "conv"], 6):
            y = getattr(layers, layer)(tensors[rng.integers(len(tensors))])
            tensors.append(y + x if y.shape == x.shape and rng.random() < 0.3 else y)
        return [tensors[1], *tensors[-3:], ops.argmax(tensors[1], rng.integers(4))]

    laid_out(model, layers)


def test_tensorflow_and_tensorflow_lite_run_a_network_from_onnx(tmp_path):
    import tensorflow as tf

    layers = Layers(False)

    def model(x):
        y = ops.conv(
            layers.residual(x), weights(4, 1, 3, 3), numbers(4), groups=4, strides=(2, 2), padding=[(1, 1)] * 2
        )
        y = ops.max_pool(ops.relu6(layers.normalized(y)), size=(3, 3), strides=(2, 2), padding=[(1, 1)] * 2)
        y = ops.relu(ops.conv(y, weights(4, 2, 1, 1), numbers(4), groups=2))
        y = ops.conv(y, weights(4, 1, 2, 2), numbers(4), groups=4, dilations=(2, 2), padding="same")
        y = ops.conv_transpose(layers.excited(y[:, :, :, 1:]), weights(4, 2, 2, 2), numbers(2), strides=(2, 2))
        y = ops.average_pool(y[:, :, ::-1], size=(2, 2), padding=[(1, 0)] * 2)
        return ops.softmax(ops.gemm(ops.reduce_mean(y, [2, 3]), weights(2, 3), numbers(3)))

    x = numbers(1, 4, 8, 8)
    graphlift.save(graphlift.build(model, {"x": (x.dtype, x.shape)}), tmp_path / "model.onnx")
    graphlift.save(graphlift.load(tmp_path / "model.onnx"), tmp_path / "saved")
    lite = tf.lite.Interpreter(
        model_content=tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert()
    )
    expected = oracles.run_onnxruntime(str(tmp_path / "model.onnx"), {"x": x}, None)
    oracles.assert_same(list(lite.get_signature_runner()(x=x).values()), expected)
    optimized = tf.saved_model.load(tmp_path / "saved").signatures["serving_default"](x=x)
    oracles.assert_same([y.numpy() for y in optimized.values()], expected)
