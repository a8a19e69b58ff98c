"""Pooling, and MediaPipe's pair of ops that undo it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.mapping import tflite
from graphlift.ops.helpers import Op, Values, Window, check, length_of, positions, vector, with_rank
from graphlift_mappings.from_tflite.nn.activations import activated
from graphlift_mappings.from_tflite.nn.convolution import padding_of, raw_options


def geometry(padding: str, stride_w: int, stride_h: int, filter_width: int, filter_height: int) -> dict[str, Any]:
    window = {"size": (filter_height, filter_width), "strides": (stride_h, stride_w), "padding": padding_of(padding)}
    return {**window, "channels_last": True}


def _pooling(name: str, function: Callable[..., Value], to: Op[Value] | None = None) -> None:
    @tflite.op(name, to=to)
    def row(
        x: Value,
        *,
        padding: str,
        stride_w: int,
        stride_h: int,
        filter_width: int,
        filter_height: int,
        fused_activation_function: str,
    ) -> Value:
        y = function(x, **geometry(padding, stride_w, stride_h, filter_width, filter_height))
        return activated(y, fused_activation_function)


_pooling("MAX_POOL_2D", ops.max_pool, to=ops.max_pool)
_pooling("AVERAGE_POOL_2D", ops.average_pool, to=ops.average_pool)
_pooling("L2_POOL_2D", lambda x, **window: ops.sqrt(ops.average_pool(x * x, **window)))


@tflite.custom("MaxPoolingWithArgmax2D")
def max_pool_with_argmax(x: Value, *, custom_options: bytes) -> Values:
    """The second result has each maximum's place in its window, as a float with 0.1 added."""
    *shape, activation = raw_options(custom_options, 5)
    check(activation in range(4), f"there is no fused activation {activation}")
    x, attrs = with_rank(x, 4), geometry(*shape)
    found, window = ops.argmax_pool(x, **attrs), Window(**attrs)
    top, left = (positions(found, i + 1) * window.strides[i] - window.pads(i, length_of(x, i + 1))[0] for i in (0, 1))
    width = length_of(x, 2)
    places = (found // width - top) * window.size[1] + found % width - left
    y = activated(ops.max_pool(x, **attrs), ("NONE", "RELU", "RELU_N1_TO_1", "RELU6")[activation])
    return y, places.astype(x.dtype) + 0.1


@tflite.custom("MaxUnpooling2D")
def max_unpool(x: Value, places: Value, *, custom_options: bytes) -> Value:
    """Zeros, as many times larger as a window is, with each element at its place in its window."""
    window = Window(**geometry(*raw_options(custom_options, 4))).checked()
    check(window.size == window.strides, f"the window {window.size} and the strides {window.strides} must be the same")
    x, (height, width) = with_rank(x, 4), window.size
    batch, rows, columns, channels = (length_of(x, axis) for axis in range(4))
    taps = ops.reshape(ops.arange(0, height * width, 1), [height, 1, width, 1])
    spread = ops.where(ops.equal(ops.expand_dims(places.astype(INT64), [2, 4]), taps), ops.expand_dims(x, [2, 4]), 0)
    return ops.reshape(spread, vector(batch, rows * height, columns * width, channels))
