"""Changes of dtype beyond the plain `cast`: saturating ones, and those that keep the bits."""

from __future__ import annotations

import math

import numpy as np

from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT64
from graphlift.ir.types import merge_dims
from graphlift.ops.core.definition import check, composite, opaque
from graphlift.ops.math.elementwise import clip, log, rint, where

POWERS_OF_TWO = "float8_e8m0fnu"


@composite(same="x", kinds="biuf", pointwise=True, raw=True, steps="x")
def to_float8(x: Value, *, dtype: DType, saturate: bool = True, round_mode: str = "up") -> Value:
    """`x` as 8-bit floats. With `saturate`, what is out of range becomes the nearest finite value.

    `round_mode` (up, down or nearest) is for float8_e8m0fnu, which holds only powers of two.
    """
    check(dtype.name.startswith("float8"), f"{dtypes.name(dtype)} is not an 8-bit float")
    check(round_mode in ("up", "down", "nearest"), f"round_mode must be up, down or nearest, not {round_mode!r}")
    low, high = dtypes.bounds(dtype)
    if dtype.name != POWERS_OF_TWO:
        x = x.astype(dtypes.widened(x.dtype) if dtypes.kind(x.dtype) == "f" else FLOAT64)
        return (clip(x, low, high) if saturate else x).astype(dtype)
    size = abs(x.astype(FLOAT64))
    size = clip(size, low, high) if saturate else where((size < low) | (size > high), math.nan, size)
    near = 2 ** rint(log(size) / math.log(2))
    below = where(near > size, near / 2, near)
    if round_mode == "down":
        return below.astype(dtype)
    return where(size > below if round_mode == "up" else size >= 1.5 * below, 2 * below, below).astype(dtype)


def bit_width(dtype: DType) -> int:
    """NumPy gives the types of 2, 4 and 6 bits a whole byte."""
    digits = dtype.name.partition("_")[0].lstrip("bfloatuin")
    return int(digits) if digits in ("2", "4", "6") else 8 * dtype.itemsize


@opaque(same="x", kinds="biufc", raw=True, steps="x", apart="x")
def bitcast(x: Array, *, dtype: DType) -> Array:
    """The little-endian bits of `x`, read as `dtype`. A narrower dtype adds a last axis, and a wider one uses it up."""
    if dtype.itemsize < x.dtype.itemsize:
        x = x[..., None]
    result = np.require(x, requirements="C").view(np.uint8 if dtype == dtypes.BOOL else dtype)
    return result[..., 0] if dtype.itemsize > x.dtype.itemsize else result


@bitcast.rule
def _(x: Value, *, dtype: DType) -> Type:
    old, new = bit_width(x.dtype), bit_width(dtype)
    is_possible = dtype != dtypes.STRING and (old == new or min(old, new) >= 8)
    check(is_possible, f"the bits of {x.type} cannot be read as {dtypes.name(dtype)}")
    if x.shape is None or old == new:
        return x.type.with_dtype(dtype)
    if new < old:
        return Type(dtype, (*x.shape, old // new))
    merge_dims(x.shape[-1] if x.shape else 1, new // old, "the last dimension and the ratio of the widths")
    return Type(dtype, x.shape[:-1])
