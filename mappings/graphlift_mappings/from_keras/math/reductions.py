"""Reductions, running totals and sorting: Keras 3's operations, and TensorFlow's functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ops.helpers import Op, check, flat, length_of, widened
from graphlift_mappings.from_keras.common import as_bool, as_float, as_tensor, axes_of, operation, tf_function

Reduction = Callable[..., Value]


def _counted(x: Value) -> Value:
    """Keras 3 sums and multiplies bools and narrow integers in 32 bits."""
    if dtypes.kind(x.dtype) in "biu" and x.dtype.itemsize < 4:
        return x.astype("uint32" if dtypes.kind(x.dtype) == "u" else "int32")
    return x


def _variance(x: Value, axes: list[int], keepdims: bool) -> Value:
    wide = widened(x)
    centred = wide - ops.reduce_mean(wide, axes, keepdims=True)
    return ops.reduce_mean(centred * centred, axes, keepdims=keepdims).astype(x.dtype)


def _deviation(x: Value, axes: list[int], keepdims: bool) -> Value:
    return ops.sqrt(_variance(x, axes, keepdims))


def _declare(classes: str, function: str, reduce: Reduction, prepare: Callable[[Value], Value] = as_tensor) -> None:
    """`prepare` is what Keras 3 does to the dtype first."""
    to = reduce if isinstance(reduce, Op) else None

    @tf_function(f"math.{function}", to=to)
    def row(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
        return reduce(as_tensor(x), axes_of(as_tensor(x), axis), keepdims=bool(keepdims))

    operation(*classes.split(), to=to)(lambda x, *, axis=None, keepdims=False: row(prepare(x), axis, keepdims))


_declare("Sum", "reduce_sum", ops.reduce_sum, _counted)
_declare("Mean", "reduce_mean", ops.reduce_mean, as_float)
_declare("Max Amax", "reduce_max", ops.reduce_max)
_declare("Min Amin", "reduce_min", ops.reduce_min)
_declare("Any", "reduce_any", ops.reduce_max, as_bool)
_declare("All", "reduce_all", ops.reduce_min, as_bool)
_declare("Logsumexp", "reduce_logsumexp", ops.reduce_log_sum_exp, as_float)
_declare("Var", "reduce_variance", _variance, as_float)
_declare("Std", "reduce_std", _deviation, as_float)


@operation("Prod", to=ops.reduce_prod)
@tf_function("math.reduce_prod", to=ops.reduce_prod)
def product(x: Any, axis: Any = None, keepdims: bool = False, dtype: str | None = None) -> Value:
    factors = _counted(as_tensor(x)) if dtype is None else as_tensor(x, dtype)
    return ops.reduce_prod(factors, axes_of(factors, axis), keepdims=bool(keepdims))


@operation("Average")
def average(x: Value, weights: Any = None, *, axis: Any = None) -> Value:
    x, axes = as_float(x), axes_of(x, axis)
    if weights is None:
        return ops.reduce_mean(x, axes)
    shares = as_tensor(weights, x.dtype)
    if shares.rank != x.rank:
        shares = ops.expand_dims(shares, [other for other in range(x.rank) if other not in axes])
    return ops.reduce_sum(x * shares, axes) / ops.reduce_sum(shares, axes)


operation("CountNonzero")(lambda x, *, axis=None: ops.reduce_sum(as_bool(x).astype(dtypes.INT32), axes_of(x, axis)))


@operation("Norm", to=ops.reduce_norm)
@tf_function("norm", "compat.v1.norm", to=ops.reduce_norm)
def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool | None = False) -> Value:
    x, axes, keepdims = as_float(x), axes_of(x, axis), bool(keepdims)
    is_vector = len(axes) == 1
    check(is_vector or ord in (None, "fro", "euclidean"), f"the matrix norm {ord!r} is not supported")
    if ord == math.inf:
        return ops.reduce_max(abs(x), axes, keepdims=keepdims)
    if ord in (None, "fro", "euclidean", 1, 2):
        return ops.reduce_norm(x, axes, keepdims=keepdims, p=1 if ord == 1 else 2)
    check(isinstance(ord, int | float) and ord > 0, f"the norm {ord!r} is not supported")
    return ops.power(ops.reduce_sum(ops.power(abs(x), ord), axes, keepdims=keepdims), 1 / ord)


def _declare_position(name: str, op: Op[Value]) -> None:
    @operation(name.title(), to=op)
    def row(x: Value, *, axis: int | None = None, keepdims: bool = False) -> Value:
        if axis is not None:
            return op(x, axis, keepdims=keepdims).astype(dtypes.INT32)
        return ops.reshape(op(flat(x), 0), [1] * x.rank * keepdims).astype(dtypes.INT32)

    @tf_function(f"math.{name}", to=op)
    def tf_row(x: Value, axis: int | None = None, output_type: str = "int64") -> Value:
        return op(x, axis or 0).astype(dtypes.as_dtype(output_type))


def _declare_scan(name: str, op: Op[Value]) -> None:
    @operation(name.title(), to=op)
    def row(x: Value, *, axis: int | None = None, dtype: str | None = None) -> Value:
        x = as_tensor(x, dtype or ("int32" if x.dtype == dtypes.BOOL else None))
        return op(flat(x), 0) if axis is None else op(x, axis)

    @tf_function(f"math.{name}", to=op)
    def tf_row(x: Value, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Value:
        return op(x, axis, exclusive=exclusive, reverse=reverse)


_declare_position("argmax", ops.argmax)
_declare_position("argmin", ops.argmin)
_declare_scan("cumsum", ops.cumsum)
_declare_scan("cumprod", ops.cumprod)


@operation("TopK", to=ops.top_k, hints=["sorted", "is_stable"])
@tf_function("math.top_k", to=ops.top_k, hints=["sorted"])
def top_k(x: Value, k: Any = 1, index_type: str = "int32") -> list[Value]:
    values, places = ops.top_k(x, k)
    return [values, places.astype(dtypes.as_dtype(index_type))]


def _sorted(x: Value, axis: int | None, direction: str) -> Any:
    x, axis = (flat(x), 0) if axis is None else (x, axis)
    return ops.top_k(x, length_of(x, axis), axis=axis, largest=direction.upper() == "DESCENDING")


@operation("Sort")
@tf_function("sort")
def sort(x: Value, axis: int | None = -1, direction: str = "ASCENDING") -> Any:
    return _sorted(x, axis, direction)[0]


@operation("Argsort")
@tf_function("argsort", hints=["stable"])
def argsort(x: Value, axis: int | None = -1, direction: str = "ASCENDING") -> Any:
    return _sorted(x, axis, direction)[1].astype(dtypes.INT32)
