"""The private ops that TensorFlow's graph optimiser leaves."""

from tests.catalogue.case import const, floats, tf_graph


def private(op, **arguments):
    def build(tf, arguments):
        from tensorflow.python.framework import op_def_library, op_def_registry

        unset = {attr.name: None for attr in op_def_registry.get(op).attr if attr.HasField("default_value")}
        unset.pop("num_host_args", None)  # it follows from the inputs
        return op_def_library.apply_op(op, name="fused", **unset | arguments)

    return tf_graph(build, arguments, name=op)


def convolution(args, **attributes):
    window = {"strides": [1, 2, 1, 1], "padding": "SAME", "num_args": len(args), "host_args": []}
    return private(
        "_FusedConv2D", input=floats(2, 5, 4, 2), filter=const(floats(3, 2, 2, 3)), args=args, **window, **attributes
    )


def depthwise(x, w, bias):
    def expected(x):
        return (x * w[0, 0, :, 0] + bias).clip(0, 6)

    arguments = {"input": x, "filter": const(w), "args": [const(bias)], "strides": [1] * 4, "padding": "VALID"}
    return private("_FusedDepthwiseConv2dNative", fused_ops=["BiasAdd", "Relu6"], **arguments).expect(expected)


CASES = [
    convolution([const(floats(3))], fused_ops=["BiasAdd", "LeakyRelu"], leakyrelu_alpha=0.3),
    convolution([const(floats(3, low=0.5)) for _ in range(4)], fused_ops=["FusedBatchNorm", "Relu"], epsilon=0.1),
    convolution([const(floats(3))], fused_ops=["BiasAdd", "Unheard"]).fails("holds a Unheard"),
    depthwise(floats(1, 2, 2, 3), floats(1, 1, 3, 1), floats(3)),
    private(
        "_FusedMatMul", a=floats(2, 3), b=floats(4, 3), args=[floats(4)], transpose_b=True, fused_ops=["BiasAdd", "Elu"]
    ),
    private("_UnaryOpsComposition", x=floats(5), op_names=["Sin", "Exp", "Neg"]),
]
