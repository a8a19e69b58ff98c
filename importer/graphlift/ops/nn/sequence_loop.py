"""Running a cell along a sequence: as a loop in a graph, or at once on arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from graphlift.ir import Array, Value
from graphlift.ir.dtypes import INT64
from graphlift.ops.array.creation import count_to
from graphlift.ops.array.shapes import shape, stack
from graphlift.ops.array.slicing import reverse
from graphlift.ops.control.list_tensors import list_stack, list_unstack
from graphlift.ops.control.lists import empty_list, list_get, list_push, repeat
from graphlift.ops.core.definition import check
from graphlift.ops.math.elementwise import where
from graphlift.ops.nn.cells import Tensor

# From one step of each sequence, and then the state, to the next state.
Step: TypeAlias = Callable[..., Sequence[Tensor]]

_UNROLLED = 5  # a loop of at most this many steps is written out, which every engine runs faster


def scan(
    step: Step,
    sequences: Sequence[Tensor],
    state: Sequence[Tensor],
    lengths: Tensor = None,
    backwards: bool = False,
    kept: int = 1,
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """The histories of the first `kept` parts of the state, and the last state. Sequences are [time, batch, …].

    Steps beyond a sample's length leave its state as it is, and are zeros in its history. As in ONNX Runtime, the
    last state of a sample without any steps is zero.
    """
    if not isinstance(sequences[0], Value):
        return _scan_arrays(step, sequences, state, lengths, backwards, kept)
    if lengths is None and sequences[0].shape and sequences[0].dims[0] in range(1, _UNROLLED + 1):
        return _scan_unrolled(step, sequences, state, backwards, kept)
    return _scan_values(step, sequences, state, lengths, backwards, kept)


def _scan_unrolled(
    step: Step, sequences: Sequence[Value], state: Sequence[Value], backwards: bool, kept: int
) -> tuple[Sequence[Value], Sequence[Value]]:
    states = {}
    for time in range(sequences[0].length(0))[:: -1 if backwards else 1]:
        state = states[time] = step(*(sequence[time] for sequence in sequences), *state)
    return [stack(*(states[time][part] for time in sorted(states))) for part in range(kept)], state


def _scan_values(
    step: Step, sequences: Sequence[Value], state: Sequence[Value], lengths: Value | None, backwards: bool, kept: int
) -> tuple[Sequence[Value], Sequence[Value]]:
    count = shape(sequences[0])[0]
    live = None if lengths is None else count_to(count)[:, None, None] < lengths.astype(INT64)[:, None]
    items = [list_unstack(sequence) for sequence in sequences]  # so that a step's gradient is the size of a step

    def advance(done: Value, *carried: Value) -> list[Value]:
        time, lists, old = count - 1 - done if backwards else done, carried[:kept], carried[kept:]
        new = step(*(list_get(sequence, time) for sequence in items), *old)
        if live is not None:
            new = [where(live[time], *pair) for pair in zip(new, old)]
        return [*map(list_push, lists, new), *new]

    carried = repeat(count, advance, [*(empty_list(x.dtype) for x in state[:kept]), *state])
    histories, state = [list_stack(rows, shape(x)) for rows, x in zip(carried[:kept], state)], carried[kept:]
    histories = [reverse(history, [0]) if backwards else history for history in histories]
    if live is not None:
        histories = [where(live, history, 0) for history in histories]
    return histories, [where((count if lengths is None else lengths[:, None]) > 0, x, 0) for x in state]


def _scan_arrays(
    step: Step, sequences: Sequence[Array], state: Sequence[Array], lengths: Array | None, backwards: bool, kept: int
) -> tuple[Sequence[Array], Sequence[Array]]:
    count = len(sequences[0])
    histories = [np.zeros((count, *x.shape), x.dtype) for x in state[:kept]]
    shortest, longest = (count, count) if lengths is None else (lengths.min(initial=count), lengths.max(initial=0))
    check(shortest >= 0 and longest <= count, f"lengths must be 0 to {count}, but range from {shortest} to {longest}")
    for time in range(longest)[:: -1 if backwards else 1]:
        new = shown = step(*[sequence[time] for sequence in sequences], *state)
        if lengths is not None and time >= shortest:
            live = time < lengths[:, None]
            new, shown = [np.where(live, *pair) for pair in zip(new, state)], [np.where(live, x, 0) for x in new[:kept]]
        for history, x in zip(histories, shown):
            history[time] = x
        state = new
    return histories, [np.where((count if lengths is None else lengths[:, None]) > 0, x, 0) for x in state]
