import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, tf, tf_graph

SAME = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
VALID = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
SAME_3D = {"ksize": [1, 2, 3, 1, 1], "strides": [1, 2, 1, 2, 1], "padding": "SAME"}
EXPLICIT = {**SAME, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]}
AS_INPUTS = {**SAME, "ksize": const(SAME["ksize"], "int32"), "strides": const(SAME["strides"], "int32")}


def gradients(pool, attrs, x):
    """TensorFlow's own first and second gradients of a pooling, which hold its gradient ops."""

    def build(tf, x):
        given = {name: attr.array if hasattr(attr, "array") else attr for name, attr in attrs.items()}
        y = tf.nest.flatten(getattr(tf.raw_ops, pool)(**{"value" if pool == "AvgPool" else "input": x}, **given))[0]
        (first,) = tf.gradients(y * y, x)
        return first, tf.gradients(first * first, x)

    return tf_graph(build, x, name=f"{pool}-gradients")


def by_argmax(op, g):
    def build(tf, x, g):
        argmax = tf.raw_ops.MaxPoolWithArgmax(input=x, **VALID)[1]
        return getattr(tf.raw_ops, op)(input=x, grad=g, argmax=argmax, **VALID)

    return tf_graph(build, floats(2, 4, 4, 2), g, name=op)


def fed(ksize, strides, padding):
    return {"ksize": np.int32(ksize), "strides": np.int32(strides), "padding": padding}


def at_maxima(x, g):
    blocks = [array.reshape(2, 2, 2, 2, 2, 2) for array in (x, g)]
    return (blocks[1] * (blocks[0] == blocks[0].max((2, 4), keepdims=True))).sum((2, 4))


TENSORFLOW = [
    tf("MaxPool", input=floats(2, 6, 5, 2), **SAME),
    tf("MaxPool", input=floats(1, 5, 4, 2, low=-3, high=-1), **EXPLICIT),
    tf("MaxPool", input=ints(1, 5, 4, 2, low=-9, high=0), **SAME),
    tf("MaxPool", input=ints(1, 5, 4, 2, dtype="int64"), **SAME),
    tf("MaxPool", input=ints(1, 4, 4, 2, low=0, high=2).astype("float32"), **SAME).at_kink(),
    tf("MaxPool", input=floats(0, 4, 4, 2), **VALID),
    tf("MaxPool", input=floats(1, 2, 2, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID"),
    tf(
        "MaxPool",
        input=floats(1, 2, 4, 4),
        ksize=[1, 1, 2, 2],
        strides=[1, 1, 2, 2],
        padding="VALID",
        data_format="NCHW",
    ).expect(lambda x: x.reshape(1, 2, 2, 2, 2, 2).max((3, 5))),
    tf("MaxPool", input=floats(2, 4, 4, 2), **{**VALID, "ksize": [2, 2, 2, 1]}).fails("batch"),
    tf("MaxPoolV2", input=floats(1, 5, 4, 2, dtype="float64"), **AS_INPUTS),
    tf("MaxPool3D", input=floats(1, 3, 4, 3, 2), **SAME_3D),
    tf("MaxPoolWithArgmax", input=floats(2, 5, 4, 3), **SAME),
    tf("MaxPoolWithArgmax", input=ints(2, 4, 4, 2, low=0, high=2), include_batch_in_index=True, **VALID),
    tf("AvgPool", value=floats(2, 6, 5, 2), **SAME),
    tf("AvgPool", value=floats(1, 5, 4, 2, dtype="float64"), **SAME),
    tf("AvgPool", value=floats(1, 5, 4, 2, dtype="float16"), **VALID),
    tf("AvgPool3D", input=floats(1, 3, 4, 3, 2), **SAME_3D),
    gradients("MaxPool", SAME, floats(1, 5, 4, 2)),
    gradients("MaxPoolV2", AS_INPUTS, floats(1, 5, 4, 2)),
    gradients("MaxPool3D", SAME_3D, floats(1, 3, 4, 3, 2)),
    gradients("AvgPool", SAME, floats(1, 6, 4, 2)),
    gradients("AvgPool3D", SAME_3D, floats(1, 3, 4, 3, 2)),
    by_argmax("MaxPoolGradWithArgmax", floats(2, 2, 2, 2)),
    by_argmax("MaxPoolGradGradWithArgmax", floats(2, 4, 4, 2)).expect(at_maxima),  # it has no CPU kernel
]

WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 1]}
OVERHANGING = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1}
POSITIONS = const(np.int64([1, 7, 8, 14]).reshape(1, 1, 2, 2))

