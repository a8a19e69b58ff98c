"""Ops that make tensors from a few numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import INEXACT, REAL
from graphlift.ir.types import normal_axis
from graphlift.ops.array.shapes import as_shape, expand_dims, reshape, scalar, shape
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import Gradients, check, composite, primitive
from graphlift.ops.math.elementwise import ceil, equal, maximum, where
from graphlift.ops.math.reductions import reduce_sum


def check_scalar(value: Value, role: str) -> None:
    check(value.type.size in (1, None), f"{role} must be one number, not {value.type}")


def _check_converts(value: Value, dtype: DType, role: str) -> None:
    order = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3, "s": -1}
    source, target = order[dtypes.kind(value.dtype)], order[dtypes.kind(dtype)]
    check(source == target or 0 <= source < target, f"{role} is {value.type}, which {dtypes.name(dtype)} cannot hold")
    check_scalar(value, role)
    if target == 1 and value.static is not None:
        low, high = dtypes.bounds(dtype)
        check(low <= (number := value.static.item()) <= high, f"{role} is {number}, which {dtype.name} cannot hold")


@primitive(indices="shape", converts="value", raw=True, sizes="shape", repeats=True, whole=True)
def fill(shape: Array, value: Array, *, dtype: DType) -> Array:
    """A tensor of `shape` and `dtype` that holds `value` everywhere."""
    return np.broadcast_to(value.astype(dtype).reshape(()), shape.ravel().tolist())


@fill.rule
def _(shape: Value, value: Value, *, dtype: DType) -> Type:
    _check_converts(value, dtype, "value")
    return Type(dtype, as_shape(shape))


fill.gradient(lambda g, y, _, value, dtype: (None, reshape(reduce_sum(g), shape(value)).astype(value.dtype)))


def full_like(x: Value, value: object) -> Value:
    return fill(shape(x), value, dtype=x.dtype)


def zeros_like(x: Value) -> Value:
    return full_like(x, dtypes.zeros((), x.dtype))


def count_to(stop: Any) -> Value:
    """0, 1, … up to but not including `stop`, in int64."""
    return arange(0, stop.astype(dtypes.INT64) if isinstance(stop, Value) else np.int64(stop), 1)


def positions(x: Value, axis: int) -> Value:
    """The position along `axis` of each element of `x`, in a shape that broadcasts against it."""
    later = -1 - axis if axis < 0 else x.rank - 1 - normal_axis(axis, x.rank)
    counted = count_to(shape(x)[axis])
    return expand_dims(counted, list(range(1, later + 1))) if later else counted


@primitive(same="start stop step", kinds=REAL, steps="start stop step", whole=True)
def arange(start: Array, stop: Array, step: Array) -> Array:
    """start, start + step, … up to but not including `stop`."""
    counted: Array = np.arange(_count(start, stop, step)).astype(start.dtype)
    return np.asarray(start.reshape(()) + counted * step.reshape(()))


def _count(start: Array, stop: Array, step: Array) -> int:
    check(step.item() != 0, "the step must not be 0")
    if dtypes.kind(start.dtype) == "f":
        wide = dtypes.widened(start.dtype)
        with np.errstate(all="ignore"):
            steps: float = ((stop.astype(wide) - start.astype(wide)) / step.astype(wide)).item()
        check(math.isfinite(steps), f"the range from {start} to {stop} by {step} has no finite length")
        return max(math.ceil(steps), 0)
    return max(-((int(start.item()) - int(stop.item())) // int(step.item())), 0)


@arange.rule
def _(start: Value, stop: Value, step: Value) -> Type:
    for role, value in {"start": start, "stop": stop, "step": step}.items():
        check_scalar(value, role)
    if start.static is None or stop.static is None or step.static is None:
        is_count = (start.entries(), step.entries()) == ((0,), (1,))
        return Type(start.dtype, (is_count and stop.entries()) or (None,))
    return Type(start.dtype, (_count(start.static, stop.static, step.static),))


def arange_by_counting(start: Value, stop: Value, step: Value) -> Value:
    """For exports of floats: engines differ in how they round the count, and some add the steps up, which drifts."""
    first, last, stride = (scalar(x).astype(dtypes.widened(x.dtype)) for x in (start, stop, step))
    counted = count_to(maximum(ceil((last - first) / stride), 0))
    return (first + counted.astype(first.dtype) * stride).astype(start.dtype)


@arange.gradient
def _(g: Value, y: Value, start: Value, stop: Value, step: Value) -> Gradients:
    steps = positions(y, -1).astype(g.dtype)
    return reshape(reduce_sum(g), shape(start)), None, reshape(reduce_sum(g * steps), shape(step))


@composite(indices="num", converts="start stop")
def lin_space(start: Value, stop: Value, num: Value, *, dtype: DType) -> Value:
    """`num` evenly spaced values from `start` to exactly `stop`; for num = 1, `start`."""
    start, stop = (scalar(end).astype(dtypes.widened(dtype)) for end in (start, stop))
    count = provided(scalar(num).astype(dtypes.INT64), num > 0, "num must be positive")
    index, last = count_to(count), maximum(count - 1, 1)
    spaced = start + (stop - start) / last.astype(start.dtype) * index.astype(start.dtype)
    return where(equal(index, last), stop, where(equal(index, 0), start, spaced)).astype(dtype)


@lin_space.rule
def _(start: Value, stop: Value, num: Value, *, dtype: DType) -> Type:
    check(dtypes.kind(dtype) in INEXACT, f"dtype must be float or complex, not {dtypes.name(dtype)}")
    _check_converts(start, dtype, "start")
    _check_converts(stop, dtype, "stop")
    check_scalar(num, "num")
    count = None if num.static is None else num.static.item()
    check(count is None or count > 0, f"num must be positive, not {count}")
    return Type(dtype, (count,))


@composite(same="on off", indices="indices depth", moves=True)
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int = -1, wrap: bool = False) -> Value:
    """A new `axis` of length `depth`: `on` at each index, else `off`. With `wrap`, negative ones count from the end."""
    indices = indices.astype(dtypes.INT64)
    depth = provided(scalar(depth).astype(dtypes.INT64), depth >= 0, "depth must not be negative")
    indices = expand_dims(where(indices < 0, indices + depth, indices) if wrap else indices, [axis])
    later = -1 - axis if axis < 0 else indices.rank - 1 - axis
    places = expand_dims(count_to(depth), list(range(1, later + 1)))
    return where(equal(indices, places), scalar(on), scalar(off))


@one_hot.rule
def _(indices: Value, depth: Value, on: Value, off: Value, *, axis: int, wrap: bool) -> Type:
    for role, value in {"depth": depth, "on": on, "off": off}.items():
        check_scalar(value, role)
    (length,) = depth.entries() or (None,)
    check(not isinstance(length, int) or length >= 0, f"depth must not be negative, but is {length}")
    if indices.shape is None:
        return Type(on.dtype)
    axis = normal_axis(axis, indices.rank + 1)
    return Type(on.dtype, (*indices.shape[:axis], length, *indices.shape[axis:]))
