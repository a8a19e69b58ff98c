"""Layers that multiply by a matrix, or look a row of one up."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall, Masked
from graphlift.ir import Value, dtypes
from graphlift.mapping import keras
from graphlift_mappings.from_keras.nn.activations import activation_of

# A saved kernel has its low-rank update merged in. How it would be quantised matters only once it is.
MERGED = ("lora_rank", "lora_alpha", "quantization_config")


@keras.op("Dense", to=ops.matmul, hints=[*MERGED, "input_dim"])
def dense(x: Value, *, units: int, activation: Any = None, use_bias: bool = True, layer: LayerCall) -> Masked:
    y = x.astype(layer.dtype) @ layer.weight("kernel", [None, units])
    return layer.masked(activation_of(activation, layer)(y + layer.weight("bias", [units]) if use_bias else y))


@keras.op("TernaryDense")
def ternary_dense(
    x: Value, *, units: int, threshold: float | None, activation: Any, use_bias: bool, layer: LayerCall
) -> Masked:
    kernel = layer.weight("kernel", [None, units], dtypes.FLOAT32)
    mean = ops.reduce_mean(abs(kernel))
    y = x @ ops.where(abs(kernel) > (mean / 2 if threshold is None else threshold), ops.sign(kernel), 0).astype(x.dtype)
    y = y * mean.astype(x.dtype) if threshold is None else y
    return layer.masked(activation_of(activation, layer)(y + layer.weight("bias", [units]) if use_bias else y))


@keras.op("EinsumDense", to=ops.einsum, hints=[*MERGED, "output_shape"])
def einsum_dense(
    x: Value, *, equation: str, activation: Any = None, bias_axes: str | None = None, layer: LayerCall
) -> Value:
    y = ops.einsum(x.astype(layer.dtype), layer.weight("kernel"), equation=equation)
    return activation_of(activation, layer)(y + layer.weight("bias") if bias_axes else y)


@keras.op("Embedding", to=ops.gather, hints=[*MERGED, "input_length"])
def embedding(x: Value, *, input_dim: int, output_dim: int, mask_zero: bool = False, layer: LayerCall) -> Masked:
    table = layer.weight("embeddings", [input_dim, output_dim])
    indices = x if x.dtype in (dtypes.INT32, dtypes.INT64) else x.astype(dtypes.INT32)
    return Masked(ops.gather(table, indices, wrap=layer.version == 3), ~ops.equal(x, 0) if mask_zero else None)


@keras.op("ReversibleEmbedding", hints=MERGED)
def reversible_embedding(
    x: Value,
    reverse: bool = False,
    *,
    input_dim: int,
    output_dim: int,
    mask_zero: bool,
    tie_weights: bool,
    reverse_dtype: str | None,
    logit_soft_cap: float | None,
    layer: LayerCall,
) -> Masked:
    if not reverse:
        return embedding(x, input_dim=input_dim, output_dim=output_dim, mask_zero=mask_zero, layer=layer)
    kernel = (
        ops.transpose(layer.weight("embeddings"), perm=(1, 0)) if tie_weights else layer.weight("reverse_embeddings")
    )
    dtype = dtypes.as_dtype(reverse_dtype or x.dtype)
    logits = x.astype(dtype) @ kernel.astype(dtype)
    return Masked(logits if logit_soft_cap is None else ops.tanh(logits / logit_soft_cap) * logit_soft_cap)


@keras.op("LayerScale", hints=["init_values"])
def layer_scale(x: Value, *, projection_dim: int, layer: LayerCall) -> Value:
    """ConvNeXt's."""
    return x * layer.weight("gamma", [projection_dim])
