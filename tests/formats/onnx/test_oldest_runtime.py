"""By default, a file holds only what ONNX Runtime 1.23 loads."""

import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from tests import oracles


def written(function, x, tmp_path, **options):
    graph = graphlift.build(function, {"x": (x.dtype, [None] * x.ndim)})
    with warnings.catch_warnings(action="ignore"):
        graphlift.save(graph, path := tmp_path / "out.onnx", **options)
    return onnx.load(path), oracles.run_onnxruntime(path, {"x": x}, ["output"])[0]


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (lambda x: ops.cumprod(x, 1), "CumProd"),
        (lambda x: ops.bitcast(x, dtype="int32"), "BitCast"),
        (lambda x: ops.cos(x.astype("float64")), "Cos"),
    ],
)
def test_a_newer_op_is_written_only_if_the_opset_asks_for_it(function, op, tmp_path):
    x = np.float32([[0, 0.5, np.pi / 2], [-3, np.pi, 100]])
    (old, got), (new, want) = (written(function, x, tmp_path, opset=opset) for opset in (None, 26))
    assert (old.opset_import[0].version, old.ir_version) == (18, 8)
    assert [op in {node.op_type for node in model.graph.node} for model in (old, new)] == [False, True]
    np.testing.assert_allclose(got, want, rtol=1e-7)


@pytest.mark.parametrize("length", [1, 4, 5, 9])
def test_the_inverse_of_a_real_transform_is_two_sided(length, tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 3, 2)).astype("f4")
    model, got = written(lambda x: ops.dft(x, length, axis=1, inverse=True, onesided=True), x, tmp_path)
    assert not any(a.i for node in model.graph.node for a in node.attribute if a.name == "onesided")
    oracles.assert_same(got[..., 0], np.fft.irfft(x.view("c8")[..., 0], length))


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32", "float64"])
def test_a_bitcast_as_arithmetic_keeps_every_number(dtype, tmp_path):
    width, floats = np.dtype(dtype).itemsize, ml_dtypes.finfo(dtype)
    powers = np.ldexp(1.0, np.arange(floats.minexp - floats.nmant, floats.maxexp))
    edges = np.array([0, np.inf, *powers]).astype(dtype).view(f"i{width}")
    random = np.frombuffer(np.random.default_rng(0).bytes(5000 * width), f"i{width}")
    bits = np.concatenate([edges, edges[1:] - 1, edges + 1, edges + np.iinfo(edges.dtype).min, random])
    with np.errstate(invalid="ignore"):
        wide = bits.view(dtype).astype("f8")
    _, numbers = written(lambda x: ops.bitcast(x, dtype=dtype).astype("f8"), bits, tmp_path)
    np.testing.assert_array_equal(numbers, wide)
    is_number = ~np.isnan(wide)
    _, again = written(lambda x: ops.bitcast(x.astype(dtype), dtype=bits.dtype), numbers[is_number], tmp_path)
    np.testing.assert_array_equal(again, bits[is_number])


def test_what_only_a_later_release_loads_is_written_with_a_warning(tmp_path):
    graph = graphlift.build(lambda x: x.astype(ml_dtypes.int2).astype("int8"), {"x": ("int8", [2])})
    with pytest.warns(UserWarning, match="later ONNX Runtime than 1.23.*Cast needs opset 25"):
        graphlift.save(graph, tmp_path / "out.onnx")
