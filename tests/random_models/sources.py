"""Writing one model in a source format: the same few methods for ONNX and for TensorFlow."""

import numpy as np
from onnx import helper, numpy_helper


class Onnx:
    format, channels_last = "onnx", False

    def __init__(self, shape):
        self.nodes, self.weights = [], []
        self.declared = helper.make_tensor_value_info("x", 1, shape)
        self.x = "x"

    def node(self, op, *inputs, **attrs):
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op, names, [f"t{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def _constant(self, data):
        self.weights.append(numpy_helper.from_array(np.asarray(data), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def finish(self, outputs):
        names = [f"y{i}" for i in range(len(outputs))]
        self.nodes += [helper.make_node("Identity", [x], [name]) for x, name in zip(outputs, names)]
        results = [helper.make_tensor_value_info(name, 1, None) for name in names]
        graph = helper.make_graph(self.nodes, "random", [self.declared], results, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()

    def apply(self, op, *inputs):
        return self.node(op, *inputs)

    def conv(self, x, w, bias, groups, dilation, padded):
        pads = [dilation * (w.shape[2] // 2) * padded] * 4
        return self.node("Conv", x, w, *bias, group=groups, dilations=[dilation] * 2, pads=pads)

    def pad(self, x):
        return self.node("Pad", x, [0, 0, 1, 1] * 2)

    def max_pool(self, x):
        return self.node("MaxPool", x, kernel_shape=[3, 3])

    def batch_norm(self, x, *statistics):
        return self.node("BatchNormalization", x, *statistics, epsilon=1e-3)

    def reduce(self, kind, x, axes, keepdims):
        return self.node(f"Reduce{kind}", x, axes, keepdims=keepdims)

    def cumsum(self, x, axis):
        return self.node("CumSum", x, axis)

    def concat(self, parts, axis):
        return self.node("Concat", *parts, axis=axis)

    def slice(self, x, axis, start, stop):
        return self.node("Slice", x, [start], [stop], [axis])

    def reshape(self, x, shape):
        return self.node("Reshape", x, list(shape))

    def transpose(self, x, perm):
        return self.node("Transpose", x, perm=perm)

    def truncate(self, x):
        return self.node("Cast", self.node("Cast", x, to=6), to=1)

    def where_greater(self, x, bound, otherwise):
        return self.node("Where", self.node("Greater", x, bound), x, otherwise)


class TensorFlow:
    """Use it while its `graph` is the default one."""

    format, channels_last = "pb", True
    _NAMES = {"Add": "AddV2", "Div": "RealDiv"}  # noqa: RUF012

    def __init__(self, shape):
        import tensorflow as tf

        self.tf, self.graph = tf, tf.Graph()
        with self.graph.as_default():
            self.x = tf.compat.v1.placeholder("float32", shape, "x")

    def finish(self, outputs):
        for i, x in enumerate(outputs):
            self.tf.identity(x, f"y{i}")
        return self.graph.as_graph_def().SerializeToString()

    def apply(self, op, *inputs):
        if op == "MatMul":
            return self.tf.matmul(*inputs)
        names = ["features"] if op == "Relu" else "xy"
        return getattr(self.tf.raw_ops, self._NAMES.get(op, op))(**dict(zip(names, inputs)))

    def conv(self, x, w, bias, groups, dilation, padded):
        padding = "SAME" if padded else "VALID"
        if groups > 1:
            y = self.tf.nn.depthwise_conv2d(x, w.transpose(2, 3, 0, 1), [1] * 4, padding, dilations=[dilation] * 2)
        else:  # which dilates by a detour through the batch
            y = self.tf.nn.convolution(x, w.transpose(2, 3, 1, 0), padding=padding, dilations=dilation)
        return self.tf.nn.bias_add(y, *bias) if bias else y

    def pad(self, x):
        return self.tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])

    def max_pool(self, x):
        return self.tf.nn.max_pool2d(x, 3, 1, "VALID")

    def batch_norm(self, x, *statistics):
        return self.tf.compat.v1.nn.fused_batch_norm(x, *statistics, epsilon=1e-3, is_training=False)[0]

    def reduce(self, kind, x, axes, keepdims):
        return getattr(self.tf, f"reduce_{kind.lower()}")(x, axes, keepdims=bool(keepdims))

    def cumsum(self, x, axis):
        return self.tf.cumsum(x, axis)

    def concat(self, parts, axis):
        return self.tf.concat(parts, axis)

    def slice(self, x, axis, start, stop):
        return x[(*[slice(None)] * axis, slice(start, stop))]

    def reshape(self, x, shape):
        return self.tf.reshape(x, shape)

    def transpose(self, x, perm):
        return self.tf.transpose(x, perm)

    def truncate(self, x):
        return self.tf.cast(self.tf.cast(x, "int32"), "float32")

    def where_greater(self, x, bound, otherwise):
        return self.tf.where(x > bound, x, otherwise)
