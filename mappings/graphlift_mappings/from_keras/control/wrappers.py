"""Layers that apply another layer, and the layer that holds one TensorFlow node."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.keras.calls import LayerCall, Masked
from graphlift.formats.keras.config import leaves, map_nest
from graphlift.ir import Value
from graphlift.mapping import keras
from graphlift.ops.helpers import length_of, vector
from graphlift_mappings.from_keras.nn.recurrent import mask_of_sequence


@keras.op("TimeDistributed")
def time_distributed(inputs: Any, *, layer: LayerCall) -> list[Masked]:
    """All steps at once, as one larger batch."""
    if any(inner.config.get("stateful") for inner in layer.inner("layer").walk()):
        raise UnsupportedError("a stateful layer in it is not supported")
    first = next(leaves(inputs))
    batch, time = length_of(first, 0), length_of(first, 1)

    def merged(x: Value) -> Value:
        return ops.reshape(x, vector(-1, *(length_of(x, axis) for axis in range(2, x.rank))))

    def parted(y: Value) -> Value:
        rest = [length_of(y, axis) for axis in range(1, y.rank)]
        return ops.reshape(y, vector(-1 if isinstance(time, int) else batch, time, *rest))

    # A mask of single steps says nothing about what is inside one.
    inner_mask = merged(layer.mask) if layer.mask is not None and layer.mask.rank > 2 else None
    results = layer.call_inner("layer", map_nest(lambda x: Masked(merged(x), inner_mask), inputs))
    mask = mask_of_sequence(layer)
    if layer.version == 2 and results[0].mask is not None:
        mask = parted(results[0].mask)
    elif layer.version == 2 and mask is not None and mask.rank > 2:
        mask = ops.reduce_max(mask, list(range(2, mask.rank)))
    return [Masked(parted(y.value), mask) for y in results]


@keras.op("SpectralNormalization", hints=["power_iterations"])
def spectral_normalization(x: Value, *, layer: LayerCall) -> Value:
    """Training leaves the wrapped layer's kernel normalised."""
    layer.refuse_training()
    (result,) = layer.call_inner("layer", Masked(x))
    value: Value = result.value
    return value


@keras.op("TensorFlowOpLayer")
def tensorflow_node(inputs: Any, *, node_def: dict[str, Any], constants: dict[str, Any] | None = None) -> list[Value]:
    from graphlift.formats.keras.tensorflow_nodes import apply_node

    return apply_node(node_def, list(leaves(inputs)), constants or {})
