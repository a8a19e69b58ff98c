"""Pooling and its gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import (
    Ints,
    Op,
    Values,
    Window,
    check,
    flat,
    from_maxima,
    length_of,
    spread_means,
    to_maxima,
    vector,
)
from graphlift_mappings.from_tensorflow.nn.convolution import motion, spatial, spatial_lengths
from graphlift_mappings.from_tensorflow.nn.fed_windows import FedWindow


def _geometry(
    ksize: Ints, strides: Ints, padding: str, data_format: str = "NHWC", explicit_paddings: Ints = ()
) -> dict[str, Any]:
    if data_format == "NCHW_VECT_C":
        raise UnsupportedError("the layout NCHW_VECT_C is not supported")
    attrs = motion(strides, padding, data_format, (), explicit_paddings)
    return {"size": spatial("ksize", ksize, attrs["channels_last"]), **attrs}


def _pooling(*names: str, to: Op[Value] | None = None) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Declare rows whose function gets the window's attributes in graphlift's terms."""

    def declare(function: Callable[..., Value]) -> Callable[..., Value]:
        @tensorflow.op(*names, to=to)
        def row(
            *inputs: Value, ksize: Ints, strides: Ints, padding: str, data_format: str, explicit_paddings: Ints = ()
        ) -> Any:
            return function(*inputs, **_geometry(ksize, strides, padding, data_format, explicit_paddings))

        return row

    return declare


def _with_window_as_inputs(
    name: str, twin: Callable[..., Value], with_fed_window: Callable[..., Value], to: Op[Value] | None = None
) -> None:
    """Declare the variant of an op that takes ksize and strides as its last inputs."""

    @tensorflow.op(name, to=to)
    def row(*inputs: Value, padding: str, data_format: str) -> Any:
        *tensors, ksize, strides = inputs
        if ksize.static is None or strides.static is None:
            return with_fed_window(FedWindow(ksize, strides, padding, data_format), *tensors)
        known = {"ksize": tuple(ksize.static.tolist()), "strides": tuple(strides.static.tolist())}
        return twin(*tensors, padding=padding, data_format=data_format, **known)


@tensorflow.op("MaxPool", "MaxPool3D", to=ops.max_pool)
def max_pool(
    x: Value, *, ksize: Ints, strides: Ints, padding: str, data_format: str, explicit_paddings: Ints = ()
) -> Value:
    if data_format == "NHWC" and ksize[-1:] != (1,):  # over groups of channels, in place of space
        check(ksize == strides == (1, 1, 1, ksize[-1]), "pooling over channels takes ksize and strides [1, 1, 1, n]")
        check(ksize[-1] > 0 and not any(explicit_paddings), "pooling over channels takes a window, and no padding")
        return ops.reduce_max(ops.reshape(x, vector(ops.shape(x)[:3], length_of(x, 3) // ksize[-1], ksize[-1])), [4])
    return ops.max_pool(x, **_geometry(ksize, strides, padding, data_format, explicit_paddings))


_pooling("AvgPool", "AvgPool3D", to=ops.average_pool)(ops.average_pool)


@_pooling("MaxPoolGrad", "MaxPool3DGrad")
def max_pool_gradient(x: Value, _y: Value, g: Value, **geometry: Any) -> Value:
    return to_maxima(g, x, Window(**geometry).checked())


@_pooling("MaxPoolGradGrad", "MaxPool3DGradGrad")
def max_pool_second_gradient(x: Value, _y: Value, g: Value, **geometry: Any) -> Value:
    return from_maxima(g, x, Window(**geometry).checked())


_with_window_as_inputs("MaxPoolV2", max_pool, FedWindow.maxima, to=ops.max_pool)
_with_window_as_inputs("MaxPoolGradV2", max_pool_gradient, FedWindow.to_maxima)
_with_window_as_inputs("MaxPoolGradGradV2", max_pool_second_gradient, FedWindow.from_maxima)


@_pooling("AvgPoolGrad", "AvgPool3DGrad")
def average_pool_gradient(sizes: Value, g: Value, **geometry: Any) -> Value:
    window = Window(**geometry).checked()
    lengths = spatial_lengths(sizes, window.rank, window.channels_last)
    return spread_means(g.astype(dtypes.widened(g.dtype)), lengths, window).astype(g.dtype)


def _image_starts(x: Value) -> Value:
    """Where each image starts in the flattened batch."""
    return ops.arange(0, length_of(x, 0), 1)[:, None, None, None] * math.prod(length_of(x, axis) for axis in (1, 2, 3))


@tensorflow.op("MaxPoolWithArgmax", to=ops.argmax_pool)
def max_pool_with_argmax(
    x: Value, *, ksize: Ints, strides: Ints, padding: str, include_batch_in_index: bool, Targmax: DType
) -> Values:
    geometry, channels = _geometry(ksize, strides, padding), length_of(x, 3)
    positions = ops.argmax_pool(x, **geometry) * channels + ops.arange(0, channels, 1)
    positions = positions + _image_starts(x) if include_batch_in_index else positions
    return ops.max_pool(x, **geometry), positions.astype(Targmax)


def _flat_positions(x: Value, argmax: Value, include_batch_in_index: bool) -> Value:
    positions = argmax.astype(dtypes.INT64)
    return positions if include_batch_in_index else positions + _image_starts(x)


# The positions already say where each maximum is, so the window's attributes are not needed.
@tensorflow.op("MaxPoolGradWithArgmax", hints=["ksize", "strides", "padding"])
def to_argmax(x: Value, g: Value, argmax: Value, *, include_batch_in_index: bool) -> Value:
    zeros = ops.fill(ops.shape(flat(x)), 0, dtype=g.dtype)
    positions = flat(_flat_positions(x, argmax, include_batch_in_index))
    return ops.reshape(ops.scatter_elements(zeros, positions, flat(g), reduction="add", wrap=False), ops.shape(x))


@tensorflow.op("MaxPoolGradGradWithArgmax", hints=["ksize", "strides", "padding"])
def from_argmax(x: Value, g: Value, argmax: Value, *, include_batch_in_index: bool) -> Value:
    return ops.gather(flat(g), _flat_positions(x, argmax, include_batch_in_index), wrap=False)
