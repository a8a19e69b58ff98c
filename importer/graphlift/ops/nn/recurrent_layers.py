"""One direction of a recurrent layer as most sources describe it, built on `rnn`, `gru` or `lstm`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.ops.array.creation import count_to, zeros_like
from graphlift.ops.array.indexing import gather_nd
from graphlift.ops.array.shapes import broadcast, concat, expand_dims, shape, split, squeeze, stack, transpose, vector
from graphlift.ops.array.sorting import sort
from graphlift.ops.core.definition import Op, Values
from graphlift.ops.math.elementwise import maximum, where
from graphlift.ops.math.reductions import reduce_sum
from graphlift.ops.math.scans import cumsum

# A letter for each gate, in the op's order: input, output, forget, candidate; update (z), reset, candidate (h).
GATES = {"rnn": "h", "gru": "zrh", "lstm": "iofc"}


def recurrent_layer(
    op: Op[Values],
    x: Value,
    kernel: Value,
    recurrent_kernel: Value,
    bias: Value | None = None,
    recurrent_bias: Value | None = None,
    states: Sequence[Value | None] = (),
    *,
    gates: str = "",
    peepholes: Value | None = None,
    lengths: Value | None = None,
    mask: Value | None = None,
    backwards: bool = False,
    **attrs: Any,
) -> list[Value]:
    """The history of `h`, as [time, batch, size] in the order of `x`, and then each last state.

    `x` is [time, batch, features], the kernels are [features or size, gates * size] with their gates in the order
    `gates`, and a state is [batch, size]. Steps beyond `lengths`, or where `mask` [time, batch] is false, leave the
    states as they are. The history is zero beyond `lengths`. At a masked step it repeats the last one taken, if any.
    """

    def ordered(weights: Value) -> Value:
        if gates in ("", GATES[op.name]):
            return weights
        sizes = vector(*[shape(weights)[-1] // len(gates)] * len(gates))
        parts = dict(zip(gates, split(weights, sizes, axis=-1)))
        return concat(*(parts[gate] for gate in GATES[op.name]), axis=-1)

    def one_side(value: Value | None) -> Value | None:
        return None if value is None else expand_dims(value, [0])

    biases = None
    if given := [part for part in (bias, recurrent_bias) if part is not None]:
        biases = concat(*(zeros_like(given[0]) if part is None else ordered(part) for part in (bias, recurrent_bias)))
    if mask is not None:  # the steps that are taken move to the front, where lengths can tell them
        taken = mask.astype(INT64)
        x, lengths = _at_times(x, sort(taken, axis=0, descending=True)[1]), reduce_sum(taken, [0])
    if mask is None and lengths is not None and lengths.static is not None and x.shape:
        lengths = None if set(lengths.static.tolist()) == {x.dims[0]} else lengths
    history, *last = op(
        x,
        *(one_side(transpose(ordered(weights), perm=(1, 0))) for weights in (kernel, recurrent_kernel)),
        one_side(biases),
        lengths,
        *map(one_side, states),
        direction="reverse" if backwards else "forward",
        **({} if peepholes is None else {"peepholes": one_side(peepholes)}),
        **attrs,
    )
    history, last = squeeze(history, [1]), [squeeze(state, [0]) for state in last]
    if mask is not None and lengths is not None:
        done = cumsum(taken, 0, reverse=backwards)
        times = lengths - maximum(done, 1) if backwards else done - 1
        history = where(expand_dims(done, [2]) > 0, _at_times(history, maximum(times, 0)), 0)
    has_run = shape(x)[0] > 0 if lengths is None else expand_dims(lengths, [1]) > 0
    for position, start in enumerate(states):  # the op gives zeros for a sequence without steps
        if start is not None and not (has_run.static is not None and has_run.static.all()):
            last[position] = where(has_run, last[position], start)
    return [history, *last]


def _at_times(x: Value, times: Value) -> Value:
    """`x[times[t, b], b]` for each time `t` and each item `b` of the batch."""
    return gather_nd(x, stack(times, broadcast(count_to(shape(x)[1]), shape(times)), axis=-1))
