"""Axes of length 1 that were added to a tensor.

JAX adds them freely, and its attention carries one through every step. The rows look through them and add them again
to their results, so that most meet the op that removes them, and are never built.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.helpers import check, static_axes


def added_axes(x: Value) -> list[int]:
    is_expanded = x.node is not None and x.node.op is ops.expand_dims and x.shape is not None
    return sorted(static_axes(x.node.operands[1], x.rank) or ()) if x.node and is_expanded else []


def _core(x: Value) -> tuple[Value, list[int]]:
    """`x` before its axes were added, and where each axis of that is now."""
    added = added_axes(x)
    return x.node.operands[0] if x.node and added else x, [axis for axis in range(x.rank) if axis not in added]


def renumbered(axes: Sequence[int], gone: Collection[int]) -> list[int]:
    """The `axes` that are left, as they are counted without those that are `gone`."""
    return [axis - sum(other < axis for other in gone) for axis in axes if axis not in gone]


def with_axes(x: Value, axes: Collection[int]) -> Value:
    """`x` with new `axes`, as the result counts them."""
    if not axes:
        return x
    others = [axis for axis in range(x.rank + len(axes)) if axis not in axes]
    return ops.expand_dims(_core(x)[0], sorted([*axes, *(others[axis] for axis in added_axes(x))]))


def without_axes(x: Value, axes: Collection[int]) -> Value:
    if not axes:
        return x
    core, places = _core(x)
    own = [places.index(axis) for axis in axes if axis in places]
    return with_axes(ops.squeeze(core, own) if own else core, renumbered(added_axes(x), axes))


def permuted(x: Value, perm: Sequence[int]) -> Value:
    check(sorted(perm) == list(range(x.rank)), f"{list(perm)} does not permute the axes of {x.type}")
    added = added_axes(x)
    core, order = _core(x)[0], renumbered(perm, added)
    if (earlier := core.node) and earlier.op is ops.transpose and order != sorted(order):
        core, order = earlier.operands[0], [earlier.attrs["perm"][axis] for axis in order]
    y = core if order == sorted(order) else ops.transpose(core, perm=order)
    return with_axes(y, [place for place, axis in enumerate(perm) if axis in added])
