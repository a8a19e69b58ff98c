"""Recurrent layers. Their state is in variable tensors, so each row gives the new state after its outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift.ops.helpers import Values, check, recurrent_layer, scan, transposed, vector
from graphlift_mappings.from_tflite.linalg.products import as_rows
from graphlift_mappings.from_tflite.nn.activations import activated

Operand = TypeVar("Operand")
HINTS = ("asymmetric_quantize_inputs",)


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


def _activation(name: str) -> Callable[[Value], Value]:
    return ops.tanh if name == "TANH" else lambda x: activated(x, name)


def _clipped(x: Value, limit: float) -> Value:
    return ops.clip(x, -limit, limit) if limit > 0 else x


def _affine(x: Value, w: Value, bias: Value | None) -> Value:
    return x @ transposed(w) if bias is None else x @ transposed(w) + bias


def _lstm(
    cell: Cell[Value],
    x: Value,
    h: Value,
    c: Value,
    activation: str,
    clips: tuple[float, float],
    backwards: bool = False,
) -> Sequence[Value]:
    """The history of `h`, and the last `h` and `c`, for `x` of [time, batch, features]."""
    gates, activate = cell.gates, _activation(activation)
    h, c = (ops.reshape(state, vector(ops.shape(x)[1], -1)) for state in (h, c))
    is_plain = all(g.peephole is None and g.norm is None and g.recurrent_kernel.rank == 2 for g in gates.values())
    if is_plain and "i" in gates and cell.projection is None and activation == "TANH":
        kernel, recurrent, bias = (ops.concat(*parts) for parts in list(zip(*map(gates.get, "iofc")))[:3])
        weights = transposed(kernel), transposed(recurrent), bias
        return recurrent_layer(ops.lstm, x, *weights, states=[h, c], backwards=backwards, cell_clip=max(clips[0], 0.0))

    def step(*values: Value) -> Values:
        given, (h, c) = dict(zip(gates, values)), values[-2:]

        def summed(name: str, c: Value) -> Value:
            _, recurrent, bias, peephole, norm = gates[name]
            total = given[name] + (h * recurrent if recurrent.rank == 1 else _affine(h, recurrent, None))
            total = total if peephole is None else total + c * peephole
            total = total if norm is None else ops.layer_norm(total, norm, epsilon=1e-8)
            return total if bias is None else total + bias

        kept = ops.sigmoid(summed("f", c))
        admitted = ops.sigmoid(summed("i", c)) if "i" in gates else 1 - kept
        c = _clipped(kept * c + admitted * activate(summed("c", c)), clips[0])
        h = ops.sigmoid(summed("o", c)) * activate(c)
        return h if cell.projection is None else _clipped(
            _affine(h, cell.projection, cell.projection_bias), clips[1]
        ), c

    (history,), last = scan(step, [_affine(x, g.kernel, None) for g in gates.values()], [h, c], backwards=backwards)
    return history, *last


def like(new: Sequence[Value], old: Sequence[Value]) -> list[Value]:
    """States in the shapes that their variables have."""
    return [ops.reshape(x, ops.shape(variable)) for x, variable in zip(new, old)]


@tflite.op("UNIDIRECTIONAL_SEQUENCE_LSTM", to=ops.lstm, hints=[*HINTS, "diagonal_recurrent_tensors"])
def sequence_lstm(
    x: Value, *others: Any, fused_activation_function: str, cell_clip: float, proj_clip: float, time_major: bool
) -> Values:
    check(len(others) >= 19, f"it takes at least 20 inputs, not {len(others) + 1}")
    cell, (h, c), x = cell_of(others[:17], others[19:]), others[17:19], in_time_order(x, time_major)
    history, *last = _lstm(cell, x, h, c, fused_activation_function, (cell_clip, proj_clip))
    return in_time_order(history, time_major), *like(last, (h, c))


@tflite.op("LSTM", hints=HINTS)
def lstm_step(
    x: Value, *others: Any, fused_activation_function: str, cell_clip: float, proj_clip: float, kernel_type: str
) -> Values:
    options: dict[str, Any] = {
        "fused_activation_function": fused_activation_function,
        "cell_clip": cell_clip,
        "proj_clip": proj_clip,
    }
    if kernel_type == "BASIC":
        return _basic_lstm(x, *others)
    history, *state = sequence_lstm(x[None], *others, time_major=True, **options)
    return history[0], *state


def _basic_lstm(x: Value, h: Value, w: Value, bias: Value, c: Value) -> Values:
    """It gives `h`, `c` and two tensors that it works in, and also writes the first two over the old ones."""
    joined = ops.concat(x, h, axis=-1)
    sums = _affine(joined, w, bias)
    admitted, candidate, kept, shown = ops.split(sums, [c.length(-1)] * 4, axis=-1)
    c = ops.sigmoid(admitted) * ops.tanh(candidate) + ops.sigmoid(kept) * c
    h = ops.sigmoid(shown) * ops.tanh(c)
    return h, c, joined, sums, h, c


def _both_ways(histories: Sequence[Value], time_major: bool, merge_outputs: bool) -> list[Value]:
    ordered = [in_time_order(history, time_major) for history in histories]
    return [ops.concat(*ordered, axis=-1)] if merge_outputs else ordered


def _second_input(x: Value, auxiliary: Sequence[Value | None]) -> Value:
    """What the backward layer reads: a second input, where there is one and it has no weights of its own."""
    second, *weights = *auxiliary, None
    if any(w is not None and w.type.size != 0 for w in weights):
        raise UnsupportedError("weights for an auxiliary input are not supported")
    return x if second is None else second


@tflite.op("BIDIRECTIONAL_SEQUENCE_LSTM", to=ops.lstm, hints=HINTS)
def bidirectional_lstm(
    x: Value,
    *others: Any,
    fused_activation_function: str,
    cell_clip: float,
    proj_clip: float,
    time_major: bool,
    merge_outputs: bool,
) -> Values:
    check(len(others) >= 38, f"it takes at least 39 inputs, not {len(others) + 1}")
    histories, states = [], []
    for side, data in enumerate([x, _second_input(x, others[38:])]):
        cell, (h, c) = cell_of(others[17 * side : 17 * side + 17]), others[34 + 2 * side : 36 + 2 * side]
        data, clips = in_time_order(data, time_major), (cell_clip, proj_clip)
        history, *last = _lstm(cell, data, h, c, fused_activation_function, clips, backwards=bool(side))
        histories.append(history)
        states += like(last, (h, c))
    return *_both_ways(histories, time_major, merge_outputs), *states


def _rnn(x: Value, w: Value, r: Value, bias: Value, h: Value, activation: str, backwards: bool = False) -> Values:
    if activation in ("TANH", "RELU"):
        attrs: dict[str, Any] = {"activations": [(activation.capitalize(),)], "backwards": backwards}
        return tuple(recurrent_layer(ops.rnn, x, transposed(w), transposed(r), bias, states=[h], **attrs))
    (history,), last = scan(
        lambda given, h: [activated(given + h @ transposed(r), activation)], [_affine(x, w, bias)], [h], None, backwards
    )
    return history, *last


@tflite.op("RNN", hints=HINTS)
def rnn_step(x: Value, w: Value, r: Value, bias: Value, h: Value, *, fused_activation_function: str) -> Values:
    h = _activation(fused_activation_function)(_affine(x, w, bias) + _affine(h, r, None))
    return h, h


@tflite.op("UNIDIRECTIONAL_SEQUENCE_RNN", to=ops.rnn, hints=HINTS)
def sequence_rnn(
    x: Value, w: Value, r: Value, bias: Value, h: Value, *, fused_activation_function: str, time_major: bool
) -> Values:
    history, last = _rnn(in_time_order(x, time_major), w, r, bias, h, fused_activation_function)
    return in_time_order(history, time_major), last


@tflite.op("BIDIRECTIONAL_SEQUENCE_RNN", to=ops.rnn, hints=HINTS)
def bidirectional_rnn(
    x: Value, *others: Any, fused_activation_function: str, time_major: bool, merge_outputs: bool
) -> Values:
    check(len(others) >= 8, f"it takes at least 9 inputs, not {len(others) + 1}")
    sides = (x, others[:4], False), (_second_input(x, others[8:]), others[4:8], True)
    histories, states = zip(
        *(
            _rnn(in_time_order(data, time_major), w, r, bias, h, fused_activation_function, backwards)
            for data, (w, r, bias, h), backwards in sides
        )
    )
    return *_both_ways(histories, time_major, merge_outputs), *states


def remembered(state: Value, features: Value, memory: int) -> Value:
    """An SVDF's state as [batch, filters, memory], with `features` after the others, in place of the oldest."""
    old = ops.reshape(state, vector(ops.shape(features), memory))
    return ops.concat(old[:, :, 1:], features[:, :, None], axis=2)


def by_unit(products: Value, rank: int) -> Value:
    """The sums of an SVDF's [batch, filters, memory] over the memory, and over each unit's `rank` filters."""
    check(rank > 0, f"the rank must be positive, not {rank}")
    return ops.reduce_sum(ops.reshape(products, [0, -1, rank * products.length(2)], copy_zeros=True), [2])


@tflite.op("SVDF", hints=HINTS)
def svdf(
    x: Value, w: Value, over_time: Value, bias: Value | None, state: Value, *, rank: int, fused_activation_function: str
) -> Values:
    """A filter over the features, and then one over the last few of its results."""
    history = remembered(state, _affine(as_rows(x, w.length(1)), w, None), over_time.length(1))
    y = by_unit(history * over_time, rank)
    return _activation(fused_activation_function)(y if bias is None else y + bias), *like([history], [state])
