"""Replacing a loop by recurrent layers, if these and work on whole sequences give every result that is read of it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from graphlift import ops
from graphlift.errors import NotStaticError, OpError
from graphlift.ir import Graph, Node, Value, coming_from
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT64
from graphlift.ops.array.creation import count_to
from graphlift.ops.array.shapes import static_axes, vector
from graphlift.ops.control.control_flow import WHILE
from graphlift.ops.math.reductions import reduced_type
from graphlift.ops.nn.recurrent import USUAL_ACTIVATIONS
from graphlift.ops.nn.recurrent_layers import recurrent_layer
from graphlift.passes.axes import worked_axes
from graphlift.passes.folding import fold
from graphlift.passes.matching import ANYTHING, Rules, known, made_by, named
from graphlift.passes.recurrence.cells import Cell, find_cell
from graphlift.passes.recurrence.gates import Columns, filled_with, joined_columns, plain, width
from graphlift.passes.recurrence.loops import LIST_READS, CountedLoop, UnfitError, needed
from graphlift.passes.rewriting import graphs_in, rewrite
from graphlift.passes.rounding import fragile_values

_WIDEST_IDENTITY = 1024  # columns

_X = named("x")
_ZEROS = filled_with(0)
_CHOICE = made_by(ops.where, named("condition"), named("a"), named("b"))
_SPREAD = made_by(ops.tile, _X, known("repeats").where(lambda repeats: repeats.require()[0] == 1))


def raise_recurrent(graph: Graph) -> Graph:
    """`graph`, which is folded already, with a `rnn`, `gru` or `lstm` for each cell of a loop that is only these."""
    graph = _LAST_CELLS.apply(graph)
    loops = {node for node in graph.walk() if node.op is WHILE and _may_be_recurrent(node)}
    if not loops:
        return graph
    read = {value for part in graphs_in(graph) for value in part.readers()}
    fragile, read_lists, raised = fragile_values(graph), LIST_READS.visitor(graph), []

    def visit(node: Node, inputs: list[Any]) -> Value | Sequence[Value] | None:
        if node not in loops or not fragile.isdisjoint(node.outputs):
            return read_lists(node, inputs)
        try:
            layers = _Layers(CountedLoop(node, inputs))
            results = [layers.result(x) if y in read else Value(y.type) for x, y in zip(layers.loop.next, node.outputs)]
        except (UnfitError, NotStaticError, OpError):  # sizes that a layer does not take are no fault of the loop
            return None
        raised.append(node)
        return results

    rewritten = rewrite(graph, visit)
    return fold(rewritten, for_file=True) if raised else graph


_LAST_CELLS = Rules()
_CELL_HISTORY = made_by(ops.gather, made_by(ops.lstm, output=3).named("cells"), 0, axis=1)


@_LAST_CELLS.rule(made_by(ops.gather, _CELL_HISTORY, known("time"), axis=0))
def _(cells: Value, time: Value) -> Value | None:
    """BlockLSTM gives the history of `c`, which takes a loop in other formats. Mostly just its end is read."""
    assert cells.node
    count, is_plain = cells.dims[0], cells.node.inputs[4] is None and cells.node.attrs["direction"] == "forward"
    is_last = isinstance(count, int) and not time.rank and time.require().item() in (-1, count - 1)
    return cells.node.outputs[2][0] if is_plain and is_last else None


def _may_be_recurrent(loop: Node) -> bool:
    nodes = loop.attrs["body"].nodes
    is_plain = not (loop.has_effect or loop.is_random or any(node.subgraphs for node in nodes))
    return is_plain and any(node.op in (ops.matmul, ops.gemm) for node in nodes)


class _Mask(NamedTuple):
    """A step is taken for the items of the batch whose `condition` has the value `when`."""

    condition: Value
    when: bool


class _Choice(NamedTuple):
    mask: _Mask
    taken: Value
    skipped: Value


def _choices(value: Value) -> list[_Choice]:
    """The two ways to read a `where` as a choice between the values of a step that is taken and one that is skipped."""
    if not (found := _CHOICE.match(plain(value))):
        return []
    condition, a, b = found["condition"], plain(found["a"]), plain(found["b"])
    condition = spread["x"] if (spread := _SPREAD.match(condition)) else condition
    return [_Choice(_Mask(condition, True), a, b), _Choice(_Mask(condition, False), b, a)]


def _unpacked(loop: CountedLoop, variable: Value, update: Value) -> dict[Value, Value]:
    """The states in a variable, with their updates. Old TensorFlow cells keep several side by side in one."""
    if len(parts := joined_columns(update)) == 1:
        return {variable: update}
    cuts = (y for node in loop.body.nodes if node.op.traits.moves for y in node.outputs if y.dtype == variable.dtype)
    slices = {Columns.of(y).at_source(): y for y in cuts if plain(y) is y and len(y.shape or ()) == 2}
    ends = list(accumulate(map(width, parts), initial=0))
    return {needed(slices.get(Columns(variable, *span))): part for span, part in zip(pairwise(ends), parts)}


class _Layers:
    """The values of a loop's body for all passes at once, each with a first axis for time."""

    def __init__(self, loop: CountedLoop) -> None:
        self.loop = loop
        self._series: dict[Value, Value] = {}
        self._where_taken: dict[Value, Value] = {}  # series that are right only at the steps that are taken
        self._last: dict[Value, Value] = {}
        self._padded: dict[Value, Value] = {}  # series that are zero at the steps that are skipped
        self._overruns = False  # the layers go on to the end, where the loop stops after the longest sequence
        self._packed: dict[Value, list[Value]] = {}  # the states in each variable, which are mostly just itself
        updates, masks = self._read_variables()
        self._cells = {updates[h]: cell for h in updates if (cell := find_cell(loop, h, updates))}
        used = {masks[state] for cell in self._cells.values() for state in cell.states}
        needed(len(used) == 1)
        self._mask = used.pop()
        self._lengths = self._find_lengths(self._mask) if self._mask else None
        for node in loop.body.nodes:  # first all that needs no layer, since a layer needs the mask
            self._follow(node)
        self._taken = self._steps_taken(self._mask) if self._mask else None
        for node in loop.body.nodes:
            with coming_from(node.origin):
                if node.outputs[0] in self._cells:
                    self._run(self._cells[node.outputs[0]], node.outputs[0])
                elif node.outputs[0] not in self._series and not self._choose(node.outputs[0]):
                    self._follow(node)

    def _read_variables(self) -> tuple[dict[Value, Value], dict[Value, _Mask | None]]:
        """For all that may be a state, its value after a step that is taken, and what says if a step is."""
        updates, masks = dict[Value, Value](), dict[Value, _Mask | None]()
        for variable, value in self.loop.next.items():
            # Narrow floats round at each node, which a layer would not.
            if variable.dtype in (FLOAT32, FLOAT64) and not variable.type.nest and len(variable.shape or ()) == 2:
                choice = next((choice for choice in _choices(value) if choice.skipped is variable), None)
                mask, update = choice[:2] if choice else (None, plain(value))
                states = _unpacked(self.loop, variable, update)
                self._packed[variable] = list(states)
                updates |= states
                masks |= dict.fromkeys(states, mask)
        return updates, masks

    def result(self, variable: Value) -> Value:
        """What a variable holds after the loop."""
        if variable in self.loop.counters and not self._overruns:
            return self.loop.count.astype(variable.dtype)
        if variable.type.nest and self._overruns:  # the further steps must give the zeros that holes read as
            needed(made_by(ops.list_set, ANYTHING, self.loop.time, grow=False).match(self.loop.next[variable]))
            return ops.list_unstack(self.loop.collected(variable, self._padded))
        if variable.type.nest:
            return ops.list_unstack(self.loop.collected(variable, self._series))
        return _joined([needed(self._last.get(part)) for part in needed(self._packed.get(variable))], 1)

    def _find_lengths(self, mask: _Mask) -> Value | None:
        """The lengths of the sequences, if that is what the mask comes from."""
        time, lengths = self.loop.time, named("lengths")
        test = made_by(ops.less, time, lengths) if mask.when else made_by(ops.less_equal, lengths, time)
        found = made_by(ops.expand_dims, test, 1).match(mask.condition)
        if not found or (given := self.loop.outside(found["lengths"])) is None or given.rank != 1:
            return None
        longest = made_by(ops.reduce_max, ANYTHING.where(lambda value: value is given))
        longest |= made_by(ops.maximum, longest, 1)
        others = [limit for limit in self.loop.limits if longest.match(limit) is None]
        if 0 < len(others) < len(self.loop.limits):
            self.loop.limits, self._overruns = others, True
        return ops.clip(given, 0, self.loop.count.astype(given.dtype))

    def _steps_taken(self, mask: _Mask) -> Value:
        """The mask as [time, batch, 1]."""
        if self._lengths is not None:
            return count_to(self.loop.count)[:, None, None] < self._lengths.astype(INT64)[:, None]
        needed(width(mask.condition) == 1)
        series = needed(self._series.get(mask.condition))
        return series if mask.when else ~series

    def _follow(self, node: Node) -> None:
        """Note the series of a node that reads a sequence, or computes on each step by itself."""
        y = node.outputs[0]
        if (found := self.loop.sequence(y)) is not None:
            self._series[y] = found
            return
        operands = [plain(y)] if plain(y) is not y else node.operands
        varying = {x: self._series.get(x, self._where_taken.get(x)) for x in operands if self.loop.outside(x) is None}
        if not varying or None in varying.values() or any(x.shape is None for x in (*operands, y)):
            return
        inputs = [varying.get(x, self.loop.outside(x)) for x in operands]
        found = inputs[0] if plain(y) is not y else _for_all_steps(node, inputs, list(varying))
        if found is not None:
            (self._series if varying.keys() <= self._series.keys() else self._where_taken)[y] = found

    def _choose(self, y: Value) -> bool:
        """Note the series of a choice by the mask, which is right at every step. Returns whether `y` is one."""
        choice = next((choice for choice in _choices(y) if choice.mask == self._mask), None)
        if not choice or (taken := self._where_taken.get(choice.taken)) is None or self._taken is None:
            return False
        is_output, skipped = choice.taken in self._cells, self.loop.outside(choice.skipped)
        if _ZEROS.match(choice.skipped if skipped is None else skipped) and choice.taken.shape == y.shape:
            is_padded = is_output and self._lengths is not None
            self._series[y] = self._padded[y] = taken if is_padded else ops.where(self._taken, taken, 0)
        elif is_output and self._lengths is None and self.loop.next.get(choice.skipped) is y:
            start = self.loop.start[choice.skipped]  # a masked layer repeats its last output, but starts from zeros
            has_begun = ops.cumsum(self._taken.astype(INT64), 0) > 0
            self._series[y] = taken if _ZEROS.match(start) else ops.where(has_begun, taken, start)
        return True

    def _run(self, cell: Cell, output: Value) -> None:
        h, size = cell.states[0], width(output)
        for gate in cell.gates:  # a source may have multiplied its input by the weights before the loop
            for value, start, stop in gate.others:
                needed(width(value) <= _WIDEST_IDENTITY)
                gate.add_product(value, Value.of(np.eye(width(value), dtype=h.dtype)[:, start:stop]))
        sources = [source for source in cell.gates[0].weights if source is not h]
        needed(bool(sources) and all(gate.weights.keys() == {h, *sources} for gate in cell.gates))
        x = _joined([needed(self._series.get(source, self._where_taken.get(source))) for source in sources], -1)
        biases = [np.zeros(size, h.dtype) if gate.bias is None else gate.bias for gate in cell.gates]
        is_usual = tuple(cell.options["activations"]) == USUAL_ACTIVATIONS[cell.op.name]
        history, *last = recurrent_layer(
            cell.op,
            x,
            _joined([_joined([gate.weights[source] for source in sources], 0) for gate in cell.gates], 1),
            _joined([gate.weights[h] for gate in cell.gates], 1),
            ops.concat(*biases) if any(gate.bias is not None for gate in cell.gates) else None,
            states=[self._first(state, x) for state in cell.states],
            lengths=self._lengths,
            mask=None if self._taken is None or self._lengths is not None else ops.squeeze(self._taken, [2]),
            **{**cell.options, **({"activations": ()} if is_usual else {})},
        )
        (self._where_taken if self._mask else self._series)[output] = history
        self._last.update(zip(cell.states, last))

    def _first(self, state: Value, x: Value) -> Value | None:
        """What a state starts from, or None for zeros."""
        variable, first, end = Columns.of(state).at_source()
        start, batch = self.loop.start[variable], x.dims[1]
        is_open = not isinstance(start.dims[0], int)
        if _ZEROS.match(start) and (start.dims[0] in (1, batch) or (is_open and batch != 1)):
            return None
        start = start if state is variable else start[:, first:end]
        return ops.broadcast(start, vector(ops.shape(x)[1], width(state))) if start.dims[0] == 1 != batch else start


