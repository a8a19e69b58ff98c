"""Recognising an op that a model spells out, where the op's own kernel is more accurate than its steps, or quicker."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64
from graphlift.ops.core.definition import Op
from graphlift.passes.matching import Pattern, Rules, known, made_by, named

_IDIOMS = Rules()


def recognize(graph: Graph) -> Graph:
    """`graph` with each log-softmax and layer normalisation as one node."""
    return _IDIOMS.apply(graph)


def _reduced(op: Op[Any], x: Pattern) -> Pattern:
    """`x` reduced along one axis, which is kept."""
    return made_by(op, x, known("axis").where(lambda axes: axes.type.size == 1), keepdims=True)


_X = named("x")
_SHIFTED = (_X - _reduced(ops.reduce_max, _X)).named("shifted")
_CENTRED = _X - _reduced(ops.reduce_mean, _X)
_VARIANCE = _reduced(ops.reduce_mean, _CENTRED**2 | _CENTRED * _CENTRED)


@_IDIOMS.rule(_SHIFTED - made_by(ops.log, _reduced(ops.reduce_sum, made_by(ops.exp, _SHIFTED))), rounds=True)
def _log_softmax(shifted: Value, axis: Value) -> Value:
    return ops.log_softmax(shifted, axis=axis.require().item())


@_IDIOMS.rule(_CENTRED / made_by(ops.sqrt, _VARIANCE + known("epsilon")), rounds=True)
def _layer_norm(x: Value, axis: Value, epsilon: Value) -> Value | None:
    if not x.shape or axis.require().item() not in (-1, x.rank - 1) or epsilon.rank:
        return None
    return ops.layer_norm(x, epsilon=epsilon.require().item()) if x.dtype in (FLOAT32, FLOAT64) else None
