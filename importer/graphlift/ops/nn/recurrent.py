"""Recurrent layers, laid out as ONNX's are. Each body serves as its own kernel, on arrays.

`x` is [time, batch, features]. The weights `w` and `r` are [directions, gates * size, features or size], `bias` is
[directions, 2 * gates * size], a state is [directions, batch, size], and its history [time, directions, batch, size].
`activations` lists one direction's and then the other's, and `clip` limits their inputs unless it is 0.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphlift.ir import Dim, Type, Value
from graphlift.ir.dtypes import FLOAT
from graphlift.ir.types import merge_shapes, product
from graphlift.ops.array.creation import fill
from graphlift.ops.array.shapes import concat, shape, stack, transpose, vector
from graphlift.ops.core.definition import Op, Values, check, composite
from graphlift.ops.linalg.products import matmul
from graphlift.ops.nn.cells import ACTIVATIONS, Activation, Function, Tensor, apply, functions, gru_step, lstm_step
from graphlift.ops.nn.sequence_loop import Step, scan

# For each pass, whether it runs backwards.
DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_BATCH_AXES = {"x": 1, "lengths": 0, "h": 1}
USUAL_ACTIVATIONS: dict[str, tuple[Activation, ...]] = {
    "rnn": (("Tanh",),),
    "gru": (("Sigmoid",), ("Tanh",)),
    "lstm": (("Sigmoid",), ("Tanh",), ("Tanh",)),
}


def passes(direction: str) -> tuple[bool, ...]:
    check(direction in DIRECTIONS, f"the direction must be one of {', '.join(DIRECTIONS)}, not {direction!r}")
    return DIRECTIONS[direction]


def functions_of(layer: str, activations: Sequence[Activation], clip: float, side: int) -> list[Function]:
    """The activation functions of one direction."""
    count = len(usual := USUAL_ACTIVATIONS[layer])
    return functions(activations[side * count : (side + 1) * count] or usual, clip)


def initial_state(given: Tensor, side: int, x: Tensor, size: Any) -> Tensor:
    if given is not None:
        return given[side]
    if isinstance(x, Value):
        return fill(vector(shape(x)[1], size), 0, dtype=x.dtype)
    return np.zeros((x.shape[1], size), x.dtype)


def by_direction(results: Sequence[tuple[Sequence[Tensor], Sequence[Tensor]]]) -> Values:
    """What `scan` gave for each direction, stacked: the first history, the last states, and any other history."""
    histories = [apply(stack, *sides, axis=1) for sides in zip(*(histories for histories, _ in results))]
    states = [apply(stack, *sides, axis=0) for sides in zip(*(state for _, state in results))]
    return histories[0], *states, *histories[1:]


def _layer(
    cell: Callable[[int, Tensor], tuple[Tensor, Step]],
    x: Tensor,
    w: Tensor,
    r: Tensor,
    lengths: Tensor,
    states: Sequence[Tensor],
    direction: str,
    kept: int = 1,
) -> Values:
    """`cell(side, r.T)` gives one direction's bias for the input's projection, and its step."""
    results = []
    for side, backwards in enumerate(DIRECTIONS[direction]):
        bias, step = cell(side, apply(transpose, r[side], perm=(1, 0)))
        projected = apply(matmul, x, apply(transpose, w[side], perm=(1, 0)))
        if bias is not None:
            projected += bias
        state = [initial_state(given, side, x, _size(r)) for given in states]
        results.append(scan(step, [projected], state, lengths, backwards, kept))
    return by_direction(results)


def _size(r: Tensor) -> Any:
    return r.shape[2] if r.shape and isinstance(r.shape[2], int) else shape(r)[2]


def summed_bias(bias: Tensor, side: int, width: Any) -> Tensor:
    return None if bias is None else bias[side, :width] + bias[side, width:]


@composite(same="x w r bias h", indices="lengths", kinds=FLOAT, products=True, batch_axes=_BATCH_AXES)
def rnn(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    *,
    direction: str = "forward",
    activations: tuple[Activation, ...] = (),
    clip: float = 0.0,
) -> Values:
    """A simple recurrent layer. Returns the history of `h`, and its last value."""

    def cell(side: int, weights: Tensor) -> tuple[Tensor, Step]:
        (f,) = functions_of("rnn", activations, clip, side)
        return summed_bias(bias, side, _size(r)), lambda projected, h: [f(projected + h @ weights)]

    return _layer(cell, x, w, r, lengths, [h], direction)


@composite(same="x w r bias h", indices="lengths", kinds=FLOAT, products=True, batch_axes=_BATCH_AXES)
def gru(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    *,
    direction: str = "forward",
    activations: tuple[Activation, ...] = (),
    clip: float = 0.0,
    linear_before_reset: bool = False,
) -> Values:
    """A GRU layer, with the update gate, reset gate and candidate in that order. Returns `h`'s history and last."""
    size = _size(r)

    def cell(side: int, weights: Tensor) -> tuple[Tensor, Step]:
        f, parts = functions_of("gru", activations, clip, side), (weights[:, : 2 * size], weights[:, 2 * size :])
        outer = inner = None
        if bias is not None:
            outer = apply(concat, summed_bias(bias, side, 3 * size)[: 2 * size], bias[side, 2 * size : 3 * size])
            inner = bias[side, 5 * size :]
        return outer, lambda projected, h: [gru_step(projected, h, parts, inner, f, size, linear_before_reset)]

    return _layer(cell, x, w, r, lengths, [h], direction)


