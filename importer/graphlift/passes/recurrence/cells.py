"""Telling an LSTM, a GRU or a simple cell by its arithmetic. Each finder raises `UnfitError` for anything else."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.core.definition import Op, Values
from graphlift.passes.matching import ANYTHING, Bound, Pattern, known, made_by, named
from graphlift.passes.recurrence.gates import Columns, Sum, activations, as_vector, gate, plain, summed, width
from graphlift.passes.recurrence.loops import CountedLoop, UnfitError, needed


class Cell(NamedTuple):
    op: Op[Values]
    states: list[Value]  # the loop's variables, `h` first
    gates: list[Sum]  # in the op's order
    options: dict[str, Any]  # for `recurrent_layer`


def find_cell(loop: CountedLoop, h: Value, updates: Mapping[Value, Value]) -> Cell | None:
    """The cell whose output the variable `h` holds. `updates` gives each variable's value after a step is taken."""
    candidates = [(_lstm, named("o") * named("squashed")), (_gru, _blend(h)), (_rnn, named("y"))]
    for finder, pattern in candidates:
        for found in pattern.search(updates[h], {}):
            with suppress(UnfitError):
                needed(all(width(part) == width(h) for part in found.values()))
                cell = finder(loop, h, updates, found)
                needed(all(h in part.weights for part in cell.gates))
                return cell
    return None


def _is(value: Value) -> Pattern:
    return ANYTHING.where(lambda other: plain(other) is value)


def _rnn(loop: CountedLoop, h: Value, updates: Mapping[Value, Value], found: Bound) -> Cell:
    activation, total = gate(loop, found["y"])
    return Cell(ops.rnn, [h], [total], {"activations": [activation]})


def _blend(h: Value) -> Pattern:
    """`z * h + (1 - z) * new`, in its usual spellings. Some write `u` for `1 - z`."""
    old, new, z, u = _is(h), named("new"), named("z"), named("u")
    return z * old + (1 - z) * new | z * (old - new) + new | (1 - u) * old + u * new | old + u * (new - old)


def _gru(loop: CountedLoop, h: Value, updates: Mapping[Value, Value], found: Bound) -> Cell:
    opening, update = gate(loop, found["z" if "z" in found else "u"])
    if "u" in found:  # 1 - sigmoid(a) is sigmoid(-a)
        needed(opening == ("Sigmoid",) and not update.others)
        update = Sum({x: -w for x, w in update.weights.items()}, None if update.bias is None else -update.bias)
    squashing, candidate = gate(loop, found["new"])
    needed(h not in candidate.weights)
    options: dict[str, Any] = {"activations": [opening, squashing]}
    if before := next(filter(None, map((named("reset") * _is(h)).named("term").match, candidate.weights)), None):
        reset, candidate.weights[h] = before["reset"], candidate.weights.pop(before["term"])
    else:
        reset, recalled = _take_reset_product(loop, h, candidate)
        candidate.weights[h], options["linear_before_reset"] = recalled.weights[h], True
        if recalled.bias is not None:
            options["recurrent_bias"] = ops.pad(recalled.bias, [[2 * width(h), 0]])
    activation, resetting = gate(loop, reset)
    needed(activation == opening and width(reset) == width(h))
    return Cell(ops.gru, [h], [update, resetting, candidate], options)


def _take_reset_product(loop: CountedLoop, h: Value, candidate: Sum) -> tuple[Value, Sum]:
    """Remove the term `reset * (h @ weights + bias)` from `candidate`, and return its two factors."""
    for term in candidate.others:
        for found in (named("reset") * named("recalled")).search(term.value, {}):
            recalled = summed(loop, Columns.of(found["recalled"]))
            if list(recalled.weights) == [h] and not recalled.others and width(found["recalled"]) == width(h):
                term.whole()
                candidate.others.remove(term)
                return found["reset"], recalled
    raise UnfitError


_SUM, _LOW, _HIGH = named("sum"), known("low"), known("high")
_CLIPPED = made_by(ops.clip, _SUM, _LOW, _HIGH) | made_by(ops.maximum, made_by(ops.minimum, _SUM, _HIGH), _LOW)


def _lstm(loop: CountedLoop, h: Value, updates: Mapping[Value, Value], found: Bound) -> Cell:
    variables = {new: old for old, new in updates.items() if old is not h}
    readings = [(f, columns.whole()) for f, columns in activations(found["squashed"]) if columns.value in variables]
    squashing, new_c = needed(next(iter(readings), None))
    c, total, options = variables[new_c], new_c, dict[str, Any]()
    if clipped := _CLIPPED.match(new_c):
        total, low, high = clipped["sum"], clipped["low"].require(), clipped["high"].require()
        needed(low.size == high.size == 1 and -low.item() == high.item() > 0)
        options["cell_clip"] = high.item()
    for parts in (named("f") * _is(c) + named("i") * named("new")).search(total, {}):
        needed(all(width(part) == width(h) for part in (c, *parts.values())))
        (*openings, admitting), gates = zip(
            *(gate(loop, x) for x in (parts["i"], found["o"], parts["f"], parts["new"]))
        )
        if len(set(openings)) == 1:
            holes = [_take_peephole(loop, part, seen) for part, seen in zip(gates, (c, new_c, c))]
            if all(hole is not None for hole in holes):
                options["peepholes"] = ops.concat(*holes)
            needed("peepholes" in options or all(hole is None for hole in holes))
            return Cell(ops.lstm, [h, c], list(gates), {**options, "activations": [openings[0], admitting, squashing]})
    raise UnfitError


def _take_peephole(loop: CountedLoop, total: Sum, c: Value) -> Value | None:
    """Remove the term `c * weights` from `total`, if it has one, and return the weights."""
    for term in total.others:
        if found := (_is(c) * named("weights")).match(term.value):
            total.others.remove(term)
            return as_vector(needed(loop.outside(found["weights"])), width(term.whole()))
    return None
