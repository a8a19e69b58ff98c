import ml_dtypes
import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, onnx_model, tf, tf_graph
from tests.quantized import codes, quantized, scales

TIES = np.float32([-300, -2.5, -0.5, 0.5, 1.5, 2.5, 300])


def round_trip(code, opset=21, saturate=1):
    text = f"""<ir_version: 10, opset_import: ["": {opset}]> g (float[n] x) => (float[n] y) <float s = {{0.5}}> {{
        q = QuantizeLinear<output_dtype = {code}, saturate = {saturate}>(x, s)
        y = DequantizeLinear(q, s) }}"""
    return onnx_model(lambda: text, name=f"round-trip-{code}", x=TIES / 2).at_kink()


def narrow_weights(dtype, opset):
    weights = ints(2, 5, low=0, high=2).astype(dtype)
    return onnx("DequantizeLinear", const(weights), scales(2, 3), opset=opset, block_size=2)


def with_codes(op, dtype, **arguments):
    """TensorFlow's quantised types cannot be fed or fetched as plain arrays."""

    def build(tf, x, low, high):
        code = tf.as_dtype(f"q{dtype}")
        if op == "Dequantize":
            return tf.raw_ops.Dequantize(input=tf.bitcast(x, code), min_range=low, max_range=high, **arguments)
        y, low, high = tf.raw_ops.QuantizeV2(input=x, min_range=low, max_range=high, T=code, **arguments)
        return tf.bitcast(y, dtype), low, high

    each = (3,) if "axis" in arguments else ()
    x = codes(8, 3, dtype=dtype) if op == "Dequantize" else floats(8, 3)
    return tf_graph(build, x, const(floats(*each, high=-1)), const(floats(*each, low=1)), name=op)


def bounds(*shape, names=("min", "max")):
    return dict(zip(names, (floats(*shape, low=-1.5, high=-0.5), floats(*shape, low=0.5, high=1.5))))


def input_bounds(*shape):
    return bounds(*shape, names=("input_min", "input_max"))


def fixed_bounds(*shape):
    return {name: const(bound) for name, bound in input_bounds(*shape).items()}


RESULT = const(0.4), const(100, "uint8")
LARGEST = np.full((1, 1001), 255, "uint8")
Q4_0 = np.concatenate([np.float16([0.5]).view("uint8"), np.arange(0xF0, 0x100, dtype="uint8")])
Q4_0_VALUES = np.float32([*range(-8, 8), *[7] * 16]) / 2

