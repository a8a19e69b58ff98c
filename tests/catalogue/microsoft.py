import math

import ml_dtypes
import numpy as np

from tests.catalogue.case import bools, const, floats, ints, onnx, onnx_model
from tests.quantized import codes, quantized, scales

KEPT = np.int32([[1, 1, 0], [1, 1, 1]])
RESULT = const(0.03), const(110, "uint8")


def microsoft(op, *inputs, **attributes):
    return onnx(op, *inputs, domain="com.microsoft", **attributes)


def split_gelu(x, bias):
    left, right = np.split(x + bias, 2, axis=-1)
    return left * right * (1 + np.vectorize(math.erf, "f")(right / 2**0.5)) / 2


def packed_attention(packed):
    query, key, value = packed.transpose(3, 0, 2, 1, 4)
    weights = np.exp(query @ key.swapaxes(2, 3) / 2)
    return (weights / weights.sum(-1, keepdims=True) @ value).swapaxes(1, 2).reshape(2, 3, 8)


def with_sum(op):
    text = f"""<ir_version: 10, opset_import: ["": 18, "com.microsoft": 1]>
        g (float[a, b, c] x, float[d, b, c] skip, float[c] scale, float[c] last)
        => (float[a, b, c] y, float[a, b, c] sum) {{ y, "", "", sum = com.microsoft.{op}(x, skip, scale, last) }}"""
    return onnx_model(lambda: text, name=op, x=floats(2, 3, 4), skip=floats(1, 3, 4), scale=floats(4), last=floats(4))


def quantized_softmax(opset):
    text = f"""<ir_version: 10, opset_import: ["": 18, "com.microsoft": 1]>
        g (uint8[2, 2, 3] x) => (uint8[2, 2, 3] y) <float step = {{0.02}}, float scale = {{0.0041}}, uint8 zero = {{3}}>
        {{ y = com.microsoft.QLinearSoftmax<axis = 1, opset = {opset}>(x, step, zero, scale, zero) }}"""
    return onnx_model(lambda: text, name="QLinearSoftmax", x=codes(2, 2, 3))


def projection(width=12):
    return floats(2, 3, 4), const(floats(4, width)), floats(width)


