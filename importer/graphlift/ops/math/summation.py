"""Long sums for kernels.

Adding float32 terms one after another drifts, and stalls at 2**24 equal terms. NumPy avoids that only in `np.sum` along
the axis that is contiguous in memory, so any other long sum is accumulated in 64 bits.
"""

from __future__ import annotations

import math

import numpy as np

from graphlift.ir import Array, DType

# These lengths count the terms of a sum.
_LONG = 2**10
_LONG_PRODUCT = 2**14
_BLOCK = 2**11

_WIDER: dict[DType, DType] = {np.dtype("float32"): np.dtype("float64"), np.dtype("complex64"): np.dtype("complex128")}


def summing_dtype(dtype: DType, terms: int) -> DType:
    """The dtype in which this many terms can be added one after another without drifting."""
    return _WIDER.get(dtype, dtype) if terms > _LONG else dtype


def accurate_sum(x: Array, axis: int | tuple[int, ...], keepdims: bool = False) -> Array:
    """`np.sum`, in the dtype of `x`."""
    axes = sorted(each % x.ndim for each in (axis if isinstance(axis, tuple) else (axis,)))
    is_pairwise = x.flags.c_contiguous and axes == list(range(x.ndim - len(axes), x.ndim))
    dtype = x.dtype if is_pairwise else summing_dtype(x.dtype, math.prod(x.shape[each] for each in axes))
    return np.asarray(np.sum(x, axis, dtype, keepdims=keepdims), x.dtype)


def is_long_product(dtype: DType, depth: int) -> bool:
    """BLAS keeps several partial sums for most shapes, so a product may be longer than a plain sum before it drifts."""
    return dtype in _WIDER and depth > _LONG_PRODUCT


def accurate_product(a: Array, b: Array) -> Array:
    """`a @ b`. A long one is the sum of shorter ones, which takes no wider copy of either matrix."""
    if not is_long_product(a.dtype, depth := a.shape[-1]):
        return a @ b
    total = np.zeros((), _WIDER[a.dtype])
    for start in range(0, depth, _BLOCK):
        block = slice(start, start + _BLOCK)
        total = total + a[..., block] @ (b[block] if b.ndim == 1 else b[..., block, :])
    return np.asarray(total, a.dtype)
