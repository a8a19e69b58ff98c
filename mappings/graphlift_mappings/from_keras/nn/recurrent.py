"""Recurrent layers. A cell whose activations our recurrent ops know becomes one of those; any other becomes a loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.keras.calls import LayerCall, Masked, UnknownFunctionError
from graphlift.formats.keras.config import leaves
from graphlift.ir import Value
from graphlift.mapping import SourceNode, keras
from graphlift.ops.helpers import check, move_axis, reverse
from graphlift_mappings.from_keras.common import as_bool, in_each_rank
from graphlift_mappings.from_keras.nn.cells import Cell, ConvolutionalCell, DenseCell, cudnn_cell

_CELL_HINTS = ("implementation", "unit_forget_bias", "use_cudnn", "enable_caching_device")
_LAYER_HINTS = (*_CELL_HINTS, "unroll", "input_dim", "input_length")


def _run(
    cells: Sequence[Cell],
    x: Value,
    given: list[Value],
    layer: LayerCall,
    return_sequences: bool,
    return_state: bool,
    go_backwards: bool,
    stateful: bool,
    time_major: bool,
    zero_output_for_mask: bool,
    in_input_order: bool,
) -> list[Masked]:
    """Run stacked `cells` along `x`. Bidirectional asks for a backward layer's results `in_input_order`."""
    time_axis = 0 if time_major else 1
    y = move_axis(x.astype(layer.dtype), time_axis, 0)
    mask = _mask_in_effect(layer, given)
    mask = None if mask is None else move_axis(as_bool(mask), time_axis, 0)
    if mask is not None and mask.rank != 2:
        raise UnsupportedError(f"a recurrent layer's mask must be [batch, time], not {mask.type}")
    expected = sum(cell.state_count for cell in cells)
    check(len(given) in (0, expected), f"it takes {expected} initial states, not {len(given)}")
    check(not (given and stateful), "a stateful layer with an initial state is not supported")
    last: list[Value] = []
    for cell in cells:
        places = range(len(last), len(last) + cell.state_count)
        first = [given[place].astype(y.dtype) for place in places] if given else []
        if stateful:
            first = [layer.state(place, cell.zeros(y)) for place in places]
        y, *states = cell.run(y, first, mask, go_backwards)
        last += states
    for place, state in enumerate(last if stateful else ()):
        layer.keep_state(place, state)
    if mask is not None and zero_output_for_mask:
        y = ops.where(ops.expand_dims(mask, list(range(2, y.rank))), y, 0)
    if return_sequences:
        y = move_axis(reverse(y, [0]) if go_backwards and not in_input_order else y, 0, time_axis)
    elif mask is None or not (given or stateful or zero_output_for_mask):
        y = last[-cells[-1].state_count]  # the same as the history's end, and quicker to reach
    else:
        y = y[0 if go_backwards else -1]
    return [
        Masked(y, mask_of_sequence(layer) if return_sequences else None),
        *(map(Masked, last) if return_state else ()),
    ]


def mask_of_sequence(layer: LayerCall) -> Value | None:
    """What a recurrent or time-distributed layer passes on. From Keras 3.16, that is no mask."""
    return layer.mask if layer.release < (3, 16) else None


def _mask_in_effect(layer: LayerCall, initial_states: list[Value]) -> Value | None:
    """Keras 3 does not look for a mask on the inputs of a layer that has initial states."""
    return None if layer.version == 3 and initial_states and not layer.is_given_mask else layer.mask


def _inputs(x: Any, initial_state: Any) -> tuple[Value, list[Value]]:
    """Keras 2 may list the initial states after the sequence."""
    x, *states = leaves(x)
    return x, states or [state for state in leaves(initial_state) if state is not None]


def _refuse_dropout(layer: LayerCall, *rates: float) -> None:
    if any(rates):
        layer.refuse_training()


def _layers(*names: str, to: Any = None, hints: Sequence[str] = ()) -> Callable[[Callable[..., Sequence[Cell]]], None]:
    """Declare rows whose function makes the cells, from the layer and those of its keys that are a cell's."""

    def declare(make_cells: Callable[..., Sequence[Cell]]) -> None:
        code = make_cells.__code__
        cell_keys = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]

        @keras.op(*names, to=to, hints=[*_LAYER_HINTS, *cell_keys, *hints])
        def row(
            x: Any,
            initial_state: Any = None,
            *,
            return_sequences: bool = False,
            return_state: bool = False,
            go_backwards: bool = False,
            stateful: bool = False,
            time_major: bool = False,
            zero_output_for_mask: bool = False,
            in_input_order: bool = False,
            dropout: float = 0,
            recurrent_dropout: float = 0,
            layer: LayerCall,
            node: SourceNode,
        ) -> list[Masked]:
            _refuse_dropout(layer, dropout, recurrent_dropout)
            cells = make_cells(node.op, layer, **{key: layer.config[key] for key in cell_keys if key in layer.config})
            flags = return_sequences, return_state, go_backwards, stateful, time_major, zero_output_for_mask
            return _run(cells, *_inputs(x, initial_state), layer, *flags, in_input_order)

    return declare


