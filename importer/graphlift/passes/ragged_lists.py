"""The rows of a ragged tensor as lists of tensors, where an import packed each into a string that only we can read.

A row is a few parts: for each of its own ragged axes the lengths along it, and then its values.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Graph, Node, Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.ops.array.ragged import lengths_of, splits_of
from graphlift.ops.array.shapes import vector
from graphlift.ops.control.control_flow import COND, WHILE
from graphlift.passes.rewriting import replay, rewrite

_UNCHANGING = (ops.ensure_shape, ops.stop_gradient)
_TO_SCALAR = (ops.reshape, ops.squeeze)


class _Batch(NamedTuple):
    """What a vector of packed rows stands for."""

    values: Value
    splits: list[Value]


class _Row(NamedTuple):
    parts: list[Value]


class _Lists(NamedTuple):
    """What a list of packed rows stands for: a list for each part."""

    parts: list[Value]


def without_packed_rows(graph: Graph) -> Graph:
    meanings: dict[Value, Any] = {}  # by the value that takes the place of a packed one, and that no node reads

    def stand_in(meaning: Any, old: Value) -> Value:
        meanings[value := Value(old.type)] = meaning
        return value

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op is WHILE:
            return loop(node, inputs)
        if node.op is not ops.pack_ragged and (node.op is COND or meanings.keys().isdisjoint(inputs)):
            return None
        result = _apply(node, [meanings.get(x, x) for x in inputs])
        return stand_in(result, node.outputs[0]) if isinstance(result, _Batch | _Row | _Lists) else result

    def loop(node: Node, inputs: list[Any]) -> list[Value]:
        start, outer = inputs[: len(node.outputs)], inputs[len(node.outputs) :]
        for position, after in enumerate(node.attrs["body"].outputs.values()):
            maker = start[position].node
            if maker and maker.op is ops.list_reserve and (packing := _packing_for(after)):
                values, _, *inner = packing.operands
                lists = [ops.list_reserve(maker.inputs[0], dtype=t) for t in [INT64] * len(inner) + [values.dtype]]
                start[position] = stand_in(_Lists(lists), after)

        def flattened(state: list[Value]) -> list[Value]:
            return [part for x in state for part in (meanings[x].parts if x in meanings else [x])]

        def grouped(flat: tuple[Value, ...]) -> list[Value]:
            parts = iter(flat)
            return [
                stand_in(meanings[x]._replace(parts=[next(parts) for _ in meanings[x].parts]), x)
                if x in meanings
                else next(parts)
                for x in start
            ]

        results = ops.while_loop(
            lambda *flat: replay(node.attrs["condition"], [*grouped(flat), *outer], visit),
            lambda *flat: flattened(replay(node.attrs["body"], [*grouped(flat), *outer], visit)),
            flattened(start),
        )
        return grouped(results)

    written = rewrite(graph, visit)
    used = {*written.outputs.values(), *(x for node in written.walk() for x in node.operands)}
    if not used.isdisjoint(meanings):
        raise UnsupportedError("the rows of a ragged tensor can be written only on their way through tf.map_fn")
    return written


def _packing_for(items: Value) -> Node | None:
    """The node that packs the row which is set in `items`."""
    node = items.node.operands[-1].node if items.node and items.node.op is ops.list_set else None
    while node and node.op in (*_UNCHANGING, *_TO_SCALAR):
        node = node.operands[0].node
    return node if node and node.op is ops.pack_ragged else None


def _apply(node: Node, inputs: list[Any]) -> Any:
    match inputs:
        case [values, *splits] if node.op is ops.pack_ragged:
            return _Batch(values, [x.astype(INT64) for x in splits])
        case [packed] if node.op in _UNCHANGING:
            return packed
        case [_Batch(_, splits)] if node.op is ops.shape:
            return (ops.shape(splits[0]) - 1).astype(node.attrs["dtype"])
        case [_Batch(values, splits), _] if node.op in _TO_SCALAR and node.outputs[0].shape == ():
            return _Row([*map(lengths_of, splits[1:]), values])
        case [_Batch() as batch, _] if node.op is ops.list_unstack:
            return _as_lists(batch)
        case [_Batch(values, splits)] if node.op is ops.unpack_ragged:
            return [values, *splits]
        case [_Row(parts)] if node.op is ops.unpack_ragged:
            return [parts[-1], vector(0, ops.shape(parts[0])[0]), *map(splits_of, parts[:-1])]
        case [_Lists(lists), index, _] if node.op is ops.list_get:
            return _Row([ops.list_get(items, index) for items in lists])
        case [_Lists(lists), index, _Row(parts)] if node.op is ops.list_set:
            return _Lists([ops.list_set(items, index, part) for items, part in zip(lists, parts, strict=True)])
        case [_Lists(lists), _] if node.op is ops.list_stack:
            return _as_batch(lists)
    raise UnsupportedError(f"{node.op.name} cannot be written for the rows of a ragged tensor")


def _as_lists(batch: _Batch) -> _Lists:
    bounds, lists = batch.splits[0], []
    for inner in batch.splits[1:]:
        lists.append(ops.list_split(lengths_of(inner), lengths_of(bounds)))
        bounds = ops.gather(inner, bounds)
    return _Lists([*lists, ops.list_split(batch.values, lengths_of(bounds))])


def _as_batch(lists: list[Value]) -> _Batch:
    parts, sizes = zip(*map(_joined, lists))
    return _Batch(parts[-1], [splits_of(lengths) for lengths in (sizes[0], *parts[:-1])])


def _joined(items: Value) -> tuple[Value, ...]:
    """The items end to end, and their lengths. Without any, a length that is not known is 0."""
    dims = [0, *(dim if isinstance(dim, int) else 0 for dim in (items.shape or ())[1:])]
    nothing = ops.fill(vector(dims), dtypes.zeros((), items.dtype), dtype=items.dtype), vector()
    return ops.cond(ops.list_length(items) > 0, lambda: ops.list_concat(items), lambda: nothing)
