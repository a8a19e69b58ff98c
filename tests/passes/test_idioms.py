import numpy as np
import pytest

import graphlift
from graphlift import ops

X = np.array([[0, -18], [-20, 1]], "f4")


def spelled_out(peak_axis=1, sum_axis=1, keepdims=True):
    def function(x):
        shifted = x - ops.reduce_max(x, [peak_axis], keepdims=True)
        return shifted - ops.log(ops.reduce_sum(ops.exp(shifted), [sum_axis], keepdims=keepdims))

    return graphlift.build(function, {"x": ("float32", [2, 2])})(X)


def test_a_spelled_out_log_softmax_keeps_its_small_values():
    np.testing.assert_allclose(np.diag(spelled_out()), -np.exp([-18, -21]), rtol=1e-5)


@pytest.mark.parametrize(("peak_axis", "keepdims"), [(0, True), (1, False)])
def test_a_near_miss_is_left_alone(peak_axis, keepdims, monkeypatch):
    monkeypatch.setattr(ops.log_softmax, "compute", lambda *_, **__: pytest.fail("it was taken for a log-softmax"))
    shifted = X - X.max(peak_axis, keepdims=True)
    expected = shifted - np.log(np.exp(shifted).sum(1, keepdims=keepdims))
    np.testing.assert_allclose(spelled_out(peak_axis, 1, keepdims), expected, atol=1e-6)