@composite(
    same="x w r bias h c peepholes", indices="lengths", kinds=FLOAT, products=True, batch_axes=_BATCH_AXES | {"c": 1}
)
def lstm(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    c: Value | None = None,
    peepholes: Value | None = None,
    *,
    direction: str = "forward",
    activations: tuple[Activation, ...] = (),
    clip: float = 0.0,
    input_forget: bool = False,
    cell_clip: float = 0.0,
    keep_cells: bool = False,
) -> Values:
    """An LSTM layer, with the input, output and forget gates and the candidate in that order.

    Returns the history of `h`, the last `h` and `c` and, with `keep_cells`, the history of `c`.
    """
    size = _size(r)

    def cell(side: int, weights: Tensor) -> tuple[Tensor, Step]:
        f, holes = functions_of("lstm", activations, clip, side), None if peepholes is None else peepholes[side]

        def step(projected: Tensor, h: Tensor, c: Tensor) -> Sequence[Tensor]:
            return lstm_step(projected + h @ weights, c, holes, f, size, input_forget, cell_clip)

        return summed_bias(bias, side, 4 * size), step

    return _layer(cell, x, w, r, lengths, [h, c], direction, 1 + keep_cells)


def _dims(value: Value | None, role: str, *wanted: Dim) -> tuple[Any, ...]:
    return (
        merge_shapes(None if value is None else value.shape, wanted, f"the actual and expected shapes of {role}") or ()
    )


def _rule(
    layer: str,
    gates: int,
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None,
    lengths: Value | None,
    *others: Value | None,
    direction: str,
    activations: tuple[Activation, ...],
    clip: float,
    keep_cells: bool = False,
    **_: object,
) -> list[Type]:
    sides = len(passes(direction))
    count = sides * len(USUAL_ACTIVATIONS[layer])
    check(len(activations) in (0, count), f"needs {count} activations, not {len(activations)}")
    for name, *_parameters in activations:
        check(name in ACTIVATIONS, f"unknown activation {name!r}")
    check(clip >= 0, f"clip must not be negative, but is {clip}")

    time, batch, features = _dims(x, "x", None, None, None)
    size = _dims(r, "r", sides, None, None)[2]
    _dims(r, "r", sides, product([gates, size]), size)
    _dims(w, "w", sides, product([gates, size]), features)
    _dims(bias, "bias", sides, product([2 * gates, size]))
    states = others[:2]
    for state in states:
        batch = _dims(state, "a state", sides, batch, size)[1]
    for peepholes in others[2:]:
        _dims(peepholes, "peepholes", sides, product([3, size]))
    _dims(lengths, "lengths", batch)
    history, last = Type(x.dtype, (time, sides, batch, size)), Type(x.dtype, (sides, batch, size))
    return [history, *[last] * len(states), *[history] * keep_cells]


def _complete(op: Op[Values], gates: int) -> None:
    assert op.body
    op.rule(partial(_rule, op.name, gates))
    op.kernel(op.body)


_complete(rnn, 1)
_complete(gru, 3)
_complete(lstm, 4)
