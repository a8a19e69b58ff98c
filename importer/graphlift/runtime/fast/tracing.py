"""Working out a program's steps and memory once, for all the shapes that lead to the same choices."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.ir import Array, Node, Value, dtypes
from graphlift.runtime.fast import pointwise, processor, threads
from graphlift.runtime.fast.chains import Chain, chains_of
from graphlift.runtime.fast.formulas import Result
from graphlift.runtime.fast.inference import Inference
from graphlift.runtime.fast.regions import Region
from graphlift.runtime.fast.selection import MAKERS, Context, is_read
from graphlift.runtime.fast.sizes import Length, Tape, computed, example_of, parts
from graphlift.runtime.fast.steps import REFUSAL, Declined, Step
from graphlift.runtime.fast.tensors import Buffer, Tensor

# What an address counts from. The refusal, the inputs and the outputs follow, in that order.
_ZERO, _ARENA, _FIRST_OWN = range(3)
_LINE = 64  # bytes


class Layout(NamedTuple):
    """A program for one set of shapes."""

    table: Array  # the steps and their arguments
    arena: int  # bytes for the results that stay inside
    largest: int  # bytes in one result
    shapes: list[tuple[int, ...]]  # of the outputs
    threads: int
    trace: Trace


class Trace:
    """A region's steps, found on one example of the sizes of its inputs."""

    def __init__(self, region: Region, example: Sequence[int], fragile: Collection[Value]) -> None:
        self._fragile = fragile
        self._tape, self._steps = Tape(example), list[Step]()
        self.nodes: list[Node] = []  # that each step is for
        self._sizes = self._infer(region)
        self._tensors = {x: self._new(x) for x in region.read}
        self._bases = [REFUSAL.buffer, *(x.buffer for x in self._tensors.values())]
        computing = [node for node in region.nodes if node not in region.arithmetic]
        for chain in chains_of(computing, set(region.outputs), self._sizes.dims):
            self._add(chain)
        for value in region.outputs:
            self._add_output(value)
        self._shapes = [list(map(self._tape.position, self._sizes.dims(value))) for value in region.outputs]
        offsets, arena = _arranged(self._steps, self._bases)
        self._arena = self._tape.position(arena)
        self._bytes = {self._tape.position(x.buffer.size) for x in self._tensors.values() if x.buffer.array is None}
        used: dict[int, int] = {}  # the table repeats a few entries of the tape many times
        positions = map(self._tape.position, self._tabulated(offsets))
        self._table = np.array([used.setdefault(position, len(used)) for position in positions], np.intp)
        self._used = list(used)

    def layout(self, sizes: Sequence[int]) -> Layout | None:
        """None if this trace does not hold for these sizes."""
        if (entries := self._tape.replay(sizes)) is None:
            return None
        table = np.array([entries[position] for position in self._used], np.int64)[self._table]
        shapes = [tuple(entries[position] for position in dims) for dims in self._shapes]
        largest = max((entries[position] for position in self._bytes), default=0)
        return Layout(table, entries[self._arena], largest, shapes, threads.wanted(table, len(self.nodes)), self)

    def _infer(self, region: Region) -> Inference:
        sizes, left = Inference(self._tape), iter(self._tape.inputs)
        for value in region.inputs:
            sizes.add_input(value, list(itertools.islice(left, value.rank)))
        for node in region.nodes:
            (sizes.add_arithmetic if node in region.arithmetic else sizes.add)(node)
        return sizes

    def _new(self, value: Value) -> Tensor:
        return Tensor.new(self._sizes.dims(value), dtypes.name(value.dtype))

    def _tensor(self, value: Value) -> Tensor:
        return Tensor.of(value.require()) if value.is_constant else self._tensors[value]

    def _add(self, chain: Chain) -> None:
        head, last = chain.head, chain.nodes[-1]
        formula, operands = chain.formula()
        result = Result(self._new(last.outputs[0]), formula, list(map(self._tensor, operands)))
        made: Any = None
        if head is None:
            pointwise.pointwise(self._steps, result)
        elif result.out.size != 0 or len(head.outputs) > 1:
            inputs = [self._tensor(x) if x is not None and is_read(head, i) else x for i, x in enumerate(head.inputs)]
            context = Context(head, self._steps, self._sizes, result, head.outputs[0] in self._fragile)
            made = MAKERS[head.op].make(context, *inputs, **head.attrs)
        elif MAKERS[head.op].ends and head.op.traits.moves:  # NumPy checks the indices even of an empty result
            raise Declined
        self._tensors.update(zip(last.outputs, made if isinstance(made, list) else [made or result.out]))
        self.nodes += [head or last] * (len(self._steps) - len(self.nodes))

    def _add_output(self, value: Value) -> None:
        """A result that fills a buffer of its own is written straight to the caller's array."""
        x, whole = self._tensors[value], self._new(value)
        is_free = x.buffer.array is None and x.buffer not in self._bases
        if not (is_free and x.is_contiguous and x.buffer.size == whole.buffer.size):
            x = pointwise.copy(self._steps, x, whole)
        assert value.node
        self._bases.append(x.buffer)
        self.nodes += [value.node] * (len(self._steps) - len(self.nodes))

    def _tabulated(self, offsets: dict[Buffer, Length]) -> list[Length]:
        bases = {buffer: position for position, buffer in enumerate(self._bases, _FIRST_OWN)}

        def numbers(x: Length | Tensor) -> Sequence[Length]:
            if not isinstance(x, Tensor):
                return [x]
            offset = x.offset * np.dtype(x.dtype).itemsize
            if x.buffer.array is not None:
                return _ZERO, x.buffer.array.ctypes.data + offset
            return bases.get(x.buffer, _ARENA), offsets.get(x.buffer, 0) + offset

        headers, records = list[Length](), list[Length]()
        for code, items, cost, arguments in self._steps:
            record = len(self._steps) * threads.HEADER + len(records)
            headers += threads.header(processor.address_of(code), record, items, cost)
            records += [number for argument in arguments for number in numbers(argument)]
        return headers + records


def _arranged(steps: Sequence[Step], others: Iterable[Buffer]) -> tuple[dict[Buffer, Length], Length]:
    """Each buffer's offset in the arena, and its size. Buffers that are never alive at once take turns in one place."""
    first, last, outside = dict[Buffer, int](), dict[Buffer, int](), set(others)
    for time, step in enumerate(steps):
        for x in step.arguments:
            if isinstance(x, Tensor) and x.buffer.array is None and x.buffer not in outside:
                first.setdefault(x.buffer, time)
                last[x.buffer] = time
    places: dict[Buffer, int] = {}
    sizes: list[Length] = []
    free, freed_after, now = list[int](), defaultdict[int, list[int]](list), 0
    for buffer, born in first.items():
        free += [place for time in range(now, born) for place in freed_after.pop(time, ())]
        now, needed = born, example_of(buffer.size)
        if free:  # the smallest that is large enough, or else the largest
            free.sort(key=lambda place: example_of(sizes[place]))
            free.remove(place := next((place for place in free if example_of(sizes[place]) >= needed), free[-1]))
            sizes[place] = computed(max, sizes[place], buffer.size) if sizes[place] is not buffer.size else buffer.size
        else:
            place = len(sizes)
            sizes.append(buffer.size)
        places[buffer] = place
        freed_after[last[buffer]].append(place)
    *starts, total = itertools.accumulate((parts(size, _LINE) * _LINE for size in sizes), initial=0)
    return {buffer: starts[place] for buffer, place in places.items()}, total
