"""Pooling: over windows, over all of space, or to a given size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall
from graphlift.ir import Value
from graphlift.mapping import keras
from graphlift.ops.helpers import Op, check
from graphlift_mappings.from_keras.common import (
    as_bool,
    in_each_rank,
    is_channels_last,
    operation,
    per_axis,
    spatial_axes,
    tf_function,
)
from graphlift_mappings.from_keras.nn.convolution import tf_window


def _windows(op: Op[Value]) -> Callable[..., Value]:
    def row(
        x: Value, *, pool_size: Any, strides: Any = None, padding: str = "valid", data_format: str | None = None
    ) -> Value:
        check(padding.lower() in ("valid", "same"), f"the padding must be valid or same, not {padding!r}")
        return op(
            x,
            size=per_axis(pool_size, x.rank - 2),
            strides=per_axis(strides or pool_size, x.rank - 2),
            padding="same" if padding.lower() == "same" else (),
            channels_last=is_channels_last(data_format),
        )

    return row


def _tf_windows(op: Op[Value]) -> Callable[..., Value]:
    def row(x: Value, ksize: Any, strides: Any, padding: str, data_format: str | None = None) -> Value:
        check(not (data_format or "").startswith("NC"), f"the data format {data_format} is not supported")
        size, steps = tf_window(ksize, x.rank - 2), tf_window(strides, x.rank - 2)
        return _windows(op)(x, pool_size=size, strides=steps, padding=padding)

    return row


def _adaptive(reduce: Op[Value]) -> Callable[..., Value]:
    def row(x: Value, *, output_size: Any, data_format: str | None = None) -> Value:
        for axis, count in zip(spatial_axes(x, data_format), per_axis(output_size, x.rank - 2)):
            length = x.length(axis)
            bounds = ((i * length // count, -(-(i + 1) * length // count)) for i in range(count))
            parts = (reduce(ops.strided_slice(x, [a], [b], [axis]), [axis], keepdims=True) for a, b in bounds)
            x = ops.concat(*parts, axis=axis)
        return x

    return row


for _layer, _short, _pool, _reduce in (
    ("Max", "max", ops.max_pool, ops.reduce_max),
    ("Average", "avg", ops.average_pool, ops.reduce_mean),
):
    keras.op(*in_each_rank(_layer + "Pooling{}D"), to=_pool)(_windows(_pool))
    keras.op(*in_each_rank("Adaptive" + _layer + "Pooling{}D"))(_adaptive(_reduce))
    operation(f"{_layer}Pool", to=_pool)(_windows(_pool))
    operation(f"Adaptive{_layer}Pool")(_adaptive(_reduce))
    tf_function(f"nn.{_short}_pool", f"nn.{_short}_pool2d", f"compat.v1.nn.{_short}_pool")(_tf_windows(_pool))


@keras.op(*in_each_rank("GlobalMaxPooling{}D"), to=ops.reduce_max)
def global_max(x: Value, *, data_format: str | None = None, keepdims: bool = False) -> Value:
    return ops.reduce_max(x, spatial_axes(x, data_format), keepdims=keepdims)


@keras.op(*in_each_rank("GlobalAveragePooling{}D"), to=ops.reduce_mean)
def global_average(x: Value, *, data_format: str | None = None, keepdims: bool = False, layer: LayerCall) -> Value:
    axes = spatial_axes(x, data_format)
    if layer.mask is None or len(axes) > 1:
        return ops.reduce_mean(x, axes, keepdims=keepdims)
    counts = ops.expand_dims(as_bool(layer.mask), [2 if is_channels_last(data_format) else 1])
    total = ops.reduce_sum(ops.where(counts, x, 0), axes, keepdims=keepdims)
    return total / ops.reduce_sum(counts.astype(x.dtype), axes, keepdims=keepdims)
