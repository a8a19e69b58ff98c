"""Convolutions whose filters have a size that is known only when they run."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import Window


def has_open_size(w: Value, channels_last: bool) -> bool:
    return not all(isinstance(taps, int) for taps in (w.dims[:-2] if channels_last else w.dims[2:]))


def motion_of(w: Value, *, groups: int, **attrs: Any) -> Window:
    """The window of such a convolution, for all but its size."""
    return Window([1] * (w.rank - 2), **attrs)


@to_any.op(ops.conv)
def conv(x: Value, w: Value, bias: Value | None, **attrs: Any) -> Any:
    """The padding is made by an op of its own, and the target is left with a convolution that has none."""
    if not has_open_size(w, attrs["channels_last"]) or not attrs["padding"]:
        return NotImplemented
    window, pairs = motion_of(w, **attrs), attrs["padding"]
    if isinstance(pairs, str):
        taps = ops.shape(w)[:-2] if window.channels_last else ops.shape(w)[2:]
        lengths = ops.gather(ops.shape(x), list(window.axes))
        total = ops.maximum((taps - 1) * window.dilations - (lengths - 1) % window.strides, 0)
        smaller = total // 2
        pairs = zip(smaller, total - smaller) if pairs == "same" else zip(total - smaller, smaller)
    return ops.conv(window.padded(x, pairs), w, bias, **attrs | {"padding": ()})
