"""Attention and rotary position embedding."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import SourceNode, onnx
from graphlift.ops.helpers import check, masked, merge_heads, query_positions, split_heads, stages, vector


def after_past(past: Value | None, x: Value) -> Value:
    return x if past is None else ops.concat(past, x, axis=2)


def _as_bias(mask: Value, query: Value, key: Value, may_be_short: bool) -> Value:
    """A mask as numbers to add. If it `may_be_short`, the keys beyond its last axis are hidden."""
    bias = masked(None, mask, query) if mask.dtype == dtypes.BOOL else mask.astype(query.dtype)
    if not (may_be_short and bias.dims):
        return bias
    missing = ops.shape(key)[2] - ops.shape(bias)[-1]
    if missing.static == 0:
        return bias
    return ops.pad(bias, ops.reshape(vector([0] * (2 * bias.rank - 1), missing), [-1, 2]), -np.inf)


# The softmax is never computed in less than 32 bits, whatever precision is asked for.
@onnx.op("Attention", since=23, to=ops.attention, hints=["softmax_precision"])
def attention(
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    lengths: Value | None = None,
    *,
    node: SourceNode,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    is_causal: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    qk_matmul_output_mode: int = 0,
) -> list[Value]:
    check((past_key is None) == (past_value is None), "past_key and past_value must be given together")
    check(qk_matmul_output_mode in range(4), f"qk_matmul_output_mode must be 0 to 3, not {qk_matmul_output_mode}")
    if is_packed := query.rank == 3:
        query, key, value = split_heads(query, q_num_heads), *(split_heads(x, kv_num_heads) for x in (key, value))
    key, value = after_past(past_key, key), after_past(past_value, value)
    bias = None if mask is None else _as_bias(mask, query, key, node.version >= 24)

    here, there = query_positions(query)[:, None], query_positions(key)
    if lengths is not None:
        lengths = ops.reshape(lengths, [-1, 1, 1, 1])
        bias = masked(bias, there < lengths, query)
    if past_key is not None:
        here += ops.shape(past_key)[2]
    elif lengths is not None:
        here += lengths - ops.shape(query)[2]
    is_triangular = bool(is_causal) and past_key is None and lengths is None
    if left_window_size >= 0:
        bias = masked(bias, here - there <= left_window_size, query)
    if (is_causal or right_window_size >= 0) and not is_triangular:
        bias = masked(bias, there - here <= (0 if is_causal else right_window_size), query)

    y = ops.attention(query, key, value.astype(query.dtype), bias, scale=scale, softcap=softcap, causal=is_triangular)
    results = [merge_heads(y) if is_packed else y, key, value]
    if node.outputs == 4:
        wide = dtypes.widened(query.dtype)
        bias = None if bias is None else bias.astype(wide)
        scores = stages(query.astype(wide), key.astype(wide), bias, scale, softcap, is_triangular)
        results.append(scores[qk_matmul_output_mode].astype(query.dtype))
    return results


@onnx.op("RotaryEmbedding", since=23, to=ops.rotary_embedding)
def rotary_embedding(
    x: Value,
    cos: Value,
    sin: Value,
    position_ids: Value | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Value:
    heads = split_heads(x, num_heads) if x.rank == 3 else x
    if position_ids is not None:
        cos, sin = (ops.gather(cache, position_ids, wrap=False) for cache in (cos, sin))
    pairs = rotary_embedding_dim // 2 or ops.shape(heads)[3] // 2
    cos, sin = (ops.reshape(angles, vector(0, 0, pairs), copy_zeros=True) for angles in (cos, sin))
    y = ops.rotary_embedding(heads, cos, sin, interleaved=bool(interleaved))
    return merge_heads(y) if x.rank == 3 else y
