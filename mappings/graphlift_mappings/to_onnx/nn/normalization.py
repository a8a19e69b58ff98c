"""Normalisation. What ONNX's own node cannot express, or ONNX Runtime cannot run, is left to the op's body."""

from __future__ import annotations

import itertools
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Window


def _node(name: str, x: Value, *parameters: Value | None, since: int = 0, doubles: bool = False, **attrs: Any) -> Any:
    """A node whose inputs all have one dtype, wide enough for the parameters."""
    if not to_onnx.allows(since) or (x.dtype == dtypes.FLOAT64 and not doubles):
        return NotImplemented
    is_mixed = any(given is not None and given.dtype != x.dtype for given in parameters)
    dtype = dtypes.widened(x.dtype) if is_mixed else x.dtype
    inputs = [None if given is None else given.astype(dtype) for given in (x, *parameters)]
    return to_onnx.node(name, *inputs, since=since, like=x.type.with_dtype(dtype), **attrs).astype(x.dtype)


@to_onnx.op(ops.batch_norm, to="BatchNormalization")
def batch_norm(x: Value, *parameters: Value, epsilon: float, channels_last: bool) -> Any:
    fits = x.shape is not None and (x.rank == 2 or (x.rank > 2 and not channels_last))
    return _node("BatchNormalization", x, *parameters, epsilon=epsilon, doubles=True) if fits else NotImplemented


@to_onnx.op(ops.instance_norm, to="InstanceNormalization")
def instance_norm(x: Value, *parameters: Value, epsilon: float, channels_last: bool) -> Any:
    fits = (x.shape is None or x.rank > 2) and not channels_last
    return _node("InstanceNormalization", x, *parameters, epsilon=epsilon) if fits else NotImplemented


@to_onnx.op(ops.group_norm, to="GroupNormalization")
def group_norm(x: Value, *parameters: Value, groups: int, epsilon: float, channels_last: bool) -> Any:
    if channels_last:
        return NotImplemented
    return _node("GroupNormalization", x, *parameters, num_groups=groups, epsilon=epsilon, since=21)


def _or_ones(scale: Value | None, x: Value, axis: int) -> Value:
    return ops.fill(ops.shape(x)[axis:], 1, dtype=x.dtype) if scale is None else scale


def _broadcasts(parameter: Value | None, x: Value, axis: int) -> bool:
    """Whether `parameter` is seen to lack the shape of the normalised axes, which ONNX Runtime 1.23 needs."""
    if parameter is None or parameter.shape is None or x.shape is None:
        return False
    pairs = itertools.zip_longest(reversed(parameter.dims), reversed(x.dims[axis:]), fillvalue=1)
    return any((own == 1) != (wanted == 1) for own, wanted in pairs)


@to_onnx.op(ops.layer_norm, to="LayerNormalization")
def layer_norm(x: Value, scale: Value | None, bias: Value | None, *, axis: int, epsilon: float) -> Any:
    if to_onnx.is_for_oldest_runtime and (_broadcasts(scale, x, axis) or _broadcasts(bias, x, axis)):
        return NotImplemented
    scale = _or_ones(scale, x, axis)
    return _node("LayerNormalization", x, scale, bias, axis=axis, epsilon=epsilon, since=17, doubles=True)


@to_onnx.op(ops.rms_norm, to="RMSNormalization")
def rms_norm(x: Value, scale: Value | None, *, axis: int, epsilon: float) -> Any:
    if to_onnx.is_for_oldest_runtime and _broadcasts(scale, x, axis):
        return NotImplemented
    return _node("RMSNormalization", x, _or_ones(scale, x, axis), axis=axis, epsilon=epsilon, since=23, doubles=True)


@to_onnx.op(ops.local_response_norm, to="LRN")
def local_response_norm(x: Value, *, size: int, bias: float, alpha: float, beta: float, channels_last: bool) -> Any:
    if x.shape is None or x.rank != 4 or size % 2 == 0 or min(alpha, beta) <= 0 or x.dtype == dtypes.FLOAT64:
        return NotImplemented
    layout = Window((1, 1), channels_last=channels_last)
    return layout.from_first(_node("LRN", layout.first(x), size=size, bias=bias, alpha=alpha * size, beta=beta))


@to_onnx.op(ops.lp_normalize, to="LpNormalization")
def lp_normalize(x: Value, *, axis: int, p: int) -> Any:
    return _node("LpNormalization", x, axis=axis, p=p, doubles=True)
