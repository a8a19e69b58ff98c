"""A stack of values of any types, on which a loop's forward pass leaves its states for the backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.ir import Type, dtypes
from graphlift.ops.definition import opaque

TAPE = Type(dtypes.BOOL, (), ("tape",))


@opaque(containers=True)
def _tape_push(tape: Any = None, *values: Any) -> Any:
    """`tape` with `values` on top; without inputs, a new one."""
    return tape, values


@opaque(containers=True)
def _tape_pop(tape: Any, *, types: tuple[Type, ...]) -> Sequence[Any]:
    """`tape` without its top, and the values that were there."""
    return tape[0], *tape[1]


_tape_push.rule(lambda *_: TAPE)
_tape_pop.rule(lambda tape, types: [TAPE, *types])
push, pop = _tape_push, _tape_pop
