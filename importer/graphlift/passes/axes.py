"""What an op's traits and hooks say about the axes of one of its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.ir import Node, Value
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.core.definition import Op


def worked_axes(node: Node, inputs: Sequence[Any]) -> list[int] | None:
    """The axes of its first input that `node` works along, if it says so and they are known."""
    name = node.op.traits.along
    if not name or inputs[0].shape is None:
        return None
    axes, rank = node.attrs[name] if name in node.attrs else inputs[node.op.input_names.index(name)], inputs[0].rank
    if isinstance(axes, Value):
        return static_axes(axes, rank)
    if axes is None:  # each op has its own meaning for that
        return None
    return [axis % max(rank, 1) for axis in (axes if isinstance(axes, tuple) else [axes])]


def says_what_is_apart(op: Op[Any]) -> bool:
    """Where a composite does not, its body tells."""
    return bool(op.traits.pointwise or op.traits.along or op.traits.apart or op.traits.batch_axes or op.keeps_apart)


def keeps_apart(node: Node, position: int, axis: int, inputs: Sequence[Value | None]) -> bool | None:
    """Whether the slices along this axis of this input stay apart, given that the result has such an axis too.

    None means that it is not known.
    """
    op, role = node.op, node.op.role(position)
    if op.keeps_apart:
        verdict: bool | None = op.keeps_apart(position, axis, *inputs, **node.attrs)
        return verdict
    if op.traits.pointwise or role in op.traits.apart.split() or op.traits.batch_axes.get(role) == axis:
        return True
    axes = None if position else worked_axes(node, inputs)
    return None if axes is None else axis not in axes
