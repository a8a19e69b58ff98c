import numpy as np

from tests.catalogue.case import bools, const, floats, onnx

BLIND_QUERY = np.array([[True, False, True], [False, False, False]])


def heads(queries=2, keys=3, shared=2):
    return floats(2, 4, queries, 3), floats(2, shared, keys, 3), floats(2, shared, keys, 2)


def by_the_formula(query, key, value):
    weights = np.exp(query @ key.swapaxes(2, 3) / np.sqrt(3))
    return weights / weights.sum(-1, keepdims=True) @ value


CASES = [
    onnx("Attention", *heads(shared=4), opset=23),
    onnx("Attention", *(x.astype("float64") for x in heads(shared=1)), opset=23).expect(by_the_formula),
    onnx("Attention", *heads(), BLIND_QUERY, opset=23, scale=0.3),
    onnx("Attention", *heads(), floats(2, 1, 2, 3), opset=23, is_causal=1, softcap=1.5),
    onnx("Attention", floats(2, 3, 8), floats(2, 2, 4), floats(2, 2, 6), opset=23, q_num_heads=4, kv_num_heads=2),
    onnx(
        "Attention",
        *heads(keys=2),
        floats(2, 5),
        *heads()[1:],
        opset=23,
        outputs=4,
        is_causal=1,
        qk_matmul_output_mode=3,
    ),
    onnx("Attention", *heads(keys=4), None, None, None, np.int64([3, 2]), opset=24, is_causal=1),
    onnx("Attention", *heads(4, 5), bools(4, 5), opset=25, left_window_size=1, right_window_size=1),
    onnx("Attention", *heads(shared=3), opset=23).fails("4 query heads cannot share 3"),
    onnx("RotaryEmbedding", floats(2, 2, 3, 4), floats(2, 3, 2), floats(2, 3, 2), opset=23),
    onnx(
        "RotaryEmbedding",
        floats(2, 2, 12),
        const(floats(5, 2)),
        const(floats(5, 2)),
        np.int64([[0, 4], [2, 1]]),
        opset=23,
        num_heads=2,
        interleaved=1,
        rotary_embedding_dim=4,
    ),
    onnx("RotaryEmbedding", floats(1, 1, 1, 2), floats(2, 1), floats(2, 1), np.int64([[2]]), opset=23).fails("index"),
]