CASES = [
    onnx("QuantizeLinear", TIES, const(1.0), opset=10),
    onnx("QuantizeLinear", floats(2, 3, 2), scales(3), codes(3, dtype="int8"), opset=13),
    onnx("QuantizeLinear", floats(3, 5), scales(3, 3), codes(3, 3, dtype="int16"), opset=21, block_size=2, axis=-1),
    onnx("QuantizeLinear", floats(0, 2), const(0.1), opset=21, output_dtype=np.dtype("int8")),
    onnx("QuantizeLinear", floats(4, dtype="float16"), const(0.02, "float16"), opset=19),
    onnx("QuantizeLinear", np.float16([1001]), const(3, "float16"), const(0, "int16"), opset=28).expect(
        np.int16([334])
    ),
    onnx("QuantizeLinear", floats(2, 3), scales(2), opset=13).fails("lengths of the scale"),
    round_trip(17),
    round_trip(19, saturate=0),
    round_trip(22),
    round_trip(25, opset=25).refused("tf"),
    onnx("DequantizeLinear", codes(2, 3), scales(), codes(), opset=10),
    onnx("DequantizeLinear", codes(2, 3, dtype="int8"), scales(2), codes(2, dtype="int8"), opset=13, axis=0),
    onnx("DequantizeLinear", ints(4), const(0.25, "float16"), opset=19),
    narrow_weights(ml_dtypes.int4, 21),
    onnx("DequantizePacked", Q4_0, opset=29, format="gguf:q4_0", shape=[32]).expect(Q4_0_VALUES).refused("onnx", "tf"),
    onnx("DequantizePacked", const(np.tile(Q4_0, 600)), opset=29, format="gguf:q4_0", shape=[600, 32]).expect(
        np.tile(Q4_0_VALUES, (600, 1))
    ),
    onnx("DequantizePacked", Q4_0, opset=29, format="gguf:q4_0", shape=[64]).fails("payload"),
    onnx("DynamicQuantizeLinear", floats(3, 4), outputs=3).at_kink(),
    onnx("DynamicQuantizeLinear", np.zeros(2, "float32"), outputs=3).at_kink(),
    onnx("MatMulInteger", codes(2, 2, 3), codes(3, 4), codes(), codes(4)),
    onnx("MatMulInteger", LARGEST, const(LARGEST.T)).expect(np.int32([[1001 * 255**2]])),
    onnx("MatMulInteger", codes(2, 3), codes(3, 2, dtype="int8"), codes(2)).expect(
        lambda a, b, zero: (a.astype("int32") - zero[:, None]) @ b
    ),
    onnx("QLinearMatMul", *quantized(2, 3, 4), *quantized(4, 2, each=[2]), const(0.01), const(100, "uint8")),
    onnx("QLinearMatMul", *quantized(3, 4, dtype="int8"), *quantized(4, 2, dtype="int8"), const(0.1), const(3, "int8")),
    onnx("ConvInteger", codes(1, 4, 4, 4), const(codes(2, 2, 2, 2)), codes(), codes(), group=2, pads=[1, 0, 0, 1]),
    onnx("ConvInteger", codes(1, 1, 4), const(np.uint8([[[3]], [[7]]])), None, const([1, 4], "uint8")).expect(
        lambda x: x * np.int32([[2], [3]])
    ),
    onnx(
        "QLinearConv",
        *quantized(1, 2, 5, 5),
        *(x if i else const(x) for i, x in enumerate(quantized(3, 2, 2, 2, each=[3]))),
        *RESULT,
        ints(3, low=-9000, high=9000),
        strides=[2, 2],
        auto_pad="SAME_LOWER",
    ),
    tf("FakeQuantWithMinMaxArgs", inputs=floats(3, 4), min=-1.0, max=1.3, num_bits=4).at_kink(),
    tf("FakeQuantWithMinMaxVars", inputs=floats(3, 4), **bounds(), narrow_range=True).at_kink(),
    tf("FakeQuantWithMinMaxVars", inputs=floats(3), min=np.float32(0), max=np.float32(0)).at_kink(),
    tf("FakeQuantWithMinMaxVarsPerChannel", inputs=floats(2, 4, 3), **bounds(3), num_bits=3).at_kink(),
    tf("FakeQuantWithMinMaxArgsGradient", gradients=floats(8), inputs=floats(8), min=-1.0, max=1.0),
    tf("FakeQuantWithMinMaxVarsGradient", gradients=floats(2, 4), inputs=floats(2, 4), **bounds()),
    tf("FakeQuantWithMinMaxVarsPerChannelGradient", gradients=floats(4, 3), inputs=floats(4, 3), **bounds(3)),
    tf("QuantizeAndDequantizeV2", input=floats(4, 3), **input_bounds(3), axis=1, num_bits=4).at_kink(),
    tf(
        "QuantizeAndDequantizeV2",
        input=TIES,
        input_min=-128.0,
        input_max=127.0,
        range_given=True,
        round_mode="HALF_UP",
    ).at_kink(),
    tf("QuantizeAndDequantizeV2", input=TIES, input_min=np.float32(1), input_max=0.0, range_given=True).fails("above"),
    tf("QuantizeAndDequantizeV3", input=floats(6), **input_bounds(), num_bits=5, signed_input=False).at_kink(),
    tf("QuantizeAndDequantizeV4", input=floats(6), **input_bounds(), range_given=True, narrow_range=True).at_kink(),
    tf("QuantizeAndDequantizeV4", input=floats(9), **fixed_bounds(), range_given=True, signed_input=False).at_kink(),
    tf(
        "QuantizeAndDequantizeV3", input=floats(5, 3), **fixed_bounds(3), num_bits=5, axis=1, narrow_range=True
    ).at_kink(),
    tf("QuantizeAndDequantizeV4Grad", gradients=floats(3, 2), input=floats(3, 2), **input_bounds(3), axis=0),
    *(
        with_codes(op, dtype, mode=mode)
        for op in ("QuantizeV2", "Dequantize")
        for dtype in ("uint8", "int8")
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    ),
    with_codes("QuantizeV2", "int16", mode="SCALED", axis=1, narrow_range=True, round_mode="HALF_TO_EVEN"),
    with_codes("QuantizeV2", "int32", mode="SCALED").fails("qint32"),
    with_codes("Dequantize", "int16", mode="SCALED", axis=1, narrow_range=True),
]
