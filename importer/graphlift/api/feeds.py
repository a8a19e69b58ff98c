"""Arrays at the boundary: checking what the caller feeds, and handing results over."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphlift.errors import InputError
from graphlift.ir import Array, DType, Type, dtypes
from graphlift.ir.types import compatible, show

# What each kind of input accepts. Python numbers have no dtype of their own, so integers may stand for floats.
_FROM_ARRAYS = {"b": "b", "i": "iu", "u": "iu", "f": "f", "c": "c", "s": "s"}
_FROM_PYTHON = {**_FROM_ARRAYS, "f": "iuf", "c": "iufc"}
_SPELLED = re.compile(r"nan|-?inf|\(?[-+.\de]+j\)?")
_EXACT = 2**53  # above this, a float64 cannot hold every integer


def as_feed(name: str, data: Any, type: Type) -> Any:
    """`data` as a value of `type`, ready for the executor. It is converted only if nothing but precision is lost."""
    try:
        return _convert(data, type)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the input {name!r} takes {type}, but {error}") from None


def _convert(data: Any, type: Type) -> Any:
    if not type.nest:
        array = _with_dtype(data, type.dtype)
        if not compatible(array.shape, type.shape):
            raise ValueError(f"its feed has the shape {show(array.shape)}")
        return array
    if type.nest[0] == "optional":
        return None if data is None else _convert(data, type.element)
    if type.nest[0] == "list":
        return tuple(_convert(item, type.element) for item in data)
    if not isinstance(data, Mapping):
        raise TypeError("its feed is not a dict")
    return {key.encode() if isinstance(key, str) else key: _convert(item, type.element) for key, item in data.items()}


def _with_dtype(data: Any, dtype: DType) -> Array:
    array = np.asarray(data)
    if array.dtype == dtype != dtypes.STRING:
        return array
    if array.dtype.type is np.void and array.dtype.itemsize == dtype.itemsize and dtypes.widened(dtype) != dtype:
        return array.view(dtype)  # .npy files keep narrow dtypes as raw bytes
    if not hasattr(data, "dtype") and dtype != dtypes.STRING:
        array = _as_numbers(data, array, dtypes.kind(dtype))
    accepted = (_FROM_ARRAYS if hasattr(data, "dtype") else _FROM_PYTHON)[dtypes.kind(dtype)]
    if array.size and (dtypes.kind(array.dtype) or "?") not in accepted:
        raise TypeError(f"its feed is {'text' if array.dtype.kind in 'SUT' else array.dtype.name}")
    if dtype == dtypes.STRING:
        return dtypes.as_array(data, dtype)
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    lost = np.isfinite(array) != np.isfinite(converted) if dtypes.kind(dtype) in "fc" else converted != array
    if lost.any():
        raise ValueError(f"its feed holds {array[lost].flat[0]}, which does not fit")
    return converted


def _as_numbers(data: Any, array: Array, kind: str) -> Array:
    """Convert Python data from JSON, where 2.0 may mean an integer and text such as "nan" means a number."""
    if array.dtype.kind in "UO":
        items = np.array(data, object)
        for position, item in np.ndenumerate(items):
            if isinstance(item, str) and kind in "fc" and _SPELLED.fullmatch(item):
                items[position] = complex(item) if "j" in item else float(item)
            elif not isinstance(item, int | float | complex | np.number):
                what = f"text ({item!r:.40})" if isinstance(item, str) else f"{item!r:.40}"
                what = "null" if item is None else what
                raise TypeError(f"its feed is {what}" + (f" at {list(position)}" if position else ""))
        array = np.array(items.tolist())
    if array.dtype.kind == "f" and kind in "iu":
        if (inexact := (array != np.trunc(array)) | ~(np.abs(array) < _EXACT)).any():
            raise ValueError(f"its feed holds {array[inexact].flat[0]}, which does not fit")
        return array.astype(np.int64)
    return array


def as_result(data: Any, type: Type, decodes_strings: bool) -> Any:
    """A copy of `data` for the caller, so that it shares memory with no feed, weight or buffer."""
    if not type.nest:
        if decodes_strings and type.dtype == dtypes.STRING:
            return np.array([_text(item) for item in data.flat], object).reshape(data.shape)
        return np.array(data, order="C")
    if type.nest[0] == "optional":
        return None if data is None else as_result(data, type.element, decodes_strings)
    if type.nest[0] == "list":
        return [None if item is None else as_result(item, type.element, decodes_strings) for item in data]
    return {_text(key): _text(np.asarray(item).item()) for key, item in data.items()}


def _text(item: Any) -> Any:
    return item.decode(errors="surrogateescape") if isinstance(item, bytes) else item
