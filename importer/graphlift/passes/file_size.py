"""Keeping a written file small: which folds may be made, and storing equal weights once."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from graphlift.ir import Array, Graph, Node, Value, dtypes
from graphlift.ops.array.shapes import transpose
from graphlift.ops.control.control_flow import WHILE
from graphlift.passes.rewriting import emit, rewrite

_SPARE_BYTES, _SPARE_SHARE = 1 << 16, 0.02  # all folds together may add these bytes, and this share of the weights
_WORTH_SHARING = 1 << 12  # bytes
_MOST_AXES = 5  # of a weight that is looked for in other layouts


def _bytes_of(values: Any) -> int:
    return sum(value.type.nbytes or 0 for value in values)


class FoldingBudget:
    """A fold adds its results to the file, and frees those of its inputs that nothing else keeps there."""

    def __init__(self, graph: Graph) -> None:
        self._outer: dict[Value, Value] = {}  # for a subgraph's input, the value that it stands for
        self._varying = set(graph.inputs.values())  # the values that cannot be folded
        self._kept: set[Value] = set()  # those that stay in the file, whatever is folded
        self._made_from = Counter[Value]()  # the bytes of all that can be folded from a value
        self._survey(graph)
        weights = {value for node in graph.walk() for value in node.operands if value.is_constant}
        self._spare = _SPARE_BYTES + _SPARE_SHARE * _bytes_of(weights)

    def _survey(self, graph: Graph) -> None:
        for node in graph.nodes:
            operands = [self._outer.get(value, value) for value in node.operands]
            if all(value.static is not None for value in node.outputs) and not node.has_effect:
                continue
            if node.subgraphs:
                self._survey_subgraphs(node, operands)
            elif node.is_random or node.op.traits.packed or not self._varying.isdisjoint(operands):
                self._kept.update(operands)
            else:
                self._made_from.update(dict.fromkeys(operands, _bytes_of(node.outputs)))
                continue
            self._varying.update(node.outputs)
        self._kept.update(self._outer.get(value, value) for value in graph.outputs.values())

    def _survey_subgraphs(self, node: Node, operands: list[Value]) -> None:
        """Their last inputs are the node's last ones, except for the state of a loop."""
        state = len(node.outputs) if node.op is WHILE else 0
        self._kept.update(operands[:state])
        for subgraph in node.subgraphs:
            parameters = list(subgraph.inputs.values())
            self._varying.update(parameters[:state])
            self._outer.update(zip(reversed(parameters[state:]), reversed(operands)))
            self._survey(subgraph)

    def spend(self, node: Node, added: int) -> bool:
        """Whether `node` may be replaced by results of `added` bytes. A value's readers share what it frees."""
        inputs = {self._outer.get(value, value) for value in node.operands} - self._kept
        freed = sum(_bytes_of([x]) * added / max(self._made_from[x], added, 1) for x in inputs)
        if added - freed > self._spare:
            return False
        self._spare -= max(added - freed, 0)
        return True


def stored_once(graph: Graph, transposes: bool) -> Graph:
    """`graph` with one constant for all large ones that are equal or, with `transposes`, differ only in layout."""
    weights = dict.fromkeys(x for node in graph.walk() for x in node.operands if x.is_constant and _is_large(x))
    groups = _grouped([list(weights)], _outline)
    copies: dict[Value, tuple[Value, tuple[int, ...]]] = {}
    for first, *others in _grouped(groups, _checksum):
        for other in others:
            if (perm := _matching_layout(first.require(), other.require(), transposes)) is not None:
                copies[other] = first, perm

    def original(x: Value | None) -> Value | None:
        if x is None or x not in copies:
            return x
        first, perm = copies[x]
        return first if list(perm) == sorted(perm) else transpose(first, perm=perm)

    def visit(node: Node, inputs: list[Any]) -> list[Value] | None:
        return None if node.op.rebuild else emit(node, list(map(original, inputs)))

    return rewrite(graph, visit) if copies else graph


def _is_large(x: Value) -> bool:
    return x.dtype.kind not in "Oc" and _bytes_of([x]) >= _WORTH_SHARING


def _grouped(groups: list[list[Value]], key: Any) -> list[list[Value]]:
    """The `groups` split by `key`, without the values that are then alone."""
    found: dict[Hashable, list[Value]] = defaultdict(list)
    for position, group in enumerate(groups):
        for value in group:
            found[position, key(value.require())].append(value)
    return [group for group in found.values() if len(group) > 1]


def _words(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def _outline(array: Array) -> Hashable:
    """What no transpose changes, and costs nothing to read."""
    return array.dtype, tuple(sorted(array.shape)), array.flat[:1].tobytes(), array.flat[array.size - 1].tobytes()


def _checksum(array: Array) -> Hashable:
    return int(_words(array).sum(dtype=np.uint64))


def _matching_layout(first: Array, other: Array, transposes: bool) -> tuple[int, ...] | None:
    """The permutation that makes `other` of `first`. Engines want integer weights as they are, so these get none."""
    axes = tuple(range(first.ndim))
    may_move = transposes and dtypes.kind(first.dtype) == "f" and first.ndim <= _MOST_AXES
    for perm in itertools.permutations(axes) if may_move else [axes]:
        moved, wanted = _words(first).transpose(perm), _words(other)
        if np.array_equal(moved[:1], wanted[:1]) and np.array_equal(moved, wanted):  # most differ in their first row
            return perm
    return None
