"""Finding the lists that a loop fills from the front without a gap, as recurrent layers and decoders do.

ONNX has no holes, so a list that may have some is costly to write. One that is only pushed to becomes a scan output.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphlift import ops
from graphlift.ir import Graph, Node, Value, dtypes
from graphlift.ops.array.shapes import scalar, vector
from graphlift.ops.control.control_flow import WHILE
from graphlift.ops.control.list_tensors import with_entry
from graphlift.ops.control.lists import empty_list
from graphlift.passes.matching import Pattern, Rules, made_by, named
from graphlift.passes.rewriting import graphs_in, replay, rewrite


def _cast_or_not(pattern: Pattern) -> Pattern:
    return pattern | made_by(ops.cast, pattern)


_LENGTH = _cast_or_not(made_by(ops.list_length, named("items")))
_rules = Rules()


@_rules.rule(made_by(ops.list_set, named("items"), _LENGTH, named("item"), grow=True))
def _appended(items: Value, item: Value) -> Value:
    return ops.list_push(items, item)


_COUNT = made_by(ops.arange, 0, _LENGTH, 1)


@_rules.rule(made_by(ops.list_gather, named("items"), _COUNT | made_by(ops.guard, _COUNT), named("element_shape")))
def _all_gathered(items: Value, element_shape: Value) -> Value:
    """TensorFlow 1 stacks a TensorArray in this way."""
    return ops.list_stack(items, element_shape)


class _Filled(NamedTuple):
    """What is known of a list that a loop has pushed to."""

    reserved: Value  # the list of holes that the source began with
    pushed: Value  # the number of items
    has_holes: bool  # whether the source's list may be longer than that


def without_holes(graph: Graph) -> Graph:
    if not any(node.op in (ops.list_set, ops.list_push) for node in graph.walk()):
        return graph
    graph, filled = _rules.apply(graph), dict[Value, _Filled]()
    readers = {value: nodes for part in graphs_in(graph) for value, nodes in part.readers().items()}
    stacking: set[Node] = set()  # the gathers that take every item of a list, in order

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op is WHILE:
            return loop(_Loop(node, inputs), node.outputs)
        if node.op is ops.list_length and inputs[0] in filled:
            return _whole_length(filled[inputs[0]])
        if node.op is ops.list_stack and inputs[0] in filled:
            return _stacked(inputs[0], inputs[1], filled[inputs[0]], node.attrs["axis"], node.outputs[0])
        if node in stacking and inputs[0] in filled:
            return _stacked(inputs[0], inputs[2], filled[inputs[0]], 0, node.outputs[0])
        return None

    def is_only_stacked(items: Value) -> bool:
        others = [node for node in readers.get(items, ()) if node not in stacking]
        return all(node and node.op in (ops.list_stack, ops.list_length) for node in others)

    def loop(found: _Loop, finals: tuple[Value, ...]) -> Any:
        in_order = [position for position in found.setters if found.writes_in_order(position)]
        for position in in_order:
            stacking.update(x for x in readers.get(finals[position], ()) if x and found.gathers_all(position, x))
        pushed = [position for position in in_order if found.fills(position) or is_only_stacked(finals[position])]
        setters = [found.setters[position] for position in pushed]
        extra_counter = [0] if pushed and not found.counters else []

        def inside(node: Node, inputs: list[Any]) -> Any:
            return ops.list_push(inputs[0], inputs[-1]) if node in setters else visit(node, inputs)

        def step(*state: Value) -> list[Value]:
            following = replay(found.body, [*state[: len(finals)], *found.outer], inside)
            return following + [count + 1 for count in state[len(finals) :]]

        results = ops.while_loop(
            lambda *state: replay(found.condition, [*state[: len(finals)], *found.outer], visit),
            step,
            [empty_list(x.dtype) if position in pushed else x for position, x in enumerate(found.start)]
            + extra_counter,
        )
        for position in found.setters:
            start = found.start[position]
            if found.overwrites_one(position) or (position in pushed and found.makes_as_many_passes(position)):
                filled[results[position]] = _Filled(start, _length(start), has_holes=False)
            elif position in pushed:
                passes = results[found.counters[0] if found.counters else -1]
                filled[results[position]] = _Filled(start, passes, has_holes=not found.fills(position))
        return results[: len(finals)]

    return rewrite(graph, visit)


def _whole_length(filled: _Filled) -> Value:
    count, reserved = (scalar(x).astype(dtypes.INT64) for x in (filled.pushed, _length(filled.reserved)))
    return ops.maximum(count, reserved) if filled.has_holes else count


def _stacked(items: Value, element_shape: Value | None, filled: _Filled, axis: int, like: Value) -> Any:
    """The items that were pushed, and then zeros for the holes that were left."""

    def zeros(dims: Value) -> Value:
        return ops.fill(dims, dtypes.zeros((), items.dtype), dtype=items.dtype)

    def after_some_passes() -> Value:
        stacked = ops.list_stack(items, axis=axis)
        if not filled.has_holes:
            return stacked
        missing = _whole_length(filled) - filled.pushed.astype(dtypes.INT64)
        return ops.concat(stacked, zeros(with_entry(ops.shape(stacked), axis, missing)), axis=axis)

    def after_none() -> Value:
        length = _whole_length(filled) if filled.has_holes else 0
        dims = [length if i == axis % like.rank else dim for i, dim in enumerate(like.shape or ())]
        if dims and not any(dim is None or isinstance(dim, str) for dim in dims):
            return zeros(vector(*dims))
        return ops.list_stack(ops.list_resize(filled.reserved, length), element_shape, axis=axis)

    return ops.cond(filled.pushed > 0, after_some_passes, after_none)


def _made_by(value: Value, op: object) -> list[Value]:
    """The inputs of the node that gives `value`, if that is of `op`."""
    return value.node.operands if value.node and value.node.op is op else []


def _length(reserved: Value) -> Value:
    return _made_by(reserved, ops.list_reserve)[0]


def _number(value: Value) -> Any:
    return value.static.item() if value.static is not None and value.shape == () else None


class _Loop:
    def __init__(self, node: Node, inputs: list[Value]) -> None:
        self.condition, self.body = node.attrs["condition"], node.attrs["body"]
        self.start, self.outer = inputs[: len(node.outputs)], inputs[len(node.outputs) :]
        self._before, after = list(self.body.inputs.values()), list(self.body.outputs.values())
        self.counters = [
            position
            for position, step in enumerate(_made_by(value, ops.add) for value in after)
            if _number(self.start[position]) == 0
            and step
            and step[0] is self._before[position]
            and _number(step[1]) == 1
        ]
        # The lists that begin as holes, and that the loop does nothing with but set or push one item on each pass.
        readers, tested = self.body.readers(), self.condition.readers()
        self.setters: dict[int, Node] = {
            position: value.node
            for position, (value, in_test) in enumerate(zip(after, self.condition.inputs.values()))
            if _made_by(self.start[position], ops.list_reserve)
            and (_made_by(value, ops.list_set) or _made_by(value, ops.list_push))[:1] == [self._before[position]]
            and (readers[self._before[position]], readers[value]) == ([value.node], [None])
            and in_test not in tested
            and len(value.type.nest) == 1
        }
        self._bounds = self._find_bounds()

    def _find_bounds(self) -> list[Value]:
        """The loop makes as many passes as the least of these. Empty where it may also stop for another reason."""
        tested, bounds = list(self.condition.inputs.values()), []
        outside = dict(zip(tested[len(self.start) :], self.outer))
        pending = list(self.condition.outputs.values())
        for test in pending:
            if both := _made_by(test, ops.bitwise_and):
                pending += both
                continue
            sides = _made_by(test, ops.less)
            if not sides or all(sides[0] is not tested[position] for position in self.counters):
                return []
            bounds.append(outside.get(sides[1], sides[1]))
        return bounds

    def writes_in_order(self, position: int) -> bool:
        """Whether the first pass writes the first item, the second the second, and so on."""
        setter = self.setters[position]
        if setter.op is ops.list_push:
            return bool(_number(_length(self.start[position])) == 0)
        index = (_made_by(setter.operands[1], ops.cast) or setter.operands[1:])[0]
        return any(index is self._before[counter] for counter in self.counters)

    def makes_as_many_passes(self, position: int) -> bool:
        """Whether the loop is known to make one pass for each place that was reserved."""
        length, numbers = _length(self.start[position]), [_number(bound) for bound in self._bounds]
        if not self._bounds:
            return False
        return set(self._bounds) == {length} or (None not in numbers and min(numbers) == _number(length))

    def fills(self, position: int) -> bool:
        """Whether writing in order is sure to leave no hole."""
        return _number(_length(self.start[position])) == 0 or self.makes_as_many_passes(position)

    def gathers_all(self, position: int, reader: Node) -> bool:
        """TensorFlow 1 stacks a TensorArray of a constant size in this way."""
        if reader.op is not ops.list_gather or self.setters[position].attrs.get("grow", True):
            return False
        indices = reader.operands[1].static
        if indices is None or indices.size != _number(_length(self.start[position])):
            return False
        return np.array_equal(indices, np.arange(indices.size))

    def overwrites_one(self, position: int) -> bool:
        setter, length = self.setters[position], _number(_length(self.start[position]))
        is_run = bool(self._bounds) and all((_number(bound) or 0) > 0 for bound in self._bounds)
        return is_run and setter.op is ops.list_set and length == 1 and _number(setter.operands[1]) == 0
