"""Recurrent layers: one product for the inputs of all steps, and then one loop through time for each direction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphlift.ir import Array, Node
from graphlift.ops.nn.recurrent import DIRECTIONS, USUAL_ACTIVATIONS
from graphlift.runtime.fast.formulas import Formula, Line, Result
from graphlift.runtime.fast.functions import sigmoid, tanh
from graphlift.runtime.fast.language import Term, at_least, at_most, choose, loop, when
from graphlift.runtime.fast.panels import HEIGHTS, packed
from graphlift.runtime.fast.pointers import Pointer, vectors
from graphlift.runtime.fast.pointwise import contiguous, copy, number
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.products import Depth, Grid, product, tile, tile_heights
from graphlift.runtime.fast.sizes import parts
from graphlift.runtime.fast.steps import REFUSAL, Step, kernel
from graphlift.runtime.fast.tensors import Tensor

_GATES = {"rnn": 1, "gru": 3, "lstm": 4}
_ACTIVATIONS: dict[str, Callable[..., Term]] = {
    "Sigmoid": sigmoid,
    "Tanh": tanh,
    "Relu": lambda x: at_least(x, 0),
    "HardSigmoid": lambda x, alpha, beta: at_most(at_least(alpha * x + beta, 0), 1),
}


@dataclass(frozen=True)
class _Cell:
    layer: str
    direction: str
    activations: tuple[Any, ...]
    clip: float
    linear_before_reset: bool = False
    input_forget: bool = False
    cell_clip: float = 0.0
    keep_cells: bool = False

    @classmethod
    def of(cls, node: Node) -> _Cell:
        usual = USUAL_ACTIVATIONS[node.op.name] * len(DIRECTIONS[node.attrs["direction"]])
        return cls(node.op.name, **{**node.attrs, "activations": node.attrs["activations"] or usual})

    def activation(self, position: int, x: Term) -> Term:
        name, *parameters = self.activations[position]
        return _ACTIVATIONS[name](_clipped(x, self.clip if position < 2 else 0), *parameters)


def _clipped(x: Term, limit: float) -> Term:
    return at_most(at_least(x, -limit), limit) if limit else x


def takes(node: Node) -> bool:
    """Whether the weights are constants, and all directions have the same activations, of the usual kinds."""
    _, w, r, bias, lengths, *_ = node.inputs
    activations, count = _Cell.of(node).activations, len(USUAL_ACTIVATIONS[node.op.name])
    return (
        all(x is None or (x.is_constant and x.type.size) for x in (w, r, bias))
        and (lengths is None or lengths.dtype in (np.int32, np.int64))
        and activations[:count] == activations[-count:]
        and all(name in _ACTIVATIONS for name, *_ in activations)
    )


class _Memory(NamedTuple):
    """Each is None if the layer has none."""

    projected: Any  # [time, batch, directions, gates, size]
    recalled: Any  # [directions, batch and a tile more, gates + 1, padded size]. The last holds a GRU's reset state
    recurrent_bias: Any  # of a GRU's candidate
    peepholes: Any
    lengths: Any
    states: Any
    histories: Any


def layer(steps: list[Step], node: Node, outputs: Sequence[Tensor], x: Tensor, *others: Tensor | None) -> None:
    cell, gates = _Cell.of(node), _GATES[node.op.name]
    w, r, bias = (None if value is None else value.require() for value in node.inputs[1:4])
    assert w is not None and r is not None
    (times, batch, _), (sides, _, size) = x.dims, r.shape
    lengths, *given = (tensor and contiguous(steps, tensor) for tensor in others[3:])
    count = 2 if cell.layer == "lstm" else 1
    states, histories = outputs[1 : 1 + count], [outputs[0], *outputs[1 + count :]]
    for first, state in zip(given, states):
        copy(steps, first or number(0), state)

    outer, inner = np.split(np.zeros((sides, 2 * gates * size), np.float32) if bias is None else bias, 2, axis=1)
    summed = outer + inner
    if cell.layer == "gru":  # the reset gate may scale the candidate's second bias
        summed[:, -size:] = outer[:, -size:]
    projected = Tensor.new([times, batch, summed.size])
    if projected.size != 0:
        biased = Result(projected, Formula((Line("add", (0, 1), "float32"),)), [Tensor.of(summed.ravel())])
        product(steps, biased, x, packed(w, _side_by_side))

    panels = packed(r, _gate_by_gate, gates)
    height, padded_size = HEIGHTS[panels.vectors], panels.tensor.dims[-3] * panels.tensor.dims[-1]
    recalled = Tensor.new([sides, batch + height, gates + 1, padded_size])
    peepholes = given[2] if cell.layer == "lstm" else None
    memory = _Memory(projected, recalled, Tensor.of(inner[:, -size:]), peepholes, lengths, states, histories)
    arguments = panels.tensor, memory, times, batch, size, REFUSAL
    cost = (times + 1) * gates * size * size
    steps.append(_loop(sides * parts(batch, height), cost, *arguments, cell=cell, across=panels.vectors))


def _side_by_side(w: Array) -> Array:
    return w.reshape(-1, w.shape[-1]).T


def _gate_by_gate(r: Array, gates: int) -> Array:
    return r.reshape(len(r), gates, -1, r.shape[-1]).swapaxes(2, 3)


@kernel
def _loop(
    start: Term,
    stop: Term,
    panels: Pointer,
    memory: _Memory,
    times: Term,
    batch: Term,
    size: Term,
    refusal: Pointer,
    *,
    cell: _Cell,
    across: int,
) -> None:
    """An item is one direction, for as many samples as a tile has rows."""
    height = HEIGHTS[across]
    for item in loop(start, stop):
        side, first = item // parts(batch, height), item % parts(batch, height) * height
        group = _Group(cell, across, panels, memory, times, batch, size, side, first, at_most(batch - first, height))
        for done in loop(times):
            is_backwards = (side + (cell.direction == "reverse")) > 0
            group.advance(choose(is_backwards, times - 1 - done, done))
        for sample in loop(first, first + group.count):
            with when((group.length(sample) < 0) | (group.length(sample) > times), rarely=True):
                refusal[0] = 1
            with when(group.length(sample).equals(0), rarely=True):
                for column, count in vectors(0, size):
                    for state in group.states(sample):
                        state.store(column, 0, count)


@dataclass
class _Group:
    """The `count` samples from `first` on, in one direction."""

    cell: _Cell
    across: int
    panels: Pointer
    memory: _Memory
    times: Term
    batch: Term
    size: Term
    side: Term
    first: Term
    count: Term

    def __post_init__(self) -> None:
        self.gates, self.sides = _GATES[self.cell.layer], len(DIRECTIONS[self.cell.direction])
        self.padded_size = parts(self.size, self.across * LANES) * self.across * LANES

    def length(self, sample: Term) -> Any:
        return self.memory.lengths.read_index(sample) if self.memory.lengths else self.times

    def states(self, sample: Term) -> list[Pointer]:
        return [state + (self.side * self.batch + sample) * self.size for state in self.memory.states]

    def recalled(self, sample: Term, gate: Any) -> Any:
        row = self.side * (self.batch + HEIGHTS[self.across]) + sample
        return self.memory.recalled + (row * (self.gates + 1) + gate) * self.padded_size

    def recall(self, source: Callable[[Term], Pointer], first_gate: int, last_gate: int) -> None:
        """Multiplies each sample's `source` by the recurrent weights of these gates."""
        for height in tile_heights(self.count, HEIGHTS[self.across]):
            rows = [source(self.first + at_most(self.count - 1, i)) for i in range(height)]
            for column in loop(first_gate * self.padded_size, last_gate * self.padded_size, self.across * LANES):
                panel = self.panels + (self.side * self.gates * self.padded_size + column) * self.size
                out, stride = self.recalled(self.first, 0) + column, (self.gates + 1) * self.padded_size
                tile(rows, Depth(Grid((), ()), self.size), panel, self.across, "floats", out, stride)

    def advance(self, time: Term) -> None:
        resets_first = self.cell.layer == "gru" and not self.cell.linear_before_reset
        self.recall(lambda sample: self.states(sample)[0], 0, self.gates - resets_first)
        if resets_first:
            for sample in loop(self.first, self.first + self.count):
                for column, count in vectors(0, self.size):
                    reset = self.cell.activation(0, _Vector(self, time, sample, column, count).summed(1))
                    self.recalled(sample, 3).store(column, reset * self.states(sample)[0].load(column, count))
            self.recall(lambda sample: self.recalled(sample, 3), 2, 3)
        for sample in loop(self.first, self.first + self.count):
            is_live, row = time < self.length(sample), (time * self.sides + self.side) * self.batch + sample
            for column, count in vectors(0, self.size):
                old = [state.load(column, count) for state in self.states(sample)]
                new = getattr(_Vector(self, time, sample, column, count), self.cell.layer)(*old)
                for state, before, after in zip(self.states(sample), old, new):
                    state.store(column, choose(is_live, after, before), count)
                for history, after in zip(self.memory.histories, new):
                    history.store(row * self.size + column, choose(is_live, after, 0), count)


