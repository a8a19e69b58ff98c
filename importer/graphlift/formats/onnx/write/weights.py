"""Storing the weights of a model that is being written: inside it, or in a file beside it."""

from __future__ import annotations

from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.formats.onnx.schema import Proto
from graphlift.formats.onnx.types import to_code
from graphlift.formats.onnx.write.encoding import raw_data, tensor_fields
from graphlift.formats.protos import LARGEST_FILE
from graphlift.ir import Array, dtypes

_PAGE = 1 << 16  # a large weight starts at a multiple of this, so that any system can map it
_ALWAYS_INSIDE = 1 << 10  # bytes. Shape inference reads small constants, and only from the model itself
_CHUNK = 1 << 22  # elements written at a time


class Weights:
    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}

    def add(self, name: str, array: Array) -> None:
        limits.check("tensor_bytes", array.nbytes)
        self._arrays[name] = array

    def store(self, graph: Proto, path: Path, used: Container[str], external_data: bool) -> None:
        """Weights go beside the model if `external_data` asks for it, or if they are past protobuf's 2 GB."""
        arrays = {name: array for name, array in self._arrays.items() if name in used}
        is_beside = external_data or sum(array.nbytes for array in arrays.values()) > LARGEST_FILE
        for name, array in arrays.items():
            if is_beside and array.nbytes > _ALWAYS_INSIDE and array.dtype != dtypes.STRING:
                graph.initializer.add(name=name, **_external(array, path.with_name(f"{path.name}.data")))
            else:
                graph.initializer.add(name=name, **tensor_fields(array))


def _external(array: Array, path: Path) -> dict[str, Any]:
    with path.open("ab") as file:
        file.write(bytes(-file.tell() % (_PAGE if array.nbytes >= 16 * _PAGE else 64)))
        offset = file.tell()
        flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        for start in range(0, array.size, _CHUNK):
            file.write(raw_data(np.asarray(flat[start : start + _CHUNK])))
        place = {"location": path.name, "offset": offset, "length": file.tell() - offset}
    entries = [{"key": key, "value": str(value)} for key, value in place.items()]
    return {"data_type": to_code(array.dtype), "dims": array.shape, "data_location": 1, "external_data": entries}
