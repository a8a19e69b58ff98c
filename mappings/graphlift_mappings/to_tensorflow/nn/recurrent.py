"""Recurrent layers, as loops that fill a tensor. TensorFlow Lite's converter takes no list of unknown shape."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, trace
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Op
from graphlift.passes import replay
from graphlift.passes.stacked_lists import lists_as_tensors


def _layer(op: Op[Any]) -> None:
    @to_tensorflow.op(op)
    def row(*inputs: Value | None, **attrs: Any) -> Any:
        (layer,), outer = trace(lambda: op(*inputs, **attrs))
        loops = lists_as_tensors(layer)
        return NotImplemented if loops is layer else replay(loops, outer)


for _op in (ops.rnn, ops.gru, ops.lstm):
    _layer(_op)
