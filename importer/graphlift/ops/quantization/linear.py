"""Linear quantisation: a real number is `(code - zero) * scale`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT, REAL
from graphlift.ir.types import broadcast_shapes, merge_dims, merge_shapes, normal_axis
from graphlift.ops.array.creation import arange
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import reshape, shape
from graphlift.ops.core.definition import Values, check, composite, zero_gradient
from graphlift.ops.math.elementwise import clip, equal, floor, maximum, minimum, rint, where
from graphlift.ops.math.reductions import reduce_max, reduce_min

UINT8 = dtypes.as_dtype("uint8")


def is_per_tensor(parameter: Value) -> bool:
    return parameter.shape in ((), (1,))


def spread_parameter(parameter: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or zero point, made to broadcast against `x`: it is one for all, for each slice or for each block."""
    if is_per_tensor(parameter):
        return reshape(parameter, [])
    if block_size:
        return gather(parameter, arange(0, shape(x)[axis], 1) // block_size, axis=axis)
    if x.rank < 2:
        return reshape(parameter, [-1] * x.rank)
    return reshape(parameter, [-1] + [1] * (x.rank - 1 - normal_axis(axis, x.rank)))


def _rule(x: Value, scale: Value, zero: Value | None, *, dtype: DType, axis: int, block_size: int, **_: object) -> Type:
    check(block_size >= 0, f"the block size must not be negative, but is {block_size}")
    for role, parameter in {"scale": scale, "zero point": zero}.items():
        if parameter is None or parameter.shape is None or not x.shape or is_per_tensor(parameter):
            continue
        along = normal_axis(axis, x.rank) if x.rank > 1 else 0
        if block_size:
            length = x.shape[along]
            blocks = -(-length // block_size) if isinstance(length, int) else None
            merge_shapes(
                parameter.shape,
                (*x.shape[:along], blocks, *x.shape[along + 1 :]),
                f"the actual and expected shapes of the {role}",
            )
        else:
            check(parameter.rank == 1, f"without a block size, the {role} is a scalar or vector, not {parameter.type}")
            merge_dims(parameter.shape[0], x.shape[along], f"the lengths of the {role} and of axis {axis}")
    return x.type.with_dtype(dtype)


def _permuted(perm: tuple[int, ...], x: Value, *parameters: Value | None, **attrs: Any) -> dict[str, int] | None:
    if attrs.get("block_size"):
        return None
    if all(parameter is None or is_per_tensor(parameter) for parameter in parameters):
        return {}
    return {"axis": perm[attrs["axis"]]} if "axis" in attrs else None


def saturated(x: Value, dtype: DType) -> Value:
    """`x` cast to `dtype`, with values beyond its range clipped to its bounds."""
    low, high = dtypes.bounds(dtype)
    if high >= 2**24:  # float32 would round the bound up, out of range
        x = x.astype(dtypes.FLOAT64)
    return clip(x, low, high).astype(dtype)


@composite(same="x", kinds=REAL, raw=True, steps="x scale", quantizes=True)
def quantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    dtype: DType,
    axis: int = 1,
    block_size: int = 0,
    saturate: bool = True,
    quotient_dtype: DType = dtypes.FLOAT32,
) -> Value:
    """`x / scale + zero` as `dtype`, ties to even. Without `saturate`, a float code may overflow."""
    codes = x.astype(quotient_dtype) / spread_parameter(scale.astype(quotient_dtype), x, axis, block_size)
    codes, is_float = codes.astype(dtypes.widened(quotient_dtype)), dtypes.kind(dtype) == "f"
    codes = codes if is_float else rint(codes)
    if zero is not None:
        codes += spread_parameter(zero.astype(codes.dtype), x, axis, block_size)
    return codes.astype(dtype) if is_float and not saturate else saturated(codes, dtype)


@composite(same="x zero", kinds=REAL, packed=True)
def dequantize(
    x: Value, scale: Value, zero: Value | None = None, *, dtype: DType, axis: int = 1, block_size: int = 0
) -> Value:
    """`(x - zero) * scale` as `dtype`. The parameters are scalars, vectors along `axis`, or one for each block."""
    wide = dtypes.widened(dtype)
    codes = x.astype(wide)
    if zero is not None:
        codes -= spread_parameter(zero.astype(wide), x, axis, block_size)
    return (codes * spread_parameter(scale.astype(wide), x, axis, block_size)).astype(dtype)


@dequantize.kernel
def _(x: Array, scale: Array, zero: Array | None, *, dtype: DType, axis: int, block_size: int) -> Array:
    wide = dtypes.widened(dtype)

    def spread_parameter(parameter: Array) -> Array:
        parameter = parameter.astype(wide)
        if parameter.size == 1:
            return parameter.reshape(())
        if block_size:
            return parameter.take(np.arange(x.shape[axis]) // block_size, axis)
        return parameter.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))

    result = x.astype(wide)
    if zero is not None:
        result -= spread_parameter(zero)
    result *= spread_parameter(scale)
    return result


