"""Dropout, which is the identity unless it is told to train."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import BOOL
from graphlift.mapping import onnx
from graphlift.ops.helpers import Values


@onnx.op("Dropout", since=12, to=ops.dropout)
def dropout(x: Value, ratio: Value | None = None, training: Value | None = None, *, seed: int | None = None) -> Values:
    if training is None or (training.static is not None and not training.static.any()):
        return x, ops.fill(ops.shape(x), True, dtype=BOOL)
    return ops.dropout(x, 0.5 if ratio is None else ratio, training, seed=seed)


# From opset 7 to 11, nothing in a model can ask for training.
onnx.op("Dropout", since=10, until=11, hints=["ratio"])(lambda x: dropout(x))


@onnx.op("Dropout", until=9)
def with_mask_of_floats(x: Value, *, ratio: float = 0.5, is_test: int = 1) -> Values:
    result, mask = dropout(x, ops.constant(ratio), ops.constant(not is_test))
    return result, mask.astype(x.dtype)
