import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, tf

LABELS = np.float32([[0.2, 0.8, 0], [0, 0, 1]])

CASES = [
    tf("L2Loss", t=floats(2, 3)),
    tf("SoftmaxCrossEntropyWithLogits", features=floats(2, 3), labels=const(LABELS)),
    tf("SoftmaxCrossEntropyWithLogits", features=floats(1, 3), labels=const(LABELS)).unlike_tensorflow(),
    tf("SparseSoftmaxCrossEntropyWithLogits", features=floats(2, 3), labels=np.int32([2, 0])),
    tf("SparseSoftmaxCrossEntropyWithLogits", features=floats(2, 3), labels=np.int64([-1, 0])).fails("-1"),
    onnx("NegativeLogLikelihoodLoss", floats(3, 4), np.int64([1, -1, 3]), floats(4, low=0.5), ignore_index=-1),
    onnx("NegativeLogLikelihoodLoss", floats(2, 3, 2), ints(2, 2, low=0, high=3, dtype="int64"), reduction="none"),
    onnx("SoftmaxCrossEntropyLoss", floats(2, 3, 2), np.int64([[0, 1], [2, 1]]), ignore_index=1, outputs=2),
    onnx("SoftmaxCrossEntropyLoss", floats(2, 3), np.int64([0, 2]), floats(3), reduction="sum"),
    onnx("SoftmaxCrossEntropyLoss", floats(2, 3), np.int64([0, 3])).fails("3"),
]
