"""Writing results, of which no more than a batch is in memory at a time."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias
from urllib.parse import quote

import numpy as np

from graphlift.api.saving import staged
from graphlift.data.batching.batches import Batch
from graphlift.data.results.columns import Column, by_sample
from graphlift.errors import InputError, UnsupportedError, in_file
from graphlift.ir import Array

Outcomes: TypeAlias = Iterable[tuple[Batch, dict[str, Any]]]
_Samples: TypeAlias = Iterable[tuple[str | None, Mapping[str, Any]]]

# This file lists what was written to a folder, so that a later run replaces nothing else.
_CONTENTS = ".graphlift-results"


def storable(name: str, data: Any) -> Array:
    """An array that NumPy can store without a pickle."""
    if not isinstance(data, np.ndarray):
        raise UnsupportedError(f"{name!r} is not a tensor, so NumPy's files cannot hold it: use .json")
    return np.array(data.tolist(), None if data.size else "S").reshape(data.shape) if data.dtype == object else data


def save_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    """Like `np.savez`, which cannot be used because it takes names such as `file` for its own arguments."""
    _write_npz([(None, arrays)], path)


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


def json_text(samples: _Samples) -> Iterator[str]:
    """The pieces of an object with the outputs by name or, for a folder, with such an object for each sample."""
    opening = "{"
    for sample, results in samples:
        yield "" if sample is None else f"{opening}{json.dumps(sample)}: "
        opening = "" if sample is None else ",\n "
        for position, (name, result) in enumerate(results.items()):
            yield f"{', ' if position else '{'}{json.dumps(name)}: "
            if isinstance(result, Column):
                yield from (f"{', ' if i else '['}{json.dumps(as_json(x))[1:-1]}" for i, x in enumerate(result))
            yield "]" if isinstance(result, Column) else json.dumps(as_json(result))
        yield "}"
    yield "}\n" if opening else "\n"


def save_results(outcomes: Outcomes, target: str, outputs: int, is_folder: bool) -> None:
    """Write the results in the format of the target's suffix, whole or not at all.

    The target is checked before the first outcome is computed.
    """
    path = Path(target)
    suffix = "" if target.endswith(("/", "\\")) or path.is_dir() else path.suffix.lower()
    with in_file(path):
        if suffix not in _WRITERS:
            raise InputError("results are written as .npz, .json or .npy, or to a folder, whose name may end in /")
        if suffix == ".npy" and (is_folder or outputs != 1):
            raise InputError("a .npy file holds one output of one sample: use .npz, .json or a folder")
        if not suffix:
            _check_replaceable(path)
    with staged(path) as draft:
        _WRITERS[suffix](by_sample(outcomes, draft.parent.parent), draft)
        if not suffix:
            with in_file(path):
                _check_replaceable(path)


def _check_replaceable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, but its name asks for a folder")
    contents = folder / _CONTENTS
    own = {_CONTENTS, *contents.read_text("ascii", "replace").split()} if contents.is_file() else set()
    if foreign := sorted(entry.name for entry in folder.glob("*") if _file_name(entry.name) not in own):
        raise InputError(f"the results would replace this folder, which also holds {foreign[0]!r}")


def _file_name(name: str) -> str:
    return quote(name, safe="", errors="surrogatepass")


def _write_array(name: str, data: Any, file: IO[bytes]) -> None:
    if not isinstance(data, Column):
        np.lib.format.write_array(file, storable(name, data), allow_pickle=False)
        return
    first = storable(name, next(iter(data)))
    # Text is stored as wide as its longest item.
    dtype = np.result_type(*{storable(name, x).dtype for x in data}) if first.dtype.kind in "SU" else first.dtype
    header = np.lib.format.header_data_from_array_1_0(np.empty(0, dtype)) | {"shape": (data.rows, *first.shape[1:])}
    np.lib.format.write_array_header_1_0(file, header)
    for rows in data:
        file.write(storable(name, rows).astype(dtype, copy=False).tobytes())


def _write_npy(samples: _Samples, path: Path) -> None:
    with path.open("wb") as file:
        for _, results in samples:
            _write_array(*next(iter(results.items())), file)


def _write_npz(samples: _Samples, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for sample, results in samples:
            for name, data in results.items():
                key = name if sample is None else f"{sample}/{name}"
                with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                    _write_array(name, data, member)


def _write_json(samples: _Samples, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json_text(samples))


def _write_folder(samples: _Samples, folder: Path) -> None:
    """An .npz file for each sample of a folder, and otherwise a .npy file for each output."""
    folder.mkdir()
    for sample, results in samples:
        if sample is not None:
            _write_npz([(None, results)], folder / f"{sample}.npz")
            continue
        for name, data in results.items():
            with (folder / f"{_file_name(name)}.npy").open("xb") as file:
                _write_array(name, data, file)
    (folder / _CONTENTS).write_text("\n".join(_file_name(entry.name) for entry in sorted(folder.iterdir())), "ascii")


_WRITERS = {".npz": _write_npz, ".npy": _write_npy, ".json": _write_json, "": _write_folder}
