"""Attention and rotary position embedding. Their bodies are written, unless opset 23 or later is asked for."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import vector


def _has_node(x: Value) -> bool:
    """ONNX Runtime 1.23 loads these nodes, but gets masks and grouped heads wrong."""
    return to_onnx.allows(23) and not to_onnx.is_for_oldest_runtime and x.dtype != dtypes.FLOAT64


@to_onnx.op(ops.attention, to="Attention")
def attention(
    query: Value, key: Value, value: Value, bias: Value | None, *, scale: float | None, softcap: float, causal: bool
) -> Any:
    if not _has_node(query) or scale == 0:
        return NotImplemented
    if bias is not None:  # ONNX Runtime does not broadcast a mask along its last two axes
        bias = ops.broadcast(bias, vector(ops.shape(query)[2], ops.shape(key)[2]), both_ways=True)
    options: dict[str, Any] = {"scale": scale, "softcap": softcap or None, "is_causal": int(causal) or None}
    return to_onnx.node("Attention", query, key, value, bias, since=23, **options)


@to_onnx.op(ops.rotary_embedding, to="RotaryEmbedding")
def rotary_embedding(x: Value, cos: Value, sin: Value, *, interleaved: bool) -> Any:
    pairs = cos.dims[2]
    if not (_has_node(x) and isinstance(pairs, int) and pairs):
        return NotImplemented
    cos, sin = (ops.broadcast(angles, vector(ops.shape(x)[0], ops.shape(x)[2], pairs)) for angles in (cos, sin))
    return to_onnx.node(
        "RotaryEmbedding", x, cos, sin, since=23, interleaved=int(interleaved), rotary_embedding_dim=2 * pairs
    )
