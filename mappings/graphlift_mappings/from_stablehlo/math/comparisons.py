"""Comparing and choosing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32
from graphlift.mapping import stablehlo
from graphlift_mappings.from_stablehlo.array.broadcasting import pointwise
from graphlift_mappings.from_stablehlo.math.error_functions import as_error_function

_DIRECTIONS: dict[str, Callable[[Value, Value], Value]] = {
    "EQ": lambda a, b: ops.equal(a, b),
    "NE": lambda a, b: ops.is_nan(a) if a is b and dtypes.kind(a.dtype) == "f" else ~ops.equal(a, b),
    "LT": lambda a, b: ordered(a) < ordered(b),
    "LE": lambda a, b: ordered(a) <= ordered(b),
    "GT": lambda a, b: ordered(b) < ordered(a),
    "GE": lambda a, b: ordered(b) <= ordered(a),
}


def ordered(x: Value) -> Value:
    """`x` in a dtype that has an order."""
    return x.astype(INT32) if x.dtype == BOOL else x


def in_total_order(x: Value) -> Value:
    """Floats as integers in the order -NaN, -inf, …, -0, 0, …, inf, NaN."""
    if dtypes.kind(x.dtype) != "f":
        return ordered(x)
    x = x.astype(dtypes.widened(x.dtype))
    bits = ops.bitcast(x, dtype=np.dtype(f"i{x.dtype.itemsize}"))
    return ops.where(bits < 0, bits ^ dtypes.bounds(bits.dtype)[1], bits)


@stablehlo.op("compare")
def compare(a: Value, b: Value, *, comparison_direction: str, compare_type: str = "NOTYPE") -> Value:
    test = _DIRECTIONS[comparison_direction]
    if compare_type == "TOTALORDER":
        return pointwise(lambda *sides: test(*map(in_total_order, sides)), a, b)
    return pointwise(test, a, b)


def _chosen(condition: Value, x: Value, y: Value) -> Value:
    """JAX asks at run time even what it knows, such as whether a variance has more than no terms."""
    if condition.static is not None and condition.shape == ():
        return x if condition.static else y
    if x.dtype == BOOL and (x.shape, y.shape) == ((), ()) and (x.entries(), y.entries()) == ((True,), (False,)):
        return condition
    return as_error_function(ops.where(condition, x, y))


@stablehlo.op("select", to=ops.where)
def select(condition: Value, x: Value, y: Value) -> Value:
    return pointwise(_chosen, condition, x, y)


@stablehlo.op("clamp", to=ops.clip)
def clamp(low: Value, x: Value, high: Value) -> Value:
    return pointwise(lambda *inputs: as_error_function(ops.clip(*map(ordered, inputs))).astype(x.dtype), x, low, high)