def _joined(parts: Sequence[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else ops.concat(*parts, axis=axis)


def _for_all_steps(node: Node, inputs: list[Any], varying: list[Value]) -> Any:
    """`node` on `inputs`, of which those that stand for `varying` have an axis for time in front."""
    first, rank = node.operands[0], node.outputs[0].rank
    if node.op.traits.pointwise and None not in node.inputs and all(x.rank == rank for x in varying):
        return node.op(*inputs, **node.attrs)
    if node.op is ops.concat and set(varying) == set(node.operands):
        return ops.concat(*inputs, axis=node.attrs["axis"] % rank + 1)
    if varying != [first] or node.operands.count(first) > 1:
        return None
    if node.op is ops.bias_add:
        return ops.bias_add(*inputs, axis=node.attrs["axis"] % rank + 1)
    if node.op.infer is reduced_type and (axes := worked_axes(node, node.inputs)):
        return node.op(inputs[0], [axis + 1 for axis in axes], **node.attrs)
    if node.op is ops.matmul and first.rank == node.operands[1].rank == 2:
        return ops.matmul(*inputs)
    if node.op is ops.expand_dims and (axes := static_axes(node.operands[1], rank)) is not None:
        return ops.expand_dims(inputs[0], [axis + 1 for axis in axes])
    return None
