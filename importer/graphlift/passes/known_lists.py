"""Lists whose length is known before they are filled."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.ir.dtypes import INT64
from graphlift.ir.tracing import as_values
from graphlift.ops.array.shapes import scalar, vector
from graphlift.ops.control.control_flow import WHILE
from graphlift.ops.core.definition import Op
from graphlift.passes.rewriting import emit, replay, rewrite

_MOST_ITEMS = 256  # of a list that is unrolled


def _number(value: Value) -> Any:
    return value.static.item() if value.static is not None and value.static.size == 1 else None


def with_known_lists_unrolled(graph: Graph) -> Graph:
    """Reads of short lists that were built at known positions take the items themselves, whatever their shapes."""
    contents: dict[Value, list[Value | None]] = {}  # None is a hole

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op.rebuild or not any(value.type.nest for value in (*node.operands, *node.outputs)):
            return None
        items = contents.get(inputs[0]) if inputs else None
        if items is not None and (read := _read(node, items, inputs)) is not None:
            return read
        results = emit(node, inputs)
        if (made := _made(node, items, inputs)) is not None and len(made) <= _MOST_ITEMS:
            contents[results[0]] = made
        return results

    return rewrite(graph, visit)


def _made(node: Node, items: list[Value | None] | None, inputs: list[Any]) -> list[Value | None] | None:
    """The items of the list that `node` gives, if they are known."""
    if node.op is ops.list_reserve and _number(inputs[0]) in range(_MOST_ITEMS):
        return [None] * _number(inputs[0])
    if node.op is ops.list_split and inputs[1].type.size in range(1, _MOST_ITEMS):
        return [*as_values(ops.split(*inputs[:2], **node.attrs))]
    if items is not None and node.op is ops.list_push:
        return [*items, inputs[1]]
    if items is not None and node.op is ops.list_set and (place := _number(inputs[1])) in range(len(items)):
        return [*items[:place], inputs[2], *items[place + 1 :]]
    return None


def _read(node: Node, items: list[Value | None], inputs: list[Any]) -> Any:
    if node.op is ops.list_length:
        return ops.constant(len(items))
    if node.op is ops.list_get and _number(inputs[1]) in range(len(items)):
        return items[_number(inputs[1])]
    parts = [item for item in items if item is not None]
    if not parts or len(parts) < len(items):
        return None
    if node.op is ops.list_concat:
        return ops.concat(*parts, **node.attrs), vector(*(ops.shape(part)[node.attrs["axis"]] for part in parts))
    return ops.stack(*parts, **node.attrs) if node.op is ops.list_stack else None


def _operands(value: Value, op: Op[Any]) -> list[Value]:
    return value.node.operands if value.node and value.node.op is op else []


def with_pushes_as_sets(graph: Graph) -> Graph:
    """A list that a counted loop pushes to once in each pass gets its whole length at the start, and so never grows."""

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op is not WHILE or not (counted := _counter_and_bound(node, inputs)):
            return None
        (counter, bound), condition, body = counted, node.attrs["condition"], node.attrs["body"]
        start, outer = inputs[: len(node.outputs)], inputs[len(node.outputs) :]
        pushes, length = _pushes(node, start), ops.maximum(scalar(bound).astype(INT64), 0)
        for position in pushes.values():
            _, *element_shape = _operands(start[position], ops.list_reserve)
            # There is room for one item at least, since an engine may check the body even if it never runs.
            start[position] = ops.list_reserve(ops.maximum(length, 1), *element_shape, dtype=start[position].dtype)

        def step(*state: Value) -> list[Value]:
            def inside(inner: Node, operands: list[Any]) -> Any:
                if inner in pushes:
                    return ops.list_set(operands[0], state[counter], operands[1])
                return visit(inner, operands)

            return replay(body, [*state, *outer], inside)

        results = ops.while_loop(lambda *state: replay(condition, [*state, *outer], visit), step, start)
        trimmed = () if _number(length) else pushes.values()
        return [ops.list_resize(x, length) if position in trimmed else x for position, x in enumerate(results)]

    return rewrite(graph, visit) if any(node.op is ops.list_push for node in graph.walk()) else graph


def _counter_and_bound(loop: Node, inputs: list[Value]) -> tuple[int, Value] | None:
    """For a loop that counts from 0 up to a fixed bound: the counter's position in the state, and the bound."""
    condition, body, count = loop.attrs["condition"], loop.attrs["body"], len(loop.outputs)
    tested, before, after = (list(part.values()) for part in (condition.inputs, body.inputs, body.outputs))
    sides = _operands(next(iter(condition.outputs.values())), ops.less)
    if not sides or sides[0] not in tested[:count] or not (sides[1].is_constant or sides[1] in tested[count:]):
        return None
    position = tested.index(sides[0])
    terms = _operands(after[position], ops.add)
    if not (terms and terms[0] is before[position] and _number(terms[1]) == 1 and _number(inputs[position]) == 0):
        return None
    bound = sides[1] if sides[1].is_constant else inputs[tested.index(sides[1])]
    return (position, bound) if bound.dtype.kind == "i" else None


def _pushes(loop: Node, start: list[Value]) -> dict[Node, int]:
    """The nodes that are all that the loop does with a list that starts empty, and each list's position."""
    body, found = loop.attrs["body"], {}
    readers = body.readers()
    for position, (first, before, after) in enumerate(zip(start, body.inputs.values(), body.outputs.values())):
        starts_empty = [_number(length) for length in _operands(first, ops.list_reserve)[:1]] == [0]
        is_pushed = _operands(after, ops.list_push)[:1] == [before]
        if starts_empty and is_pushed and (readers[before], readers[after]) == ([after.node], [None]):
            found[after.node] = position
    return found