class _Vector(NamedTuple):
    """One vector of one sample's units, at one time. The method named for a layer gives its next states."""

    group: _Group
    time: Term
    sample: Term
    column: Term
    lanes: Term | None

    def read(self, rows: Any, row: Any) -> Any:
        return rows.load(row * self.group.size + self.column, self.lanes)

    def projected(self, gate: int) -> Any:
        group = self.group
        row = (self.time * group.batch + self.sample) * group.sides + group.side
        return self.read(group.memory.projected, row * group.gates + gate)

    def recalled(self, gate: int) -> Any:
        return self.group.recalled(self.sample, gate).load(self.column)

    def summed(self, gate: int) -> Any:
        return self.projected(gate) + self.recalled(gate)

    def rnn(self, _: Term) -> list[Term]:
        return [self.group.cell.activation(0, self.summed(0))]

    def gru(self, h: Term) -> list[Term]:
        cell = self.group.cell
        recalled = self.recalled(2) + self.read(self.group.memory.recurrent_bias, self.group.side)
        if cell.linear_before_reset:
            recalled *= cell.activation(0, self.summed(1))
        update = cell.activation(0, self.summed(0))
        return [(1 - update) * cell.activation(1, self.projected(2) + recalled) + update * h]

    def lstm(self, _: Term, c: Term) -> list[Term]:
        cell, peepholes = self.group.cell, self.group.memory.peepholes

        def gate(index: int, c: Term) -> Term:
            if peepholes:
                return cell.activation(0, self.summed(index) + c * self.read(peepholes, self.group.side * 3 + index))
            return cell.activation(0, self.summed(index))

        admitted = gate(0, c)
        kept = 1 - admitted if cell.input_forget else gate(2, c)
        c = _clipped(kept * c + admitted * cell.activation(1, self.summed(3)), cell.cell_clip)
        return [gate(1, c) * cell.activation(2, c), c]
