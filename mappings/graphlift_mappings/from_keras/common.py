"""What many rows need: Keras's ways to spell ranks, axes and dtypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.keras.tables import OPERATION, TF_FUNCTION
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.mapping import keras
from graphlift.ops.helpers import check, to_layout

# `keras.op` for one of Keras 3's operations, and for a function that one of Keras 2's op layers calls.
operation = partial(keras.op, domain=OPERATION)
tf_function = partial(keras.op, domain=TF_FUNCTION)

EPSILON = 1e-7  # keras.config.epsilon()
_KIND_ORDER = "buifc"


def in_each_rank(*patterns: str) -> list[str]:
    """Conv1D, Conv2D and Conv3D for `Conv{}D`."""
    return [pattern.format(rank) for pattern in patterns for rank in (1, 2, 3)]


def is_channels_last(data_format: str | None) -> bool:
    check(data_format in (None, "channels_last", "channels_first"), f"there is no data format {data_format!r}")
    return data_format != "channels_first"


def with_channels_last(function: Callable[[Value], Value], x: Value, data_format: str | None) -> Value:
    """`function`, which takes and gives channels last, on data in either format."""
    if is_channels_last(data_format):
        return function(x)
    y = function(ops.transpose(x, perm=to_layout(x.rank, True)))
    return ops.transpose(y, perm=to_layout(y.rank, False))


def spatial_axes(x: Value, data_format: str | None) -> list[int]:
    return list(range(1, x.rank - 1) if is_channels_last(data_format) else range(2, x.rank))


def per_axis(setting: Any, rank: int) -> tuple[Any, ...]:
    """A setting for each of `rank` axes, from one for all or a list."""
    settings = tuple(setting) if isinstance(setting, list | tuple) else (setting,) * rank
    check(len(settings) == rank, f"expected {rank} numbers, one for each spatial axis, not {setting}")
    check(all(isinstance(item, int | list | None) for item in settings), f"expected integers, not {setting}")
    return settings


def listed(setting: Any) -> list[Any]:
    if isinstance(setting, np.ndarray):
        return list(setting.ravel().tolist())
    return list(setting) if isinstance(setting, list | tuple) else [setting]


def axes_of(x: Value, axis: Any) -> list[int]:
    """An axis or a list of them, counted from the front. None stands for all."""
    return list(range(x.rank)) if axis is None else [normal_axis(item, x.rank) for item in listed(axis)]


def along(numbers: Value, x: Value, axes: Sequence[int]) -> Value:
    """`numbers`, shaped to lie along the ascending `axes` of `x`."""
    dims = [x.length(axis) if axis in axes else 1 for axis in range(min(axes, default=x.rank), x.rank)]
    return numbers if numbers.shape == tuple(dims) else ops.reshape(numbers, dims)


def as_tensor(data: Any, dtype: Any = None) -> Value:
    """A value from a value, a constant, or a list that holds both. Python's integers become int32, as in Keras."""
    if isinstance(data, Value):
        return data if dtype is None else data.astype(dtypes.as_dtype(dtype))
    if known := _values_in(data):
        return ops.stack(*(as_tensor(item, dtype or known[0].dtype) for item in data))
    if dtype is None and not isinstance(data, np.ndarray) and np.asarray(data).dtype.kind == "i":
        dtype = dtypes.INT32
    return ops.constant(data, dtype)


def _values_in(data: Any) -> list[Value]:
    if isinstance(data, list):
        return [value for item in data for value in _values_in(item)]
    return [data] if isinstance(data, Value) else []


def as_float(x: Any) -> Value:
    value = as_tensor(x)
    return value if dtypes.kind(value.dtype) in "fc" else value.astype(dtypes.FLOAT32)


def as_bool(x: Any) -> Value:
    value = as_tensor(x)
    return value if value.dtype == dtypes.BOOL else ~ops.equal(value, 0)


def alike(*operands: Any) -> list[Value]:
    """TensorFlow's rule: constants take the dtype of the first tensor."""
    known = _values_in(list(operands))
    return [x if isinstance(x, Value) else as_tensor(x, known[0].dtype if known else None) for x in operands]


def promoted(*operands: Any) -> list[Value]:
    """Keras 3's rule: the dtype that holds all operands, where a Python number counts only by its kind."""
    is_number = [isinstance(x, int | float) for x in operands]
    tensors = [as_tensor(x) for x, number in zip(operands, is_number) if not number or all(is_number)]
    dtype = reduce(_wider, (x.dtype for x in tensors))
    for number in (as_tensor(x).dtype for x in operands if isinstance(x, int | float)):
        if dtypes.kind(number) + dtypes.kind(dtype) in ("fb", "fi", "fu", "ib"):
            dtype = number
    return [as_tensor(x, dtype) if isinstance(x, int | float) else as_tensor(x).astype(dtype) for x in operands]


def _wider(a: DType, b: DType) -> DType:
    low, high = sorted((a, b), key=lambda dtype: (_KIND_ORDER.find(dtypes.kind(dtype)), dtype.itemsize))
    match dtypes.kind(low) + dtypes.kind(high):
        case "ui":
            return np.promote_types(low, high)
        case "ff" if low != high and low.itemsize == high.itemsize:  # float16 and bfloat16
            return dtypes.FLOAT32
    return high
