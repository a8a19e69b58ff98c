"""Results as bytes, without a pickle: a line of JSON, and then the content of the arrays that it describes."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from graphlift.ir import Array, dtypes


def write_record(data: Any, file: IO[bytes]) -> None:
    """`data` nests lists and dicts of arrays and plain values."""
    arrays: list[Array] = []
    file.write(json.dumps(_described(data, arrays)).encode() + b"\n")
    for array in arrays:
        file.write(array.tobytes())


def read_record(file: IO[bytes]) -> Any:
    return _restored(json.loads(file.readline()), file)


def _described(part: Any, arrays: list[Array]) -> Any:
    part = np.asarray(part) if isinstance(part, np.generic) else part
    if isinstance(part, np.ndarray) and part.dtype.kind == "O":
        return {"shape": part.shape, "items": _described(part.ravel().tolist(), arrays)}
    if isinstance(part, np.ndarray):
        arrays.append(part)
        return {"shape": part.shape, "dtype": part.dtype.name}
    if isinstance(part, Mapping):
        return {"pairs": _described(list(part.items()), arrays)}
    if isinstance(part, list | tuple):
        return [_described(item, arrays) for item in part]
    return {"bytes": part.hex()} if isinstance(part, bytes) else part


def _restored(part: Any, file: IO[bytes]) -> Any:
    match part:
        case {"shape": shape, "items": items}:
            return np.array(_restored(items, file), object).reshape(shape)
        case {"shape": shape, "dtype": name}:
            dtype = dtypes.as_dtype(name)
            return np.frombuffer(bytearray(file.read(math.prod(shape) * dtype.itemsize)), dtype).reshape(shape)
        case {"pairs": pairs}:
            return dict(_restored(pairs, file))
        case {"bytes": text}:
            return bytes.fromhex(text)
        case list():
            return [_restored(item, file) for item in part]
    return part
