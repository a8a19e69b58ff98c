"""Constants, checks, and the ops that only pass tensors on."""

import ml_dtypes
import numpy as np

from tests.catalogue.case import Case, Model, const, floats, ints, tf, tf_graph
from tests.formats.tensorflow.graphs import FLOAT, binary, node, shape

NUMBERS = ["float16", "float64", "complex64", "complex128", "int8", "int16", "int64", "uint8", "uint32", "uint64"]


def constants(tf, *dtypes):
    """TensorFlow packs an array into bytes, and lists a lone or repeated element in a field of its dtype."""
    arrays = [np.arange(6).reshape(2, 3).astype(dtype) for dtype in dtypes]
    return [(tf.constant(x), tf.constant(x[1, 2]), tf.constant(x[0, 1], shape=[2, 2])) for x in arrays]


def host_constant(tf):
    value = tf.constant([1, 2]).op.node_def.attr
    return tf.compat.v1.get_default_graph().create_op("HostConst", [], attrs=dict(value)).outputs


def retired_placeholder():
    graph = binary(
        node("x", "PlaceholderV2", dtype=FLOAT, shape=f"shape {{ {shape(2)} }}"), node("y", "Neg", "x", T=FLOAT)
    )
    return Model("tensorflow", graph, {"x": np.float32([1, 2])}, ["y"])


def refs(tf, x):
    ref = tf.raw_ops.Assign(ref=tf.raw_ops.VariableV2(shape=[2], dtype=x.dtype), value=x)
    return tf.raw_ops.RefIdentity(input=ref)


CASES = [
    tf_graph(lambda tf: constants(tf, *(x for x in NUMBERS if "complex" not in x), "bool"), name="Const"),
    tf_graph(lambda tf: constants(tf, "complex64", "complex128"), name="Const").refused("onnx"),
    tf_graph(lambda tf: constants(tf, ml_dtypes.bfloat16), name="Const"),
    tf_graph(lambda tf: [tf.constant(["a", "", "é"]), tf.constant([], shape=[0, 2])], name="Const"),
    tf_graph(host_constant, name="HostConst"),
    *(tf(op, input=floats(2)) for op in ("Identity", "Snapshot", "GuaranteeConst")),
    tf("DebugGradientIdentity", input=floats(2)).unlike_tensorflow(),
    tf("DeepCopy", x=floats(2)),
    tf("IdentityN", input=[floats(2), ints(3)]),
    tf_graph(refs, floats(2), name="RefIdentity"),
    tf("StopGradient", input=floats(2)).at_kink(),
    tf("PreventGradient", input=floats(2), message="no").at_kink(),
    tf("PlaceholderWithDefault", input=const([1.0, 2.0]), shape=[None]),
    Case("tf-PlaceholderV2", retired_placeholder).expect(np.negative).unlike_tensorflow(),
    tf("NoOp"),
    tf("Print", input=floats(2), data=[ints(2)], message="seen", first_n=0),
    tf("PrintV2", input=const(b""), end=""),
    tf("Assert", condition=np.array(True), data=[ints(2)]),
    tf("Assert", condition=np.array(False), data=[const(b"x is"), np.array([4, 5])]).fails("x is 4 5"),
    tf("CheckNumerics", tensor=floats(2), message="logits"),
    tf("CheckNumerics", tensor=np.float32([1, np.nan]), message="logits").fails("logits: .*NaN"),
    tf("CheckNumericsV2", tensor=np.float16([-np.inf]), message="logits").fails("logits: .*infinite"),
    tf_graph(lambda tf: tf.shape(tf.raw_ops.FakeParam(dtype=tf.float32, shape=[2, 3])), name="FakeParam"),
]
