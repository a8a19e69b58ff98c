"""Reading feeds and recorded results from the forms that users keep them in."""

from __future__ import annotations

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from graphlift._limits import limits
from graphlift.errors import InputError, in_file

# Arrays by name. Where a file gives no name, the key is the position among the model's inputs or outputs.
Arrays: TypeAlias = dict[str | int, Any]

NO_FILE = "the feeds"  # the label of a sample that was given as it is

_SUFFIXES = (".npz", ".npy", ".json")
_FAULTS = (OSError, ValueError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error, NotImplementedError)


@dataclass(frozen=True)
class Sample:
    label: str
    feeds: dict[Any, Any]  # as in `Arrays`, until the graph has given each its name
    expected: Arrays = field(default_factory=dict)
    name: str | None = None  # where it is one of a folder or a list


class DataSet:
    """The samples in a dict of feeds, a list of those, a folder, or any number of files and `name=value` pairs.

    A folder's are read one at a time.
    """

    def __init__(self, data: Any) -> None:
        parts: list[Any] = [data] if isinstance(data, str | os.PathLike | Mapping | np.ndarray) else list(data)
        self._given: list[Sample] = []
        self._paths: dict[Path, str | None] = {}
        if isinstance(data, Mapping):
            self._given = [Sample(NO_FILE, dict(data))]
        elif parts and all(isinstance(part, Mapping) for part in parts):
            self._given = [Sample(f"sample {n}", dict(part), name=str(n)) for n, part in enumerate(parts)]
        else:
            folders = [part for part in parts if isinstance(part, str | os.PathLike) and os.path.isdir(part)]
            if len(folders) > 1:
                raise InputError("give one folder of samples at a time")
            self._shared = read_arrays([part for part in parts if not (folders and part is folders[0])])
            if folders:
                self._paths = _named_paths(Path(folders[0]))
            else:
                files = [os.fspath(part) for part in parts if Path(part).suffix.lower() in _SUFFIXES]
                self._given = [Sample(", ".join(files) or NO_FILE, self._shared)]
        self.first = self._given[0] if self._given else self._read(next(iter(self._paths)))
        self.is_named = self.first.name is not None

    def __len__(self) -> int:
        return len(self._given or self._paths)

    def __iter__(self) -> Iterator[Sample]:
        yield self.first
        yield from self._given[1:] or map(self._read, list(self._paths)[1:])

    def _read(self, path: Path) -> Sample:
        feeds, expected = _read_folder(path) if path.is_dir() else (_read_file(path), {})
        with in_file(path):
            return Sample(str(path), _merged(feeds, self._shared), expected, self._paths[path])


def read_samples(data: Any) -> Iterator[Sample]:
    return iter(DataSet(data))


def _named_paths(folder: Path) -> dict[Path, str | None]:
    """A sample is named as its file is, without the suffix unless only that tells it from another."""
    paths = sample_paths(folder)
    names: dict[Path, str | None] = {path: path.name if path.is_dir() else path.stem for path in paths}
    if len({str(name).casefold() for name in names.values()}) < len(names):
        return {path: path.name for path in paths}
    return {folder: None} if paths == [folder] else names


def sample_paths(folder: Path) -> list[Path]:
    """The files and folders that are one sample each, with numbers in their names in numerical order."""
    if _is_sample(folder):
        return [folder]
    entries = (path for path in folder.iterdir() if not path.name.startswith("."))
    found = [path for path in entries if (_is_sample(path) if path.is_dir() else path.suffix.lower() in _SUFFIXES)]
    if not found:
        raise InputError(f"{folder} holds no samples: no {', '.join(_SUFFIXES)} files, and no test_data_set_N folders")
    return sorted(found, key=_natural_order)


def read_arrays(parts: Any) -> Arrays:
    """One set of arrays from a dict, or from files and `name=file.npy` or `name=[1, 2]` pairs."""
    if isinstance(parts, Mapping):
        return dict(parts)
    arrays: Arrays = {}
    for part in [parts] if isinstance(parts, str | os.PathLike) else parts:
        if not isinstance(part, str | os.PathLike):
            raise InputError(f"arrays come as a dict by name or as a path, not as {type(part).__name__}")
        name, equals, value = os.fspath(part).partition("=")
        is_pair = equals and not os.path.exists(part)
        arrays = _merged(arrays, {name.strip(): _read_value(value.strip())} if is_pair else _read_file(Path(part)))
    return arrays


def by_name(arrays: Arrays, names: Sequence[str], side: str) -> dict[str, Any]:
    """Give each array without a name the one that is left at its position among `names`."""
    named = {key: array for key, array in arrays.items() if isinstance(key, str)}
    taken = {name.removesuffix(":0") for name in named}
    left = [name for name in names if name.removesuffix(":0") not in taken]
    positions = sorted(key for key in arrays if isinstance(key, int))
    if positions and positions != list(range(len(left))):
        raise InputError(f"{len(positions)} unnamed array(s) cannot be matched to the {side} {left}: use NAME=FILE")
    return named | {left[position]: arrays[position] for position in positions}


def _merged(first: Arrays, second: Arrays) -> Arrays:
    if twice := first.keys() & second.keys():
        name = twice.pop()
        raise InputError(f"{name!r} is given twice" if isinstance(name, str) else "name each array: use NAME=FILE")
    return first | second


def _natural_order(path: Path) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path.name))]


def _is_sample(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("input_0.pb", "output_0.pb", "inputs.npz"))


def _read_folder(folder: Path) -> tuple[Arrays, Arrays]:
    """The feeds and results in ONNX's `test_data_set_N`, or in `inputs.npz` and `expected.npz`."""
    if (folder / "inputs.npz").exists():
        results = folder / "expected.npz"
        return _read_file(folder / "inputs.npz"), _read_file(results) if results.exists() else {}
    from graphlift.formats.onnx.read.tensor_files import read_tensor

    feeds, expected = (sorted(folder.glob(f"{side}_[0-9]*.pb"), key=_natural_order) for side in ("input", "output"))
    return dict(enumerate(map(read_tensor, feeds))), dict(enumerate(map(read_tensor, expected)))


def _read_value(text: str) -> Any:
    if Path(text).suffix.lower() in _SUFFIXES:
        arrays = list(_read_file(Path(text)).values())
        if len(arrays) != 1:
            raise InputError(f"{text} holds {len(arrays)} arrays, so it cannot be given one name")
        return arrays[0]
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except (ValueError, RecursionError):
        raise InputError(f'{text!r:.60} is neither a .npy file nor JSON, such as 0.5, [1, 2] or "text"') from None


def _read_file(path: Path) -> Arrays:
    with in_file(path):
        if path.suffix.lower() not in _SUFFIXES:
            kind = f"arrays are read from {', '.join(_SUFFIXES)} files, or a folder of them"
            raise InputError(kind if path.exists() else "no such file or folder")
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
