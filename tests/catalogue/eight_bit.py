import numpy as np

from tests.catalogue.case import const, floats, ints, tf_graph


def ranged(*shape, dtype="uint8", low=-1.3, high=2.1):
    """Codes and their range. Those of 32 bits use as little of it as sums do."""
    if dtype == "int32":
        return [ints(*shape, low=-40_000, high=90_000), const(-70_000.0), const(70_000.0)]
    return [ints(*shape, low=0, high=256, dtype=dtype), const(low), const(high)]


def eight_bit(op, arrange, *tensors, **attrs):
    """`arrange` gets each tensor as quantised codes and a range, and returns the op's inputs in their order."""

    def build(tf, *given):
        inputs = arrange(*([tf.bitcast(x, tf.as_dtype(f"q{x.dtype.name}")), *bounds] for x, *bounds in given))
        types = {name: getattr(tf, value) for name, value in attrs.items() if name == "out_type"}
        results = getattr(tf.raw_ops, op).__wrapped__(*inputs, **attrs | types)
        return [tf.bitcast(y, y.dtype.name[1:]) if y.dtype.is_quantized else y for y in results]

    return tf_graph(build, *tensors, name=op)


def alone(x):
    return x


def pair(x, y):
    return x[0], y[0], *x[1:], *y[1:]


def whole_graph(tf, x):
    """As the graph transform `quantize_nodes` writes a layer, with ranges that are found as it runs."""
    raw = tf.raw_ops
    x, w = (
        raw.QuantizeV2(input=v, min_range=tf.reduce_min(v), max_range=tf.reduce_max(v), T=tf.quint8, mode="MIN_FIRST")
        for v in (x, tf.constant(np.linspace(-1, 2, 12, dtype="float32").reshape(4, 3)))
    )
    sums = raw.QuantizedMatMul.__wrapped__(*pair(x, w))
    y = raw.Requantize.__wrapped__(*sums, *raw.RequantizationRange.__wrapped__(*sums), tf.quint8)
    return raw.Dequantize.__wrapped__(*raw.QuantizedRelu.__wrapped__(*y), mode="MIN_FIRST")


OTHER = {"low": -0.4, "high": 0.7}
FILTERS = [const(ints(3, 2, 2, 3, low=0, high=256, dtype="uint8")), const(-0.4), const(0.7)]
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}

CASES = [
    eight_bit("QuantizedConv2D", pair, ranged(2, 5, 4, 2), FILTERS, strides=[1] * 4, padding="SAME"),
    eight_bit("QuantizedMatMul", pair, ranged(3, 4), ranged(5, 4, low=0.2), transpose_b=True),
    eight_bit("QuantizedMul", pair, ranged(3, 4), ranged(4, **OTHER)),
    eight_bit("QuantizedBiasAdd", pair, ranged(9, 4), ranged(4, **OTHER), out_type="qint32"),
    *(eight_bit("QuantizedAdd", pair, ranged(9, 4), ranged(*shape, **OTHER)) for shape in ((4,), ())),
    *(eight_bit(op, alone, ranged(40, high=9.0)) for op in ("QuantizedRelu", "QuantizedRelu6")),
    *(eight_bit(op, alone, ranged(1, 5, 5, 2), **WINDOW) for op in ("QuantizedMaxPool", "QuantizedAvgPool")),
    eight_bit("QuantizedReshape", lambda x: (x[0], [-1], *x[1:]), ranged(2, 3)),
    eight_bit("QuantizedConcat", lambda *parts: (1, *zip(*parts)), ranged(2, 30), ranged(2, 40, **OTHER)),
    eight_bit("RequantizationRange", alone, ranged(40, dtype="int32")),
    eight_bit("Requantize", lambda x: (*x, -0.9, 2.2), ranged(400, dtype="int32"), out_type="quint8"),
    eight_bit("QuantizeDownAndShrinkRange", alone, ranged(400, dtype="int32"), out_type="quint8"),
    tf_graph(whole_graph, floats(5, 4), name="eight-bit-layer").at_kink(),
]
