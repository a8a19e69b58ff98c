"""Resizing. What the kernels would not compute alike is left to the op's gathers."""

from __future__ import annotations

from functools import partial
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import as_images, stepped_flags

_NAMES = {"nearest": "RESIZE_NEAREST_NEIGHBOR", "linear": "RESIZE_BILINEAR"}


@to_tflite.op(ops.resize, to="RESIZE_BILINEAR")
def resize(
    x: Value, sizes: Value | None, scales: Value | None, roi: Value | None, shift: Value | None, **attrs: Any
) -> Any:
    if (x.rank, len(attrs["axes"]), x.dtype) != (4, 2, FLOAT32) or attrs["mode"] not in _NAMES or shift is not None:
        return NotImplemented
    y = ops.resize(x, sizes, scales, roi, shift, **attrs)
    if (flags := stepped_flags(x, y, scales, **attrs)) is None:
        return NotImplemented
    options: dict[str, Any] = flags
    return as_images(partial(to_tflite.node, _NAMES[attrs["mode"]], **options), x, y, sizes, scales, attrs["axes"])
