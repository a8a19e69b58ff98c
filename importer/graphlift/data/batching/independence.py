"""Showing that a graph treats the items of its feeds independently, so that they may be run in batches.

The graph is typed twice: for a batch, and for all the items. In each tensor, the items lie along the one axis whose
length differs. They stay apart while each op that they pass through is known not to act along that axis.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from graphlift import ops
from graphlift.errors import GraphliftError, without_file
from graphlift.ir import Graph, Node, Scope, Type, Value
from graphlift.ops.control.control_flow import COND, WHILE
from graphlift.passes import emit, fold, inline, replay
from graphlift.passes.axes import keeps_apart, says_what_is_apart


class Doubt(NamedTuple):
    """Why a result may change when the items are split."""

    reason: str
    is_certain: bool = False


class Verdict(NamedTuple):
    doubt: Doubt | None
    row_bytes: int  # the bytes that one item takes in the widest tensor


class _Rows(NamedTuple):
    axis: int
    span: int = 1  # how many consecutive positions one item takes along the axis


class _Rowless(Enum):
    COMMON = "the same in every batch"
    SIZED = "computed from the number of items"


_State: TypeAlias = _Rows | _Rowless | Doubt


class _Twin(NamedTuple):
    """One value, typed for a batch and for all the items."""

    few: Value
    all: Value
    state: _State


def examine(graph: Graph, rows: Mapping[str, Type], shared: Mapping[str, Value], sizes: tuple[int, int]) -> Verdict:
    """`rows` are the inputs that are split. `sizes` are the numbers of items in a batch and in total."""
    verdict = _examine(graph, rows, shared, sizes)
    # A batch of one item broadcasts against anything and so hides mixing. It is checked with another size too.
    return _examine(graph, rows, shared, (sizes[1] + 1, sizes[1])) if sizes[0] == 1 and not verdict.doubt else verdict


def _examine(graph: Graph, rows: Mapping[str, Type], shared: Mapping[str, Value], sizes: tuple[int, int]) -> Verdict:
    follower = _Follower(sizes)

    def typed(type: Type, size: int | None) -> Type:
        return type.with_shape((size, *(type.shape or ())[1:]))

    try:
        with Scope() as scope:
            inputs = {name: scope.parameter(typed(type, None)) for name, type in rows.items()}
            given = inputs | {name: x if x.is_constant else scope.parameter(x.type) for name, x in shared.items()}
            results = replay(graph, [given[name] for name in graph.inputs])
        inputs = {name: value for name, value in given.items() if not value.is_constant}
        plain = inline(
            fold(Graph(inputs, dict(zip(graph.outputs, results)))), lambda node: not says_what_is_apart(node.op)
        )
        with Scope() as scope:
            arguments = []
            for name, value in plain.inputs.items():
                few, all = (scope.parameter(typed(value.type, size) if name in rows else value.type) for size in sizes)
                arguments.append(_Twin(few, all, _Rows(0) if name in rows else _Rowless.COMMON))
            outputs = follower.follow(plain, arguments)
    except GraphliftError as error:
        cause = without_file(error)
        return Verdict(Doubt(f"the model does not take every number of items ({cause})"), follower.row_bytes)
    doubts = [doubt for name, twin in zip(graph.outputs, outputs) if (doubt := _doubt_in_output(name, twin, sizes))]
    return Verdict(max(doubts, key=lambda doubt: doubt.is_certain, default=None), follower.row_bytes)


def _doubt_in_output(name: str, twin: _Twin, sizes: tuple[int, int]) -> Doubt | None:
    few, all, state = twin
    if isinstance(state, Doubt) and state.is_certain:
        return state
    firsts = [None if x.shape is None or x.type.nest else (*x.shape, 0)[0] for x in (few, all)]
    if isinstance(firsts[1], int) and firsts[1] != sizes[1]:
        return Doubt(f"the first axis of the output {name!r} does not follow the items", is_certain=True)
    is_maps = all.type.nest[1:2] in (("map",), ("string_map",))
    if state == _Rows(0) and (is_maps or firsts == list(sizes)):
        return None
    return state if isinstance(state, Doubt) else Doubt(f"the output {name!r} may not follow the items")


@dataclass
class _Follower:
    sizes: tuple[int, int]
    row_bytes: int = field(default=0, init=False)

    def follow(self, graph: Graph, arguments: Sequence[_Twin]) -> list[_Twin]:
        twins = dict(zip(graph.inputs.values(), arguments, strict=True))

        def twin(value: Value) -> _Twin:
            return twins.get(value) or _Twin(value, value, _Rowless.COMMON)

        for node in graph.nodes:
            inputs = [None if value is None else twin(value) for value in node.inputs]
            twins.update(zip(node.outputs, self._results(node, inputs)))
        return [twin(value) for value in graph.outputs.values()]

    def _results(self, node: Node, inputs: list[Any]) -> list[_Twin]:
        if node.op is COND and _is_same_constant(*inputs[0][:2]):
            return self.follow(node.attrs["then" if inputs[0].all.static.item() else "otherwise"], inputs[1:])
        pairs = list(zip(*(emit(node, [twin and twin[side] for twin in inputs]) for side in (0, 1))))
        if node.op is WHILE and any(twin.state is not _Rowless.COMMON for twin in inputs):
            return self._loop(node, inputs, pairs)
        self.row_bytes = max([self.row_bytes, *(self._bytes_per_row(*pair) for pair in pairs)])
        return [_Twin(few, all, self._state(node, inputs, few, all)) for few, all in pairs]

    def _bytes_per_row(self, few: Value, all: Value) -> int:
        return ((all.type.nbytes or 0) - (few.type.nbytes or 0)) // (self.sizes[1] - self.sizes[0])

    def _state(self, node: Node, inputs: list[_Twin | None], few: Value, all: Value) -> _State:
        if _is_same_constant(few, all):
            return _Rowless.COMMON
        if node.op is ops.shape and all.static is not None and few.static is not None:
            return _Rowless.SIZED
        # A guard's condition can only stop the run.
        used = {i: twin for i, twin in enumerate(inputs[:1] if node.op is ops.guard else inputs) if twin}
        if doubts := [twin.state for twin in used.values() if isinstance(twin.state, Doubt)]:
            return max(doubts, key=lambda doubt: doubt.is_certain)
        if node.is_random:
            return Doubt(f"{node} draws random numbers")
        rows = {i: twin.state for i, twin in used.items() if isinstance(twin.state, _Rows)}
        sized = {node.op.role(i) for i, twin in used.items() if twin.state is _Rowless.SIZED}
        if not rows and not sized:
            return _Rowless.COMMON
        is_shaped = sized <= set(node.op.traits.sizes.split()) and (not sized or _has_fixed_items(few, all))
        found = self._rows_in(few, all)
        if not rows:
            return found if found and is_shaped and node.op.traits.repeats else _Rowless.SIZED
        if not is_shaped:
            return Doubt(f"{node} uses the number of items")
        verdicts = {keeps_apart(node, i, state.axis, [x and x.all for x in inputs]) for i, state in rows.items()}
        if verdicts != {True}:
            return _mixed(node, False in verdicts)
        if node.op is ops.zip_map:
            return _Rows(0) if used[0].all.rank == 2 and rows[0] == _Rows(0) else _mixed(node, False)
        if not found:
            return _mixed(node, few.type.is_static and not node.op.traits.moves)
        if node.op is ops.reshape:
            return _reshaped(used[0].all, rows[0], all, found) or _mixed(node, False)
        lengths = {(used[i].all.dims[state.axis], state.span) for i, state in rows.items()}
        (length, span), *others = lengths
        return _Rows(found.axis, span) if not others and length == all.dims[found.axis] else _mixed(node, False)

    def _rows_in(self, few: Value, all: Value) -> _Rows | None:
        """The one axis whose length is in proportion to the number of items, if all others stay as they are."""
        if few.shape is None or all.shape is None or few.rank != all.rank:
            return None
        match [(axis, *pair) for axis, pair in enumerate(zip(few.shape, all.shape)) if pair[0] != pair[1]]:
            case [(axis, int(short), int(long))] if divmod(short, self.sizes[0]) == (long / self.sizes[1], 0):
                return _Rows(axis, short // self.sizes[0])
        return None

    def _loop(self, node: Node, inputs: list[_Twin], pairs: list[tuple[Value, ...]]) -> list[_Twin]:
        """Assume that the items lie in each loop variable as its type suggests, and check that a pass keeps them so."""
        with Scope() as scope:
            carried = [
                _Twin(scope.parameter(few.type), scope.parameter(all.type), self._rows_in(few, all) or _Rowless.COMMON)
                for few, all in pairs
            ]
            arguments = [*carried, *inputs[len(carried) :]]
            (test,), following = (self.follow(node.attrs[part], arguments) for part in ("condition", "body"))
        holds = test.state is _Rowless.COMMON and all(
            after.state == twin.state and (before.state == twin.state or _is_fresh_list(before))
            for before, twin, after in zip(inputs, carried, following)
        )
        return [_Twin(a, b, twin.state if holds else _mixed(node, False)) for (a, b), twin in zip(pairs, carried)]


def _mixed(node: Node, is_certain: bool) -> Doubt:
    return Doubt(f"{node} {'mixes' if is_certain else 'may mix'} the items", is_certain)


def _is_same_constant(few: Value, all: Value) -> bool:
    a, b = few.static, all.static
    return a is b is not None or (a is not None and b is not None and a.shape == b.shape and bool((a == b).all()))


def _has_fixed_items(*values: Value) -> bool:
    return all(Type(value.dtype, value.shape).is_static for value in values)


def _is_fresh_list(twin: _Twin) -> bool:
    return twin.all.type.blank and twin.state is _Rowless.COMMON


def _reshaped(x: Value, rows: _Rows, result: Value, found: _Rows) -> _Rows | None:
    """Where the items lie after a reshape, which keeps the distance in memory from one item to the next."""
    if not (x.type.is_static and result.type.is_static and x.type.size):
        return None
    before, after = (math.prod(map(v.length, range(at.axis + 1, v.rank))) for v, at in ((x, rows), (result, found)))
    span, rest = divmod(rows.span * before, after)
    return _Rows(found.axis, span) if not rest and found.span % span == 0 else None
