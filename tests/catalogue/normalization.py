import numpy as np

from tests.catalogue.case import Case, Model, const, floats, onnx, tf, tf_graph

_PLACEHOLDER = """node { name: "%s" op: "Placeholder"
    attr { key: "dtype" value { type: 1 } } attr { key: "shape" value { shape { %s } } } }"""
_GLOBAL_NORMALIZATION = """node { name: "y" op: "BatchNormWithGlobalNormalization"
    input: ["x", "mean", "variance", "offset", "scale"] attr { key: "T" value { type: 1 } }
    attr { key: "variance_epsilon" value { f: 1e-5 } } attr { key: "scale_after_normalization" value { b: true } } }"""


def parameters(*shape, dtype="float32"):
    """A scale, a bias, a mean and a variance."""
    return [floats(*shape, dtype=dtype) for _ in range(3)] + [floats(*shape, low=0.5, dtype=dtype)]


def fused(op, x, channels=3, outputs=3, **attrs):
    named = dict(zip(["scale", "offset", "mean", "variance"], parameters(channels)))
    return tf(op, x=x, outputs=outputs, epsilon=0.01, **named, **attrs)


def fused_gradients(op, **attrs):
    def build(tf, x, scale, offset, mean, variance):
        y = getattr(tf.raw_ops, op)(x=x, scale=scale, offset=offset, mean=mean, variance=variance, **attrs)[0]
        return tf.gradients(tf.sin(y), [x, scale, offset])

    return tf_graph(build, floats(2, 3, 2, 3), *parameters(3), name=f"{op}-gradients").unlike_tensorflow()


def normalized(x, scale, bias, mean, variance):
    return (x - mean) / np.sqrt(variance + np.float32(1e-5)) * scale + bias


def global_normalization():
    """TensorFlow no longer builds or runs this op, so its graph is written out."""
    feeds = dict(zip(["x", "scale", "offset", "mean", "variance"], [floats(1, 2, 2, 3), *parameters(3)]))

    def make():
        from google.protobuf import text_format

        from graphlift.formats.tensorflow.protos import GraphDef

        shapes = {name: "dim { size: -1 } " * x.ndim for name, x in feeds.items()}
        text = "".join(_PLACEHOLDER % pair for pair in shapes.items()) + _GLOBAL_NORMALIZATION
        return Model("retired", text_format.Parse(text, GraphDef()).SerializeToString(), feeds, ["y"])

    return Case("tf-BatchNormWithGlobalNormalization", make).expect(normalized)


def lrn_gradient(tf, x):
    return tf.gradients(tf.sin(tf.nn.lrn(x, 1, 2.0, 0.5, 0.75)), x)


def by_groups(x, scale, bias):
    groups = x.reshape(2, 2, -1)
    statistics = groups.mean(-1, keepdims=True), groups.var(-1, keepdims=True)
    return normalized(groups, scale[:, None], bias[:, None], *statistics).reshape(x.shape)


def even_lrn(x):
    squares = x * x
    return x / (1 + 0.25 * (squares + np.pad(squares[:, 1:], [(0, 0), (0, 1), (0, 0)]))) ** 0.75


def old_training(x, scale, bias, mean, variance):
    now, momentum = (x.mean(0), x.var(0)), np.float32(0.9)
    running = (old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), now))
    return normalized(x, scale, bias, *now), *running, *now


CASES = [
    fused("FusedBatchNorm", floats(2, 2, 2, 3), is_training=False, outputs=1).unlike_tensorflow(),
    # TensorFlow has no gradient through the statistics.
    fused("FusedBatchNorm", floats(2, 2, 2, 3), is_training=True).unlike_tensorflow(),
    fused("FusedBatchNormV2", floats(2, 2, 2, 3, dtype="float16"), is_training=False, outputs=1),
    fused("FusedBatchNormV3", floats(2, 3, 2, 2), is_training=False, data_format="NCHW").unlike_tensorflow(),
    fused(
        "FusedBatchNormV3", floats(2, 2, 1, 2, 3), exponential_avg_factor=0.3, data_format="NDHWC"
    ).unlike_tensorflow(),
    fused("FusedBatchNormV3", floats(2, 2, 2, 4), is_training=False).fails("per-channel"),
    fused_gradients("FusedBatchNorm", is_training=True),
    fused_gradients("FusedBatchNormV2", is_training=False),
    fused_gradients("FusedBatchNormV3", is_training=True, data_format="NCHW"),
    global_normalization(),
    tf("LRN", input=floats(1, 2, 2, 5), depth_radius=1, bias=2.0, alpha=0.5, beta=0.75),
    tf("LRN", input=floats(1, 2, 2, 3)),
    tf_graph(lrn_gradient, floats(1, 2, 2, 4), name="LRNGrad"),
    onnx("BatchNormalization", floats(2, 3, 4), *parameters(3), epsilon=0.01),
    onnx(
        "BatchNormalization", floats(2, 3, 2, 2, dtype="float64"), *map(const, parameters(3, dtype="float64")), opset=9
    ),
    onnx("BatchNormalization", floats(4, 3), *parameters(3), is_test=1, opset=6).expect(normalized),
    onnx("BatchNormalization", floats(2, 3, 2), *parameters(3, 2), spatial=0, opset=7),
    onnx("BatchNormalization", floats(4, 3), *parameters(3), outputs=5, opset=9).expect(old_training),
    onnx("BatchNormalization", floats(2, 3, 4), *parameters(3), training_mode=1, momentum=0.7, outputs=3),
    onnx("InstanceNormalization", floats(2, 3, 4, 2), floats(3), floats(3), epsilon=0.01),
    onnx("InstanceNormalization", floats(2, 3, 4), floats(2), floats(2)).fails("per-channel"),
    onnx("GroupNormalization", floats(2, 4, 3), floats(2), floats(2), num_groups=2, opset=18).expect(by_groups),
    onnx("GroupNormalization", floats(2, 4, 3, 2), floats(4), floats(4), num_groups=2, opset=21),
    onnx("LayerNormalization", floats(2, 3, 4), floats(4), floats(4)),
    onnx("LayerNormalization", floats(2, 3, 4), floats(3, 4), axis=1, epsilon=0.1, outputs=3),
    onnx("LayerNormalization", floats(2, 3, 4), floats(4), floats(2, 1, 4), axis=1),
    onnx("LayerNormalization", floats(0, 4), floats(4)),
    onnx("LayerNormalization", floats(2, 8, dtype="float16"), floats(8, dtype="float16")),
    onnx("RMSNormalization", floats(2, 3, 4), floats(3, 4), axis=-2, epsilon=0.1, opset=23),
    onnx("LRN", floats(2, 5, 2, 2), size=3, alpha=0.5, beta=0.6, bias=2.0),
    onnx("LRN", floats(2, 4, 3), size=2, alpha=0.5).expect(even_lrn),
    onnx("LpNormalization", floats(2, 3, 2), axis=1, p=1),
    onnx("LpNormalization", np.float32([[0, 0], [3, 4]])).at_kink(),
    onnx("MeanVarianceNormalization", floats(2, 3, 2, 2)),
    onnx("MeanVarianceNormalization", floats(2, 3, 2, 2), across_channels=1, normalize_variance=0, opset=8),
]
