"""Attention. The versions differ in what a query gets if it may see no key: the mean of all values, or zeros."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall, Masked
from graphlift.ir import Value
from graphlift.mapping import SourceNode, keras
from graphlift.ops.helpers import check, count_to, length_of, stages, transposed, vector, widened
from graphlift_mappings.from_keras.common import as_bool, as_tensor, listed, operation
from graphlift_mappings.from_keras.nn.activations import ZEROS_UNDER_A_MASK, very_negative

_SWAMPING = -1e30  # any score added to this is lost in rounding
_BUILT_FOR = ("query_shape", "key_shape", "value_shape", "flash_attention", "output_shape", "value_dim")


def _distances(query: Value, key: Value, axis: int) -> Value:
    """[queries, keys]: how far each key lies before each query."""
    return count_to(length_of(query, axis))[:, None] - count_to(length_of(key, axis))


def _all_of(*masks: Value | None) -> Value | None:
    given = [as_bool(mask) for mask in masks if mask is not None]
    return reduce(ops.bitwise_and, given) if given else None


def _expanded(mask: Any, axis: int) -> Value | None:
    return None if mask is None else ops.expand_dims(as_tensor(mask), [axis])


def _project(x: Value, layer: LayerCall, name: str, axes: int = 1) -> Value:
    """The last `axes` of `x` times the first of a kernel, as one product of matrices."""
    kernel = layer.weight(f"{name}_dense/kernel")
    dims = [kernel.length(axis) for axis in range(kernel.rank)]
    outer = [length_of(x, axis) for axis in range(x.rank - axes)]
    y = x if axes == 1 else ops.reshape(x, vector(*outer, math.prod(dims[:axes])))
    y = y @ ops.reshape(kernel, [math.prod(dims[:axes]), math.prod(dims[axes:])])
    if layer.config.get("use_bias", True):
        y = y + ops.reshape(layer.weight(f"{name}_dense/bias", dims[axes:]), [-1])
    return ops.reshape(y, vector(*outer, *dims[axes:])) if len(dims) > axes + 1 else y


def _attend(
    query: Value, key: Value, value: Value, axes: list[int], allowed: Value | None, blind: float, is_causal: bool
) -> tuple[Value, Value]:
    """The result and the weights, for inputs of [..., heads, width] that attend along `axes`.

    `blind` is added to the scores that are not `allowed`.
    """
    batch = [axis for axis in range(query.rank - 2) if axis not in axes]
    order = (*batch, query.rank - 2, *axes, query.rank - 1)
    outer, heads = [length_of(query, axis) for axis in batch], query.length(-2)
    queries, keys = ([length_of(x, axis) for axis in axes] for x in (query, key))
    is_plain = query.rank == 4 and axes == [1]

    def by_head(x: Value, places: list[Any]) -> Value:
        x = ops.transpose(x if allowed is None else widened(x), perm=order)
        return x if is_plain else ops.reshape(x, vector(-1, heads, math.prod(places), x.length(-1)))

    q, k, v = by_head(query, queries), by_head(key, keys), by_head(value, keys)
    bias = None
    if allowed is not None:
        for _ in range(len(batch) + 1 + 2 * len(axes) - allowed.rank):
            allowed = ops.expand_dims(allowed, [max(-1 - 2 * len(axes), -1 - allowed.rank)])
        if not is_plain:
            whole = ops.broadcast(allowed, vector(*outer, heads, *queries, *keys))
            allowed = ops.reshape(whole, vector(-1, heads, math.prod(queries), math.prod(keys)))
        bias = ops.where(allowed, ops.constant(0, q.dtype), blind)
    scale = q.length(-1) ** -0.5
    y, weights = (
        ops.attention(q, k, v, bias, scale=scale, causal=is_causal),
        stages(q, k, bias, scale, 0, is_causal).weights,
    )
    if not is_plain:
        y = ops.reshape(y, vector(*outer, heads, *queries, v.length(-1)))
        weights = ops.reshape(weights, vector(*outer, heads, *queries, *keys))
    back = tuple(order.index(axis) for axis in range(query.rank))
    return ops.transpose(y, perm=back).astype(query.dtype), weights.astype(query.dtype)


@keras.op(
    "MultiHeadAttention",
    "GroupedQueryAttention",
    "GroupQueryAttention",
    to=ops.attention,
    hints=[*_BUILT_FOR, "num_heads", "key_dim", "head_dim", "num_query_heads", "num_key_value_heads", "use_bias"],
)
def multi_head_attention(
    query: Value,
    value: Value,
    key: Value | None = None,
    *,
    query_mask: Any = None,
    value_mask: Any = None,
    key_mask: Any = None,
    attention_mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    attention_axes: Any = None,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    use_gate: bool = False,
    softmax_robust_masking: bool = False,
    layer: LayerCall,
) -> list[Masked]:
    """The kernels' shapes give the numbers and widths of the heads."""
    if dropout:
        layer.refuse_training()
    masks = zip([query_mask, value_mask, key_mask], [*layer.masks, None, None, None])
    query_mask, value_mask, key_mask = (carried if given is None else given for given, carried in masks)
    if layer.release >= (3, 8) and "key_dim" in layer.config:  # MultiHeadAttention, which changes its inputs
        layer.remove_masks(query, value, value if key is None else key)
    q, k, v = (
        _project(query, layer, "query"),
        _project(value if key is None else key, layer, "key"),
        _project(value, layer, "value"),
    )
    allowed = _all_of(
        _expanded(query_mask, -1),
        _expanded(value_mask, -2),
        _expanded(key_mask, -2),
        None if attention_mask is None else as_tensor(attention_mask),
        None if sliding_window is None else abs(_distances(q, k, 1)) < sliding_window,
    )
    axes = (
        list(range(1, query.rank - 1)) if attention_axes is None else [x % query.rank for x in listed(attention_axes)]
    )
    if use_causal_mask and (allowed is not None or axes != [1]):
        allowed, use_causal_mask = _all_of(allowed, _distances(q, k, 1) >= 0), False
    if layer.release < (3, 7):
        blind = _SWAMPING if softmax_robust_masking else very_negative(q)
    else:
        uses_softmax_layer = dropout or return_attention_scores or query.rank != 3
        blind = -math.inf if uses_softmax_layer and layer.release >= ZEROS_UNDER_A_MASK else _SWAMPING
    y, weights = _attend(q, k, v, axes, allowed, blind, use_causal_mask)
    y = y * ops.sigmoid(_project(query, layer, "gate")) if use_gate else y
    result = Masked(_project(y, layer, "output", axes=2), query_mask)
    return [result, Masked(weights)] if return_attention_scores else [result]


