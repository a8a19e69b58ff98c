"""Colour spaces and adjustments."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Op

to_tensorflow.same(RGBToHSV=ops.rgb_to_hsv, HSVToRGB=ops.hsv_to_rgb)


def _adjustment(op: Op[Value], name: str) -> None:
    @to_tensorflow.op(op, to=name)
    def adjust(x: Value, amount: Value) -> Any:
        return (
            to_tensorflow.node(name, x, amount.astype(FLOAT32)) if x.dtype == FLOAT32 and x.rank > 2 else NotImplemented
        )


_adjustment(ops.adjust_hue, "AdjustHue")
_adjustment(ops.adjust_saturation, "AdjustSaturation")