quantize.rule(_rule)
quantize.gradient(zero_gradient)
dequantize.rule(_rule)
quantize.permutes(_permuted)
dequantize.permutes(_permuted)


@composite(same="x", kinds=FLOAT, raw=True, quantizes=True)
def dynamic_quantize(x: Value) -> Values:
    """`x` as uint8 over its own range, stretched to include 0. Returns the codes, the scale and the zero point."""
    x = x.astype(dtypes.FLOAT32)
    low, high = minimum(reduce_min(x), 0), maximum(reduce_max(x), 0)
    scale = where(equal(low, high), 1, (high - low) / 255)
    zero = saturated(rint(-low / scale), UINT8)
    return quantize(x, scale, zero, dtype=UINT8), scale, zero


@composite(same="x proxy", kinds=FLOAT, broadcasts=True)
def straight_through(x: Value, proxy: Value) -> Value:
    """`x`, with the gradient of `proxy`: rounding has none that training could use."""
    return x


straight_through.gradient(lambda g, y, x, proxy: (None, g))


@composite(same="x paired", raw=True)
def bit_exact(x: Value, paired: Value) -> Value:
    """`x`, which follows an engine's arithmetic to the bit. `paired` is never run: it says what that arithmetic means.

    It gives the same to within rounding, by float ops between `dequantize` and `quantize`. Writers take it instead
    where their format has quantisation of its own.
    """
    return x


class Codes(NamedTuple):
    """The signed codes that simulated quantisation stands for."""

    bits: int
    narrow_range: bool  # whether the lowest one is left out
    scale: Value
    zero: Value  # as floats
    axis: int

    def round_trip(self, x: Value, is_in_range: bool = False) -> Value:
        """`x` quantised and dequantised."""
        dtype = dtypes.as_dtype("int8" if self.bits <= 8 else "int16")
        scale, zero = (reshape(v, []) if is_per_tensor(v) else v for v in (self.scale, self.zero))
        if not is_in_range and (self.narrow_range or self.bits not in (8, 16)):
            ends = float(self.narrow_range - 2 ** (self.bits - 1)), float(2 ** (self.bits - 1) - 1)
            x = clip(x, *(spread_parameter((end - zero) * scale, x, self.axis) for end in ends))
        codes = quantize(x, scale, zero.astype(dtype), dtype=dtype, axis=self.axis)
        return dequantize(codes, scale, zero.astype(dtype), dtype=x.dtype, axis=self.axis)


class Grid(NamedTuple):
    """The points that fake quantisation rounds to."""

    bottom: Value
    top: Value
    step: Value
    reciprocal: Value
    below_zero: Value  # how many points there are
    is_unset: Value  # both bounds are 0, as they are before training


def grid(low: Value, high: Value, bits: int, narrow_range: bool) -> Grid:
    check(2 <= bits <= 16, f"the number of bits must be 2 to 16, not {bits}")
    first, last = int(narrow_range), 2**bits - 1
    is_unset = equal(low, 0) & equal(high, 0)
    span = where(is_unset, 1, high - low)
    step = span / (last - first)
    zero = floor(clip(first - low / step, first, last) + 0.5)
    return Grid((first - zero) * step, (last - zero) * step, step, (last - first) / span, zero - first, is_unset)


@composite(same="x low high", kinds=FLOAT, steps="x low high", quantizes=True)
def fake_quantize(
    x: Value, low: Value, high: Value, *, bits: int = 8, narrow_range: bool = False, divides: bool = True
) -> Value:
    """`x` rounded, ties up, to a grid of `2 ** bits` points that spans about [low, high] and includes 0.

    Vectors of bounds lie along the last axis. Without `divides`, `x` is multiplied by the step's reciprocal.
    """
    bottom, top, step, reciprocal, below_zero, is_unset = grid(low, high, bits, narrow_range)
    above = maximum(minimum(x, top), bottom) - bottom
    codes = floor((above / step if divides else above * reciprocal) - below_zero + 0.5)
    proxy = where(is_unset, x, where(x < bottom, low, where(x > top, high, x)))
    return straight_through(codes * where(is_unset, 0, step), proxy)


fake_quantize.permutes(_permuted)


@fake_quantize.rule
def _(x: Value, low: Value, high: Value, *, bits: int, narrow_range: bool, divides: bool) -> Type:
    check(2 <= bits <= 16, f"the number of bits must be 2 to 16, not {bits}")
    bounds = merge_shapes(low.shape, high.shape, "the shapes of the bounds")
    if bounds and x.shape is not None:
        merge_shapes(bounds, x.shape[-1:], "the shapes of the bounds and of the last axis")
    return x.type.with_shape(broadcast_shapes(x.shape, bounds or ()))
