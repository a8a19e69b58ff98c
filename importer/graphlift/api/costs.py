"""What a graph costs, by source op: estimated from its types, or timed."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphlift import ir
from graphlift.api.graph import Graph
from graphlift.errors import in_file
from graphlift.ir import Node, Origin, Value, dtypes
from graphlift.ops.core.evaluation import Runnable
from graphlift.passes import inline
from graphlift.runtime import Executor


@dataclass
class Cost:
    nodes: int = 0
    parameters: int = 0
    parameter_bytes: int = 0
    output_bytes: int = 0
    flops: int = 0
    is_partial: bool = False  # some sizes are unknown, or a loop's body is counted once


def costs_by_op(graph: ir.Graph) -> dict[str, Cost]:
    """A multiply-add counts as two operations, and any other arithmetic on an element as one."""
    costs: dict[str, Cost] = {}
    counted: set[Value | Origin] = set()
    fixed = _fixed_values(graph)
    named = set(graph.names.values())

    def cost_of(node: Node) -> Cost:
        return costs.setdefault(_origin(node).op, Cost())

    for node in graph.walk():
        cost = cost_of(node)
        cost.nodes += _origin(node) not in counted
        weights = {x for x in node.operands if x.is_constant and _is_weight(x)} - counted
        counted.update([_origin(node), *weights])
        cost.parameters += sum(x.type.size or 0 for x in weights)
        cost.parameter_bytes += sum(x.type.nbytes or 0 for x in weights)
        cost.output_bytes += sum(x.type.nbytes or 0 for x in node.outputs if x in named and x not in fixed)
        cost.is_partial |= bool(node.subgraphs) or not all(x.type.is_static for x in node.outputs)
    expanded = inline(graph, lambda node: not _is_counted_whole(node))
    fixed = _fixed_values(expanded)
    for node in expanded.walk():
        cost_of(node).flops += 0 if fixed.issuperset(node.outputs) else _flops(node)
        cost_of(node).is_partial |= bool(node.subgraphs)
    return dict(sorted(costs.items(), key=lambda item: (-item[1].flops, -item[1].parameters, item[0])))


def _origin(node: Node) -> Origin:
    return node.origin or Origin(f"{node.op.name}#{node.serial}", node.op.name)


def _is_weight(value: Value) -> bool:
    size = value.type.size or 0
    return size > 1 if dtypes.kind(value.dtype) in "fc" else size > 2 * ir.graph.MAX_RANK


def _fixed_values(graph: ir.Graph) -> set[Value]:
    """The values that depend on no input, and so are computed once rather than in every run."""
    fixed: set[Value] = set()
    for node in graph.walk():
        is_fixed = not node.is_random and all(x.static is not None or x in fixed for x in node.operands)
        fixed.update(x for x in node.outputs if is_fixed or x.static is not None)
    return fixed


def _is_counted_whole(node: Node) -> bool:
    return bool(node.op.count_flops or node.op.traits.pointwise or node.op.traits.moves)


def _flops(node: Node) -> int:
    if node.op.count_flops:
        count = node.op.count_flops(node.outputs[0], *node.inputs, **node.attrs)
        return count if isinstance(count, int) else 0
    result = sum(y.type.size or 0 for y in node.outputs)
    if not result or node.op.traits.moves or node.op.traits.containers:
        return 0
    return max([result, *(x.type.size or 0 for x in node.operands[:1])])


def profile(graph: Graph, feeds: Mapping[str, Any]) -> dict[Origin, float]:
    """The seconds that each source node takes once the graph is warm, slowest first. Fused nodes count as one."""
    seconds: dict[Origin, float] = {}

    def timed(node: Node, function: Runnable) -> Runnable:
        def run(*arrays: Any, **named: Any) -> Sequence[Any]:
            start = time.perf_counter()
            results = function(*arrays, **named)
            seconds[_origin(node)] = seconds.get(_origin(node), 0) + time.perf_counter() - start
            return results

        return run

    with in_file(graph._cut.source.path):
        cut, arrays = graph._prepare(feeds)
        executor = Executor(cut.graph, timed)
        executor.warm_up(*arrays)
        seconds.clear()
        executor(*arrays)
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))
