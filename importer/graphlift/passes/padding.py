"""Letting windows do their own padding and dilation, where a graph spells these out as separate nodes."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Array, Graph, Value
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.nn.convolution import window_of
from graphlift.ops.nn.windows import Window
from graphlift.passes.linear_forms import constant_difference
from graphlift.passes.matching import ANYTHING, OMITTED, Pattern, Rules, known, made_by, named


def _convolved(x: Pattern) -> Pattern:
    return made_by(ops.conv, x, ANYTHING.where(lambda w: w.type.is_static), channels_last=True).named("conv")


_SPREAD = made_by(ops.space_to_batch, named("x"), known("block"), named("widths"))
_DILATED_IMAGES = _convolved(_SPREAD)
_DILATED_SEQUENCES = made_by(
    ops.squeeze, _convolved(made_by(ops.expand_dims, _SPREAD, known("added"))), known("removed")
)


_ZERO = OMITTED | known("zero").where(lambda value: not value.require().any())
_PADDED = made_by(ops.pad, named("x"), known("widths"), _ZERO, mode="constant").named("padded")
_rules = Rules()


def absorb_padding(graph: Graph) -> Graph:
    """Fold zero padding into convolutions and max pools, and a detour through the batch into a dilation."""
    return _rules.apply(graph)


@_rules.rule(made_by((ops.conv, ops.max_pool), _PADDED).named("y"))
def _padded(y: Value, padded: Value, x: Value, widths: Value) -> Value | None:
    assert y.node
    (_, *others), attrs, is_pool = y.node.inputs, y.node.attrs, y.node.op is ops.max_pool
    if not (is_pool or y.node.operands[1].type.is_static):
        return None
    window = Window(**attrs) if is_pool else window_of(y.node.operands[1], **attrs)
    added, own = widths.require(), window.static_pads(padded)
    if own is None or added.min() < 0 or added[[0, window.channel_axis]].any():
        return None
    pairs = added[window.axes] + own
    if is_pool and not _zeros_never_win(x, window, pairs):
        return None
    result: Value = y.node.op(x, *others, **{**attrs, "padding": pairs.tolist()})
    return result


def _zeros_never_win(x: Value, window: Window, pairs: Array) -> bool:
    """A max pool skips its padding, which is the same as zeros if each window holds an element that is not below 0."""
    is_rectified = x.node is not None and x.node.op in (ops.relu, ops.relu6)
    always_reaches = not window.ceil_mode and max(window.dilations) == 1 and 0 not in window.dims(x)[1]
    return is_rectified and always_reaches and bool((pairs.max(1) < window.size).all())


@_rules.rule(made_by(ops.batch_to_space, _DILATED_IMAGES | _DILATED_SEQUENCES, known("block"), named("crops")))
def _dilated(
    x: Value, block: Value, widths: Value, conv: Value, crops: Value, added: Value | None, removed: Value | None
) -> Value | None:
    """`batch_to_space(conv(space_to_batch(x)))`, which is how TensorFlow dilates, as one convolution.

    It convolves a sequence as an image of one row, so an axis may be `added` and `removed` between these.
    """
    assert conv.node
    window, rates = window_of(conv.node.operands[1], **conv.node.attrs), block.require().tolist()
    is_plain = set(window.strides + window.dilations) == {1} and window.padding == ((0, 0),) * window.rank
    # With open sizes both are computed, but they differ by a constant: the padding that the user asked for.
    pairs, row_axes = constant_difference(widths, crops), _listed(added, window)
    if not is_plain or pairs is None or pairs.min() < 0 or row_axes != _listed(removed, window):
        return None
    are_single = all(axis in window.axes and window.size[axis - 1] == 1 for axis in row_axes)
    if not are_single or len(rates) + len(row_axes) != window.rank:
        return None
    padding = pairs.tolist()
    for axis in row_axes:
        x = ops.expand_dims(x, [axis])
        rates.insert(axis - 1, 1)
        padding.insert(axis - 1, (0, 0))
    result: Value = ops.conv(x, *conv.node.inputs[1:], **{**conv.node.attrs, "dilations": rates, "padding": padding})
    return ops.squeeze(result, row_axes) if row_axes else result


def _listed(axes: Value | None, window: Window) -> list[int]:
    return [] if axes is None else sorted(static_axes(axes, window.rank + 2) or ())
