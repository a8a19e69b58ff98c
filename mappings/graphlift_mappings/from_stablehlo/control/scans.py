"""`lax.scan`, which JAX spells as a loop that counts, reads one step of its inputs, and writes one of its results.

Each write would copy the whole result. In a list it does not, and the passes find a recurrent layer in that form.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.formats.stablehlo.sizes import are_equal
from graphlift.ir import Dim, Graph, Node, Value
from graphlift.ops.array.labels import label_sizes
from graphlift.ops.helpers import WHILE, reverse, vector
from graphlift.passes import ANYTHING, made_by, named
from graphlift.passes.rewriting import translate

_COUNTS_UP = made_by(ops.less, named("counter"), made_by(ops.cast, named("count")) | named("count"))
_WRITE = made_by(ops.scatter_nd, named("steps"), made_by(ops.expand_dims, named("place")), reduction="replace")


def as_scan(results: Sequence[Value]) -> Sequence[Value]:
    """The results of a loop that has just been built, from a plainer loop if it is a scan."""
    nodes = [y.node for y in results if y.node and y.node.op is WHILE and not y.node.has_effect]
    loop = max(nodes, key=lambda node: node.serial, default=None)
    if loop is None or not (scan := _Scan.of(loop)):
        return results
    rebuilt = dict(zip(loop.outputs, scan.rebuilt()))
    return [rebuilt.get(y, y) for y in results]


def _size(count: Value) -> Dim:
    return (count.entries() or (None,))[0]


class _Scan:
    def __init__(self, loop: Node, counter: Value, count: Value) -> None:
        self._body: Graph = loop.attrs["body"]
        self._given: dict[Value, Value] = dict(zip(self._body.inputs.values(), loop.operands))
        self._next: dict[Value, Value] = dict(zip(self._given, self._body.outputs.values()))
        self._counter, self._count = counter, count.astype(counter.dtype)
        time = ANYTHING.where(lambda value: value is counter)
        length = ANYTHING.where(lambda value: are_equal(_size(value), _size(count)))
        last = length - 1 | ANYTHING.where(self._is_last)
        self._directions = {False: time, True: length - time - 1 | last - time}

    @classmethod
    def of(cls, loop: Node) -> _Scan | None:
        """If its counter goes from 0 up to a size, by steps of 1."""
        condition, body = loop.attrs["condition"], loop.attrs["body"]
        parameters, carried = list(condition.inputs.values()), len(body.outputs)
        found = _COUNTS_UP.match(next(iter(condition.outputs.values())))
        if not found or found["counter"] not in parameters[:carried]:
            return None
        place = parameters.index(found["counter"])
        counter, following = list(body.inputs.values())[place], list(body.outputs.values())[place]
        steps_by_one = (ANYTHING.where(lambda value: value is counter) + 1).match(following) is not None
        limit: Value = found["count"]
        count = dict(zip(parameters[carried:], loop.operands[carried:])).get(limit, limit)
        is_outside = count.is_constant or count in loop.operands[carried:]
        if not (steps_by_one and is_outside and counter.shape == () and counter.dtype.kind == "i"):
            return None
        size = _size(count) if count.dtype.kind == "i" else None
        is_a_size = size != 0 and are_equal(size, size)  # a number, or the label of an open size
        return cls(loop, counter, count) if is_a_size and _size(loop.operands[place]) == 0 else None

    def _is_last(self, value: Value) -> bool:
        size = _size(self._count)
        return isinstance(size, int) and _size(value) == size - 1

    def _runs_backwards(self, steps: Value, index: Value) -> bool | None:
        """Whether `index` visits each step from the last, or from the first. None if it does neither."""
        if not are_equal(steps.dims[0], _size(self._count)):
            return None
        for is_backwards, place in self._directions.items():
            unwrapped = made_by(ops.where, made_by(ops.less, place, 0), ANYTHING, place)
            if made_by(ops.clip, place | unwrapped, 0).match(index) is not None:
                return is_backwards
        return None

    def _outside(self, value: Value) -> Value | None:
        if value.is_constant:
            return value
        return self._given.get(value) if value not in self._next else None

    def _reads(self) -> dict[Node, Value]:
        """For each node that reads one step of a sequence, that sequence in the order in which it is read."""
        found = {}
        for node in self._body.nodes:
            if node.op is ops.gather and node.attrs["axis"] == node.attrs["batch_dims"] == 0:
                steps, index = node.operands
                whole = self._outside(steps)
                if whole is not None and (is_backwards := self._runs_backwards(steps, index)) is not None:
                    found[node] = reverse(whole, [0]) if is_backwards else whole
        return found

    def _writes(self) -> dict[Value, tuple[Value, bool]]:
        """For each variable that is only written, step by step: a step's value, and whether the last comes first."""
        found, readers = {}, self._body.readers()
        for variable, following in self._next.items():
            write = _WRITE.match(following)
            if not write or write["steps"] is not variable or not following.node or readers[following] != [None]:
                continue
            others = [node for node in readers[variable] if node is None or node.op is not ops.shape]
            is_backwards = self._runs_backwards(variable, write["place"])
            if others == [following.node] and is_backwards is not None:
                found[variable] = following.node.operands[2], is_backwards
        return found

    def _list_for(self, steps: Value) -> Value:
        step_shape = [size if isinstance(size, int) else -1 for size in steps.dims[1:]]
        return ops.list_reserve(self._count, vector(step_shape), dtype=steps.dtype)

    def rebuilt(self) -> Sequence[Value]:
        """The results of the plainer loop, or none if there is nothing to make plainer."""
        reads, writes, place = self._reads(), self._writes(), list(self._next).index(self._counter)
        if not (reads or writes):
            return ()

        def step(*state: Value) -> list[Value]:
            current, time = dict(zip(self._next, state)), state[place]

            def visit(node: Node, _inputs: list[Any]) -> Value | None:
                return ops.gather(reads[node], time, wrap=False) if node in reads else None

            # What is written to is still there to ask for its shape.
            new: dict[Value, Value] = self._given | {
                variable: x for variable, x in current.items() if variable not in writes
            }
            translate(self._body.nodes, new, visit)
            following = {variable: new.get(y, y) for variable, y in self._next.items()}
            for variable, (y, _) in writes.items():
                following[variable] = ops.list_set(current[variable], time, new.get(y, y))
            return list(following.values())

        start = [self._list_for(x) if x in writes else self._given[x] for x in self._next]
        results = list(ops.while_loop(lambda *state: state[place] < self._count, step, start))
        for position, variable in enumerate(self._next):
            if variable in writes:
                steps = _with_shape_of(ops.list_stack(results[position]), self._given[variable])
                results[position] = reverse(steps, [0]) if writes[variable][1] else steps
        return results


def _with_shape_of(x: Value, like: Value) -> Value:
    fixed = [size if isinstance(size, int) else None for size in like.dims]
    return label_sizes(ops.ensure_shape(x, dims=fixed), labels=like.dims)