def _dense_cells(
    kind: str,
    layer: LayerCall,
    *,
    units: int,
    activation: Any = "tanh",
    recurrent_activation: Any = "sigmoid",
    use_bias: bool = True,
    reset_after: bool = False,
) -> list[Cell]:
    prefix = "" if kind.endswith("Cell") else "cell/"
    return [
        DenseCell.of(
            kind.removesuffix("Cell"), layer, prefix, units, activation, recurrent_activation, use_bias, reset_after
        )
    ]


for _name, _op in {"SimpleRNN": ops.rnn, "GRU": ops.gru, "LSTM": ops.lstm}.items():
    _layers(_name, to=_op)(_dense_cells)


@_layers("CuDNNGRU", "CuDNNLSTM")
def cudnn_cells(kind: str, layer: LayerCall, *, units: int) -> list[Cell]:
    return [cudnn_cell(kind.removeprefix("CuDNN"), layer, units)]


@_layers(*in_each_rank("ConvLSTM{}D"))
def convolutional_cells(
    _kind: str,
    layer: LayerCall,
    *,
    filters: int,
    kernel_size: list[int],
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    activation: Any = "tanh",
    recurrent_activation: Any = "sigmoid",
    use_bias: bool = True,
) -> list[Cell]:
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilation_rate": dilation_rate}
    return [ConvolutionalCell(layer, filters, kernel_size, window, activation, recurrent_activation, use_bias)]


# TensorFlow.js repeats the cell's config in the layer's.
@_layers("RNN", hints=["cells", "units", "activation", "recurrent_activation", "use_bias", "reset_after"])
def wrapped_cells(_kind: str, layer: LayerCall) -> list[Cell]:
    return _cells_of(layer, "cell")


def _cells_of(layer: LayerCall, attribute: str) -> list[Cell]:
    if layer.inner(attribute).kind not in ("SimpleRNNCell", "GRUCell", "LSTMCell", "StackedRNNCells"):
        raise UnknownFunctionError(f"its cell is a {layer.inner(attribute).kind}, which is not one of Keras's own")
    return layer.call_inner(attribute)


@keras.op("StackedRNNCells")
def stacked_cells(*, layer: LayerCall) -> list[Cell]:
    return [cell for attribute in layer.inner_names for cell in _cells_of(layer, attribute)]


@keras.op("SimpleRNNCell", "GRUCell", "LSTMCell", hints=_CELL_HINTS)
def cell_layer(
    x: Value | None = None,
    states: Any = None,
    *,
    units: int,
    activation: Any = "tanh",
    recurrent_activation: Any = "sigmoid",
    use_bias: bool = True,
    reset_after: bool = False,
    dropout: float = 0,
    recurrent_dropout: float = 0,
    layer: LayerCall,
    node: SourceNode,
) -> Any:
    """One step. Without inputs, the cell itself, for the RNN layer that wraps it."""
    _refuse_dropout(layer, dropout, recurrent_dropout)
    functions = {"activation": activation, "recurrent_activation": recurrent_activation}
    (cell,) = _dense_cells(node.op, layer, units=units, use_bias=use_bias, reset_after=reset_after, **functions)
    if x is None:
        return cell
    _, *new = cell.run(x[None], list(leaves(states)), None, False)
    return [new[0], *new]


_MERGES: dict[str | None, Callable[[Value, Value], list[Value]]] = {
    "concat": lambda a, b: [ops.concat(a, b, axis=-1)],
    "sum": lambda a, b: [a + b],
    "ave": lambda a, b: [(a + b) / 2],
    "mul": lambda a, b: [a * b],
    None: lambda a, b: [a, b],
}


@keras.op("Bidirectional")
def bidirectional(x: Any, initial_state: Any = None, *, merge_mode: str | None, layer: LayerCall) -> list[Masked]:
    check(merge_mode in _MERGES, f"there is no merge mode {merge_mode!r}")
    x, states = _inputs(x, initial_state)
    config, mask = layer.inner("forward_layer").config, _mask_in_effect(layer, states)
    is_sequence, half = bool(config.get("return_sequences")), len(states) // 2

    def run(side: str, first: list[Value], **settings: Any) -> list[Masked]:
        given = {"initial_state": [*map(Masked, first)] or None, "zero_output_for_mask": is_sequence}
        return layer.call_inner(side, Masked(x), mask=None if mask is None else Masked(mask), **given, **settings)

    is_usual = not config.get("go_backwards")
    ahead, *ahead_states = run("forward_layer", states[:half])
    back, *back_states = run("backward_layer", states[half:], in_input_order=is_usual)
    behind = reverse(back.value, [0 if config.get("time_major") else 1]) if is_sequence and not is_usual else back.value
    merged = _MERGES[merge_mode](ahead.value.astype(layer.dtype), behind.astype(layer.dtype))
    return [*(Masked(y, mask_of_sequence(layer) if is_sequence else None) for y in merged), *ahead_states, *back_states]
