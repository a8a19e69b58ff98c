"""Recognising a GELU or a hard swish that a model spells out.

Both are `x` times a gate of `x`. Exporters order and bracket the steps in many ways, so the steps are multiplied out
into a polynomial, whose coefficients are the same for all.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import product
from typing import NamedTuple, TypeAlias

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.passes.matching import Pattern, Rules, made_by, named

# Each coefficient by its powers of x and of the gate.
Polynomial: TypeAlias = dict[tuple[int, int], float]

_ARITHMETIC = (ops.add, ops.subtract, ops.multiply, ops.divide, ops.negative, ops.power)
_MOST_STEPS = 6
_RTOL = 4e-6  # exporters write constants with as few as six digits
_ROOT_HALF, _SLOPE = math.sqrt(0.5), math.sqrt(2 / math.pi)


class _Form(NamedTuple):
    gate: Pattern  # which binds its input to "argument"
    argument: Polynomial
    result: Polynomial
    build: Callable[[Value], Value]


_ARGUMENT = named("argument")
_HALF_OF_ONE_PLUS, _TIMES = {(1, 0): 0.5, (1, 1): 0.5}, {(1, 1): 1.0}
_UP_TO_SIX = (
    made_by(ops.relu6, _ARGUMENT)
    | made_by(ops.clip, _ARGUMENT, 0, 6)
    | made_by(ops.minimum, made_by(ops.maximum, _ARGUMENT, 0) | made_by(ops.relu, _ARGUMENT), 6)
)
_SIXTH = named("alpha").where(lambda alpha: math.isclose(alpha, 1 / 6, rel_tol=_RTOL))
_FORMS = (
    _Form(made_by(ops.erf, _ARGUMENT), {(1, 0): _ROOT_HALF}, _HALF_OF_ONE_PLUS, ops.gelu),
    _Form(made_by(ops.erfc, _ARGUMENT), {(1, 0): -_ROOT_HALF}, {(1, 1): 0.5}, ops.gelu),
    _Form(
        made_by(ops.tanh, _ARGUMENT),
        {(1, 0): _SLOPE, (3, 0): _SLOPE * 0.044715},
        _HALF_OF_ONE_PLUS,
        partial(ops.gelu, approximate=True),
    ),
    _Form(_UP_TO_SIX, {(1, 0): 1.0, (0, 0): 3.0}, {(1, 1): 1 / 6}, ops.hard_swish),
    _Form(made_by(ops.clip, _ARGUMENT, 0, 1), {(1, 0): 1 / 6, (0, 0): 0.5}, _TIMES, ops.hard_swish),
    _Form(made_by(ops.hard_sigmoid, _ARGUMENT, alpha=_SIXTH, beta=0.5), {(1, 0): 1.0}, _TIMES, ops.hard_swish),
)
_GATES = {op for form in _FORMS for op in form.gate.roots}
GATED_ACTIVATIONS = Rules()


def _behind(y: Value, steps: int) -> Iterator[Value]:
    """What arithmetic made `y` from, as far back as `steps`."""
    if steps and y.node and y.node.op in _ARITHMETIC:
        for value in y.node.operands:
            if value.static is None:
                yield value
                yield from _behind(value, steps - 1)


def _gates_behind(y: Value) -> list[Value]:
    return [value for value in _behind(y, 4) if value.node and value.node.op in _GATES]


@GATED_ACTIVATIONS.rule(made_by([ops.multiply, ops.divide]).where(_gates_behind).named("y"), rounds=True)
def _activation(y: Value) -> Value | None:
    for gate, form in product(_gates_behind(y) if y.dtype == FLOAT32 else (), _FORMS):
        if found := form.gate.match(gate):
            for x in _behind(y, 3):
                is_argument = _is_close(_multiplied_out(found["argument"], x, None), form.argument)
                if is_argument and _is_close(_multiplied_out(y, x, gate), form.result):
                    return form.build(x)
    return None


def _is_close(found: Polynomial | None, wanted: Polynomial) -> bool:
    if found is None or {powers for powers, number in found.items() if number} != wanted.keys():
        return False
    return all(math.isclose(found[powers], number, rel_tol=_RTOL) for powers, number in wanted.items())


def _multiplied_out(y: Value, x: Value, gate: Value | None, steps: int = _MOST_STEPS) -> Polynomial | None:
    """`y` in terms of `x` and `gate`, if it is made of nothing else but numbers."""
    if y is x or y is gate:
        return {(1, 0) if y is x else (0, 1): 1.0}
    if y.static is not None:
        return {(0, 0): y.static.item()} if y.static.size == 1 else None
    if not (steps and y.node and y.node.op in _ARITHMETIC):
        return None
    op, terms = y.node.op, [_multiplied_out(value, x, gate, steps - 1) for value in y.node.operands]
    a, b = terms[0], terms[-1]
    if a is None or b is None:
        return None
    number = b[0, 0] if b.keys() == {(0, 0)} else None
    if op is ops.divide:
        return _times(a, {(0, 0): 1 / number}) if number else None
    if op is ops.power:
        return reduce(_times, [a] * int(number)) if number in (2, 3) else None
    if op is ops.multiply:
        return _times(a, b)
    a, sign = {} if op is ops.negative else a, 1 if op is ops.add else -1
    return {powers: a.get(powers, 0) + sign * b.get(powers, 0) for powers in a | b}


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    result: Polynomial = defaultdict(float)
    for ((i, j), left), ((k, m), right) in product(a.items(), b.items()):
        result[i + k, j + m] += left * right
    return dict(result)
