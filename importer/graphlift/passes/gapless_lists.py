"""Finding the lists that a counted loop fills without a gap, as recurrent layers do.

ONNX has no holes, so a list that may have some is costly to write. One that is only pushed to becomes a scan output.
"""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.ops.control.control_flow import WHILE
from graphlift.ops.control.lists import empty_list
from graphlift.passes.rewriting import replay, rewrite


def without_holes(graph: Graph) -> Graph:
    reserved: dict[Value, Value] = {}  # a list that is known to be full -> the list of holes that it began as

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op is WHILE:
            return loop(_Loop(node, inputs))
        if node.op is not ops.list_stack or inputs[0] not in reserved or inputs[1] is None:
            return None
        start = reserved[inputs[0]]
        return ops.cond(
            _length(start) > 0,
            lambda: ops.list_stack(inputs[0], **node.attrs),
            lambda: ops.list_stack(ops.list_resize(start, 0), inputs[1], **node.attrs),
        )

    def loop(found: _Loop) -> Any:
        pushed = {position: setter for position, setter in found.setters.items() if found.fills_in_order(position)}
        full = [position for position in found.setters if position in pushed or found.overwrites_one(position)]

        def inside(node: Node, inputs: list[Any]) -> Any:
            return ops.list_push(inputs[0], inputs[2]) if node in pushed.values() else visit(node, inputs)

        results = ops.while_loop(
            lambda *state: replay(found.condition, [*state, *found.outer], visit),
            lambda *state: replay(found.body, [*state, *found.outer], inside),
            [empty_list(x.dtype) if position in pushed else x for position, x in enumerate(found.start)],
        )
        reserved.update({results[position]: found.start[position] for position in full})
        return results

    return rewrite(graph, visit) if any(node.op is ops.list_set for node in graph.walk()) else graph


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
        self._counters = [
            position
            for position, step in enumerate(_made_by(value, ops.add) for value in after)
            if _number(self.start[position]) == 0
            and step
            and step[0] is self._before[position]
            and _number(step[1]) == 1
        ]
        # The lists that begin as holes, and that the loop does nothing with but set one item on each pass.
        readers, tested = self.body.readers(), self.condition.readers()
        self.setters: dict[int, Node] = {
            position: value.node
            for position, (value, in_test) in enumerate(zip(after, self.condition.inputs.values()))
            if _made_by(self.start[position], ops.list_reserve)
            and _made_by(value, ops.list_set)[:1] == [self._before[position]]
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
            if not sides or all(sides[0] is not tested[position] for position in self._counters):
                return []
            bounds.append(outside.get(sides[1], sides[1]))
        return bounds

    def fills_in_order(self, position: int) -> bool:
        length, index = _length(self.start[position]), self.setters[position].operands[1]
        if not self._bounds or all(index is not self._before[counter] for counter in self._counters):
            return False
        numbers = [_number(bound) for bound in self._bounds]
        return set(self._bounds) == {length} or (None not in numbers and min(numbers) == _number(length))

    def overwrites_one(self, position: int) -> bool:
        is_run = bool(self._bounds) and all((_number(bound) or 0) > 0 for bound in self._bounds)
        return is_run and (_number(_length(self.start[position])), _number(self.setters[position].operands[1])) == (
            1,
            0,
        )
