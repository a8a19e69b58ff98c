"""Pooling. What ONNX Runtime cannot pool is left to the ops' bodies."""

from __future__ import annotations

import math
from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Window, lowest, vector, with_rank
from graphlift_mappings.to_onnx.nn.activations import is_single
from graphlift_mappings.to_onnx.nn.convolution import padded_attributes

_UNPADDED = {"padding": (), "ceil_mode": False}


def _pool(name: str, x: Value, window: Window, since: int = 0, indices: bool = False, **attrs: Any) -> Any:
    written = padded_attributes(x, window)
    if window.ceil_mode and _drops_a_window(x, window):
        since = max(since, 22)
    if written is None or window.rank > 3 or not to_onnx.allows(since):
        return NotImplemented
    if any(width >= taps for width, taps in zip(written["pads"] or (), window.size * 2)):
        return NotImplemented
    first = window.first(with_rank(x, window.rank + 2))
    dims = (first.dims[0], first.dims[1], *window.counts(window.dims(x)[1]))
    types = [Type(x.dtype, dims), Type(dtypes.INT64, dims)][: 1 + indices]
    ceil_mode = 1 if window.ceil_mode and not isinstance(window.padding, str) else None
    y = to_onnx.nodes(name, first, like=types, since=since, ceil_mode=ceil_mode, **written, **attrs)[-1]
    return window.from_first(y)


def _drops_a_window(x: Value, window: Window) -> bool:
    """Whether a window would start beyond the data. Before opset 22, ONNX's shape inference counts it."""
    return any(
        isinstance(n, int) and window.count(axis, n) != 1 - (span - n - sum(window.pads(axis, n))) // stride
        for axis, (n, span, stride) in enumerate(zip(window.dims(x)[1], window.spans, window.strides))
    )


@to_onnx.op(ops.max_pool, to="MaxPool")
def max_pool(x: Value, **geometry: Any) -> Any:
    if dtypes.kind(x.dtype) != "f" and x.dtype.itemsize == 8:  # no float holds all its values
        return NotImplemented
    if padded_attributes(x, window := Window(**geometry)) is None:
        return ops.max_pool(window.with_padding(x, lowest(x.dtype)), **geometry | _UNPADDED)
    return _pool("MaxPool", x, window)


@to_onnx.op(ops.argmax_pool, to="MaxPool")
def argmax_pool(x: Value, **geometry: Any) -> Any:
    window = Window(**geometry)
    # ONNX Runtime finds no position in a window that holds only the dtype's lowest value, which integers often do.
    found = _pool("MaxPool", x, window, indices=True) if dtypes.kind(x.dtype) == "f" else NotImplemented
    return found if found is NotImplemented else found % math.prod(window.lengths(x))


@to_onnx.op(ops.average_pool, to="AveragePool")
def average_pool(x: Value, *, count_padding: bool, **geometry: Any) -> Any:
    window = Window(**geometry)
    since = 19 if max(window.dilations) > 1 else 0
    if count_padding and window.ceil_mode and to_onnx.is_for_oldest_runtime:  # it counts what lies past the padding too
        return NotImplemented
    if padded_attributes(x, window) is None:
        ones = ops.fill(vector(*window.arrange(1, window.lengths(x), 1)), 1, dtype=x.dtype)
        means, shares = (ops.average_pool(window.with_padding(y), **geometry | _UNPADDED) for y in (x, ones))
        return means if count_padding else means / shares
    attrs = {"count_include_pad": 1 if count_padding else None}
    return _pool("AveragePool", x, window, since, False, **attrs) if is_single(x) else NotImplemented


@to_onnx.op(ops.lp_pool, to="LpPool")
def lp_pool(x: Value, *, p: float, **geometry: Any) -> Any:
    window = Window(**geometry)
    since = 18 if max(window.dilations) > 1 or window.ceil_mode else 0
    return _pool("LpPool", x, window, since, p=p) if is_single(x) and p % 1 == 0 else NotImplemented
