"""The cells of recurrent layers, each of which can run along a sequence of [time, batch, …]."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from graphlift import ops
from graphlift.formats.keras.calls import LayerCall
from graphlift.ir import Value, dtypes
from graphlift.ops.helpers import length_of, recurrent_layer, scan, vector
from graphlift_mappings.from_keras.common import is_channels_last
from graphlift_mappings.from_keras.nn.activations import HARD_SIGMOID_SLOPES, Activation, activation_name, activation_of
from graphlift_mappings.from_keras.nn.convolution import convolve

_GATES = {"SimpleRNN": "h", "GRU": "zrh", "LSTM": "ifco"}
_OPS = {"SimpleRNN": ops.rnn, "GRU": ops.gru, "LSTM": ops.lstm}
# The activations that our recurrent ops know, but for the hard sigmoid, whose slope depends on the version.
_KNOWN: dict[str | None, tuple[Any, ...]] = {
    "elu": ("Elu", 1.0),
    "leakyrelu": ("LeakyRelu", 0.2),
    "linear": ("Affine", 1.0, 0.0),
    "relu": ("Relu",),
    "sigmoid": ("Sigmoid",),
    "softsign": ("Softsign",),
    "tanh": ("Tanh",),
}


class Cell(ABC):
    state_count: int

    @abstractmethod
    def zeros(self, x: Value) -> Value:
        """A first state for the sequence `x`."""

    @abstractmethod
    def project(self, x: Value) -> Value:
        """The part of the gates that does not depend on the state, for all steps at once."""

    @abstractmethod
    def step(self, projected: Value, *states: Value) -> list[Value]:
        """The next states. The first is also the output."""

    def run(self, x: Value, states: list[Value], mask: Value | None, backwards: bool) -> list[Value]:
        """The outputs in the order of `x`, and the last states. A masked step repeats the last output, if any."""
        states = states or [self.zeros(x)] * self.state_count
        if mask is None:
            (history,), last = scan(self.step, [self.project(x)], states, backwards=backwards)
            return [history, *last]
        counts = ops.expand_dims(mask, list(range(2, x.rank)))

        def step(projected: Value, count: Value, *old: Value) -> list[Value]:
            return [ops.where(count, new, kept) for new, kept in zip(self.step(projected, *old), old)]

        (history,), last = scan(step, [self.project(x), counts], states, backwards=backwards)
        return [ops.where(ops.cumsum(counts.astype(dtypes.INT32), 0, reverse=backwards) > 0, history, 0), *last]


def _parts(gates: Value, count: int, axis: int) -> list[Value]:
    return list(ops.split(gates, [gates.length(axis) // count] * count, axis=axis))


def _lstm_step(gates: Value, c: Value, axis: int, activation: Activation, gate: Activation) -> list[Value]:
    admit, forget, candidate, show = _parts(gates, 4, axis)
    c = gate(forget) * c + gate(admit) * activation(candidate)
    return [gate(show) * activation(c), c]


@dataclass
class DenseCell(Cell):
    kind: str
    layer: LayerCall
    kernel: Value
    recurrent_kernel: Value
    bias: Value | None
    recurrent_bias: Value | None
    activation: Any = "tanh"
    gate_activation: Any = "sigmoid"
    reset_after: bool = True

    def __post_init__(self) -> None:
        self.state_count = 2 if self.kind == "LSTM" else 1

    @classmethod
    def of(
        cls,
        kind: str,
        layer: LayerCall,
        prefix: str,
        units: int,
        activation: Any,
        gate_activation: Any,
        use_bias: bool,
        reset_after: bool,
    ) -> DenseCell:
        width, has_two = units * len(_GATES[kind]), kind == "GRU" and reset_after
        kernels = (
            layer.weight(f"{prefix}kernel", [None, width]),
            layer.weight(f"{prefix}recurrent_kernel", [units, width]),
        )
        bias = layer.weight(f"{prefix}bias", [2, width] if has_two else [width]) if use_bias else None
        biases = (bias[0], bias[1]) if bias is not None and has_two else (bias, None)
        return cls(kind, layer, *kernels, biases[0], biases[1], activation, gate_activation, reset_after)

    def zeros(self, x: Value) -> Value:
        return ops.fill(vector(length_of(x, 1), self.recurrent_kernel.length(0)), 0, dtype=self.kernel.dtype)

    def project(self, x: Value) -> Value:
        return x @ self.kernel if self.bias is None else x @ self.kernel + self.bias

    def step(self, projected: Value, *states: Value) -> list[Value]:
        activation, gate = (activation_of(name, self.layer) for name in (self.activation, self.gate_activation))
        h = states[0]
        recalled = h @ self.recurrent_kernel
        if self.kind == "SimpleRNN":
            return [activation(projected + recalled)]
        if self.kind == "LSTM":
            return _lstm_step(projected + recalled, states[1], 1, activation, gate)
        recalled = recalled if self.recurrent_bias is None else recalled + self.recurrent_bias
        new, old = _parts(projected, 3, 1), _parts(recalled, 3, 1)
        update, reset = gate(new[0] + old[0]), gate(new[1] + old[1])
        kept = reset * old[2] if self.reset_after else (reset * h) @ _parts(self.recurrent_kernel, 3, 1)[2]
        return [update * h + (1 - update) * activation(new[2] + kept)]

    def run(self, x: Value, states: list[Value], mask: Value | None, backwards: bool) -> list[Value]:
        x, states = x.astype(self.kernel.dtype), [state.astype(self.kernel.dtype) for state in states]
        known = _KNOWN | {"hardsigmoid": ("HardSigmoid", HARD_SIGMOID_SLOPES[self.layer.version], 0.5)}
        main, gate = (known.get(activation_name(name)) for name in (self.activation, self.gate_activation))
        activations = {"SimpleRNN": (main,), "GRU": (gate, main), "LSTM": (gate, main, main)}[self.kind]
        if None in activations:
            return super().run(x, states, mask, backwards)
        attrs: dict[str, Any] = {"linear_before_reset": bool(self.reset_after)} if self.kind == "GRU" else {}
        if main != ("Tanh",) or (gate != ("Sigmoid",) and self.kind != "SimpleRNN"):
            attrs["activations"] = activations
        weights = self.kernel, self.recurrent_kernel, self.bias, self.recurrent_bias
        gates = _GATES[self.kind]
        return recurrent_layer(
            _OPS[self.kind], x, *weights, states, gates=gates, mask=mask, backwards=backwards, **attrs
        )


def cudnn_cell(kind: str, layer: LayerCall, units: int) -> DenseCell:
    """cuDNN lays each gate's kernel out as [units, inputs], and has a second bias."""
    count = len(_GATES[kind])

    def kernel(name: str) -> Value:
        gates = _parts(layer.weight(name, [None, count * units]), count, 1)
        return ops.concat(*(ops.transpose(ops.reshape(gate, [units, -1]), perm=(1, 0)) for gate in gates), axis=1)

    biases = _parts(layer.weight("bias", [2 * count * units]), 2, 0)
    return DenseCell(kind, layer, kernel("kernel"), kernel("recurrent_kernel"), biases[0], biases[1])


