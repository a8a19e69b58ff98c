"""The usual LSTM and GRU on NumPy. A step's time goes to its calls, so these make few, into fixed arrays.

A gate is kept as `1 + exp(-x)`, and dividing by that applies its sigmoid.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from graphlift.ir import Array, Node
from graphlift.ops.nn.recurrent import USUAL_ACTIVATIONS


def usual_layer(node: Node) -> Callable[..., Sequence[Array]] | None:
    """A function of the node's inputs, if it runs forwards through whole sequences, with no options."""
    attrs, lengths, peepholes = node.attrs, node.inputs[4], node.inputs[7:]
    has_options = any(attrs.get(name) for name in ("clip", "input_forget", "cell_clip", "keep_cells"))
    if has_options or attrs["activations"] not in ((), USUAL_ACTIVATIONS[node.op.name]):
        return None
    if attrs["direction"] != "forward" or any(x is not None for x in (lengths, *peepholes)):
        return None
    if not node.outputs[0].type.size or not attrs.get("linear_before_reset", True):
        return None
    return _lstm if node.op.name == "lstm" else _gru


def _projected(x: Array, w: Array) -> Array:
    product: Array = x.reshape(len(x) * x.shape[1], x.shape[2]) @ w[0].T
    return product.reshape(*x.shape[:2], -1)


def _lstm(
    x: Array, w: Array, r: Array, bias: Array | None, _: None, first_h: Array | None, first_c: Array | None, __: None
) -> Sequence[Array]:
    projected, weights, size, one = _projected(x, w), r[0].T, r.shape[2], np.ones((), x.dtype)
    if bias is not None:
        projected += bias[0, : 4 * size] + bias[0, 4 * size :]
    history, sums = np.empty((*x.shape[:2], size), x.dtype), np.empty_like(projected[0])
    h, c = (np.zeros_like(history[0]) if first is None else first[0].copy() for first in (first_h, first_c))
    gates, (admit, show, keep, candidate) = sums[:, : 3 * size], np.split(sums, 4, axis=1)
    for inputs, out in zip(projected, history):
        np.add(np.dot(h, weights, sums), inputs, sums)
        np.add(np.exp(np.negative(gates, gates), gates), one, gates)
        np.add(np.divide(c, keep, c), np.divide(np.tanh(candidate, candidate), admit, candidate), c)
        h = np.divide(np.tanh(c, out), show, out)
    return history[:, None], h[None], c[None]


def _gru(x: Array, w: Array, r: Array, bias: Array | None, _: None, first_h: Array | None) -> Sequence[Array]:
    projected, weights, size, one = _projected(x, w), r[0].T, r.shape[2], np.ones((), x.dtype)
    outer, inner = np.zeros((2, 1), x.dtype) if bias is None else bias.reshape(2, -1)
    projected += outer
    history, sums = np.empty((*x.shape[:2], size), x.dtype), np.empty_like(projected[0])
    h = np.zeros_like(history[0]) if first_h is None else first_h[0]
    gates, (update, reset, candidate) = sums[:, : 2 * size], np.split(sums, 3, axis=1)
    for to_gates, to_candidate, out in zip(projected[..., : 2 * size], projected[..., 2 * size :], history):
        np.add(np.dot(h, weights, sums), inner, sums)
        np.add(np.exp(np.negative(np.add(gates, to_gates, gates), gates), gates), one, gates)
        np.tanh(np.add(np.divide(candidate, reset, candidate), to_candidate, candidate), candidate)
        np.subtract(candidate, np.divide(candidate, update, out), candidate)
        h = np.add(np.divide(h, update, out), candidate, out)
    return history[:, None], h[None]
