"""Reading .npz, .npy and .json files, which hold arrays as a model takes them."""

from __future__ import annotations

import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from graphlift._limits import limits
from graphlift.errors import InputError

# Arrays by name. Where a file gives no name, the key is the position among the model's inputs or outputs.
Arrays: TypeAlias = dict[str | int, Any]

SUFFIXES = (".npz", ".npy", ".json")
_FAULTS = (OSError, ValueError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error, NotImplementedError)


def read_array_file(path: Path) -> Arrays:
    try:
        return _read_json(path) if path.suffix.lower() == ".json" else _read_numpy(path)
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _read_json(path: Path) -> Arrays:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            raise ValueError("an object has one key twice")
        return entries

    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise InputError("the file is empty") from None
        near = error.doc[max(0, error.pos - 12) : error.pos + 20].strip()
        place = f"line {error.lineno}, column {error.colno}, near {near!r}"
        raise InputError(f"not valid JSON at {place}: {error.msg.lower()}") from None
    return dict(content) if isinstance(content, dict) else {0: content}


def _read_numpy(path: Path) -> Arrays:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("it is not a NumPy file")
    content = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(content, np.ndarray):
        return {0: content}
    with content:
        limits.check("memory", sum(member.file_size for member in content.zip.infolist()))
        return {int(key[4:]) if re.fullmatch("arr_[0-9]+", key) else key: content[key] for key in content}
