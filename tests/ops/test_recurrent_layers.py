import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.ops.helpers import recurrent_layer

RNG = np.random.default_rng(0)
X, W, R, B, H, C = (RNG.normal(size=s).astype("f4") for s in [(5, 4, 3), (3, 8), (2, 8), 8, (4, 2), (4, 2)])
MASK = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [1, 1, 0, 0, 0]], bool).T


def step_by_step(backwards):
    h, c, shown, history = H, C, np.zeros_like(H), np.zeros((5, 4, 2), "f4")
    for time in range(5)[:: -1 if backwards else 1]:
        i, f, new, o = np.split(X[time] @ W + h @ R + B, 4, axis=1)
        next_c = c / (1 + np.exp(-f)) + np.tanh(new) / (1 + np.exp(-i))
        next_h = np.tanh(next_c) / (1 + np.exp(-o))
        h, c, shown = np.where(MASK[time, :, None], [next_h, next_c, next_h], [h, c, shown])
        history[time] = shown
    return history, h, c


@pytest.mark.parametrize("backwards", [False, True])
def test_masked_steps_are_skipped(backwards):
    def layer(x, mask):
        w, r, b, h, c = map(ops.constant, (W, R, B, H, C))
        return recurrent_layer(ops.lstm, x, w, r, b, states=[h, c], gates="ifco", mask=mask, backwards=backwards)

    graph = graphlift.build(layer, {"x": ("float32", [None, None, 3]), "mask": ("bool", [None, None])})
    for found, expected in zip(graph(X, MASK), step_by_step(backwards), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)
