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

    def described(part: Any) -> Any:
        part = np.asarray(part) if isinstance(part, np.generic) else part
        if isinstance(part, np.ndarray) and part.dtype.kind == "O":
            return {"shape": part.shape, "items": described(part.ravel().tolist())}
        if isinstance(part, np.ndarray):
            arrays.append(part)
            return {"shape": part.shape, "dtype": part.dtype.name}
        if isinstance(part, Mapping):
            return {"pairs": described(list(part.items()))}
        if isinstance(part, list | tuple):
            return list(map(described, part))
        return {"bytes": part.hex()} if isinstance(part, bytes) else part

    file.write(json.dumps(described(data)).encode() + b"\n")
    for array in arrays:
        file.write(array.tobytes())


def read_record(file: IO[bytes]) -> Any:
    def restored(part: Any) -> Any:
        match part:
            case {"shape": shape, "items": items}:
                return np.array(restored(items), object).reshape(shape)
            case {"shape": shape, "dtype": name}:
                dtype = dtypes.as_dtype(name)
                return np.frombuffer(bytearray(file.read(math.prod(shape) * dtype.itemsize)), dtype).reshape(shape)
            case {"pairs": pairs}:
                return dict(restored(pairs))
            case {"bytes": text}:
                return bytes.fromhex(text)
            case list():
                return list(map(restored, part))
        return part

    return restored(json.loads(file.readline()))
