import numpy as np

from graphlift import ops
from tests.catalogue.case import built, const, floats, ints, onnx, tf, tf_graph

KINKS = np.float32([-1, 0, 3, 6, 7])
EXTREMES = np.float32([[1000, 1001, -np.inf], [-1000, -1001, -999]])

CASES = [
    *(tf(op, features=floats(2, 3)) for op in ["Elu", "Selu", "Softplus", "Softsign"]),
    *(tf(op, features=KINKS).at_kink() for op in ["Relu", "Relu6", "LeakyRelu"]),
    tf("LeakyRelu", features=floats(4, dtype="float64"), alpha=1.5),
    tf("Relu", features=ints(4, dtype="int64")),
    tf("Softplus", features=np.float16([-100, 1, 100])),
    tf("Sigmoid", x=floats(2, 3)),
    *(tf(op, logits=x) for op in ("Softmax", "LogSoftmax") for x in (floats(2, 3), EXTREMES)),
    tf("Softmax", logits=floats(0, 3)),
    *(
        tf(op, gradients=floats(4), features=floats(4))
        for op in ["ReluGrad", "Relu6Grad", "LeakyReluGrad", "SoftplusGrad", "SoftsignGrad"]
    ),
    *(tf(op, y=floats(3), dy=floats(3)) for op in ["SigmoidGrad", "TanhGrad", "SqrtGrad", "RsqrtGrad"]),
    *(tf(op, y=floats(3), dy=floats(3)) for op in ["ReciprocalGrad", "InvGrad"]),
    tf_graph(lambda tf, g, y: tf.raw_ops.EluGrad(gradients=g, outputs=y), floats(4), floats(4), name="EluGrad"),
    tf_graph(lambda tf, g, y: tf.raw_ops.SeluGrad(gradients=g, outputs=y), floats(4), floats(4), name="SeluGrad"),
    tf("BiasAdd", value=floats(2, 2, 3), bias=floats(3)),
    tf("BiasAdd", value=floats(2, 3, 1, 3), bias=floats(3), data_format="NCHW"),
    tf("BiasAdd", value=floats(2, 3), bias=floats(1)).fails("the channels and the bias's length"),
    tf("BiasAddV1", value=ints(2, 3), bias=ints(3)),
    tf("BiasAddGrad", out_backprop=floats(2, 2, 3)),
    tf("BiasAddGrad", out_backprop=floats(2, 3, 2), data_format="NCHW"),
    onnx("BiasAdd", floats(2, 3), floats(3)).expect(np.add),
    built(lambda x: ops.bias(x, [0], mean=1.5), floats(2, 3)).expect(lambda x: (x - 1.5).sum(0)),
    *(
        onnx(op, floats(2, 3, low=-4, high=4))
        for op in ["Relu", "Sigmoid", "Softplus", "Softsign", "HardSwish", "Mish", "Selu"]
    ),
    *(onnx(op, floats(6), alpha=0.7) for op in ["LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "HardSigmoid"]),
    onnx("Selu", floats(4), alpha=2.0, gamma=3.0),
    onnx("Swish", floats(4), alpha=2.0, opset=24),
    onnx("Gelu", floats(6), opset=20),
    onnx("Gelu", floats(6), approximate="tanh", opset=20),
    onnx("Shrink", floats(6), bias=0.2, lambd=1.0),
    onnx("PRelu", floats(2, 3), floats(3)),
    onnx("PRelu", floats(1, 2, 2), floats(2), opset=6).expect(lambda x, a: np.where(x > 0, x, x * a[:, None])),
    onnx("Affine", floats(3), alpha=2.0, beta=1.0, opset=7).expect(lambda x: 2 * x + 1),
    onnx("Scale", floats(3), scale=2.0, opset=7).expect(lambda x: 2 * x),
    onnx("ScaledTanh", floats(3), alpha=2.0, beta=3.0, opset=7).expect(lambda x: 2 * np.tanh(3 * x)),
    onnx("ParametricSoftplus", floats(3), alpha=2.0, beta=3.0, opset=7).expect(lambda x: 2 * np.logaddexp(0, 3 * x)),
    *(
        onnx(op, floats(2, 3, 2), axis=1, opset=opset)
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for opset in (11, 13)
    ),
    onnx("Dropout", floats(4), const(0.5), outputs=2),
    onnx("Dropout", floats(4), const(0.0), np.bool_(True), outputs=2, seed=1).at_kink(),
    onnx("Dropout", floats(4), const(0.5), np.bool_(False), outputs=2).at_kink(),
    onnx("Dropout", floats(4), ratio=0.9, opset=10),
    onnx("Dropout", floats(4), ratio=0.9, opset=7),
    onnx("Dropout", floats(4), is_test=1, opset=6, outputs=2).expect(lambda x: (x, np.ones_like(x))),
]
