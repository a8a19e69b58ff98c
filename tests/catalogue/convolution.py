import numpy as np

from tests.catalogue.case import bools, const, floats, ints, onnx, tf, tf_graph

ONES, ONES_3D = [1] * 4, [1] * 5
STRIDED = {"strides": [1, 2, 2, 1], "padding": "SAME"}
POINTWISE = {"strides": ONES, "padding": "VALID"}
STRIDED_3D = {"strides": [1, 2, 1, 2, 1], "padding": "SAME"}
EXPLICIT = {"strides": [1, 2, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}


def sizes(*dims):
    return const(dims, "int32")


def conv2d(x, w, **attrs):
    return tf("Conv2D", input=x, filter=w, **attrs)


def by_loops(x, w, gap=1):
    """An unpadded channels-last convolution in any number of dimensions, tap by tap."""
    space = [n - (taps - 1) * gap for n, taps in zip(x.shape[1:-1], w.shape)]
    windows = (
        (tap, tuple(slice(i * gap, i * gap + n) for i, n in zip(tap, space))) for tap in np.ndindex(w.shape[:-2])
    )
    return sum(x[:, *window] @ w[tap] for tap, window in windows)


def channels_first(x, w):
    return np.moveaxis(by_loops(np.moveaxis(x, 1, -1), w), -1, 1)


def dilated_depthwise(x, w):
    return np.concatenate([by_loops(x[..., [c]], w[:, :, [c]], gap=2) for c in range(x.shape[-1])], -1)


def second_order(tf, x, w):
    y = tf.nn.conv2d(x, w, 2, "SAME")
    return tf.gradients(sum(tf.reduce_sum(g * g) for g in tf.gradients(y * y, [x, w])), [x, w])


def with_sizes(function, *arrays):
    def build(tf, *tensors):
        return function(tf, *(tf.ensure_shape(tensor, x.shape) for tensor, x in zip(tensors, arrays)))

    return tf_graph(build, *arrays, name=function.__name__)


def dilation(op, dtype="float32", **more):
    make = ints if dtype == "int32" else floats
    x, w = make(2, 5, 4, 2, dtype=dtype), make(2, 3, 2, dtype=dtype)
    return tf(op, input=x, filter=w, strides=[1, 2, 1, 1], rates=[1, 2, 1, 1], padding="SAME", **more).static()


TENSORFLOW = [
    conv2d(floats(2, 6, 5, 2), floats(3, 2, 2, 3), **STRIDED).static(),
    conv2d(floats(1, 6, 5, 2), const(floats(3, 2, 2, 3)), **STRIDED),
    conv2d(floats(1, 6, 5, 2), const(floats(3, 2, 2, 3)), **EXPLICIT),
    conv2d(floats(1, 7, 6, 2), const(floats(2, 2, 2, 1)), strides=[1, 3, 3, 1], padding="SAME"),
    conv2d(floats(1, 6, 5, 2), const(floats(2, 2, 2, 3)), dilations=[1, 3, 2, 1], **STRIDED),
    conv2d(floats(1, 4, 4, 2, dtype="float64"), const(floats(2, 3, 2, 2, dtype="float64")), **STRIDED),
    conv2d(floats(1, 4, 4, 2, dtype="float16"), const(floats(2, 3, 2, 2, dtype="float16")), **STRIDED),
    conv2d(ints(1, 4, 4, 2), const(ints(2, 2, 2, 2)), **STRIDED),
    conv2d(floats(0, 4, 4, 2), const(floats(2, 2, 2, 3)), strides=ONES, padding="VALID"),
    conv2d(floats(1, 2, 4, 4), floats(2, 3, 2, 3), strides=ONES, padding="VALID", data_format="NCHW")
    .expect(channels_first)
    .static(),
    conv2d(floats(1, 4, 4, 3), const(floats(2, 2, 2, 2)), **STRIDED).fails("channels"),
    conv2d(floats(1, 2, 2, 1), const(floats(4, 4, 1, 1)), strides=ONES, padding="VALID").fails("does not fit"),
    tf_graph(
        lambda tf, x, w: tf.nn.conv2d(tf.ensure_shape(x, [None, None, None, 4]), w, 1, "SAME"),
        floats(1, 4, 4, 4),
        const(floats(2, 2, 2, 6)),
        name="grouped",
    ).unlike_tensorflow(),
    tf("Conv3D", input=floats(1, 4, 3, 5, 2), filter=const(floats(2, 2, 3, 2, 2)), **STRIDED_3D),
    tf(
        "Conv3D",
        input=floats(1, 4, 3, 5, 2),
        filter=floats(2, 2, 2, 2, 2),
        strides=ONES_3D,
        padding="VALID",
        dilations=[1, 2, 2, 2, 1],
    )
    .expect(lambda x, w: by_loops(x, w, gap=2))
    .static(),
    tf("Conv", input=floats(2, 3, 2, 4, 2), filter=const(floats(2, 2, 2, 2, 3)), **STRIDED_3D),
    tf("Conv", input=floats(2, 2, 4, 3, 2), filter=const(floats(2, 2, 2, 3)), batch_dims=2, **STRIDED),
    tf("DepthwiseConv2dNative", input=floats(2, 5, 6, 3), filter=floats(3, 2, 3, 2), **STRIDED).static(),
    tf(
        "DepthwiseConv2dNative",
        input=floats(1, 5, 6, 3),
        filter=const(floats(3, 3, 3, 1)),
        strides=ONES,
        padding="SAME",
    ),
    tf(
        "DepthwiseConv2dNative",
        input=floats(1, 5, 6, 2),
        filter=floats(2, 2, 2, 2),
        strides=ONES,
        padding="VALID",
        dilations=[1, 2, 2, 1],
    )
    .expect(dilated_depthwise)  # TensorFlow's CPU kernel refuses dilations
    .unlike_tensorflow()
    .static(),
    tf(
        "FusedPadConv2D",
        input=floats(1, 4, 4, 2),
        paddings=const([[0, 0], [1, 2], [2, 0], [0, 0]], "int32"),
        filter=const(floats(2, 2, 2, 2)),
        mode="REFLECT",
        **STRIDED,
    ),
    tf(
        "FusedResizeAndPadConv2D",
        input=floats(1, 3, 4, 2),
        size=sizes(5, 6),
        paddings=const([[0, 0], [1, 2], [2, 0], [0, 0]], "int32"),
        filter=const(floats(2, 2, 2, 2)),
        mode="SYMMETRIC",
        **STRIDED,
    ),
    *(
        tf("Conv2DBackpropInput", input_sizes=dims, filter=const(floats(3, 2, 2, 3)), out_backprop=g, **attrs)
        for dims, g, attrs in [
            (sizes(1, 6, 4, 2), floats(1, 3, 2, 3), STRIDED),
            (np.int32([1, 5, 5, 2]), floats(1, 3, 3, 3), STRIDED),
            (sizes(6, 5), floats(2, 2, 2, 3), {**STRIDED, "padding": "VALID"}),
            (sizes(1, 4, 3, 2), floats(1, 2, 6, 3), EXPLICIT),
        ]
    ),
    tf(
        "Conv2DBackpropInput",
        input_sizes=sizes(1, 9, 4, 2),
        filter=floats(3, 2, 2, 3),
        out_backprop=floats(1, 3, 2, 3),
        **STRIDED,
    ).fails("differ"),
    tf(
        "Conv2DBackpropInput",
        input_sizes=np.int32([1, 2, 2, 4]),
        filter=const(floats(1, 1, 2, 2)),
        out_backprop=floats(1, 2, 2, 2),
        **POINTWISE,
    ).fails("several groups"),
    *(  # these have no kernels
        tf(op, input=floats(1, 2, 3, 2), filter=floats(1, 1, 2, 3), out_backprop=floats(1, 2, 3, 3), **POINTWISE)
        .expect(expected)
        .static()
        for op, expected in [
            ("Conv2DBackpropInputV2", lambda x, w, g: g @ w[0, 0].T),
            ("Conv2DBackpropFilterV2", lambda x, w, g: np.einsum("nhwi,nhwo->io", x, g)[None, None]),
        ]
    ),
    tf(
        "Conv2DBackpropFilter",
        input=floats(2, 5, 4, 2),
        filter_sizes=sizes(3, 2, 2, 3),
        out_backprop=floats(2, 3, 2, 3),
        **STRIDED,
    ),
    tf(
        "Conv3DBackpropInputV2",
        input_sizes=sizes(1, 4, 2, 3, 2),
        filter=const(floats(2, 2, 3, 2, 3)),
        out_backprop=floats(1, 2, 2, 2, 3),
        **STRIDED_3D,
    ),
    tf(
        "Conv3DBackpropFilterV2",
        input=floats(1, 4, 2, 3, 2),
        filter_sizes=sizes(2, 2, 3, 2, 3),
        out_backprop=floats(1, 2, 2, 2, 3),
        **STRIDED_3D,
    ),
    tf(
        "DepthwiseConv2dNativeBackpropInput",
        input_sizes=sizes(1, 5, 4, 2),
        filter=const(floats(3, 2, 2, 2)),
        out_backprop=floats(1, 3, 2, 4),
        **STRIDED,
    ),
    tf(
        "DepthwiseConv2dNativeBackpropFilter",
        input=floats(2, 5, 4, 2),
        filter_sizes=sizes(3, 2, 2, 2),
        out_backprop=floats(2, 3, 2, 4),
        **STRIDED,
    ),
    with_sizes(second_order, floats(1, 4, 3, 2), floats(2, 2, 2, 2)),
    dilation("Dilation2D"),
    dilation("Dilation2D", "int32"),
    dilation("Dilation2DBackpropInput", out_backprop=floats(2, 3, 4, 2)),
    dilation("Dilation2DBackpropFilter", out_backprop=floats(2, 3, 4, 2)),
    tf(
        "Dilation2DBackpropInput",
        input=ints(1, 4, 4, 1, low=0, high=2),
        filter=const(np.zeros((2, 2, 1), "int32")),
        out_backprop=ints(1, 2, 2, 1),
        rates=ONES,
        **STRIDED,
    ),
    tf("ExtractImagePatches", images=floats(2, 5, 4, 2), ksizes=[1, 2, 3, 1], rates=[1, 2, 1, 1], **STRIDED),
    tf("ExtractImagePatches", images=bools(1, 1, 4, 2), ksizes=[1, 1, 2, 1], rates=ONES, **STRIDED).expect(
        lambda x: x.reshape(1, 1, 2, 4)
    ),
    tf("ExtractVolumePatches", input=floats(1, 3, 2, 4, 2), ksizes=[1, 2, 2, 3, 1], **STRIDED_3D),
]


def transposed(x=(1, 2, 3, 4), w=(2, 3, 3, 2), **attrs):
    return onnx("ConvTranspose", floats(*x), const(floats(*w)), const(floats(w[1] * attrs.get("group", 1))), **attrs)


def upsampled(x, w):
    y = np.zeros((1, 1, 2 * x.shape[2]), x.dtype)
    y[..., ::2] = x * w
    return y


ONNX = [
    onnx("Conv", floats(2, 4, 6, 5), floats(6, 2, 3, 2), floats(6), kernel_shape=[3, 2], group=2, pads=[1, 0, 2, 1]),
    onnx("Conv", floats(1, 2, 7, 6), const(floats(3, 2, 2, 3)), strides=[2, 1], dilations=[2, 2], opset=7),
    onnx("Conv", floats(1, 2, 7), const(floats(4, 1, 4)), group=2, strides=[2], auto_pad="SAME_LOWER"),
    onnx("Conv", floats(1, 3, 5, 4), const(floats(3, 1, 2, 2)), group=3, dilations=[2, 1], pads=[1] * 4),
    onnx("Conv", floats(1, 2, 3, 4, 3), const(floats(2, 1, 2, 2, 2)), group=2, auto_pad="SAME_UPPER", opset=22),
    onnx("Conv", floats(1, 2, 4, 4), const(floats(2, 2, 2, 2)), kernel_shape=[3, 3]).fails("kernel_shape"),
    onnx("Conv", floats(1, 2, 4, 4), const(floats(2, 2, 2, 2)), strides=[0, 1]).fails("strides"),
    onnx("ConvTranspose", floats(2, 2, 3, 2), floats(2, 3, 2, 3), floats(3), kernel_shape=[2, 3], strides=[2, 1]),
    transposed(strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 2]),
    transposed(strides=[2, 2], auto_pad="SAME_UPPER"),
    transposed(strides=[2, 1], auto_pad="SAME_LOWER", dilations=[1, 2]),
    transposed(strides=[2, 3], output_shape=[6, 12], opset=10),
    transposed((1, 4, 5), (4, 3, 2), group=2, strides=[2]),
    transposed((1, 2, 2, 3, 2), (2, 1, 2, 2, 2), strides=[1, 2, 2], pads=[0, 1, 0, 0, 0, 1]),
    # ONNX Runtime's result is shorter than the length times the stride, which the spec asks for.
    onnx(
        "ConvTranspose", floats(1, 1, 3), floats(1, 1, 1), kernel_shape=[1], strides=[2], auto_pad="SAME_UPPER"
    ).expect(upsampled),
    onnx(
        "DeformConv",
        *(floats(2, 4, 4, 3), const(floats(4, 2, 2, 2)), floats(2, 16, 3, 2), floats(4), floats(2, 8, 3, 2)),
        group=2,
        offset_group=2,
        pads=[1, 0, 1, 1],
        strides=[2, 1],
        dilations=[1, 2],
        opset=19,
    ),
    onnx("Col2Im", floats(1, 4, 12), const([4, 5]), np.int64([2, 2])).refused("tf").no_gradient(),
    onnx("Col2Im", floats(2, 8, 12), np.int64([4, 5]), const([2, 2])),
    onnx("Col2Im", floats(1, 6, 6), const([4, 5]), const([3, 2]), strides=[2, 1], dilations=[1, 3], pads=[1, 0, 2, 0]),
]

CASES = TENSORFLOW + ONNX
