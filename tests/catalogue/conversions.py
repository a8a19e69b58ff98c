import numpy as np

from tests.catalogue.case import Case, Model, floats, ints, onnx, onnx_model, tf, tf_graph


def complexes(*shape):
    return floats(*shape, dtype="complex64")


def there_and_back(code, attributes, x, opset=24):
    """No engine takes 8-bit floats from Python."""
    text = f"""<ir_version: 10, opset_import: ["": {opset}]> g (float[N] x) => (float[N] y) {{
        narrow = Cast<to={code}, {attributes}>(x)
        y = Cast<to=1>(narrow) }}"""
    return onnx_model(lambda: text, name="Cast", x=np.float32(x))


def retired_bitpack():
    """TensorFlow no longer has this op."""
    from tensorflow.core.framework.graph_pb2 import GraphDef

    graph = GraphDef()
    for name in ("x", "threshold"):
        graph.node.add(name=name, op="Placeholder").attr["dtype"].type = 3
    graph.node.add(name="bits", op="CompareAndBitpack", input=["x", "threshold"]).attr["T"].type = 3
    feeds = {"x": np.int32([[5, 0, 0, 0, 0, 0, 1, 2] + [9] * 8]), "threshold": np.array(1, "int32")}
    return Model("tensorflow", graph.SerializeToString(), feeds, ["bits"])


def through_complex(tf, x, y):
    z = tf.complex(x, y)
    w = tf.exp(z) * tf.math.conj(z) / (z + 5)
    return tf.math.real(w), tf.math.imag(w), tf.abs(w), tf.math.angle(w)


def complex_determinant(tf, x, y):
    sign, logarithm = tf.linalg.slogdet(tf.complex(x, y))
    return tf.math.imag(sign), tf.math.real(logarithm)


CASES = [
    tf("Cast", x=np.float32([-1.7, 2.9]), DstT="int32"),
    tf("Cast", x=np.int32([200, -1]), DstT="int8"),
    tf("Cast", x=floats(3), DstT="float64"),
    tf("Cast", x=np.float32([0, np.nan, 0.1]), DstT="bool"),
    tf("Cast", x=np.complex64([1j, 2]), DstT="bool").refused("onnx"),
    tf("Cast", x=np.float32([1.0009, -1.0009, np.nan, np.inf]), DstT="float16", Truncate=True).tolerance(1e-9),
    tf("Bitcast", input=floats(2, 3), type="int32"),
    tf("Bitcast", input=floats(2, dtype="float64"), type="int16"),
    tf("Bitcast", input=floats(dtype="float16"), type="uint8"),
    tf("Bitcast", input=ints(3, 4, dtype="int8"), type="int32"),
    tf("Bitcast", input=ints(3, dtype="int8"), type="int32").fails("ratio of the widths"),
    tf("PopulationCount", x=np.int16([-1, 0, 7])),
    Case("tf-CompareAndBitpack", retired_bitpack).expect(np.uint8([[129, 255]])).static(),
    tf("Complex", real=floats(2, 1), imag=np.float32([1, np.inf])).refused("onnx"),
    *(tf(op, input=complexes(3)).refused("onnx") for op in ["Real", "Imag", "Angle", "Conj"]),
    tf("ComplexAbs", x=complexes(3)).refused("onnx"),
    tf_graph(through_complex, floats(3), floats(3), name="complex"),
    tf_graph(complex_determinant, floats(2, 2), floats(2, 2), name="complex").refused("onnx").unlike_tensorflow(),
    onnx("Cast", floats(3), to=np.dtype("float64")),
    onnx("Cast", floats(3), to="INT32", opset=1).expect(lambda x: x.astype("int32")),
    onnx("Cast", np.float32([0.1, np.nan, -np.inf, 3]), to=8),
    onnx("Cast", np.array(["1e-2", "-INF", "7"], object), to=1),
    onnx("CastLike", ints(3), floats(1)),
    onnx("BitCast", floats(3), to=np.dtype("uint32"), opset=26),
    onnx("BitCast", floats(3), to=np.dtype("uint8"), opset=26).fails("differ in width"),
    there_and_back(17, "saturate=1", [1.1, 1e6, -np.inf, np.nan]),
    there_and_back(19, "saturate=0", [1.1, 1e6, -np.inf, np.nan]),
    *(
        there_and_back(24, f'round_mode="{mode}"', [1, 1.2, 1.5, 0.7, np.nan]).refused("tf")
        for mode in ("up", "down", "nearest")
    ),
]
