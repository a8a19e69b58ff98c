"""Constant targets for the reshapes that compute theirs only to pass an open batch size through.

A model's own names for dimensions prove nothing. So each open dimension gets a private name where it first appears,
and the type rules then show which later ones are that same dimension.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

from graphlift import ops
from graphlift.ir import Dim, Dims, Graph, Node, Value
from graphlift.passes.rewriting import emit, rewrite

_PRIVATE = "\0"


def with_constant_reshapes(graph: Graph) -> Graph:
    """`graph`, which is folded already. The names of its open dimensions are not kept."""
    if not any(node.op is ops.reshape and node.operands[1].static is None for node in graph.nodes):
        return graph
    counter, outermost = itertools.count(), set(graph.nodes)

    def named(dims: Dims) -> Dims:
        return tuple(dim if _is_proven(dim) else f"{_PRIVATE}{next(counter)}" for dim in dims)

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node not in outermost:  # in a loop, a dimension may be another in each pass
            return None
        if node.op is ops.reshape and (target := _constant_target(*inputs)):
            return ops.reshape(inputs[0], target)
        results = emit(node, inputs)
        return [
            y if y.type.nest or None not in (y.shape or ()) else ops.ensure_shape(y, dims=named(y.dims))
            for y in results
        ]

    def without_names(node: Node, inputs: list[Any]) -> Value | None:
        is_naming = node.op is ops.ensure_shape and any(_is_private(dim) for dim in node.attrs["dims"])
        return inputs[0] if is_naming else None

    types = {name: x.type.with_shape(x.shape and named(x.shape)) for name, x in graph.inputs.items()}
    return rewrite(rewrite(graph, visit, types), without_names)


def _is_private(dim: Dim) -> bool:
    return isinstance(dim, str) and dim.startswith(_PRIVATE)


def _is_proven(dim: Dim) -> bool:
    return isinstance(dim, int) or _is_private(dim)


def _numbers(dims: Iterable[Dim]) -> int:
    return math.prod(dim for dim in dims if isinstance(dim, int))


def _constant_target(x: Value, target: Value) -> list[Any] | None:
    """For a target with one open dimension, which `x` has too, and a -1: the other way round."""
    entries = target.entries()
    if x.shape is None or entries is None or entries.count(-1) != 1 or 0 in (*entries, *x.shape):
        return None
    have, given = ([dim for dim in dims if not isinstance(dim, int)] for dims in (x.shape, entries))
    if len(have) != 1 or have != given or not _is_private(have[0]):
        return None
    rest, remainder = divmod(_numbers(x.shape), -_numbers(entries))
    swapped: dict[Dim, Any] = {-1: rest, have[0]: -1}
    return None if remainder else [swapped.get(dim, dim) for dim in entries]
