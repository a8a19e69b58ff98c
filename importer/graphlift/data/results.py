"""Writing results."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphlift.api.saving import staged
from graphlift.errors import InputError, UnsupportedError, in_file
from graphlift.ir import Array


def storable(name: str, data: Any) -> Array:
    """An array that NumPy can store without a pickle."""
    if not isinstance(data, np.ndarray):
        raise UnsupportedError(f"{name!r} is not a tensor, so NumPy's files cannot hold it: use .json")
    return np.array(data.tolist(), None if data.size else "S").reshape(data.shape) if data.dtype == object else data


def save_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    """As `np.savez` does, which would take some names for its own arguments."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, storable(name, data), allow_pickle=False)


def as_json(data: Any) -> Any:
    """Plain data. JSON has no complex numbers, NaN or infinity, so those are spelled as text."""
    if isinstance(data, np.ndarray):
        return as_json(data.tolist())
    if isinstance(data, Mapping):
        return {key: as_json(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [as_json(item) for item in data]
    if isinstance(data, bytes):
        return data.decode(errors="backslashreplace")
    return str(data) if isinstance(data, complex) or (isinstance(data, float) and not np.isfinite(data)) else data


def save_results(results: Mapping[str, Any], path: Path) -> None:
    """By the suffix. The file is replaced whole or not at all."""
    suffix = path.suffix.lower()
    with in_file(path), staged(path) as draft:
        if suffix == ".json":
            draft.write_text(json.dumps(as_json(results)), "utf-8")
        elif suffix == ".npz":
            save_arrays(results, draft)
        elif suffix == ".npy" and len(results) == 1:
            with draft.open("wb") as file:
                np.save(file, storable(*next(iter(results.items()))))
        else:
            raise InputError("results are written as .npz or .json or, where there is one, as .npy")
