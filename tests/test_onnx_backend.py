"""onnx's own backend tests, and the rest of the backend's interface."""

import warnings

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper

from graphlift import onnx_backend
from graphlift.errors import InputError, UnsupportedError
from tests.formats.onnx.models import X, parse

RANDOM = "it expects one particular draw of NumPy's generator"
MISSES = {
    "test_loop16_seq_none": "the runner cannot compare a sequence that holds a scalar: it takes the len() of each item",
    "test_attention_4d_causal_fp16_expanded": "2 of 192 values are one float16 step off, which is past the tolerance",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts the cells that ceil_mode adds as padding; ONNX Runtime does not, and graphlift agrees with that"
    ),
    **{f"test_bernoulli{variant}{form}": RANDOM for variant in ("", "_double", "_seed") for form in ("", "_expanded")},
}


def _suite():
    """The node tests and the small models. The others write to the home folder or need a network."""
    with warnings.catch_warnings(action="ignore"):
        cases = onnx.backend.test.BackendTest(onnx_backend, __name__).test_cases
    for kind in ("OnnxBackendNodeModelTest", "OnnxBackendSimpleModelTest"):
        for name in (name for name in dir(cases[kind]) if name.endswith("_cpu")):
            reason = MISSES.get(name.removesuffix("_cpu"))
            marks = [pytest.mark.xfail(reason=reason, strict=reason != RANDOM)] if reason else []
            yield pytest.param(getattr(cases[kind](name), name), id=name, marks=marks)


@pytest.mark.parametrize("case", list(_suite()))
def test_backend(case):
    case()


def test_inputs_go_by_position_or_name_and_so_do_results():
    prepared = onnx_backend.prepare(parse("g (float[2] x) => (y, x, y) { y = Neg(x) }"))
    for inputs in ([X], {"x": X}, X):
        results = prepared.run(inputs)
        assert [result.tolist() for result in results] == [[-1, 2], [1, -2], [-1, 2]]
        assert results["x"].tolist() == [1, -2]
    with pytest.raises(InputError, match="was given 2"):
        prepared.run([X, X])


def test_run_node():
    node = helper.make_node("Softmax", ["x"], ["y"], axis=0)
    assert onnx_backend.run_node(node, [np.zeros((2, 2), "f4")])[0].tolist() == [[0.5, 0.5]] * 2
    assert onnx_backend.run_node(node, [np.zeros((2, 2), "f4")], opset_version=11)[0].tolist() == [[0.25, 0.25]] * 2


def test_what_is_not_compatible():
    assert not onnx_backend.is_compatible(parse("g (float[2] x) => (y) { y = local.Mystery(x) }"))
    with pytest.raises(UnsupportedError, match="not on CUDA"):
        onnx_backend.prepare(parse("g (float[2] x) => (y) { y = Neg(x) }"), "CUDA")
