"""Reading a loop that counts along sequences: how often it runs, what it reads and what it collects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.ir.dtypes import INT32, INT64
from graphlift.ops.array.shapes import scalar, vector
from graphlift.ops.array.slicing import END
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import Op
from graphlift.passes.matching import ANYTHING, Rules, known, made_by, named
from graphlift.passes.rewriting import translate

T = TypeVar("T")

_MOST_LIMITS = 16


class UnfitError(Exception):
    """The loop is not what it was tried for."""


def needed(found: T | None) -> T:
    if found is None or found is False:
        raise UnfitError
    return found


_X = named("x")
_ARANGE = made_by(ops.arange, 0, named("length"), 1)
_RANGE = _ARANGE | made_by(ops.guard, _ARANGE)
_ROWS = made_by(ops.list_unstack, _X, axis=0)
_SCATTERED = made_by(ops.list_scatter, made_by(ops.list_reserve), named("indices"), _X)
_REVERSED = made_by(ops.strided_slice, _X, -1, -END, ANYTHING, -1)
_REORDERED = _REVERSED | made_by(ops.reverse_sequence, _X) | made_by(ops.transpose, _X, perm=named("perm"))
_DIMENSION = made_by(ops.gather, made_by(ops.shape, _X), known("axis").where(lambda axis: axis.shape == ()))


class CountedLoop:
    """A loop whose counters go from 0 up to a limit that it does not change."""

    def __init__(self, node: Node, inputs: Sequence[Value]) -> None:
        self.body: Graph = node.attrs["body"]
        parameters, size = list(self.body.inputs.values()), len(self.body.outputs)
        self.start = dict(zip(parameters[:size], inputs))
        self.next = dict(zip(parameters, self.body.outputs.values()))
        self.counters = [parameter for parameter in self.next if self._counts(parameter)]
        self.time = ANYTHING.where(self.counters.__contains__)
        self._outside = _computed_outside(self.body, inputs[size:])
        self.limits = self._limits(node.attrs["condition"], inputs[size:])

    def _counts(self, parameter: Value) -> bool:
        start, is_index = self.start[parameter].static, parameter.shape == () and _is_index(parameter)
        found = (_X + 1).match(self.next[parameter])
        return is_index and start is not None and not start.any() and found is not None and found["x"] is parameter

    def _limits(self, condition: Graph, outer: Sequence[Value]) -> list[Value]:
        outside, limits = _computed_outside(condition, outer), {}
        counters = [own for own, its in zip(condition.inputs.values(), self.next) if its in self.counters]
        for test in _joined_by(ops.bitwise_and, *condition.outputs.values()):
            found = needed(made_by(ops.less, ANYTHING.where(counters.__contains__), _X).match(test))
            limits.update({_length(limit): limit for limit in _joined_by(ops.minimum, needed(outside.get(found["x"])))})
        # TensorFlow 1 stops at the lesser of `time` and `maximum(1, time)`.
        higher = made_by(ops.maximum, ANYTHING.where(lambda other: _length(other) in limits), 1)
        return [limit for limit in limits.values() if higher.match(limit) is None]

    @cached_property
    def count(self) -> Value:
        """How many passes the loop makes, as an int64."""
        least = reduce(ops.minimum, [scalar(limit).astype(INT64) for limit in self.limits])
        return least if _length(least).axis is not None else ops.maximum(least, 0)

    def outside(self, value: Value) -> Value | None:
        """What a value of the body is before the loop, if it is the same in every pass."""
        return self._outside.get(value)

    def sequence(self, value: Value) -> Value | None:
        """If `value` is the current step of a sequence, all the steps that the loop reads of that."""
        if found := made_by(ops.list_get, _X, self.time).match(value):
            whole = _stacked(self.outside(found["x"]))
        elif found := made_by(ops.gather, _X, self.time, axis=0).match(value):
            whole = self.outside(found["x"])
        else:
            return None
        if whole is None or whole.shape is None or _length(self.count) == _dimension(whole, 0):
            return whole
        whole = provided(whole, self.count <= ops.shape(whole)[0], "the loop runs past the end of its sequence")
        return ops.strided_slice(whole, [0], vector(self.count), [0])

    def collected(self, items: Value, series: dict[Value, Value]) -> Value:
        """What the loop leaves in the list `items`, stacked. `series` has values of the body for all passes."""
        length = needed(made_by(ops.list_reserve, named("length")).match(self.start[items]))["length"]
        write = needed(self.next[items].node)
        needed(write.op in (ops.list_set, ops.list_push) and write.inputs[0] is items)
        steps, index = needed(series.get(write.operands[-1])), write.operands[1]
        if _length(length).number == 0 and (
            write.op is ops.list_push or (write.attrs["grow"] and index in self.counters)
        ):
            return steps
        needed(write.op is ops.list_set and not write.attrs["grow"])
        if index not in self.counters:  # one place, which each pass overwrites
            needed(_length(index).number == 0 and _length(length).number == 1 and not write.attrs["once"])
            # The sum of the last step is that step or, if there is none, the zeros that a hole reads as.
            return steps[-1:] if _length(self.count).number else ops.reduce_sum(steps[-1:], [0], keepdims=True)
        if _length(length) == _length(self.count):
            return steps
        holes = scalar(length).astype(INT64) - self.count
        holes = provided(holes, holes >= 0, "the loop writes past the end of its list")
        return ops.pad(steps, ops.reshape(vector(0, holes, [0] * (2 * steps.rank - 2)), [-1, 2]))


def _joined_by(op: Op[Value], value: Value) -> list[Value]:
    """The values that `value` is made of by `op`, in any grouping."""
    parts = [value]
    for part in parts:
        needed(len(parts) < _MOST_LIMITS)
        parts += part.node.operands if part.node and part.node.op is op else []
    return [part for part in parts if not (part.node and part.node.op is op)]


def _computed_outside(graph: Graph, outer: Sequence[Value]) -> dict[Value, Value]:
    """Build before the loop whatever `graph` computes from constants and the `outer` values alone."""
    outside = {value: value for value in graph.constants()}
    outside.update(zip(reversed(graph.inputs.values()), reversed(outer)))
    for node in graph.nodes:
        if not node.subgraphs and all(value in outside for value in node.operands):
            translate([node], outside)
    return outside


class _Length(NamedTuple):
    """A key that is equal only for equal counts: a number, an axis of a tensor, or else the count itself."""

    number: int | None = None
    value: Value | None = None
    axis: int | None = None


def _length(count: Value) -> _Length:
    if count.static is not None and count.static.size == 1:
        return _Length(int(count.static.item()))
    while found := made_by(ops.cast, _X.where(_is_index)).where(_is_index).match(count):
        count = found["x"]
    found = _DIMENSION.match(count)
    return _dimension(found["x"], found["axis"].require().item()) if found else _Length(value=count)


def _is_index(value: Value) -> bool:
    return value.dtype in (INT32, INT64)


def _dimension(x: Value, axis: int) -> _Length:
    while found := _REORDERED.match(x):
        x, axis = found["x"], found["perm"][axis] if "perm" in found else axis
    return _Length(dim) if x.shape and isinstance(dim := x.dims[axis], int) else _Length(value=x, axis=axis)


def _range_length(indices: Value) -> _Length | None:
    """How many `indices` there are, if they count up from 0."""
    if (listed := indices.static) is not None:
        return _Length(listed.size) if np.array_equal(listed, range(listed.size)) else None
    return _length(found["length"]) if (found := _RANGE.match(indices)) else None


def _stacked(items: Value | None) -> Value | None:
    """The tensor whose slices a list holds."""
    found = (_ROWS | _SCATTERED).match(items)
    return found["x"] if found and ("indices" not in found or _range_length(found["indices"])) else None


# A tensor that is cut into a list, only to be read as a tensor again.
LIST_READS = Rules()
LIST_READS.rule(made_by(ops.list_stack, _ROWS, axis=0))(lambda x: x)
LIST_READS.rule(made_by(ops.list_length, _ROWS))(lambda x: ops.shape(x)[0])
LIST_READS.rule(made_by(ops.list_get, _ROWS, named("index")))(lambda x, index: ops.gather(x, scalar(index), wrap=False))


@LIST_READS.rule(made_by(ops.list_gather, _ROWS, named("indices")))
def _(x: Value, indices: Value) -> Value:
    return x if _range_length(indices) == _dimension(x, 0) else ops.gather(x, indices, wrap=False)