@operation("DotProductAttention", to=ops.attention, hints=["flash_attention"])
def dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    bias: Any = None,
    mask: Any = None,
    scale: float | None = None,
    *,
    is_causal: bool = False,
) -> Value:
    q, k, v = (ops.transpose(widened(x), perm=(0, 2, 1, 3)) for x in (query, key, value))
    bias = None if bias is None else as_tensor(bias, q.dtype)
    if mask is not None:
        allowed = _all_of(as_tensor(mask), _distances(q, k, 2) >= 0 if is_causal else None)
        bias, is_causal = ops.where(allowed, ops.constant(0, q.dtype) if bias is None else bias, _SWAMPING), False
    y = ops.attention(q, k, v, bias, scale=scale, causal=is_causal)
    return ops.transpose(y, perm=(0, 2, 1, 3)).astype(query.dtype)


@keras.op("Attention", "AdditiveAttention")
def single_head_attention(
    inputs: list[Value],
    *,
    use_scale: bool = False,
    score_mode: str = "dot",
    causal: bool = False,
    dropout: float = 0.0,
    use_causal_mask: bool = False,
    return_attention_scores: bool = False,
    layer: LayerCall,
    node: SourceNode,
) -> list[Masked]:
    if dropout:
        layer.refuse_training()
    check(len(inputs) in (2, 3), f"it takes a query, a value and perhaps a key, not {len(inputs)} inputs")
    check(score_mode in ("dot", "concat"), f"there is no score mode {score_mode!r}")
    query, value, key = [*inputs, inputs[1]][:3]
    scale = layer.weight("scale") if use_scale else ops.constant(1, query.dtype)
    if node.op == "AdditiveAttention":
        scores = ops.reduce_sum(scale * ops.tanh(query[..., None, :] + key[..., None, :, :]), [-1])
    elif score_mode == "concat":
        sums = ops.reduce_sum(ops.tanh(scale * (query[..., None, :] + key[..., None, :, :])), [-1])
        scores = layer.weight("concat_score_weight") * sums
    else:
        scores = query @ transposed(key)
        scores = scores * scale if use_scale else scores
    query_mask, value_mask = layer.masks[:2]
    allowed = _all_of(_expanded(value_mask, -2), _distances(query, key, -2) >= 0 if causal or use_causal_mask else None)
    if allowed is None:
        weights = ops.softmax(scores)
    elif layer.release < (3, 16):
        weights = ops.softmax(ops.where(allowed, scores, scores + very_negative(scores)))
    else:
        weights = ops.where(allowed, ops.softmax(ops.where(allowed, scores, very_negative(scores))), 0)
    y = weights @ value
    result = layer.masked(y if query_mask is None else ops.where(as_bool(query_mask)[..., None], y, 0))
    return [result, Masked(weights)] if return_attention_scores else [result]
