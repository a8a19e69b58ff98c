"""The diagonals of matrices, which are a tensor's last two axes. Diagonal k lies k columns right of the main one."""

from __future__ import annotations

from typing import Any

from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ops.array.creation import check_scalar, count_to, positions
from graphlift.ops.array.shapes import scalar
from graphlift.ops.core.definition import check, composite
from graphlift.ops.math.elementwise import equal, where


def diagonal_numbers(x: Value) -> Value:
    """The diagonal that each element of a matrix of `x` lies on."""
    return positions(x, -1) - positions(x, -2)


def eye(rows: Any, columns: Any, dtype: DType, diagonal: int = 0) -> Value:
    """A matrix with ones on one diagonal."""
    row = count_to(rows)[:, None]
    return equal(count_to(columns), row + diagonal if diagonal else row).astype(dtype)


@composite(same="x", indices="low high", moves=True)
def band(x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    """`x` with zeros off the diagonals `low` to `high`. A bound that is left out is no bound."""
    numbers, zero = diagonal_numbers(x), dtypes.zeros((), x.dtype)
    if low is not None:
        x = where(numbers >= scalar(low).astype(dtypes.INT64), x, zero)
    return x if high is None else where(numbers <= scalar(high).astype(dtypes.INT64), x, zero)


@band.rule
def _(x: Value, low: Value | None, high: Value | None) -> Type:
    check(x.shape is None or x.rank >= 2, f"expected a rank of 2 or more, not {x.type}")
    for bound in (low, high):
        if bound is not None:
            check_scalar(bound, "a bound")
    return x.type