@dataclass
class ConvolutionalCell(Cell):
    layer: LayerCall
    filters: int
    taps: list[int]
    window: dict[str, Any]
    activation: Any
    gate_activation: Any
    use_bias: bool
    state_count = 2

    @property
    def _channel_axis(self) -> int:
        return -1 if is_channels_last(self.window["data_format"]) else -1 - len(self.taps)

    def zeros(self, x: Value) -> Value:
        projected = self.project(x)
        dims = [length_of(projected, axis) for axis in range(1, x.rank)]
        dims[self._channel_axis] = self.filters
        return ops.fill(vector(*dims), 0, dtype=projected.dtype)

    def project(self, x: Value) -> Value:
        bias = self.layer.weight("cell/bias", [4 * self.filters]) if self.use_bias else None
        return convolve(x, self.layer.weight("cell/kernel", [*self.taps, None, 4 * self.filters]), bias, **self.window)

    def step(self, projected: Value, *states: Value) -> list[Value]:
        kernel = self.layer.weight("cell/recurrent_kernel", [*self.taps, self.filters, 4 * self.filters])
        gates = projected + convolve(states[0], kernel, padding="same", data_format=self.window["data_format"])
        activation, gate = (activation_of(name, self.layer) for name in (self.activation, self.gate_activation))
        return _lstm_step(gates, states[1], self._channel_axis, activation, gate)
