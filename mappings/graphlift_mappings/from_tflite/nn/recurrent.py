"""Recurrent layers. Their state is in variable tensors, so each row gives the new state after its outputs.

A hybrid row passes `rounding`, for what its kernel does to data before it meets a matrix of weights.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import Values, check, recurrent_layer, scan, transposed, vector
from graphlift_mappings.from_tflite.linalg.products import as_rows
from graphlift_mappings.from_tflite.nn.activations import activated

Operand = TypeVar("Operand")
Rounding: TypeAlias = Callable[[Value], Value] | None
_HINTS = ("asymmetric_quantize_inputs", "diagonal_recurrent_tensors")  # the weights' ranks tell the second


class Gate(NamedTuple, Generic[Operand]):
    kernel: Operand
    recurrent_kernel: Operand
    bias: Operand | None
    peephole: Operand | None
    norm: Operand | None  # the factors of its layer normalisation


class Cell(NamedTuple, Generic[Operand]):
    """An LSTM's weights. Without an input gate, it admits as much as it forgets."""

    gates: dict[str, Gate[Operand]]  # of "i", "f", "c" and "o"
    projection: Operand | None
    projection_bias: Operand | None


def cell_of(weights: Sequence[Any], norms: Sequence[Any] = ()) -> Cell[Any]:
    """From the 17 inputs that every LSTM op has for one direction, and the 4 that some have after the state."""
    peepholes, norms = (weights[8], weights[9], None, weights[10]), (*norms, *[None] * 4)
    gates = map(Gate, weights[0:4], weights[4:8], weights[11:15], peepholes, norms)
    found = {name: gate for name, gate in zip("ifco", gates) if gate.kernel is not None}
    is_whole = found.keys() >= set("fco") and all(gate.recurrent_kernel is not None for gate in found.values())
    check(is_whole, "a gate's weights are missing")
    return Cell(found, weights[15], weights[16])


def in_time_order(x: Value, time_major: bool) -> Value:
    """From the op's order of time and batch to time first, or back."""
    return x if time_major else ops.transpose(x, perm=(1, 0, 2))


def like(new: Sequence[Value], old: Sequence[Value]) -> list[Value]:
    """States in the shapes that their variables have."""
    return [x if x.type == variable.type else ops.reshape(x, ops.shape(variable)) for x, variable in zip(new, old)]


class _Layer(NamedTuple):
    """What all of an op's steps and directions share."""

    activation: str
    rounding: Rounding
    cell_clip: float = 0.0
    projection_clip: float = 0.0

    def activate(self, x: Value) -> Value:
        return ops.tanh(x) if self.activation == "TANH" else activated(x, self.activation)

    def dense(self, x: Value, w: Value, bias: Value | None = None) -> Value:
        y = (self.rounding(x) if self.rounding else x) @ transposed(w)
        return y if bias is None else y + bias

    def lstm(self, x: Value, cell: Cell[Value], state: Sequence[Value], backwards: bool = False) -> Sequence[Value]:
        """The history of `h`, and the last `h` and `c`, for `x` of [time, batch, features]."""
        gates = cell.gates
        start = [as_rows(part, gates["f"].recurrent_kernel.length(axis)) for part, axis in zip(state, (-1, 0))]
        is_plain = all(g.peephole is None and g.norm is None and g.recurrent_kernel.rank == 2 for g in gates.values())
        if is_plain and "i" in gates and cell.projection is None and (self.activation, self.rounding) == ("TANH", None):
            kernel, recurrent, bias = (ops.concat(*(gates[name][part] for name in "iofc")) for part in range(3))
            weights, clip = (transposed(kernel), transposed(recurrent), bias), max(self.cell_clip, 0.0)
            history, *last = recurrent_layer(ops.lstm, x, *weights, states=start, backwards=backwards, cell_clip=clip)
            return history, *like(last, state)

        def step(*values: Value) -> Values:
            given, (h, c) = dict(zip(gates, values)), values[-2:]

            def summed(name: str, c: Value) -> Value:
                _, recurrent, bias, peephole, norm = gates[name]
                total = given[name] + (h * recurrent if recurrent.rank == 1 else self.dense(h, recurrent))
                total = total if peephole is None else total + c * peephole
                total = total if norm is None else ops.layer_norm(total, norm, epsilon=1e-8)
                return total if bias is None else total + bias

            kept = ops.sigmoid(summed("f", c))
            admitted = ops.sigmoid(summed("i", c)) if "i" in gates else 1 - kept
            c = _clipped(kept * c + admitted * self.activate(summed("c", c)), self.cell_clip)
            shown = ops.sigmoid(summed("o", c)) * self.activate(c)
            if cell.projection is None:
                return shown, c
            return _clipped(self.dense(shown, cell.projection, cell.projection_bias), self.projection_clip), c

        (history,), final = scan(step, [self.dense(x, gate.kernel) for gate in gates.values()], start, None, backwards)
        return history, *like(final, state)

    def rnn(self, x: Value, w: Value, r: Value, bias: Value, h: Value, backwards: bool = False) -> Sequence[Value]:
        if self.activation in ("TANH", "RELU") and not self.rounding:
            attrs: dict[str, Any] = {"activations": [(self.activation.capitalize(),)], "backwards": backwards}
            return recurrent_layer(ops.rnn, x, transposed(w), transposed(r), bias, states=[h], **attrs)
        given = [self.dense(x, w, bias)]
        (history,), last = scan(lambda now, h: [self.activate(now + self.dense(h, r))], given, [h], None, backwards)
        return history, *last


