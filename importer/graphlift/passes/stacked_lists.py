"""Lists as tensors, for a target that has none. A list whose items all have one shape is held as their stack."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Dims, Graph, Node, Value, dtypes
from graphlift.ir.types import compatible, join, normal_axis
from graphlift.ops.array.shapes import move_axis, scalar, vector
from graphlift.ops.control.control_flow import COND, WHILE
from graphlift.ops.core.definition import Op
from graphlift.passes.folding import fold
from graphlift.passes.known_lists import with_known_lists_unrolled, with_pushes_as_sets
from graphlift.passes.rewriting import inline, rewrite
from graphlift.passes.unread_variables import without_unread_variables


def lists_as_tensors(graph: Graph) -> Graph:
    """`graph`, which is folded already. Lists whose items may differ in shape stay as they are."""
    inlined = inline(graph, _has_lists_inside)
    if not any(_is_list(value) for node in inlined.walk() for value in node.outputs):
        return graph
    graph = without_unread_variables(fold(inlined, for_file=True))
    graph = with_pushes_as_sets(with_known_lists_unrolled(graph))
    shapes = _item_shapes(graph)

    def visit(node: Node, inputs: list[Any]) -> Any:
        items = next((value for value in (*node.operands, *node.outputs) if value in shapes), None)
        return None if items is None or node.op.rebuild else _RULES[node.op](shapes[items], *inputs, **node.attrs)

    return fold(rewrite(graph, visit), for_file=True)


def _has_lists_inside(node: Node) -> bool:
    return node.op in (ops.lstm, ops.gru, ops.rnn) or (node.op.traits.containers and node.op not in _RULES)


def _is_list(value: Value) -> bool:
    return value.type.nest == ("list",)


def _aliases(node: Node) -> Iterator[list[Value]]:
    """The groups of values that are stages of one list, if they are lists."""
    if node.op is WHILE:
        parts = [node.attrs["condition"].inputs, node.attrs["body"].inputs]
        yield from map(list, zip(node.operands, *(part.values() for part in parts)))
        yield from map(list, zip(node.operands, node.outputs, node.attrs["body"].outputs.values()))
    elif node.op is COND:
        yield from map(list, zip(node.operands[1:], *(branch.inputs.values() for branch in node.subgraphs)))
        yield from map(list, zip(node.outputs, *(branch.outputs.values() for branch in node.subgraphs)))
    else:
        yield [*node.operands, *node.outputs]


def _item_shapes(graph: Graph) -> dict[Value, Dims]:
    """For each stage of a list that can be stacked, the shape of its items."""
    families: dict[Value, list[Value]] = {}
    for node in graph.walk():
        for group in _aliases(node):
            found = {id(family): family for x in filter(_is_list, group) for family in [families.setdefault(x, [x])]}
            for family in (by_size := sorted(found.values(), key=len))[:-1]:
                by_size[-1] += family
                families.update(dict.fromkeys(family, by_size[-1]))
    users: dict[Value, list[Node]] = {}
    for node in graph.walk():
        if not node.op.rebuild and (items := next(filter(_is_list, (*node.operands, *node.outputs)), None)) is not None:
            users.setdefault(families[items][0], []).append(node)
    shapes = {first: _common_shape(nodes) for first, nodes in users.items()}
    return {value: dims for value, family in families.items() if (dims := shapes.get(family[0])) is not None}


def _common_shape(nodes: list[Node]) -> Dims | None:
    """The shape of the items of the list that these nodes work on, if all items are sure to have the same."""
    used = {node.op for node in nodes}
    types = [value.type for node in nodes for value in (*node.operands, *node.outputs) if value.type.nest]
    if not used <= _RULES.keys() or any(type.nest != ("list",) or type.dtype == dtypes.STRING for type in types):
        return None
    given = [node.outputs[0].type.element for node in nodes if node.op in (ops.list_unstack, ops.list_split)]
    given += [node.operands[-1].type for node in nodes if node.op in (ops.list_set, ops.list_push)]
    given += [
        node.operands[2].type.with_shape(node.operands[2].shape and node.operands[2].dims[1:])
        for node in nodes
        if node.op is ops.list_scatter
    ]
    item = reduce(join, given or [nodes[0].outputs[0].type.element])
    if any(
        node.op is ops.list_concat and node.inputs[2] is not None and node.inputs[2].type.size != 0 for node in nodes
    ):
        return None  # its holes have lengths of their own
    if item.is_static:
        return item.shape
    # Stacking demands items of one shape, and unstacking gives them.
    is_stacked = bool(used & {ops.list_stack, ops.list_gather})
    is_written_whole = len(given) == 1 and not used & {ops.list_set, ops.list_push}
    if ops.list_resize in used and len(given) > 1:  # items of another shape may be cut off before the stacking
        return None
    can_agree = all(compatible(given[0].shape, other.shape) for other in given)
    return item.shape if (is_stacked or is_written_whole) and can_agree and ops.list_split not in used else None


def _least(dims: Dims, element_shape: Value | None) -> Value:
    """The shape of a hole, with 1 where only the first item will tell. Broadcasting widens it then."""
    known = vector([dim if isinstance(dim, int) else 1 for dim in dims])
    if all(isinstance(dim, int) for dim in dims) or element_shape is None or element_shape.shape != (len(dims),):
        return known
    return ops.where(element_shape < 0, known, vector(element_shape))


def _widened(dims: Dims, stack: Value, item_shape: Value) -> Value:
    if all(isinstance(dim, int) for dim in dims):
        return stack
    return ops.broadcast(stack, vector(ops.shape(stack)[0], item_shape))


def _resized(dims: Dims, stack: Value, length: Value) -> Value:
    count = scalar(length).astype(dtypes.INT64)
    holes = ops.maximum(count - ops.shape(stack)[0], 0)
    return ops.concat(
        stack, ops.fill(vector(holes, ops.shape(stack)[1:]), np.zeros((), stack.dtype), dtype=stack.dtype)
    )[:count]


def _scattered(dims: Dims, stack: Value, indices: Value, rows: Value, *, grow: bool, once: bool) -> Value:
    stack = _widened(dims, stack, ops.shape(rows)[1:])
    if grow:
        stack = _resized(dims, stack, ops.maximum(ops.shape(stack)[0], ops.reduce_max(vector(indices, -1)) + 1))
    return ops.scatter_nd(stack, indices[:, None], rows, wrap=False)


def _read(dims: Dims, stack: Value, indices: Value, element_shape: Value | None) -> Value:
    items = ops.gather(stack, indices, wrap=False)
    if element_shape is None or all(isinstance(dim, int) for dim in dims):
        return items
    return ops.broadcast(items, _least(dims, element_shape), both_ways=True)


def _stacked(dims: Dims, stack: Value, element_shape: Value | None, *, axis: int) -> Value:
    if element_shape is not None and not all(isinstance(dim, int) for dim in dims):
        stack = ops.broadcast(stack, _least(dims, element_shape), both_ways=True)
    return move_axis(stack, 0, axis)


def _split(dims: Dims, x: Value, sizes: Value, element_shape: Value | None, *, axis: int) -> Value:
    axis = normal_axis(axis, len(dims))
    return move_axis(ops.reshape(x, vector(dims[:axis], ops.shape(sizes), dims[axis:])), axis, 0)


def _concatenated(dims: Dims, stack: Value, *_: Value | None, axis: int) -> list[Value]:
    axis, count, item = normal_axis(axis, len(dims)), ops.shape(stack)[:1], ops.shape(stack)[1:]
    joined = ops.reshape(move_axis(stack, 0, axis), vector(item[:axis], count * item[axis], item[axis + 1 :]))
    return [joined, ops.broadcast(item[axis], count)]


def _reserved(dims: Dims, length: Value, element_shape: Value | None, *, dtype: Any, nested: bool) -> Value:
    return ops.fill(vector(length, _least(dims, element_shape)), np.zeros((), dtype), dtype=dtype)


# Each takes the shape of the items, and then the node's inputs and attributes, with stacks for lists.
_RULES: dict[Op[Any], Callable[..., Any]] = {
    ops.list_reserve: _reserved,
    ops.list_unstack: lambda dims, x, element_shape, axis: move_axis(x, axis, 0),
    ops.list_split: _split,
    ops.list_length: lambda dims, stack: ops.shape(stack)[0],
    ops.list_resize: _resized,
    ops.list_get: lambda dims, stack, index, element_shape: _read(dims, stack, scalar(index), element_shape),
    ops.list_gather: _read,
    ops.list_set: lambda dims, stack, index, item, **how: _scattered(
        dims, stack, scalar(index)[None], item[None], **how
    ),
    ops.list_scatter: _scattered,
    ops.list_push: lambda dims, stack, item: ops.concat(_widened(dims, stack, ops.shape(item)), item[None]),
    ops.list_stack: _stacked,
    ops.list_concat: _concatenated,
}
