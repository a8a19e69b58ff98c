"""Moving a transpose from a node's inputs to its results, as its op's traits and hooks allow.

The node's data is taken as it was before a transpose by `perm`: what the node calls axis `a` is its axis `perm[a]`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Node, Value
from graphlift.ir.tracing import as_values
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.nn.windows import Ints, to_layout
from graphlift.passes.axes import worked_axes
from graphlift.passes.simplifying import transposed


def data_positions(node: Node) -> list[int]:
    """The inputs that must all be transposed alike. A single number broadcasts in any layout."""
    if node.op.traits.pointwise:
        return [i for i, x in enumerate(node.inputs) if x is not None and x.type.size != 1]
    return [i for i in range(len(node.inputs)) if node.op.role(i) == node.op.role(0)]


def data_rank(node: Node) -> int:
    return (node.outputs[0] if node.op.traits.pointwise else node.operands[0]).rank


def can_permute(node: Node) -> bool:
    """Whether a transpose can be moved past `node`."""
    if node.is_random or not node.operands or any(x.shape is None for x in (*node.operands, *node.outputs)):
        return False
    if node.op is ops.expand_dims:
        return node.operands[1].static is not None
    is_free = node.op is ops.shape or node.op.traits.by_channel
    return is_free or _changes(node, tuple(range(data_rank(node))), node.inputs) is not None


def permuted(node: Node, perm: Ints, inputs: list[Any]) -> list[Value]:
    """The results of `node`, as it would give them, from `inputs` whose data is not transposed yet."""
    op, x = node.op, inputs[0]
    if op is ops.shape:
        return [ops.gather(op(x, **node.attrs), perm)]
    if op is ops.expand_dims:
        return [_expansion(perm, *inputs)]
    if op.traits.by_channel and perm != to_layout(len(perm), node.attrs["channels_last"]):
        return as_values(op(transposed(x, perm), *inputs[1:], **node.attrs))  # the transpose did not move its channels
    changes = (
        {"channels_last": not node.attrs["channels_last"]} if op.traits.by_channel else _changes(node, perm, inputs)
    )
    assert changes is not None
    results = op(
        *(changes.get(op.role(position), old) for position, old in enumerate(inputs)),
        **{name: changes.get(name, old) for name, old in node.attrs.items()},
    )
    kept = _without(perm, np.ravel(changes.get(op.traits.along, [])).tolist())
    return [transposed(y, perm if y.rank == len(perm) else kept) for y in as_values(results)]


def _changes(node: Node, perm: Ints, inputs: Sequence[Any]) -> dict[str, Any] | None:
    """The inputs and attributes that differ for the data before the transpose, by name."""
    traits = node.op.traits
    if node.op.permuted:
        changes: dict[str, Any] | None = node.op.permuted(perm, *inputs, **node.attrs)
        return changes
    given = {**dict(zip(node.op.input_names, inputs)), **node.attrs}
    if traits.pointwise or traits.per_axis:
        return {name: _reordered(perm, given[name]) for name in traits.per_axis.split()}
    if (axes := worked_axes(node, inputs)) is None:
        return None
    moved, old = [perm[axis] for axis in axes], given[traits.along]
    return {traits.along: moved[0] if isinstance(old, int) or (isinstance(old, Value) and not old.rank) else moved}


def _reordered(perm: Ints, entries: Value | tuple[Any, ...]) -> Any:
    order = np.argsort(perm)
    if list(perm) == sorted(perm):
        return entries
    if isinstance(entries, tuple):
        return [entries[axis] for axis in order]
    return Value.of(entries.require()[order]) if entries.is_constant else ops.gather(entries, order)


def _without(perm: Ints, gone: Sequence[int]) -> list[int]:
    """`perm` for data that has lost the axes `gone`."""
    kept = [axis for axis in perm if axis not in gone]
    return [sorted(kept).index(axis) for axis in kept]


def _expansion(perm: Ints, x: Value, axes: Value) -> Value:
    rank = len(perm) + (axes.type.size or 0)
    new = static_axes(axes, rank) or []
    for wider in (to_layout(rank, True), to_layout(rank, False)):
        added = [wider[axis] for axis in new]
        if tuple(_without(wider, added)) == perm and _keeps_roles(wider, added):
            return transposed(ops.expand_dims(x, added), wider)
    return ops.expand_dims(transposed(x, perm), axes)


def _keeps_roles(perm: Ints, added: list[int]) -> bool:
    """Whether the added axes are all spatial ones."""
    return not {0, 1 if perm[-1] == 1 else len(perm) - 1}.intersection(added)
