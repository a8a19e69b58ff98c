"""cuDNN's recurrent layers, which Keras uses on a machine with a GPU.

Their `params` are one vector. For each layer and direction it has each gate's input weights, as [size, features], and
then each gate's recurrent weights. After all the weights come the biases, in the same order.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Value
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Op, Values, check, flat, recurrent_layer, transposed

_SEEDS = ["seed", "seed2"]


class _Mode(NamedTuple):
    op: Op[Values]
    gates: str
    options: dict[str, Any]


_MODES = {
    "lstm": _Mode(ops.lstm, "ifco", {}),
    "gru": _Mode(ops.gru, "rzh", {"linear_before_reset": True}),
    "rnn_tanh": _Mode(ops.rnn, "h", {}),
    "rnn_relu": _Mode(ops.rnn, "h", {"activations": [("Relu",)]}),
}


def _sides(direction: str) -> int:
    return 2 if direction == "bidirectional" else 1


def _shapes(layers: int, size: int, features: int, rnn_mode: str, direction: str) -> list[tuple[int, ...]]:
    """The shapes of the parts of `params`. Each part holds all of its gates."""
    rows, sides = len(_MODES[rnn_mode].gates) * size, _sides(direction)
    inputs = [features] * sides + [sides * size] * sides * (layers - 1)
    return [*((rows, columns) for width in inputs for columns in (width, size)), *[(rows,)] * 2 * len(inputs)]


def _parts(params: Value, shapes: Sequence[tuple[int, ...]]) -> list[Value]:
    parts = ops.split(params, [math.prod(dims) for dims in shapes])
    return [ops.reshape(part, dims) for part, dims in zip(parts, shapes)]


def _numbers(*sizes: Value) -> list[int]:
    return [size.require("the size of a cuDNN layer").item() for size in sizes]


@tensorflow.op("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", to=ops.lstm, hints=_SEEDS)
def layers(
    x: Value,
    h: Value,
    c: Value,
    params: Value,
    lengths: Value | None = None,
    *,
    node: SourceNode,
    rnn_mode: str = "lstm",
    direction: str = "unidirectional",
    dropout: float = 0.0,
    is_training: bool = True,
    time_major: bool = True,
) -> list[Value]:
    def swapped(value: Value) -> Value:
        return value if time_major else ops.transpose(value, perm=(1, 0, 2))

    (op, gates, options), sides = _MODES[rnn_mode], _sides(direction)
    x, starts = swapped(x), [swapped(state) for state in ([h, c] if op is ops.lstm else [h])]
    count = starts[0].length(0)
    check(count and count % sides == 0, f"expected {sides} states for each layer, not {count} in all")
    if count > sides and dropout and is_training:
        raise UnsupportedError("dropout between the layers, in training, draws cuDNN's own random numbers")
    if count > 1 and not time_major:
        raise UnsupportedError("several layers or directions are only supported with time_major")
    parts = _parts(params, _shapes(count // sides, h.length(2), x.length(2), rnn_mode, direction))
    results: list[list[Value]] = []
    for index in range(count):
        w, r, *biases = (parts[2 * index + offset] for offset in (0, 1, 2 * count, 2 * count + 1))
        inputs = x, transposed(w), transposed(r), biases[0], biases[1], [start[index] for start in starts]
        results.append(
            recurrent_layer(op, *inputs, gates=gates, lengths=lengths, backwards=index % sides == 1, **options)
        )
        if len(results) % sides == 0:
            x = ops.concat(*(history for history, *_ in results[-sides:]), axis=2)
    last = [swapped(ops.stack(*states)) for states in zip(*(states for _, *states in results))]
    # The other results are scratch space for the gradient op.
    scratch = [ops.constant(np.zeros(0), dtype) for dtype in (x.dtype, x.dtype, "int8")]
    return [swapped(x), *last, *scratch[len(last) - 1 :]][: node.outputs]


@tensorflow.op("CudnnRNNParamsSize", hints=[*_SEEDS, "dropout", "T"])
def params_size(*sizes: Value, S: DType, rnn_mode: str = "lstm", direction: str = "unidirectional") -> Value:
    layers, size, features = _numbers(*sizes)
    return ops.constant([sum(map(math.prod, _shapes(layers, size, features, rnn_mode, direction)))], S)


@tensorflow.op(
    "CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2", hints=[*_SEEDS, "dropout", "rnn_mode", "direction"]
)
def joined_params(_layers: Value, _size: Value, _features: Value, *parts: Value) -> Value:
    return ops.concat(*map(flat, parts))


@tensorflow.op("CudnnRNNParamsToCanonical", "CudnnRNNParamsToCanonicalV2", hints=[*_SEEDS, "dropout"])
def split_params(*inputs: Value, rnn_mode: str = "lstm", direction: str = "unidirectional") -> list[Value]:
    layers, size, features = _numbers(*inputs[:3])
    shapes = _shapes(layers, size, features, rnn_mode, direction)
    return _parts(inputs[3], [(size, *dims[1:]) for dims in shapes for _ in _MODES[rnn_mode].gates])
