"""Fake quantisation, which TensorFlow Lite's converter looks for. Real quantisation is written as arithmetic."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import decoded_now

to_tensorflow.op(ops.dequantize_gguf)(decoded_now)


@to_tensorflow.op(ops.fake_quantize, to="FakeQuantWithMinMaxVars")
def fake_quantize(x: Value, low: Value, high: Value, *, bits: int, narrow_range: bool, divides: bool) -> Any:
    """TensorFlow's three ops round differently, so each stands only for what it computes."""
    if x.dtype != dtypes.FLOAT32:
        return NotImplemented
    attrs: dict[str, Any] = {"num_bits": bits, "narrow_range": narrow_range}
    if (low.rank, divides) in ((0, True), (1, False)):
        return to_tensorflow.node("FakeQuantWithMinMaxVars" + "PerChannel" * low.rank, x, low, high, **attrs)
    if low.rank == 0 and low.static is not None and high.static is not None and low.static < high.static:
        return to_tensorflow.node("FakeQuantWithMinMaxArgs", x, min=low.static.item(), max=high.static.item(), **attrs)
    return NotImplemented
