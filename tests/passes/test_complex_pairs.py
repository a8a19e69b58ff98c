"""What cannot be split into pairs is refused. The catalogue's `signals` cases check the values of the rest."""

import pytest

import graphlift
from graphlift import ops
from graphlift.errors import UnsupportedError


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: ops.make_complex(x, x), "'output' is complex64"),
        (lambda x: ops.real(ops.reduce_prod(ops.make_complex(x, x))), "reduce_prod is not split"),
    ],
)
def test_refusal(function, message, tmp_path):
    with pytest.raises(UnsupportedError, match=message):
        graphlift.save(graphlift.build(function, {"x": ("float32", [3])}), tmp_path / "out.onnx")
    assert not list(tmp_path.iterdir())
