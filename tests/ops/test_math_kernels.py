"""What the catalogue's small cases cannot show: precision over a whole range, long inputs, and the nodes written."""

import numpy as np
import onnx
import pytest
import scipy.special

import graphlift
from graphlift import ops
from tests import oracles

RANGE = np.linspace(-9, 9, 100_000, dtype="float32")  # several blocks


@pytest.mark.parametrize(
    ("op", "exact", "rtol"),
    [
        (ops.erf, scipy.special.erf, 4e-7),
        (ops.erfc, scipy.special.erfc, 6e-6),
        (ops.sigmoid, scipy.special.expit, 5e-7),
    ],
)
def test_float32_kernels_keep_their_relative_precision(op, exact, rtol):
    x = RANGE.reshape(100, -1).T
    np.testing.assert_allclose(op(x), exact(x.astype("float64")), rtol=rtol)


def test_gelu_over_several_blocks():
    np.testing.assert_allclose(ops.gelu(RANGE), RANGE * scipy.special.ndtr(RANGE.astype("float64")), 1e-6, 1e-6)


@pytest.mark.parametrize("offset", [-200, -95, -12, 0, 60, 86, 200])
def test_softmax_does_not_depend_on_an_offset(offset):
    logits = np.float32([[0, 1, 2, 2, -30]])
    np.testing.assert_allclose(ops.softmax(logits + offset), scipy.special.softmax(logits.astype("float64")), rtol=1e-6)


def test_a_long_sum_does_not_drift():
    np.testing.assert_allclose(ops.reduce_mean(np.full((2**20, 2), 0.1, "float32"), [0]), 0.1, rtol=1e-6)


def written(function, x, path, opset=None):
    graphlift.save(graphlift.build(function, {"x": (x.dtype, [None] * x.ndim)}), path / "model.onnx", opset)
    model = onnx.load(path / "model.onnx")
    (result,) = oracles.run_onnxruntime(model.SerializeToString(), {"x": x}, ["output"])
    return [node.op_type for node in model.graph.node], result


@pytest.mark.parametrize(
    ("op", "name", "exact"),
    [(ops.reduce_mean, "GlobalAveragePool", np.mean), (ops.reduce_max, "GlobalMaxPool", np.max)],
)
def test_a_spatial_reduction_is_a_global_pooling(op, name, exact, tmp_path):
    x = RANGE[::2500].reshape(2, 2, 2, 5)
    names, result = written(lambda x: op(x, [-1, 2], keepdims=True), x, tmp_path)
    assert names == [name]
    oracles.assert_same(result, exact(x, (2, 3), keepdims=True))


def test_cumprod_before_onnx_had_it(tmp_path):
    x = np.int32([[2, 3, 1, -1, 5], [1, 0, 2, 2, 2]])
    _, result = written(lambda x: ops.cumprod(x, -1, exclusive=True, reverse=True), x, tmp_path, opset=13)
    oracles.assert_same(result, np.int32([[-15, -5, -5, 5, 1], [0, 8, 4, 2, 1]]))


@pytest.mark.parametrize("shape", [(30, 20), (20, 30), (2, 1, 1), (0, 3, 3)])
def test_singular_values_in_onnx(shape, tmp_path):
    x = np.random.default_rng(0).normal(size=shape)
    oracles.assert_same(written(ops.singular_values, x, tmp_path)[1], np.linalg.svd(x, compute_uv=False), 1e-11)


def test_the_stft_of_a_constant_keeps_the_windows_own_leakage():
    window = (0.5 - 0.5 * np.cos(np.arange(20) * np.pi / 10)).astype("f4")
    signal = np.full((1, 20, 1), -0.0587819, "f4")
    exact = np.fft.rfft(window.astype("f8")) * signal[0, 0]
    found = ops.stft(signal, 5, window)[0, 0]
    np.testing.assert_allclose(np.hypot(*found.T), abs(exact), rtol=1e-4, atol=1e-15)