ONNX = [
    onnx("MaxPool", floats(2, 2, 6, 5), opset=7, **WINDOW),
    onnx("MaxPool", floats(1, 2, 6, 5), **OVERHANGING),
    onnx("MaxPool", floats(1, 2, 6, 5), opset=22, **OVERHANGING).static(),
    onnx("MaxPool", floats(1, 2, 7), kernel_shape=[2], dilations=[3], pads=[1, 1]),
    onnx("MaxPool", ints(1, 2, 5, 4, dtype="int8"), kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_LOWER"),
    onnx("MaxPool", floats(2, 2, 5, 4), outputs=2, **WINDOW),
    onnx("MaxPool", floats(2, 2, 5, 4), outputs=2, storage_order=1, **WINDOW),
    onnx("MaxPool", floats(1, 2, 4, 4), kernel_shape=[2]).fails("rank 3"),
    onnx("AveragePool", floats(2, 2, 6, 5), opset=7, **WINDOW),
    onnx("AveragePool", floats(1, 2, 6, 5), count_include_pad=1, **WINDOW),
    onnx("AveragePool", floats(1, 2, 6, 5), **OVERHANGING),
    onnx("AveragePool", floats(1, 2, 6, 5), count_include_pad=1, opset=19, **OVERHANGING),
    onnx("AveragePool", floats(1, 2, 7), kernel_shape=[2], dilations=[2], pads=[1, 0], opset=19),
    onnx("AveragePool", floats(1, 1, 3, 4, 3), kernel_shape=[2, 2, 2], auto_pad="SAME_UPPER", count_include_pad=1),
    onnx("LpPool", floats(1, 2, 6, 5), p=3, opset=11, **WINDOW),
    onnx("LpPool", floats(1, 2, 6, 5), dilations=[1, 2], **OVERHANGING),
    onnx("GlobalAveragePool", floats(2, 3, 4, 2)),
    onnx("GlobalAveragePool", floats(2, 3, 4, 2)).static(),
    onnx("GlobalMaxPool", floats(2, 3, 4)),
    onnx("GlobalLpPool", floats(2, 3, 4, 2), p=3),
    onnx("MaxUnpool", floats(1, 1, 2, 2), POSITIONS, kernel_shape=[2, 2], strides=[2, 2]),
    onnx("MaxUnpool", floats(1, 1, 2, 2), POSITIONS, const([1, 1, 5, 5]), kernel_shape=[2, 2], strides=[2, 2]),
    onnx("MaxUnpool", floats(1, 1, 2, 2), POSITIONS, kernel_shape=[2, 2]).fails("range"),
]

CASES = TENSORFLOW + ONNX
CASES += [
    tf("MaxPoolV2", input=floats(2, 5, 4, 2), **fed([1, 3, 2, 1], [1, 2, 3, 1], "SAME")),
    tf("MaxPoolV2", input=ints(1, 5, 4, 2), **fed([1, 2, 3, 1], [1, 2, 1, 1], "VALID")),
    tf("MaxPoolV2", input=floats(1, 2, 2, 6), **fed([1, 1, 1, 3], [1, 1, 1, 3], "VALID")),
    tf("MaxPoolV2", input=floats(2, 4, 4, 1), **fed([2, 2, 2, 1], [1, 1, 1, 1], "VALID")).fails("batch"),
    gradients("MaxPoolV2", fed([1, 3, 2, 1], [1, 2, 1, 1], "SAME"), floats(1, 5, 4, 2)),
]
