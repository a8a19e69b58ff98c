"""What the ops that change a tensor's quantisation do to the numbers that it stands for: nothing."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import tflite
from graphlift.ops.helpers import check

tflite.op("QUANTIZE", to=ops.quantize)(lambda x: x)


@tflite.op("DEQUANTIZE", to=ops.dequantize)
def dequantize(x: Value) -> Value:
    """It also widens weights that are stored as narrower floats."""
    check(dtypes.kind(x.dtype) == "f", f"its input is {x.type}, and has no scale")
    return x.astype(FLOAT32)


@tflite.op("FAKE_QUANT", to=ops.fake_quantize)
def fake_quantize(x: Value, *, min: float, max: float, num_bits: int) -> Value:
    check(min < max, f"min must be less than max, not {min} and {max}")
    return ops.fake_quantize(x, min, max, bits=num_bits, divides=False)
