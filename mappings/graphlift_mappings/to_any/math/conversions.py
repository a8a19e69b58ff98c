"""Changes of dtype."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.tracing import current_origin
from graphlift.mapping.export import exporting, to_any
from graphlift.ops.helpers import widened
from graphlift_mappings.to_any.math.functions import has_sign_bit


@to_any.op(ops.bitcast)
def bitcast(x: Value, *, dtype: DType) -> Any:
    """Words are cut or joined by arithmetic."""
    old, new = x.dtype.itemsize, dtype.itemsize
    kinds = dtypes.kind(x.dtype) + dtypes.kind(dtype)
    if "c" in kinds:
        return NotImplemented
    if old == new:
        is_plain = x.dtype == dtype or "f" not in kinds
        return x.astype(dtype) if is_plain else _between_floats_and_bits(x, dtype)  # integers wrap around
    words = ops.bitcast(x, dtype=f"u{old}").astype(np.uint64)
    places = [256**offset for offset in range(0, max(old, new), min(old, new))]
    if new < old:
        words = ops.divide(words[..., None], places)
    else:
        words = sum((words[..., i] * place for i, place in enumerate(places) if i), words[..., 0])
    return ops.bitcast(words.astype(f"u{new}"), dtype=dtype)


def _between_floats_and_bits(x: Value, dtype: DType) -> Any:
    if dtype.itemsize == 1:  # the floats of one byte each have rules of their own for infinity and NaN
        return NotImplemented
    warnings.warn(
        f"{current_origin.get() or 'a bitcast'} is written for {exporting.get().target} as arithmetic,"
        " which is exact except that all NaNs have the same bits",
        stacklevel=2,
    )
    bits = _bits_of(x) if dtypes.kind(x.dtype) == "f" else x.astype(f"i{dtype.itemsize}").astype(dtypes.INT64)
    return _float_of(bits, dtype) if dtypes.kind(dtype) == "f" else bits.astype(dtype)


def _layout(dtype: DType) -> tuple[int, Value, int]:
    """What a step of the exponent adds to the bits, the power of 2 for each normal exponent, and the sign bit."""
    import ml_dtypes  # slow to import, and its finfo knows bfloat16 too

    floats = ml_dtypes.finfo(dtype)
    powers = np.ldexp(1.0, np.arange(floats.minexp, floats.maxexp)).astype(dtypes.widened(dtype))
    return 1 << int(floats.nmant), Value.of(powers), -(1 << (8 * dtype.itemsize - 1))


def _bits_of(x: Value) -> Value:
    """As a signed number in int64."""
    step, powers, sign_bit = _layout(x.dtype)
    size, last = abs(widened(x)), powers.length(0) - 1
    estimate = ops.log(ops.where(ops.is_nan(size), math.inf, size)) / math.log(2) - math.log2(powers.require()[0])
    place = ops.clip(ops.rint(estimate), 0, last).astype(dtypes.INT64)  # right, or one too large
    place = ops.maximum(place - (size < ops.gather(powers, place)).astype(dtypes.INT64), 0)
    # The leading 1 of the mantissa carries into the exponent. Infinity has the mantissa 2, and NaN has 2.5.
    mantissa = ops.where(ops.is_nan(size), 2.5, ops.minimum(size / ops.gather(powers, place), 2))
    return (
        place * step + (mantissa * step).astype(dtypes.INT64) + has_sign_bit(widened(x)).astype(dtypes.INT64) * sign_bit
    )


def _float_of(bits: Value, dtype: DType) -> Value:
    step, powers, sign_bit = _layout(dtype)
    is_negative = (bits < 0).astype(dtypes.INT64)
    magnitude, infinity = bits - is_negative * sign_bit, (powers.length(0) + 1) * step
    place = ops.clip(ops.divide(magnitude, step) - 1, 0, powers.length(0) - 1)
    size = (magnitude - place * step).astype(powers.dtype) / step * ops.gather(powers, place)
    return (ops.where(magnitude > infinity, math.nan, size) * (1 - 2 * is_negative).astype(size.dtype)).astype(dtype)
