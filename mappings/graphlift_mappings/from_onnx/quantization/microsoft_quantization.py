"""The quantised products of ONNX Runtime's `com.microsoft` domain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import onnx
from graphlift.ops.helpers import (
    UINT8,
    Values,
    by_direction,
    check,
    count_to,
    flat,
    full_like,
    functions_of,
    initial_state,
    lstm_step,
    passes,
    requantized,
    scan,
    summed_bias,
    transposed,
    vector,
)
from graphlift_mappings.from_onnx.nn.microsoft import MICROSOFT, embed_layer_norm, plus, refuse
from graphlift_mappings.from_onnx.nn.recurrent import limit_of, with_parameters

# What the 4-bit codes of bitsandbytes stand for. The highest bit of an FP4 code is its sign.
_FP4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
_NF4 = (
    -1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
    0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
)  # fmt: skip

onnx.op("MatMulInteger16", domain=MICROSOFT)(lambda a, b: a.astype(dtypes.INT32) @ b.astype(dtypes.INT32))


@onnx.op("MatMulIntegerToFloat", domain=MICROSOFT, to=ops.integer_matmul)
def matmul_integer_to_float(
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    sums = ops.integer_matmul(a, b, a_zero, b_zero).astype(FLOAT32)
    return plus((sums * (a_scale.astype(FLOAT32) * b_scale.astype(FLOAT32))).astype(b_scale.dtype), bias)


@onnx.op("DynamicQuantizeMatMul", domain=MICROSOFT)
def dynamic_quantize_matmul(
    a: Value, b: Value, b_scale: Value, b_zero: Value | None = None, bias: Value | None = None
) -> Value:
    codes, scale, zero = ops.dynamic_quantize(a)
    return matmul_integer_to_float(codes, b, scale, b_scale, zero, b_zero, bias)


@onnx.op("QGemm", domain=MICROSOFT)
def quantized_gemm(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    c: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    sums = plus(ops.integer_matmul(transposed(a) if transA else a, transposed(b) if transB else b, a_zero, b_zero), c)
    factor = alpha * a_scale * b_scale
    if scale is None or zero is None:
        check(scale is zero, "y_scale and y_zero_point must be given together")
        return sums.astype(FLOAT32) * factor
    return requantized(sums, factor / scale, zero)


def _unpacked(packed: Value, bits: int) -> Value:
    """The codes that share each byte along the last axis, lowest bits first."""
    if bits not in (2, 4, 8):
        raise UnsupportedError(f"codes of {bits} bits are not supported")
    if bits == 8:
        return packed
    codes = ops.shift_right(packed[..., None], np.arange(0, 8, bits, dtype=UINT8)) & (2**bits - 1)
    return ops.reshape(codes, vector(ops.shape(packed)[:-1], ops.shape(packed)[-1] * (8 // bits)))


def _zero_points(packed: Value | None, scales: Value, bits: int) -> Value:
    """The zero points, one for each scale. The default is the middle code."""
    if packed is None:
        return ops.fill(ops.shape(scales), 2 ** (bits - 1), dtype=UINT8)
    rows = ops.reshape(packed, vector(ops.shape(scales)[:-1], -1))
    return _unpacked(rows, bits)[..., : ops.shape(scales)[-1]] if rows.dtype == UINT8 else rows


# accuracy_level permits a less precise computation but never requires one, so it is ignored.
@onnx.op("MatMulNBits", domain=MICROSOFT, hints=["accuracy_level"])
def matmul_n_bits(
    a: Value,
    b: Value,
    scales: Value,
    zeros: Value | None = None,
    g_idx: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    weight_prepacked: int = 0,
) -> Value:
    refuse(weight_prepacked=weight_prepacked, g_idx=g_idx)
    codes, scales = _unpacked(ops.reshape(b, [N, -1]), bits)[:, :K], ops.reshape(scales, [N, -1])
    zeros = _zero_points(zeros, scales, bits)
    weights = ops.dequantize(codes.astype(zeros.dtype), scales, zeros, dtype=a.dtype, block_size=block_size)
    return plus(a @ transposed(weights), bias)


@onnx.op("MatMulBnb4", domain=MICROSOFT, hints=["training_mode"])
def matmul_4_bit_floats(
    a: Value, b: Value, peaks: Value, *, K: int, N: int, block_size: int, quant_type: int, transB: int = 1
) -> Value:
    """The blocks run on from row to row, and a byte's first code is in its high bits."""
    check(quant_type in (0, 1), f"quant_type must be 0 or 1, not {quant_type}")
    check(block_size > 0, f"the block size must be positive, not {block_size}")
    levels = np.array(_NF4 if quant_type else [*_FP4, *(-level for level in _FP4)], FLOAT32)
    by_byte = np.stack([np.repeat(levels, 16), np.tile(levels, 16)], axis=1)
    numbers = flat(ops.gather(by_byte, flat(b).astype(dtypes.INT32)))[: N * K]
    blocks = ops.reshape(ops.pad(numbers, [[0, -(N * K) % block_size]]), [-1, block_size])
    weights = ops.reshape(flat(blocks * flat(peaks).astype(FLOAT32)[:, None])[: N * K], [N, K]).astype(a.dtype)
    return a @ (transposed(weights) if transB else weights)


