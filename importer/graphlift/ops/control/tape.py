"""A stack of values of any types, on which a loop's forward pass leaves its states for the backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.ir import Type, dtypes
from graphlift.ops.core.definition import opaque
from graphlift.ops.core.list_storage import size_of

TAPE = Type(dtypes.BOOL, (), ("tape",))


class _Tape(NamedTuple):
    below: Any
    top: tuple[Any, ...]
    nbytes: int  # counts tensors only, because lists share their items with later versions


@opaque(containers=True, whole=True)
def _tape_push(tape: Any = None, *values: Any) -> Any:
    """`tape` with `values` on top; without inputs, a new one."""
    return _Tape(tape, values, size_of(tape) + sum(x.nbytes for x in values if isinstance(x, np.ndarray)))


@opaque(containers=True, whole=True)
def _tape_pop(tape: Any, *like: Any) -> Sequence[Any]:
    """`tape` without its top, and the values that were there, which have the types of `like`."""
    return tape.below, *tape.top


_tape_push.rule(lambda *_: TAPE)
_tape_pop.rule(lambda tape, *like: [TAPE, *(value.type for value in like)])
push, pop = _tape_push, _tape_pop
