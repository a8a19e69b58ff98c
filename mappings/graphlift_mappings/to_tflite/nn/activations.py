"""Activations."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Op, move_axis
from graphlift_mappings.to_tflite.linalg.products import is_stored

node = to_tflite.node

to_tflite.same(LOGISTIC=ops.sigmoid, HARD_SWISH=ops.hard_swish)
to_tflite.op(ops.gelu, to="GELU")(lambda x, *, approximate: node("GELU", x, approximate=approximate))
to_tflite.op(ops.leaky_relu, to="LEAKY_RELU")(lambda x, *, alpha: node("LEAKY_RELU", x, alpha=float(alpha)))
to_tflite.op(ops.relu, to="RELU")(lambda x: node("RELU", x) if dtypes.kind(x.dtype) == "f" else ops.maximum(x, 0))
to_tflite.op(ops.relu6, to="RELU6")(lambda x: node("RELU6", x) if dtypes.kind(x.dtype) == "f" else NotImplemented)


@to_tflite.op(ops.elu, to="ELU")
def elu(x: Value, *, alpha: float) -> Value:
    y = node("ELU", x, like=x)
    return y if alpha == 1 else ops.where(x < 0, y * alpha, x)


@to_tflite.op(ops.prelu, to="PRELU")
def prelu(x: Value, slope: Value) -> Any:
    if x.dtype != FLOAT32 or x.shape is None or not is_stored(slope) or not slope.rank <= x.rank <= 4:
        return NotImplemented
    if slope.static is not None and slope.static.size == 1:
        return ops.leaky_relu(x, alpha=slope.require().item())
    return node("PRELU", x, slope) if ops.prelu(x, slope).shape == x.shape else NotImplemented


def _along_last_axis(op: Op[Value], name: str, **options: Any) -> None:
    @to_tflite.op(op, to=name)
    def row(x: Value, *, axis: int) -> Value:
        if axis != -1 and normal_axis(axis, x.rank) != x.rank - 1:
            return move_axis(op(move_axis(x, axis, -1), axis=-1), -1, axis)
        return node(name, x, **options)


_along_last_axis(ops.softmax, "SOFTMAX", beta=1.0)
_along_last_axis(ops.log_softmax, "LOG_SOFTMAX")
