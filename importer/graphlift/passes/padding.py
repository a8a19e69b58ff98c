"""Letting windows do their own padding and dilation, where a graph spells these out as separate nodes."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Array, Graph, Node, Value
from graphlift.ops.core.definition import Op
from graphlift.ops.nn.convolution import window_of
from graphlift.ops.nn.windows import Window
from graphlift.passes.rewriting import rewrite


def absorb_padding(graph: Graph) -> Graph:
    """Fold zero padding into convolutions and max pools, and a detour through the batch into a dilation."""

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        if node.op is ops.batch_to_space:
            return _dilated(*inputs)
        return _padded(node, *inputs) if node.op in (ops.conv, ops.max_pool) else None

    return rewrite(graph, visit) if any(node.op in (ops.pad, ops.batch_to_space) for node in graph.walk()) else graph


def _maker(x: Value, op: Op[Any]) -> Node | None:
    """The node that made `x`, if it is an `op` with constants for all but its data."""
    is_match = x.node and x.node.op is op and all(other.is_constant for other in x.node.operands[1:])
    return x.node if is_match else None


def _padded(node: Node, x: Value, *others: Any) -> Value | None:
    is_pool = node.op is ops.max_pool
    if not (pad := _maker(x, ops.pad)) or pad.attrs["mode"] != "constant" or not (is_pool or others[0].type.is_static):
        return None
    window = Window(**node.attrs) if is_pool else window_of(others[0], **node.attrs)
    data, widths, own = pad.operands[0], pad.operands[1].require(), window.static_pads(x)
    is_zero = not any(value.require().any() for value in pad.operands[2:])
    if not is_zero or own is None or widths.min() < 0 or widths[[0, window.channel_axis]].any():
        return None
    pairs = widths[window.axes] + own
    if is_pool and not _zeros_never_win(data, window, pairs):
        return None
    result: Value = node.op(data, *others, **{**node.attrs, "padding": pairs.tolist()})
    return result


def _zeros_never_win(x: Value, window: Window, pairs: Array) -> bool:
    """A max pool skips its padding, which is the same as zeros if each window holds an element that is not below 0."""
    is_rectified = x.node is not None and x.node.op in (ops.relu, ops.relu6)
    always_reaches = not window.ceil_mode and max(window.dilations) == 1 and 0 not in window.dims(x)[1]
    return is_rectified and always_reaches and bool((pairs.max(1) < window.size).all())


def _dilated(y: Value, block: Value, crops: Value) -> Value | None:
    """`batch_to_space(conv(space_to_batch(x)))`, which is how TensorFlow dilates, as one convolution."""
    if not (y.node and y.node.op is ops.conv and block.is_constant and crops.is_constant):
        return None
    (x, w, *bias), attrs = y.node.operands, y.node.attrs
    if not (spread := _maker(x, ops.space_to_batch)) or not (attrs["channels_last"] and w.type.is_static):
        return None
    window, (data, inner_block, widths) = window_of(w, **attrs), spread.operands
    rates = block.require().tolist()
    is_plain = set(window.strides + window.dilations) == {1} and window.padding == ((0, 0),) * len(rates)
    if (
        not is_plain
        or rates != inner_block.require().tolist()
        or (pairs := widths.require() - crops.require()).min() < 0
    ):
        return None
    result: Value = ops.conv(data, w, *bias, **{**attrs, "dilations": rates, "padding": pairs.tolist()})
    return result
