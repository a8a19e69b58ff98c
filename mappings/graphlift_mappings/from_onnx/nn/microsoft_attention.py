"""The attention ops of ONNX Runtime's `com.microsoft` domain."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.mapping import SourceNode, onnx
from graphlift.ops.helpers import (
    check,
    masked,
    merge_heads,
    move_axis,
    provided,
    query_positions,
    split_heads,
    vector,
    zeros_like,
)
from graphlift_mappings.from_onnx.nn.attention import after_past
from graphlift_mappings.from_onnx.nn.microsoft import MICROSOFT, plus, refuse
from graphlift_mappings.from_onnx.quantization.microsoft_quantization import matmul_integer_to_float


def _padding_bias(mask: Value, query: Value, key: Value, filter_value: float) -> Value:
    """Padding is marked by zeros, or given as each sample's end and, perhaps, then each one's start."""
    if mask.rank == 1:
        mask, batch = mask.astype(INT64), ops.shape(query)[0]
        starts = ops.where(ops.equal(ops.shape(mask)[0], 2 * batch), mask[-batch:], 0)
        is_kept = (starts[:, None] <= query_positions(key)) & (query_positions(key) < mask[:batch, None])
    elif mask.rank in (2, 3):
        is_kept = mask > 0
    else:
        raise UnsupportedError(f"a mask of rank {mask.rank} is not supported")
    bias = ops.where(is_kept, ops.constant(0, query.dtype), filter_value)
    return ops.expand_dims(bias, [1] if mask.rank == 3 else [1, 2])


def _bias(
    query: Value,
    key: Value,
    mask: Value | None,
    bias: Value | None,
    filter_value: float,
    is_causal: bool,
    past: Value | None,
) -> Value | None:
    """All that is added to the scores. The queries follow the `past` keys."""
    if mask is not None:
        bias = plus(_padding_bias(mask, query, key, filter_value), bias)
    if is_causal:
        before = 0 if past is None else ops.shape(past)[-2]
        # Where keys outnumber queries, ONNX Runtime lets the last query see them all, and only the last.
        places = query_positions(query)
        here = ops.where(ops.equal(places, ops.shape(query)[2] - 1), ops.shape(key)[2], before + places)
        bias = masked(bias, query_positions(key) <= here[:, None], query)
    return bias


def _attend_to_self(
    projected: Value,
    sizes: Sequence[int],
    heads: int,
    mask: Value | None,
    past: Value | None,
    bias: Value | None,
    scale: float,
    filter_value: float,
    is_causal: bool,
) -> list[Value]:
    thirds = vector(*[ops.shape(projected)[2] // 3] * 3)
    query, key, value = (split_heads(x, heads) for x in ops.split(projected, sizes or thirds, axis=2))
    if past is not None:
        key, value = after_past(past[0], key), after_past(past[1], value)
    bias = _bias(query, key, mask, bias, filter_value, is_causal, past)
    y = merge_heads(ops.attention(query, key, value, bias, scale=scale or None))
    return [y] if len(set(sizes)) > 1 else [y, ops.stack(key, value)]


@onnx.op("Attention", domain=MICROSOFT, to=ops.attention, hints=["rotary_embedding_dim"])
def attention(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    past_length: Value | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
) -> list[Value]:
    refuse(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer, past_sequence_length=past_length)
    options = scale, mask_filter_value, bool(unidirectional)
    return _attend_to_self(plus(x @ weights, bias), qkv_hidden_sizes, num_heads, mask, past, attention_bias, *options)


@onnx.op("QAttention", domain=MICROSOFT)
def quantized_attention(
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
) -> list[Value]:
    refuse(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    projected = matmul_integer_to_float(x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _attend_to_self(projected, (), num_heads, mask, past, None, scale, mask_filter_value, bool(unidirectional))


@onnx.op("MultiHeadAttention", domain=MICROSOFT, to=ops.attention)
def multi_head_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    past_length: Value | None = None,
    cache_indirection: Value | None = None,
    *,
    node: SourceNode,
    num_heads: int,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
) -> list[Value]:
    refuse(past_sequence_length=past_length, cache_indirection=cache_indirection, qk=node.outputs > 3)
    if key is None:
        query, key, value = (ops.reshape(query[:, :, :, i], [0, 0, -1], copy_zeros=True) for i in range(3))
    elif value is None:
        key, value = (ops.reshape(key[:, :, :, i], [0, 0, -1], copy_zeros=True) for i in range(2))
    assert value is not None
    hidden = ops.shape(query)[2]
    biases = [None] * 3 if bias is None else [bias[:hidden], bias[hidden : 2 * hidden], bias[2 * hidden :]]
    # Keys and values that are already split into heads come from a cache, so their bias has been added.
    query, key, value = (
        x if x.rank == 4 else split_heads(plus(x, part), num_heads) for x, part in zip((query, key, value), biases)
    )
    key, value = after_past(past_key, key), after_past(past_value, value)
    bias = _bias(query, key, mask, attention_bias, mask_filter_value, bool(unidirectional), past_key)
    return [merge_heads(ops.attention(query, key, value, bias, scale=scale or None)), key, value]


def _rotated(x: Value, places: Value, cos: Value, sin: Value, interleaved: int) -> Value:
    cos, sin = (ops.gather(cache, places, wrap=False) for cache in (cos, sin))
    return ops.rotary_embedding(x, cos, sin, interleaved=bool(interleaved))


@onnx.op("RotaryEmbedding", domain=MICROSOFT, to=ops.rotary_embedding)
def rotary_embedding(
    x: Value,
    places: Value,
    cos: Value,
    sin: Value,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
    is_packed_batching: int = 0,
) -> Value:
    refuse(scale=scale != 1, is_packed_batching=is_packed_batching)
    heads = x if x.rank == 4 else split_heads(x, num_heads or x.length(2) // (2 * cos.length(1)))
    if rotary_embedding_dim:
        cos, sin = cos[:, : rotary_embedding_dim // 2], sin[:, : rotary_embedding_dim // 2]
    is_whole = ops.equal(2 * ops.shape(cos)[1], rotary_embedding_dim or ops.shape(heads)[3])
    places = provided(places, is_whole, "cos_cache must be half as wide as a head, or as rotary_embedding_dim")
    if places.rank < 2:
        places = (places + query_positions(heads))[None]
    y = _rotated(heads, places, cos, sin, interleaved)
    return y if x.rank == 4 else merge_heads(y)


def _cached(past: Value | None, x: Value, places: Value, total: Value) -> Value:
    """A cache of at least `total` entries: the past, then `x` at each sample's `places`, then zeros."""
    past = x[:, :, :0] if past is None else past
    room = ops.maximum(total - ops.shape(past)[2], 0)
    cache = ops.pad(past, ops.reshape(vector([0] * 5, room, 0, 0), [4, 2]))
    cache = ops.where(query_positions(cache)[:, None] < places[:, None, :1, None], cache, 0)
    samples = zeros_like(places) + ops.arange(0, ops.shape(x)[0], 1)[:, None]
    cache = ops.scatter_nd(move_axis(cache, 2, 1), ops.stack(samples, places, axis=2), move_axis(x, 2, 1), wrap=False)
    return move_axis(cache, 1, 2)


