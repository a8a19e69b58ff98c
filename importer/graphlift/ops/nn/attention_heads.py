"""Multi-head attention and rotary position embedding, on tensors of [batch, heads, length, width]."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphlift.ir import Array, Dims, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT
from graphlift.ir.types import broadcast_shapes, merge_dims, merge_shapes
from graphlift.ops.array.creation import arange
from graphlift.ops.array.shapes import concat, reshape, shape, stack, transpose, vector
from graphlift.ops.core.definition import check, composite, constant
from graphlift.ops.math.elementwise import equal, rsqrt, tanh, where
from graphlift.ops.math.reductions import reduce_max
from graphlift.ops.nn.activations import softmax


def split_heads(x: Value, heads: int) -> Value:
    """[batch, length, heads * width] as [batch, heads, length, width]."""
    check(heads > 0, f"the number of heads must be positive, not {heads}")
    batch, length, hidden = (shape(x)[axis] for axis in range(3))
    return transpose(reshape(x, vector(batch, length, heads, hidden // heads)), perm=(0, 2, 1, 3))


def merge_heads(x: Value) -> Value:
    """The inverse of `split_heads`."""
    batch, heads, length, width = (shape(x)[axis] for axis in range(4))
    return reshape(transpose(x, perm=(0, 2, 1, 3)), vector(batch, length, heads * width))


def query_positions(x: Value) -> Value:
    """0, 1, … along the length of `x`."""
    return arange(0, shape(x)[2], 1)


def masked(bias: Value | None, allowed: Value, like: Value) -> Value:
    """`bias` where attention is `allowed`, and minus infinity elsewhere, in the dtype of `like`."""
    return where(allowed, constant(0, like.dtype) if bias is None else bias, -np.inf)


def _grouped_product(a: Value, b: Value) -> Value:
    """`a @ b`, where each head of `b` is shared by several consecutive heads of `a`."""
    batch, heads, length, width = (shape(a)[axis] for axis in range(4))
    if isinstance(count := a.dims[1], int) and count == b.dims[1]:
        return a @ b
    shared = shape(b)[1]
    product = reshape(a, vector(batch, shared, heads // shared * length, width)) @ b
    return reshape(product, vector(batch, heads, length, shape(b)[3]))


class Stages(NamedTuple):
    """The [batch, heads, queries, keys] tensors on the way to attention's result."""

    product: Value
    capped: Value
    biased: Value
    weights: Value


def stages(query: Value, key: Value, bias: Value | None, scale: float | None, softcap: float, causal: bool) -> Stages:
    factor = rsqrt(shape(query)[3].astype(query.dtype)) if scale is None else scale
    product = _grouped_product(query * factor, transpose(key, perm=(0, 1, 3, 2)))
    capped = softcap * tanh(product / softcap) if softcap else product
    if causal:
        bias = masked(bias, query_positions(key) <= query_positions(query)[:, None], query)
    if bias is None:
        return Stages(product, capped, capped, softmax(capped))
    biased = capped + bias
    is_blind = equal(reduce_max(biased, [-1], keepdims=True), -np.inf)
    return Stages(product, capped, biased, where(is_blind, 0, softmax(where(is_blind, 0, biased))))


@composite(same="query key value bias", kinds=FLOAT)
def attention(
    query: Value,
    key: Value,
    value: Value,
    bias: Value | None = None,
    *,
    scale: float | None = None,
    softcap: float = 0.0,
    causal: bool = False,
) -> Value:
    """`softmax(scale * query @ key.T + bias) @ value` for each head; zeros for a query that may see no key.

    Runs of query heads may share a key and value head. With `causal`, query i sees keys 0 to i.
    """
    return _grouped_product(stages(query, key, bias, scale, softcap, causal).weights, value)


def _four_dims(x: Value, role: str) -> Dims:
    return merge_shapes(x.shape, (None,) * 4, f"the actual and expected shapes of the {role}") or ()


@attention.rule
def _(query: Value, key: Value, value: Value, bias: Value | None, **_: object) -> Type:
    q, k, v = _four_dims(query, "query"), _four_dims(key, "key"), _four_dims(value, "value")
    batch, shared, keys = merge_shapes(k[:3], v[:3], "the leading dimensions of key and value") or ()
    batch = merge_dims(q[0], batch, "the batch sizes")
    merge_dims(q[3], k[3], "the widths of query and key")
    if isinstance(q[1], int) and isinstance(shared, int):
        check(shared and q[1] % shared == 0, f"{q[1]} query heads cannot share {shared} key heads")
    if bias is not None:
        scores = (batch, q[1], q[2], keys)
        merge_shapes(broadcast_shapes(scores, bias.shape), scores, "the shapes of the bias and the scores")
    return query.type.with_shape((batch, q[1], q[2], v[3]))


@attention.kernel
def _(
    query: Array, key: Array, value: Array, bias: Array | None, *, scale: float | None, softcap: float, causal: bool
) -> Array:
    (batch, heads, length, width), (_, shared, keys, _) = query.shape, key.shape
    grouped = (batch, shared, heads // shared * length)
    query = query * (width**-0.5 if scale is None else scale)
    scores = (query.reshape(*grouped, width) @ key.swapaxes(2, 3)).reshape(batch, heads, length, keys)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    if bias is not None:
        scores += bias
    if causal:
        np.copyto(scores, -np.inf, where=~np.tri(length, keys, dtype=bool))
    scores -= scores.max(-1, keepdims=True, initial=dtypes.bounds(scores.dtype)[0])
    np.exp(scores, out=scores)
    result: Array = (scores.reshape(*grouped, keys) @ value).reshape(batch, heads, length, value.shape[3])
    result /= np.maximum(scores.sum(-1, keepdims=True), 1)  # only a query that sees no key sums to less
    return result


@composite(same="x cos sin", kinds=FLOAT)
def rotary_embedding(x: Value, cos: Value, sin: Value, *, interleaved: bool = False) -> Value:
    """`x` with pairs of its features rotated. `cos` and `sin` are [batch or 1, length, pairs].

    Pair i is features i and i + pairs or, if `interleaved`, 2i and 2i + 1. Later features stay as they are.
    """
    pairs, cos, sin = shape(cos)[2], cos[:, None], sin[:, None]
    turned, rest = x[..., : 2 * pairs], x[..., 2 * pairs :]
    a, b = (turned[..., ::2], turned[..., 1::2]) if interleaved else (turned[..., :pairs], turned[..., pairs:])
    parts = [a * cos - b * sin, a * sin + b * cos]
    if interleaved:
        parts = [reshape(stack(*parts, axis=-1), shape(turned))]
    return concat(*parts, rest, axis=-1)


@rotary_embedding.rule
def _(x: Value, cos: Value, sin: Value, *, interleaved: bool) -> Type:
    batch, _, length, width = dims = _four_dims(x, "input")
    angles = merge_shapes(cos.shape, sin.shape, "the shapes of cos and sin")
    rows, _, pairs = merge_shapes(angles, (None, length, None), "the actual and expected shapes of cos and sin") or ()
    merge_dims(None if rows == 1 else rows, batch, "the batch sizes")
    if isinstance(pairs, int) and isinstance(width, int):
        check(2 * pairs <= width, f"{pairs} pairs need {2 * pairs} features, but there are {width}")
    return x.type.with_shape(dims)
