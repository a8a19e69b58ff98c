"""Layers that merge tensors. They keep a step that all their masks keep or, from Keras 3.4, one that any does."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall, Masked
from graphlift.ir import Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.mapping import keras
from graphlift.ops.helpers import Op, check, length_of, move_axis, vector
from graphlift_mappings.from_keras.common import EPSILON, as_bool, as_tensor, listed, per_axis, promoted
from graphlift_mappings.from_keras.nn.normalization import l2_normalize

_ANY_MASK = (3, 4)


def _aligned(inputs: Any) -> list[Value]:
    """In one dtype. A tensor of a lower rank gains axes after its batch."""
    values = promoted(*listed(inputs))
    if len({x.shape and x.rank for x in values}) == 1:
        return values
    rank = max(x.rank for x in values)
    return [ops.expand_dims(x, list(range(1, 1 + rank - x.rank))) if 0 < x.rank < rank else x for x in values]


def _with_mask(y: Value, layer: LayerCall) -> Masked:
    masks = [as_bool(mask) for mask in layer.masks if mask is not None]
    if not masks or (layer.release >= _ANY_MASK and len(masks) < len(layer.masks)):
        return Masked(y)
    return Masked(y, reduce(ops.bitwise_and if layer.release < _ANY_MASK else ops.bitwise_or, masks))


@keras.op("Add", to=ops.add)
def add(inputs: Any, *, layer: LayerCall) -> Masked:
    return _with_mask(reduce(ops.add, _aligned(inputs)), layer)


@keras.op("Subtract", to=ops.subtract)
def subtract(inputs: Any, *, layer: LayerCall) -> Masked:
    return _with_mask(ops.subtract(*_aligned(inputs)), layer)


@keras.op("Average")
def average(inputs: Any, *, layer: LayerCall) -> Masked:
    return _with_mask(reduce(ops.add, values := _aligned(inputs)) / len(values), layer)


def _skipping_masked(op: Op[Value]) -> Callable[..., Masked]:
    """Keras 3 leaves masked steps out of products and extremes."""

    def row(inputs: Any, *, layer: LayerCall) -> Masked:
        values = _aligned(inputs)
        if layer.release < _ANY_MASK or all(mask is None for mask in layer.masks):
            return _with_mask(reduce(op, values), layer)
        masks = [ops.constant(True) if mask is None else as_bool(mask)[..., None] for mask in layer.masks]
        y, counts = values[0], masks[0]
        for x, mask in zip(values[1:], masks[1:]):
            y, counts = ops.where(mask, ops.where(counts, op(y, x), x), y), counts | mask
        return _with_mask(ops.where(counts, y, 0) if op is ops.multiply else y, layer)

    return row


for _name, _op in {"Multiply": ops.multiply, "Maximum": ops.maximum, "Minimum": ops.minimum}.items():
    keras.op(_name, to=_op)(_skipping_masked(_op))


@keras.op("Concatenate", to=ops.concat)
def concatenate(inputs: Any, *, axis: int = -1, layer: LayerCall) -> Masked:
    values = listed(inputs)
    values = values if all(as_tensor(x).dtype == dtypes.STRING for x in values) else promoted(*values)
    y = ops.concat(*values, axis=axis)
    if all(mask is None for mask in layer.masks):
        return Masked(y)
    merge = ops.bitwise_and if layer.release < _ANY_MASK else ops.bitwise_or
    masks = [_mask_of_steps(x, mask, merge) for x, mask in zip(values, layer.masks)]
    axis = normal_axis(axis, y.rank)
    return Masked(y, reduce(merge, masks) if axis == y.rank - 1 else ops.concat(*masks, axis=axis))


def _mask_of_steps(x: Value, mask: Value | None, merge: Op[Value]) -> Value:
    """A mask for all but the last axis of `x`."""
    if mask is None:
        return ops.fill(ops.shape(x)[:-1], True, dtype=dtypes.BOOL)
    return (
        as_bool(mask)
        if mask.rank < x.rank
        else (ops.reduce_min if merge is ops.bitwise_and else ops.reduce_max)(as_bool(mask), [-1])
    )


@keras.op("Dot")
def dot(inputs: list[Value], *, axes: Any, normalize: bool = False, layer: LayerCall) -> Value:
    check(len(inputs) == 2, f"it takes 2 inputs, not {len(inputs)}")
    summed = [normal_axis(axis, x.rank) for axis, x in zip(per_axis(axes, 2), inputs)]
    check(0 not in summed, "it cannot sum over the batch")
    if normalize:
        least = 1e-12 if layer.version == 2 else EPSILON**2
        inputs = [l2_normalize(x, axis, least) for x, axis in zip(inputs, summed)]
    a, b = move_axis(inputs[0], summed[0], inputs[0].rank - 1), move_axis(inputs[1], summed[1], 1)
    if a.rank == b.rank == 3:
        return a @ b
    batch, size = length_of(a, 0), length_of(a, -1)
    kept = [*(length_of(a, axis) for axis in range(1, a.rank - 1)), *(length_of(b, axis) for axis in range(2, b.rank))]
    y = ops.reshape(a, vector(batch, -1, size)) @ ops.reshape(b, vector(batch, size, -1))
    return ops.reshape(y, vector(batch, *(kept or [1])))


@keras.op("CustomScaleLayer")
def scaled_residual(inputs: list[Value], *, scale: float) -> Value:
    """InceptionResNetV2's."""
    return inputs[0] + inputs[1] * scale