def _with_sink(query: Value, key: Value, value: Value, bias: Value, sink: Value) -> list[Value]:
    """One more key, whose value is zero and whose score is each head's `sink`."""
    rows = ops.shape(query)[:3]
    columns = ops.broadcast(bias, vector(rows, ops.shape(key)[2])), ops.broadcast(sink[:, None, None], vector(rows, 1))
    return [*(ops.pad(x, [[0, 0], [0, 0], [0, 1], [0, 0]]) for x in (key, value)), ops.concat(*columns, axis=3)]


_OF_REFUSED_INPUTS = ("q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon", "kv_cache_bit_width")


@onnx.op("GroupQueryAttention", domain=MICROSOFT, to=ops.attention, hints=_OF_REFUSED_INPUTS)
def group_query_attention(
    query: Value,
    key: Value | None,
    value: Value | None,
    past_key: Value | None,
    past_value: Value | None,
    last_places: Value,
    total: Value,
    cos: Value | None = None,
    sin: Value | None = None,
    position_ids: Value | None = None,
    attention_bias: Value | None = None,
    head_sink: Value | None = None,
    *others: Value | None,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    causal: int = 1,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = -1,
    qk_output: int = 0,
    sliding_window_cache: int = 0,
    k_quant_type: str = "NONE",
    v_quant_type: str = "NONE",
) -> list[Value]:
    refuse(qk_output=qk_output, sliding_window_cache=sliding_window_cache)
    refuse(k_quant_type=k_quant_type != "NONE", v_quant_type=v_quant_type != "NONE")
    refuse(**dict(zip(("k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"), others)))
    if key is None or value is None:
        counts = [num_heads, kv_num_heads, kv_num_heads]
        query, key, value = ops.split(split_heads(query, sum(counts)), counts, axis=1)
    else:
        query, key, value = split_heads(query, num_heads), *(split_heads(x, kv_num_heads) for x in (key, value))

    # A first prompt starts at 0 and is padded on the right. Anything later ends at each sample's last place.
    length, total = ops.shape(query)[2], ops.reshape(total, []).astype(INT64)
    last = ops.reshape(last_places, [-1, 1]).astype(INT64)
    is_first = ops.equal(total, length)
    last = provided(last, (last >= 0) & (last < total), "seqlens_k must be from 0 to total_sequence_length - 1")
    places = ops.where(is_first, 0, last + 1 - length) + query_positions(query)
    if do_rotary:
        check(cos is not None and sin is not None, "do_rotary needs cos_cache and sin_cache")
        assert cos is not None and sin is not None
        turns = places if position_ids is None else ops.where(is_first, places + position_ids[0, 0], position_ids)
        query, key = (_rotated(x, turns, cos, sin, rotary_interleaved) for x in (query, key))
    present = _cached(past_key, key, places, total), _cached(past_value, value, places, total)

    key, value = (cache[:, :, :total] for cache in present)
    here, there = places[:, None, :, None], query_positions(key)
    allowed = there <= last[:, None, None]
    if causal:
        allowed &= there <= here
    if local_window_size >= 0:
        allowed &= here - there < local_window_size
    bias = masked(None if attention_bias is None else attention_bias[..., :total], allowed, query)
    if head_sink is not None or smooth_softmax == 1:
        sink = ops.constant([0], query.dtype) if head_sink is None else head_sink
        key, value, bias = _with_sink(query, key, value, bias, sink)
    return [merge_heads(ops.attention(query, key, value, bias, scale=scale or None, softcap=softcap)), *present]
