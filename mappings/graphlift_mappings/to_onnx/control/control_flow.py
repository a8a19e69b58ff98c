"""Failing on purpose. The writer itself turns `cond` and `while_loop` into If and Loop."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Type, Value, dtypes
from graphlift.mapping import to_onnx


@to_onnx.op(ops.fail)
def fail(*, message: str, types: tuple[Type, ...]) -> list[Value]:
    if not types or any(type.nest for type in types):
        raise UnsupportedError(f"a branch that fails cannot be written: {message}")
    # An index that is out of range, and random so that no optimiser tries to fold it.
    index = to_onnx.node("RandomUniform", shape=[1], low=2.0, high=3.0, like=Type(dtypes.FLOAT32, (1,)))[0]
    stand_ins = [dtypes.zeros((1, *np.ones(len(type.shape or ()), int)), type.dtype) for type in types]
    return [to_onnx.node("Gather", x, index.astype(dtypes.INT64), like=type) for x, type in zip(stand_ins, types)]
