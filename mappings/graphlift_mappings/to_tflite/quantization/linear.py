"""Quantising and dequantising. The writer turns the float nodes between the two into integer kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.write.table import Grid
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import decoded_now

node = to_tflite.node

to_tflite.op(ops.dequantize_gguf)(decoded_now)


def _grid(dtype: DType, scale: Value, zero: Value | None, axis: int = 0) -> Grid | None:
    """What the file says of such codes, if it can."""
    zeros = np.zeros((), int) if zero is None else zero.static
    if scale.static is None or zeros is None or scale.dtype != FLOAT32 or dtype.name not in ("int8", "uint8", "int16"):
        return None
    scales, zeros = np.broadcast_arrays(scale.static.ravel(), zeros.ravel().astype(int))
    if not (np.isfinite(scales).all() and scales.min(initial=1) > 0) or (dtype.itemsize > 1 and zeros.any()):
        return None
    return Grid(dtype, tuple(scales.tolist()), tuple(zeros.tolist()), axis if scales.size > 1 else 0)


@to_tflite.op(ops.quantize, to="QUANTIZE")
def quantize(x: Value, scale: Value, zero: Value | None, *, dtype: DType, quotient_dtype: DType, **_: Any) -> Any:
    grid = _grid(dtype, scale, zero)
    if not (grid and grid.is_per_tensor and x.dtype == quotient_dtype == FLOAT32):
        return NotImplemented
    return node("QUANTIZE", x, like=Type(dtype), grids=(None, grid))


@to_tflite.op(ops.dequantize, to="DEQUANTIZE")
def dequantize(x: Value, scale: Value, zero: Value | None, *, dtype: DType, axis: int, block_size: int) -> Any:
    if block_size or dtype != FLOAT32:
        return NotImplemented
    if x.static is not None and x.dtype.name in ("int4", "uint4", "int2", "uint2"):
        x = ops.constant(x.static.astype(np.int8))
    grid = _grid(x.dtype, scale, zero, axis % x.rank if x.shape else 0)
    if not (grid and (grid.is_per_tensor or (x.static is not None and x.dtype.itemsize == 1))):
        return NotImplemented
    return node("DEQUANTIZE", x, like=Type(dtype), grids=(grid, None))