def grouped(length, past, last, total, *others, batch=2, **attributes):
    """Four query heads and two key heads, all 16 wide."""
    new = [floats(batch, length, width, low=-1, high=1) for width in (64, 32, 32)]
    cache = [floats(batch, 2, past, 16) if past else None for _ in range(2)]
    inputs = *new, *cache, np.int32(last), np.int32(total), *others
    return microsoft("GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, **{"outputs": 3, **attributes})


def angles():
    return const(floats(8, 8)), const(floats(8, 8))


def quantized_lstm(sides, lengths, each, **attributes):
    weights = const(codes(sides, 2, 12)), const(codes(sides, 3, 12))
    parameters = [x for _ in "wr" for x in (const(scales(sides, *each) / 3), const(np.full((sides, *each), 125, "u1")))]
    inputs = floats(4, 2, 2), *weights, floats(sides, 24), lengths, floats(sides, 2, 3), None, None, *parameters
    return microsoft("DynamicQuantizeLSTM", *inputs, outputs=3, hidden_size=3, **attributes).at_kink()


def n_bits(bits, *others):
    inputs = floats(2, 40), const(codes(3, 3, 2 * bits)), const(scales(9)), *others
    return microsoft("MatMulNBits", *inputs, K=40, N=3, bits=bits, block_size=16)


CASES = [
    microsoft("Gelu", floats(2, 3)),
    microsoft("BiasGelu", floats(2, 3), floats(3)),
    microsoft("FastGelu", floats(2, 3), floats(3)),
    microsoft("QuickGelu", floats(2, 3)),
    microsoft("BiasAdd", floats(1, 2, 3), floats(3), floats(1, 2, 3)).expect(lambda x, bias, skip: x + bias + skip),
    microsoft("BiasSplitGelu", floats(1, 2, 4), floats(4)).expect(split_gelu),
    microsoft(
        "FusedMatMul", floats(4, 2, 3), floats(5, 2, 4), alpha=0.5, transA=1, transB=1, transBatchA=1, transBatchB=1
    ),
    microsoft("TransposeMatMul", floats(3), floats(2, 3), transA=1, transB=1),
    microsoft(
        "FusedGemm", floats(2, 3), floats(4, 3), floats(4), transB=1, activation="LeakyRelu", activation_alpha=0.2
    ),
    microsoft(
        "FusedConv", floats(1, 2, 4, 4), const(floats(3, 2, 2, 2)), floats(3), floats(1, 3, 3, 3), activation="Relu"
    ),
    microsoft(
        "FusedConv",
        floats(1, 2, 4),
        const(floats(2, 1, 3)),
        group=2,
        pads=[1, 1],
        activation="Clip",
        activation_params=[0.0, 1.0],
    ),
    microsoft(
        "FusedConv", floats(1, 1, 4), const(floats(1, 1, 2)), activation="HardSigmoid", activation_params=[0.3, 0.4]
    ),
    onnx("SimplifiedLayerNormalization", floats(2, 3, 4), floats(4), epsilon=0.1),
    microsoft("SkipLayerNormalization", floats(2, 3, 4), floats(2, 3, 4), floats(4), floats(4), floats(4), epsilon=0.1),
    with_sum("SkipLayerNormalization"),
    with_sum("SkipSimplifiedLayerNormalization"),
    microsoft(
        "EmbedLayerNormalization",
        ints(2, 3, low=0),
        KEPT,
        const(floats(6, 4)),
        const(floats(5, 4)),
        const(floats(2, 4)),
        const(floats(4)),
        const(floats(4)),
        KEPT,
        outputs=3,
    ),
    microsoft(
        "EmbedLayerNormalization",
        ints(2, 3, low=0),
        None,
        const(floats(6, 4)),
        const(floats(6, 4)),
        None,
        const(floats(4)),
        const(floats(4)),
        None,
        ints(1, 3, low=0),
        outputs=2,
    ),
    microsoft("Attention", *projection(), KEPT, num_heads=2),
    microsoft(
        "Attention",
        *projection(14),
        np.int32([2, 3]),
        None,
        floats(1, 2, 3, 3),
        num_heads=2,
        qkv_hidden_sizes=[4, 4, 6],
    ),
    microsoft(
        "Attention",
        *projection(),
        np.int32([5, 4, 1, 0]),
        floats(2, 2, 2, 2, 2),
        num_heads=2,
        unidirectional=1,
        scale=0.2,
        outputs=2,
    ),
    microsoft("Attention", *projection(), num_heads=2, do_rotary=1).fails("do_rotary is not supported"),
    microsoft(
        "QAttention",
        codes(2, 3, 4),
        const(codes(4, 12)),
        floats(12),
        const(0.01),
        const(scales(12)),
        KEPT,
        const(120, "u1"),
        const(130, "u1"),
        num_heads=2,
    ),
    microsoft(
        "MultiHeadAttention",
        floats(2, 2, 4),
        floats(2, 3, 4),
        floats(2, 3, 6),
        floats(14),
        KEPT,
        floats(2, 1, 2, 3),
        num_heads=2,
    ),
    microsoft("MultiHeadAttention", floats(2, 2, 4), floats(2, 2, 3, 2), floats(2, 2, 3, 2), num_heads=2),
    *(
        microsoft("MultiHeadAttention", floats(2, queries, 4), *floats(2, 2, keys, 4), num_heads=2, unidirectional=1)
        for queries, keys in ((1, 3), (3, 6), (4, 2))
    ),
    microsoft(
        "MultiHeadAttention",
        *floats(3, 2, 2, 4),
        None,
        None,
        None,
        *floats(2, 2, 2, 3, 2),
        num_heads=2,
        unidirectional=1,
        outputs=3,
    ),
    microsoft("MultiHeadAttention", floats(2, 3, 2, 3, 4), num_heads=2).expect(packed_attention),
    microsoft("RotaryEmbedding", floats(2, 3, 32), np.int64([2]), *angles(), num_heads=1).fails("half as wide"),
    microsoft("RotaryEmbedding", floats(2, 3, 32), np.int64([2]), *angles()).static(),
    microsoft(
        "RotaryEmbedding",
        floats(2, 2, 3, 20),
        ints(2, 3, low=0, dtype="int64"),
        *angles(),
        interleaved=1,
        num_heads=2,
        rotary_embedding_dim=16,
    ),
    grouped(3, 0, [2, 2], 3, softcap=2.0, local_window_size=2),
    grouped(1, 3, [3, 3], 4, *angles(), do_rotary=1),
    grouped(
        1,
        4,
        [2, 4],
        5,
        *angles(),
        np.int64([[5], [1]]),
        floats(2, 1, 1, 5),
        floats(4),
        do_rotary=1,
        rotary_interleaved=1,
    ),
    grouped(2, 2, [3], 4, batch=1, smooth_softmax=1, scale=0.1),
    microsoft("MatMulIntegerToFloat", codes(2, 3), codes(3, 4), scales(1), scales(4), codes(1), codes(4), floats(4)),
    microsoft("DynamicQuantizeMatMul", floats(2, 2, 3), const(codes(3, 4)), scales(), codes(), floats(4)).at_kink(),
    quantized_lstm(1, None, ()),
    quantized_lstm(2, np.int32([3, 1]), (12,), direction="bidirectional"),
    n_bits(4),
    n_bits(2, const(codes(3))),
    n_bits(8, const(codes(9)), None, const(floats(3))),
    n_bits(4, const(floats(9, low=5, high=9))),
    n_bits(4, const(codes(6))),
    n_bits(4, None, const(ints(40, low=0, high=3))).fails("g_idx is not supported"),
    microsoft("GatherBlockQuantized", const(codes(4, 16)), ints(3, low=-4, high=4), scales(4, 2), block_size=16),
    microsoft(
        "GatherBlockQuantized",
        const(ints(4, 32).astype(ml_dtypes.int4)),
        ints(3, low=0, high=4),
        scales(4, 2),
        block_size=16,
    ),
    microsoft("QGemm", *quantized(2, 3), *quantized(4, 3, each=[4]), ints(4), *RESULT, transB=1, alpha=0.5),
    microsoft("QGemm", *quantized(3, 2), *quantized(3, 4), transA=1),
    microsoft("QuantizeLinear", floats(2, 3), scales(3), codes(3), axis=1),
    microsoft("DequantizeLinear", *quantized(2, 3)),
    microsoft("QLinearAdd", *quantized(2, 3), *quantized(3), *RESULT),
    microsoft("QLinearMul", *quantized(2, 3, dtype="int8"), *quantized(3, dtype="int8"), const(0.05)),
    microsoft("QLinearSigmoid", *quantized(6), const(1 / 256), const(0, "uint8")),
    microsoft("QLinearLeakyRelu", *quantized(6), *RESULT, alpha=0.2),
    microsoft("QLinearWhere", bools(2, 3), *quantized(2, 3), *quantized(3), *RESULT),
    microsoft("QLinearConcat", *RESULT, *quantized(2, 3), *quantized(2, 1), axis=-1),
    quantized_softmax(11),
    quantized_softmax(13),
    microsoft("QLinearAveragePool", *quantized(1, 2, 5), *RESULT, kernel_shape=[3], strides=[3], ceil_mode=1),
    microsoft("QLinearGlobalAveragePool", *quantized(1, 3, 3, 2), *RESULT, channels_last=1),
    microsoft(
        "QLinearAveragePool",
        *quantized(1, 2, 4, 4),
        *RESULT,
        kernel_shape=[2, 3],
        pads=[1, 0, 0, 1],
        strides=[2, 3],
        ceil_mode=1,
        count_include_pad=1,
    ),
    microsoft(
        "QLinearReduceMean", np.uint8([[1, 5], [8, 12]]), const(0.5), const(1, "u1"), const(0.25), axes=[1], keepdims=0
    ).expect(np.uint8([4, 18])),
    microsoft(
        "QLinearConv",
        *quantized(1, 4, 4, 2),
        const(codes(3, 2, 2, 2)),
        *quantized(1)[1:],
        const(0.3),
        const(99, "u1"),
        channels_last=1,
    ),
    microsoft("NhwcMaxPool", codes(1, 5, 4, 2), kernel_shape=[2, 3], strides=[2, 1], pads=[0, 1, 0, 1], ceil_mode=1),
    microsoft("ExpandDims", floats(2, 3), const(-1, "int32")),
    microsoft("Inverse", floats(2, 2, 2) + 4 * np.eye(2, dtype="f4")),
    *(microsoft("CDist", floats(2, 3), floats(4, 3), metric=metric) for metric in ("euclidean", "sqeuclidean")),
    microsoft("CDist", floats(2, 3), floats(4, 3), metric="cosine").fails("cosine"),
    microsoft("MatMulInteger16", ints(2, 3, dtype="int16") * 900, ints(3, 2, dtype="int16") * 900),
    *(
        microsoft(
            "CropAndResize",
            floats(2, 2, 4, 5),
            const([[0.1, 0.2, 0.8, 1.3], [0.9, 0.05, 0.3, 0.6]]),
            np.int32([1, 0]),
            const([3, 2], "int32"),
            mode=mode,
            extrapolation_value=2.0,
        )
        for mode in ("bilinear", "nearest")
    ),
    *(
        microsoft(
            "MatMulBnb4", floats(2, 21), const(codes(53)), const(scales(7)), K=21, N=5, block_size=16, quant_type=kind
        )
        for kind in (0, 1)
    ),
    microsoft(
        "QEmbedLayerNormalization",
        ints(2, 3, low=0),
        KEPT,
        *(const(codes(*shape)) for shape in ((6, 4), (5, 4), (2, 4), (4,), (4,))),
        KEPT,
        *(const(0.01 * i) for i in range(1, 6)),
        *(const(120 + i, "uint8") for i in range(5)),
        outputs=2,
    ),
]
