"""Layout assignment: every convolution and pooling in one layout, with few transposes.

A node that changes layout gets a transpose on each side. The one behind it then sinks through the nodes that follow,
until it cancels against the one before the next convolution, or a node needs its result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Graph, Node, Scope, Value
from graphlift.ir.tracing import current_scope
from graphlift.ops.nn.convolution import filters_to_layout
from graphlift.ops.nn.windows import Ints, to_layout
from graphlift.passes.permuting import can_permute, data_positions, data_rank, permuted
from graphlift.passes.rewriting import graphs_in, translate
from graphlift.passes.simplifying import keeps_order, transposed


def assign_layout(graph: Graph, channels_last: bool) -> Graph:
    """`graph` with its channels last, or first, wherever a window slides. Its inputs and outputs keep their layouts.

    A tensor that is now held in the other layout is named `NAME__nhwc` or `NAME__nchw`, by the layout that it has.
    """
    if not any(node.op.traits.slides for node in graph.walk()):
        return graph
    layout = _Layout(graph, channels_last)
    with Scope() as scope:
        inputs = {name: scope.parameter(value) for name, value in graph.inputs.items()}
        new = translate(graph.nodes, dict(zip(graph.inputs.values(), inputs.values())), layout.visit)
    names = {name: new.get(old, old) for name, old in graph.names.items()}
    suffix = "__nhwc" if channels_last else "__nchw"
    for name, value in list(names.items()):
        if (held := layout.held(value, scope)) is not None:
            names.setdefault(name + suffix, held)
    return Graph(inputs, {name: new.get(old, old) for name, old in graph.outputs.items()}, scope.effects, names)


class _Layout:
    def __init__(self, graph: Graph, channels_last: bool) -> None:
        self._channels_last = channels_last
        self._converted: dict[tuple[Scope | None, Value, Ints], Value] = {}
        self._leading: set[Node] = set()  # nodes that want the target layout, or pass their data on to one that does
        # Where a transpose that sank from a value would be needed. Two places are as bad as more, so no more are kept.
        self._exits: dict[Value, set[Value]] = defaultdict(set)
        for part in graphs_in(graph):
            self._look_ahead(part)

    def _into(self, rank: int) -> Ints:
        return to_layout(rank, self._channels_last)

    def _back(self, rank: int) -> Ints:
        return to_layout(rank, not self._channels_last)

    def _changes(self, node: Node) -> bool:
        is_other = node.op.traits.slides and node.attrs["channels_last"] != self._channels_last
        return is_other and all(x.shape is not None for x in node.operands) and node.operands[0].rank > 2

    def _look_ahead(self, graph: Graph) -> None:
        wanted: set[Value] = set()
        for value in graph.outputs.values():
            self._exits[value].add(value)
        for node in reversed(graph.nodes):
            data, beyond = [], set[Value]()
            if self._changes(node) or node.op is ops.transpose:
                data, perm = [0], node.attrs.get("perm")
                if perm is None or perm == self._into(len(perm)):
                    self._leading.add(node)
            elif can_permute(node):
                data = data_positions(node)
                beyond = beyond.union(*(self._exits[y] for y in node.outputs if y.rank > 2))
                if wanted.intersection(node.outputs):
                    self._leading.add(node)
            for position, x in enumerate(node.inputs):
                if x is not None and len(self._exits[x]) < 2:
                    self._exits[x].update(list(beyond)[:2] if position in data else [x])
                if x is not None and position in data and node in self._leading:
                    wanted.add(x)

    def held(self, x: Value, scope: Scope | None) -> Value | None:
        """`x` in the target layout, if that is at hand."""
        if x.shape is None or x.rank < 3:
            return None
        if x.node and x.node.op is ops.transpose and x.node.attrs["perm"] == self._back(x.rank):
            return x.node.operands[0]
        return self._converted.get((scope, x, self._into(x.rank)))

    def _convert(self, x: Value, perm: Ints) -> Value:
        """`x`, given leading axes to reach the rank of `perm`, and transposed: once, however many nodes read it."""
        key = (current_scope.get(), x, perm)
        if key not in self._converted:
            if missing := tuple(range(len(perm) - x.rank)):
                x = Value.of(np.expand_dims(x.require(), missing)) if x.is_constant else ops.expand_dims(x, missing)
            self._converted[key] = transposed(x, perm)
        return self._converted[key]

    def visit(self, node: Node, inputs: list[Any]) -> Value | Sequence[Value] | None:
        if node.op is ops.transpose:
            return self._convert(inputs[0], node.attrs["perm"]) if inputs[0].shape is not None else None
        if self._changes(node):
            rank = inputs[0].rank
            inputs[0] = self._convert(inputs[0], self._into(rank))
            if node.op.traits.products:  # a convolution
                inputs[1] = self._convert(inputs[1], filters_to_layout(rank, self._channels_last))
            return transposed(
                node.op(*inputs, **{**node.attrs, "channels_last": self._channels_last}), self._back(rank)
            )
        if not (can_permute(node) and self._sinks(node, inputs)):
            return None
        rank = data_rank(node)
        for position in data_positions(node):
            inputs[position] = self._convert(inputs[position], self._into(rank))
        return permuted(node, self._back(rank), inputs)

    def _sinks(self, node: Node, inputs: list[Any]) -> bool:
        """Whether to run `node` in the target layout: on the way to a window always, else if that adds no transpose."""
        rank, scope = data_rank(node), current_scope.get()
        data = [(old, inputs[i]) for i in data_positions(node) if (old := node.inputs[i]) is not None]
        if rank < 3 or any(new.shape is None for _, new in data):
            return False
        held = {old: new for old, new in data if new.rank == rank and self.held(new, scope) is not None}
        if node in self._leading:
            return bool(held)
        others = [new for old, new in data if old not in held and not new.is_constant]
        is_free = all(keeps_order((1,) * (rank - x.rank) + x.dims, self._into(rank)) for x in others)
        # A value that is at hand in both layouts gives no reason to change.
        pending = [old for old, new in held.items() if new.node and new.node.op is ops.transpose]
        return is_free and any(node.op is ops.shape or len(self._exits[old]) < 2 for old in pending)
