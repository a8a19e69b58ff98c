"""Reading feeds and recorded results from the forms that users keep them in."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphlift.data.feeds import array_files, images, sounds, tables
from graphlift.data.feeds.array_files import Arrays as Arrays
from graphlift.data.feeds.user_files import Input, UserFile
from graphlift.errors import InputError, in_file
from graphlift.formats.record import is_model_name

NO_FILE = "the feeds"  # the label of a sample that was passed in directly, not read from a file

# A folder's samples are its files of the first kind that it has, so that a table of labels may lie beside images.
_KINDS = (array_files.SUFFIXES, images.SUFFIXES, sounds.SUFFIXES, tables.SUFFIXES)
_SUFFIXES = tuple(suffix for kind in _KINDS for suffix in kind)


@dataclass(frozen=True)
class Sample:
    label: str
    feeds: dict[Any, Any]  # keyed as in `Arrays`, until each has been matched to an input of the graph
    expected: Arrays = field(default_factory=dict)
    name: str | None = None  # set if the sample is one of a folder or a list


class DataSet:
    """The samples in a dict of feeds, a list of those, a folder, or any number of files and `name=value` pairs.

    A folder's samples are read one at a time. `pixels` says how images are scaled.
    """

    def __init__(self, data: Any, pixels: str | None = None) -> None:
        if isinstance(data, DataSet):
            vars(self).update(vars(data))
            return
        if pixels not in (None, *images.SCALINGS):
            raise InputError(f"--pixels takes {', '.join(images.SCALINGS)}, not {pixels!r}")
        self._pixels = pixels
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
            self._shared = _read_parts([part for part in parts if not (folders and part is folders[0])], pixels)
            if folders:
                self._paths = _named_paths(Path(folders[0]))
            else:
                files = [os.fspath(part) for part in parts if Path(part).suffix.lower() in _SUFFIXES]
                self._given = [Sample(", ".join(files) or NO_FILE, self._shared)]
        self.first = self._given[0] if self._given else self._read(next(iter(self._paths)))
        self.is_named = self.first.name is not None
        if pixels and not any(isinstance(feed, images.ImageFile) for feed in self.first.feeds.values()):
            raise InputError("--pixels scales image files, and --data names none")

    def __len__(self) -> int:
        return len(self._given or self._paths)

    def __iter__(self) -> Iterator[Sample]:
        yield self.first
        yield from self._given[1:] or map(self._read, list(self._paths)[1:])

    def _read(self, path: Path) -> Sample:
        feeds, expected = _read_folder(path) if path.is_dir() else (_read_file(path, self._pixels), {})
        with in_file(path):
            return Sample(str(path), _merged(feeds, self._shared), expected, self._paths[path])


def read_samples(data: Any) -> Iterator[Sample]:
    return iter(DataSet(data))


def _named_paths(folder: Path) -> dict[Path, str | None]:
    """A sample has its file's name. The suffix is dropped, unless two samples would then have the same name."""
    paths = sample_paths(folder)
    names: dict[Path, str | None] = {path: path.name if path.is_dir() else path.stem for path in paths}
    if len({str(name).casefold() for name in names.values()}) < len(names):
        return {path: path.name for path in paths}
    return {folder: None} if paths == [folder] else names


def sample_paths(folder: Path) -> list[Path]:
    """The files and folders that are one sample each, with numbers in their names in numerical order."""
    if _is_sample(folder):
        return [folder]
    entries = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=_natural_order)
    for suffixes in _KINDS:
        if found := [
            path for path in entries if (_is_sample(path) if path.is_dir() else path.suffix.lower() in suffixes)
        ]:
            break
    else:
        raise InputError(f"{folder} holds no samples: no {', '.join(_SUFFIXES)} files, and no test_data_set_N folders")
    taken = set(found)
    if others := [path.name + "/" * path.is_dir() for path in entries if path not in taken and not is_model_name(path)]:
        listed = ", ".join(others[:3]) + (f" and {len(others) - 3} more" if len(others) > 3 else "")
        warnings.warn(
            f"{folder}: the samples are the {len(found)} like {found[0].name}; not read: {listed}", stacklevel=2
        )
    return found


def read_arrays(parts: Any) -> Arrays:
    """Recorded results, in the forms of feeds that hold arrays."""
    arrays = _read_parts(parts, None)
    if files := [file for file in arrays.values() if isinstance(file, UserFile)]:
        raise InputError(f"{files[0].path}: results are read from {', '.join(array_files.SUFFIXES)} files")
    return arrays


def _read_parts(parts: Any, pixels: str | None) -> Arrays:
    """One set of arrays from a dict, or from files and `name=file.npy` or `name=[1, 2]` pairs."""
    if isinstance(parts, Mapping):
        return dict(parts)
    arrays: Arrays = {}
    for part in [parts] if isinstance(parts, str | os.PathLike) else parts:
        if not isinstance(part, str | os.PathLike):
            raise InputError(f"arrays come as a dict by name or as a path, not as {type(part).__name__}")
        name, equals, value = os.fspath(part).partition("=")
        if equals and not os.path.exists(part):
            arrays = _merged(arrays, {name.strip(): _read_value(value.strip(), pixels)})
        else:
            arrays = _merged(arrays, _read_file(Path(part), pixels))
    return arrays


def with_files_read(feeds: Arrays, inputs: Mapping[str, Input], canonical: Callable[[str], str]) -> Arrays:
    """`feeds` with each image, sound and table converted for its input. `inputs` are keyed by canonical name."""
    arrays = dict(feeds)
    for key, file in feeds.items():
        if isinstance(file, UserFile):
            with in_file(file.path):
                if isinstance(key, int):
                    fed = {canonical(name) for name in feeds if isinstance(name, str)}
                    del arrays[key]
                    arrays.update(file.as_feeds([input for name, input in inputs.items() if name not in fed]).items())
                elif canonical(key) in inputs:
                    arrays[key] = file.as_feed(inputs[canonical(key)])
    return arrays


def by_name(arrays: Arrays, names: Sequence[str], side: str) -> dict[str, Any]:
    """Name the unnamed arrays: in order, they take those of `names` that no other array has."""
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


def _read_value(text: str, pixels: str | None) -> Any:
    if Path(text).suffix.lower() in _SUFFIXES:
        arrays = list(_read_file(Path(text), pixels).values())
        if len(arrays) != 1:
            raise InputError(f"{text} holds {len(arrays)} arrays, so it cannot be given one name")
        return arrays[0]
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except (ValueError, RecursionError):
        raise InputError(f'{text!r:.60} is neither a .npy file nor JSON, such as 0.5, [1, 2] or "text"') from None


def _read_file(path: Path, pixels: str | None = None) -> Arrays:
    suffix = path.suffix.lower()
    with in_file(path):
        if suffix in array_files.SUFFIXES:
            return array_files.read_array_file(path)
        if not path.is_file():
            raise InputError("no such file or folder")
        if suffix in images.SUFFIXES:
            return {0: images.ImageFile(path, pixels)}
        if suffix not in _SUFFIXES:
            raise InputError(f"feeds are read from {', '.join(_SUFFIXES)} files, or a folder of them")
        return {0: sounds.SoundFile(path) if suffix in sounds.SUFFIXES else tables.TableFile(path)}
