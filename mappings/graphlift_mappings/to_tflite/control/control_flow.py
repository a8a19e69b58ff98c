"""Branches that fail. The writer itself turns `cond` and `while_loop` into IF and WHILE."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.mapping import to_tflite


@to_tflite.op(ops.fail)
def fail(*, message: str, types: tuple[Type, ...]) -> list[Value]:
    """A gather past the end stops the run. Its index is random, so that no runtime looks at it beforehand."""
    if not types or any(type.nest for type in types):
        raise UnsupportedError(f"a branch that fails cannot be written: {message}")
    draw = to_tflite.node("RANDOM_UNIFORM", np.zeros(0, INT32), like=Type(FLOAT32, ()))
    index = (draw + 2).astype(INT32)
    shapes = [[dim if isinstance(dim, int) else 1 for dim in type.shape or ()] for type in types]
    stand_ins = [
        ops.fill([1, *dims], dtypes.zeros((), type.dtype), dtype=type.dtype) for dims, type in zip(shapes, types)
    ]
    return [to_tflite.node("GATHER", x, index, like=type) for x, type in zip(stand_ins, types)]
