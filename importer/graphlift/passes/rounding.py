"""Where a rewrite may round differently from the source.

A step, such as `floor` or a comparison, turns the least change of a number into another result. So a pass that may
change a value's last bit leaves the `fragile_values` alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from graphlift.ir import Graph, Node, Value, dtypes

_SAMPLE = 256  # weights that are looked at
_VARIED = 16  # different fractions among them, from which on they count as learned


def stepping_inputs(node: Node) -> list[Value]:
    """The floats whose least change can make a result of `node` jump. A node that has any is a step."""
    if node.op.traits.steady or node.op.traits.containers or node.op.traits.moves:
        return []
    decides = any(not _is_inexact(result) for result in node.outputs)  # a comparison, an index, a cast to integers
    declared = node.op.traits.steps.split()
    floats = [(position, x) for position, x in enumerate(node.inputs) if x is not None and _is_inexact(x)]
    return [x for position, x in floats if decides or node.op.role(position) in declared]


def fragile_values(graph: Graph) -> set[Value]:
    """The values, those in subgraphs too, whose rounding a step downstream could turn into another result.

    A sum of products with learned weights depends on the order of its terms, which no engine promises. Between two such
    sums, a value has no last bit to keep, and so the inner layers of a network are not fragile whatever follows it.
    """
    stepping = [x for node in graph.walk() for x in stepping_inputs(node) if not x.is_constant]
    if not stepping:
        return set()
    sources, targets = defaultdict[Value, list[Value]](list), defaultdict[Value, list[Value]](list)
    for source, target in _flows(graph):
        if _is_inexact(source) and _is_inexact(target) and not source.is_constant:
            sources[target].append(source)
            targets[source].append(target)
    sums = {y for node in graph.walk() if has_learned_weights(node) for y in node.outputs}
    upstream, nearby = _reached(stepping, sources), _reached(stepping, sources, sums.__contains__)
    return nearby | (upstream - _reached(sums, targets))


def _is_inexact(value: Value) -> bool:
    return dtypes.kind(value.dtype) in dtypes.INEXACT


def _flows(graph: Graph) -> Iterator[tuple[Value, Value]]:
    """Each value with each that is computed straight from it."""
    for node in graph.walk():
        if not node.subgraphs:
            yield from ((x, y) for x in node.operands for y in node.outputs)
        for part in node.subgraphs:
            parameters, results = list(part.inputs.values()), list(part.outputs.values())
            yield from zip(reversed(node.operands), reversed(parameters))
            yield from zip(results, node.outputs)
            if "body" in node.attrs:  # a loop hands its state to the next pass, or straight out
                yield from zip(node.attrs["body"].outputs.values(), parameters)
                yield from zip(parameters, node.outputs)


def _reached(
    start: Iterable[Value], links: Mapping[Value, list[Value]], is_end: Callable[[Value], bool] = lambda _: False
) -> set[Value]:
    found = set(start)
    pending = list(found)
    while pending:
        if not is_end(value := pending.pop()):
            fresh = set(links.get(value, ())) - found
            found |= fresh
            pending += fresh
    return found


def has_learned_weights(node: Node) -> bool:
    """Whether `node` sums products with many different fractions, unlike a filter or a table that is made by hand."""
    for weights in node.operands[:2] if node.op.traits.products else ():
        if weights.static is not None and dtypes.kind(weights.dtype) == "f":
            sample = weights.static.flat[:: weights.static.size // _SAMPLE | 1].astype(np.float64)
            if len({abs(weight) for weight in sample.tolist() if weight * 256 % 1}) >= _VARIED:
                return True
    return False