def _clipped(x: Value, limit: float) -> Value:
    return ops.clip(x, -limit, limit) if limit > 0 else x


def _second_input(x: Value, auxiliary: Sequence[Value | None]) -> Value:
    """What a backward layer reads: a second input, where there is one and it has no weights of its own."""
    second, *weights = *auxiliary, None
    if any(w is not None and w.type.size != 0 for w in weights):
        raise UnsupportedError("weights for an auxiliary input are not supported")
    return x if second is None else second


def _in_directions(runs: Sequence[Sequence[Value]], time_major: bool, merge_outputs: bool) -> Values:
    """The outputs and then the states, from each direction's history and states."""
    histories = [in_time_order(run[0], time_major) for run in runs]
    outputs = [ops.concat(*histories, axis=-1)] if merge_outputs else histories
    return *outputs, *(state for run in runs for state in run[1:])


@tflite.op("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM", to=ops.lstm, hints=_HINTS)
def lstm(
    x: Value,
    *others: Any,
    node: SourceNode,
    fused_activation_function: str,
    cell_clip: float,
    proj_clip: float,
    time_major: bool = True,
    merge_outputs: bool = False,
    kernel_type: str = "FULL",
    rounding: Rounding = None,
) -> Values:
    """LSTM is one step."""
    layer, is_both = _Layer(fused_activation_function, rounding, cell_clip, proj_clip), node.op.startswith("BI")
    if kernel_type == "BASIC":
        return _basic_lstm(layer, x, *others)
    check(len(others) >= (least := 38 if is_both else 19), f"it takes {least + 1} inputs, not {len(others) + 1}")
    if node.op == "LSTM":
        history, *state = layer.lstm(x[None], cell_of(others[:17], others[19:]), others[17:19])
        return history[0], *state
    if is_both:
        sides = [(x, cell_of(others[:17]), others[34:36])]
        sides += [(_second_input(x, others[38:]), cell_of(others[17:34]), others[36:38])]
    else:
        sides = [(x, cell_of(others[:17], others[19:]), others[17:19])]
    runs = [layer.lstm(in_time_order(x, time_major), cell, state, i > 0) for i, (x, cell, state) in enumerate(sides)]
    return _in_directions(runs, time_major, merge_outputs)


def _basic_lstm(layer: _Layer, x: Value, h: Value, w: Value, bias: Value, c: Value) -> Values:
    """It gives `h`, `c` and two tensors that it works in, and also writes the first two over the old ones."""
    sums = layer.dense(joined := ops.concat(x, h, axis=-1), w, bias)
    admitted, candidate, kept, shown = ops.split(sums, [c.length(-1)] * 4, axis=-1)
    c = ops.sigmoid(admitted) * ops.tanh(candidate) + ops.sigmoid(kept) * c
    h = ops.sigmoid(shown) * ops.tanh(c)
    return h, c, joined, sums, h, c


@tflite.op("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN", to=ops.rnn, hints=_HINTS)
def rnn(
    x: Value,
    *others: Any,
    node: SourceNode,
    fused_activation_function: str,
    time_major: bool = True,
    merge_outputs: bool = False,
    rounding: Rounding = None,
) -> Values:
    """Each direction has its weights for the input and for the state, a bias, and the state. RNN is one step."""
    layer = _Layer(fused_activation_function, rounding)
    if node.op == "RNN":
        h = layer.rnn(x[None], *others)[1]
        return h, h
    sides = [(x, others[:4]), (_second_input(x, others[8:]), others[4:8])][: 1 + node.op.startswith("BI")]
    runs = [layer.rnn(in_time_order(x, time_major), w, r, b, h, i > 0) for i, (x, (w, r, b, h)) in enumerate(sides)]
    return _in_directions(runs, time_major, merge_outputs)


def remembered(state: Value, features: Value, memory: int) -> Value:
    """An SVDF's state as [batch, filters, memory], with `features` after the others, in place of the oldest."""
    old = ops.reshape(state, vector(ops.shape(features), memory))
    return ops.concat(old[:, :, 1:], features[:, :, None], axis=2)


def by_unit(products: Value, rank: int) -> Value:
    """The sums of an SVDF's [batch, filters, memory] over the memory, and over each unit's `rank` filters."""
    check(rank > 0, f"the rank must be positive, not {rank}")
    return ops.reduce_sum(ops.reshape(products, [0, -1, rank * products.length(2)], copy_zeros=True), [2])


@tflite.op("SVDF", hints=_HINTS)
def svdf(
    x: Value,
    w: Value,
    over_time: Value,
    bias: Value | None,
    state: Value,
    *,
    rank: int,
    fused_activation_function: str,
    rounding: Rounding = None,
) -> Values:
    """A filter over the features, and then one over the last few of its results."""
    layer = _Layer(fused_activation_function, rounding)
    history = remembered(state, layer.dense(as_rows(x, w.length(1)), w), over_time.length(1))
    y = by_unit(history * over_time, rank)
    return layer.activate(y if bias is None else y + bias), *like([history], [state])
