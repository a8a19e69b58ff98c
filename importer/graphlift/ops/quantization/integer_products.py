"""Matrix products and convolutions of 8-bit codes.

BLAS has no integers, so the sums are taken in a float type that is wide enough to hold them exactly.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from graphlift.ir.types import product
from graphlift.ops.core.definition import check, composite
from graphlift.ops.linalg.products import matmul
from graphlift.ops.math.elementwise import rint
from graphlift.ops.nn.convolution import conv
from graphlift.ops.nn.windows import Ints, Padding
from graphlift.ops.quantization.linear import saturated, spread_parameter

_WIDEST = 255  # the largest difference of two 8-bit codes
_EXACT_IN_FLOAT32 = 2**24


def _fits_float32(w: Value, zero: Value | None, axes: Ints) -> bool:
    """Whether every partial sum of products with `w` is exact in float32, whatever the other codes are."""
    terms = None if w.shape is None else product([w.shape[axis] for axis in axes])
    if isinstance(terms, int) and terms * _WIDEST**2 <= _EXACT_IN_FLOAT32:
        return True
    if w.static is None or (zero is not None and zero.static is None):
        return False
    weights = np.abs(w.static.astype(np.int16) - (0 if zero is None else zero.require()))
    return _WIDEST * int(weights.sum(axes).max(initial=0)) <= _EXACT_IN_FLOAT32


def _centred(x: Value, zero: Value | None, w: Value, w_zero: Value | None, axes: Ints) -> tuple[Value, Value]:
    """Both operands less their zero points, as floats. `axes` are those of `w` that one result sums over."""
    are_integers = "f" not in (dtypes.kind(x.dtype), dtypes.kind(w.dtype))
    dtype = FLOAT32 if are_integers and _fits_float32(w, w_zero, axes) else FLOAT64
    a, b = (v.astype(dtype) if z is None else v.astype(dtype) - z.astype(dtype) for v, z in ((x, zero), (w, w_zero)))
    return a, b


def _as_int32(sums: Value) -> Value:
    """Large sums wrap around, as they do in integer arithmetic."""
    return (sums if sums.dtype == FLOAT32 else sums.astype(INT64)).astype(INT32)


def requantized(sums: Value, factor: Value, zero: Value) -> Value:
    codes = sums.astype(FLOAT32) * factor
    codes = codes if dtypes.kind(zero.dtype) == "f" else rint(codes)
    return saturated(codes + zero.astype(FLOAT32), zero.dtype)


def _check_codes(*operands: Value) -> None:
    for codes in operands:
        check(codes.dtype in (np.int8, np.uint8), f"the codes must be int8 or uint8, not {codes.type}")


def _by_row(parameter: Value) -> Value:
    return spread_parameter(parameter, parameter[..., None], 0) if parameter.rank == 1 else parameter


def _summed_products(a: Value, b: Value, a_zero: Value | None, b_zero: Value | None) -> Value:
    a_zero = None if a_zero is None else _by_row(a_zero)
    return matmul(*_centred(a, a_zero, b, b_zero, (0,) if b.shape and b.rank == 1 else (-2,)))


@composite(raw=True)
def integer_matmul(a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None) -> Value:
    """`(a - a_zero) @ (b - b_zero)` in int32. Vectors of zero points are for the rows of `a` and the columns of `b`."""
    return _as_int32(_summed_products(a, b, a_zero, b_zero))


@integer_matmul.rule
def _(a: Value, b: Value, *_: Value | None) -> Type:
    _check_codes(a, b)
    return Type(INT32, matmul.infer(a, b).shape)  # type: ignore[misc,union-attr]


@composite(raw=True, quantizes=True)
def quantized_matmul(
    a: Value, a_scale: Value, a_zero: Value, b: Value, b_scale: Value, b_zero: Value, scale: Value, zero: Value
) -> Value:
    """The product of two quantised matrices, quantised with `scale` and `zero`."""
    check(max(a.dtype.itemsize, b.dtype.itemsize) == 1, f"the codes must have 8 bits, not {a.type} and {b.type}")
    factor = _by_row(a_scale).astype(FLOAT32) * b_scale.astype(FLOAT32) / _by_row(scale).astype(FLOAT32)
    return requantized(_summed_products(a, b, a_zero, b_zero), factor, _by_row(zero))


def _summed_windows(x: Value, w: Value, x_zero: Value | None, w_zero: Value | None, **attrs: Any) -> Value:
    _check_codes(x, w)
    if w_zero is not None:
        w_zero = spread_parameter(w_zero, w, 0)
    return conv(*_centred(x, x_zero, w, w_zero, tuple(range(1, w.rank))), **attrs)


@composite(raw=True)
def integer_conv(
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    groups: int = 1,
) -> Value:
    """`conv(x - x_zero, w - w_zero)` in int32, channels first. Each filter may have its own zero point."""
    sums = _summed_windows(x, w, x_zero, w_zero, strides=strides, dilations=dilations, padding=padding, groups=groups)
    return _as_int32(sums)


@composite(raw=True, quantizes=True)
def quantized_conv(
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    scale: Value,
    zero: Value,
    bias: Value | None = None,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Padding = (),
    groups: int = 1,
) -> Value:
    """`integer_conv` plus an int32 `bias`, quantised with `scale` and `zero`."""
    sums = _summed_windows(x, w, x_zero, w_zero, strides=strides, dilations=dilations, padding=padding, groups=groups)
    if bias is not None:
        sums = _as_int32(sums) + spread_parameter(bias, sums, 1)
    return requantized(sums, spread_parameter(x_scale * w_scale / scale, sums, 1), zero)