@onnx.op("QEmbedLayerNormalization", domain=MICROSOFT)
def quantized_embed_layer_norm(
    ids: Value, segment_ids: Value | None, *inputs: Value | None, epsilon: float = 1e-12
) -> list[Value]:
    """`inputs` are five weights, the mask, the weights' scales, and their zero points."""
    check(len(inputs) == 16, f"takes 18 inputs, not {len(inputs) + 2}")
    triples = zip(inputs[:5], inputs[6:11], inputs[11:])
    weights: list[Any] = [None if triple[0] is None else ops.dequantize(*triple, dtype=FLOAT32) for triple in triples]
    words, places, segments, scale, shift = weights
    return embed_layer_norm(ids, segment_ids, words, places, segments, scale, shift, inputs[5], epsilon=epsilon)[:2]


@onnx.op("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(
    codes: Value,
    indices: Value,
    scales: Value,
    zeros: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    if codes.dtype == UINT8:
        refuse(quantize_axis=quantize_axis not in (-1, codes.rank - 1))
        codes, zeros = _unpacked(codes, bits), _zero_points(zeros, scales, bits)
    table = ops.dequantize(codes, scales, zeros, dtype=scales.dtype, axis=quantize_axis, block_size=block_size)
    return ops.gather(table, indices, axis=gather_axis)


@onnx.op("DynamicQuantizeLSTM", domain=MICROSOFT)
def dynamic_quantize_lstm(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None,
    lengths: Value | None,
    h: Value | None,
    c: Value | None,
    peepholes: Value | None,
    w_scale: Value,
    w_zero: Value,
    r_scale: Value,
    r_zero: Value,
    *,
    hidden_size: int,
    direction: str = "forward",
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    input_forget: int = 0,
) -> Values:
    """`x` is quantised once, and `h` at each step, so the samples of a batch affect each other's rounding."""
    chosen, time = with_parameters(activations, activation_alpha, activation_beta), ops.shape(x)[0]
    times = count_to(time)[:, None, None]
    live = None if lengths is None else times < lengths.astype(dtypes.INT64)[:, None]
    if lengths is not None:  # steps past the longest sample must not affect the range of the codes
        x = ops.where(times < ops.reduce_max(lengths).astype(dtypes.INT64), x, 0)

    def one_pass(side: int, backwards: bool) -> tuple[Sequence[Value], Sequence[Value]]:
        f = functions_of("lstm", chosen, limit_of(clip), side)
        holes, recurrent = None if peepholes is None else peepholes[side], (r[side], r_scale[side], r_zero[side])
        # A sample that has ended counts as zeros, from the step after its last on.
        flips = backwards and lengths is not None
        was_live = [] if live is None else [ops.concat(full_like(live[:1], True), live)[:-1]]

        def ordered(steps: Value) -> Value:
            return ops.reverse_sequence(steps, lengths, time_axis=0, batch_axis=1) if flips else steps

        def step(projected: Value, *rest: Value) -> Sequence[Value]:
            *counts, h, c = rest
            gates = projected + dynamic_quantize_matmul(ops.where(*counts, h, 0) if counts else h, *recurrent)
            return lstm_step(gates, c, holes, f, hidden_size, bool(input_forget))

        inputs = w[side], w_scale[side], w_zero[side], summed_bias(bias, side, 4 * hidden_size)
        state = [initial_state(given, side, x, hidden_size) for given in (h, c)]
        sequences = [dynamic_quantize_matmul(ordered(x), *inputs), *was_live]
        (history,), last = scan(step, sequences, state, lengths, backwards and not flips)
        return [ordered(history)], last

    return by_direction([one_pass(*pair) for pair in enumerate(passes(direction))])
