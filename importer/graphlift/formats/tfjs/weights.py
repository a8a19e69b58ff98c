"""The weights in a model's shards."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.files import LFS_ADVICE, LFS_POINTER, beside
from graphlift.ir import Array, dtypes

_DTYPES = {
    "float32": "<f4",
    "int32": "<i4",
    "bool": "?",
    "complex64": "<c8",
    "float16": "<f2",
    "uint8": "u1",
    "uint16": "<u2",
}


def shard_names(manifest: list[dict[str, Any]]) -> list[str]:
    return [name for group in manifest for name in group["paths"]]


def read_weights(manifest: list[dict[str, Any]], model_file: Path | None) -> dict[str, Array]:
    """A group's weights lie end to end in its shards, which may be cut anywhere."""
    weights = {}
    for group in manifest:
        if len(set(group["paths"])) != len(group["paths"]):
            raise ModelError("the weights' manifest lists a shard twice")
        shards = _Shards(b"".join(_shard(model_file, name) for name in group["paths"]))
        for entry in group["weights"]:
            weights[entry["name"]] = _weight(entry, shards)
        if shards.left:
            raise ModelError(f"{', '.join(group['paths']):.200} should hold {shards.left:,} bytes fewer than they do")
        limits.check("memory", sum(array.nbytes for array in weights.values()))
    return weights


def _shard(model_file: Path | None, name: str) -> bytes:
    if model_file is None:
        raise ModelError("its weights are in other files, so it must be opened by its path")
    if not (path := beside(model_file, name)).is_file():
        raise ModelError(f"the shard {name!r} is not beside it")
    if (data := path.read_bytes()).startswith(LFS_POINTER):
        raise ModelError(f"{name}: {LFS_ADVICE}")
    return data


class _Shards:
    def __init__(self, data: bytes) -> None:
        self._rest = memoryview(data)

    @property
    def left(self) -> int:
        return len(self._rest)

    def take(self, size: int, name: str) -> memoryview:
        if size > self.left:
            raise ModelError(f"the weight {name!r} needs {size:,} bytes, but the shards have only {self.left:,} left")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken


def _weight(entry: Mapping[str, Any], shards: _Shards) -> Array:
    name, shape, quantization = entry["name"], tuple(entry["shape"]), entry.get("quantization") or {}
    if not all(type(size) is int and size >= 0 for size in shape):
        raise ModelError(f"the shape of the weight {name!r} must list sizes, but is {entry['shape']!r:.60}")
    count = math.prod(shape)
    if entry["dtype"] == "string":  # each after its length
        texts = [bytes(shards.take(int.from_bytes(shards.take(4, name), "little"), name)) for _ in range(count)]
        return dtypes.as_array(texts, dtypes.STRING).reshape(shape)
    stored = quantization.get("dtype", entry["dtype"])
    if unknown := {stored, entry["dtype"]} - _DTYPES.keys():
        raise UnsupportedError(f"the weight {name!r} has the dtype {unknown.pop()!r:.60}")
    dtype = np.dtype(_DTYPES[stored])
    array = np.frombuffer(shards.take(count * dtype.itemsize, name), dtype).reshape(shape)
    if quantization and dtype.kind == "u":
        array = array * float(quantization["scale"]) + float(quantization["min"])
        array = np.floor(array + 0.5) if entry["dtype"] == "int32" else array
    with np.errstate(all="ignore"):
        return np.require(array, _DTYPES[entry["dtype"]], "A")
