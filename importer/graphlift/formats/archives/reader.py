"""Unpacking an archive into a scratch folder, which lasts as long as the model that is opened from it."""

from __future__ import annotations

import io
import lzma
import shutil
import stat
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from graphlift._limits import limits
from graphlift.errors import ModelError, shown_paths
from graphlift.formats.opening import open_source
from graphlift.formats.record import formats, is_model_name
from graphlift.formats.source import Source

_LEAST_BYTES = 1 << 16  # that an entry counts for, which bounds how many there can be
_FAULTS = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError, NotImplementedError,
    RuntimeError, OverflowError,
)  # fmt: skip


class _Entry(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None  # None for a folder


def read(source: Path | bytes, **options: Any) -> Source:
    scratch = Path(tempfile.mkdtemp(prefix="graphlift-"))
    shown_paths[str(scratch)] = str(source) if isinstance(source, Path) else "the archive"
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            _unpack(file, scratch)
        opened = open_source(_model_in(scratch), **options)
    except BaseException:
        _remove(scratch)
        raise
    weakref.finalize(opened, _remove, scratch)
    return opened


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    del shown_paths[str(scratch)]


def _unpack(file: IO[bytes], folder: Path) -> None:
    is_zip, total = file.read(2) == b"PK", 0
    file.seek(0)
    try:
        for entry in _zip_entries(file) if is_zip else _tar_entries(file):
            limits.check("unpacked_bytes", total := total + max(entry.size, _LEAST_BYTES))
            path = _place_for(entry.name, folder)
            if entry.open and "__MACOSX" not in path.parts and not path.name.startswith("._"):  # macOS's own notes
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as target:
                    shutil.copyfileobj(entry.open() or io.BytesIO(), target)
    except (*_FAULTS, OSError) as error:
        raise ModelError(f"the archive cannot be unpacked: {getattr(error, 'strerror', None) or error}") from None


def _place_for(name: str, folder: Path) -> Path:
    relative = PurePosixPath(name.replace("\\", "/"))  # some Windows tools write backslashes
    path = folder.joinpath(*relative.parts)
    if ".." in relative.parts or not path.is_relative_to(folder):
        raise ModelError(f"the archive's entry {name!r} lies outside it")
    limits.check("nesting", len(relative.parts))
    return path


def _zip_entries(file: IO[bytes]) -> Iterator[_Entry]:
    with zipfile.ZipFile(file) as archive:
        names = {PurePosixPath(name).name for name in archive.namelist()}
        if "data.pkl" in names:
            raise ModelError("this is a PyTorch file, whose pickle is never opened: export the model to ONNX")
        if names and all(name.endswith(".npy") for name in names):
            raise ModelError("this is a NumPy .npz file, not a model")
        limits.check("unpacked_bytes", sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                raise _no_plain_file(member.filename)
            if member.flag_bits & 1:
                raise ModelError("the archive has a password: unpack it first")
            is_folder = member.filename.endswith(("/", "\\"))
            yield _Entry(member.filename, member.file_size, None if is_folder else partial(archive.open, member))


def _tar_entries(file: IO[bytes]) -> Iterator[_Entry]:
    try:
        archive = tarfile.open(fileobj=file)  # noqa: SIM115
    except tarfile.ReadError:
        raise ModelError("this is a compressed file, but no tar archive, or a damaged one: unpack it first") from None
    with archive:
        for member in archive:
            if not (member.isfile() or member.isdir()):
                raise _no_plain_file(member.name)
            yield _Entry(member.name, member.size, None if member.isdir() else partial(archive.extractfile, member))


def _no_plain_file(name: str) -> ModelError:
    return ModelError(f"the archive's entry {name!r} is a link or a device, which is never unpacked")


def _model_in(folder: Path) -> Path:
    """A name that a format reserves, such as saved_model.pb, outranks a mere suffix."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    reserved = {name for format in formats().values() for name in format.file_names if "*" not in name}
    found = [path for path in files if path.name in reserved] or list(filter(is_model_name, files))
    if len(found) == 1:
        return found[0]
    names = [path.relative_to(folder).as_posix() for path in found or files]
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    if found:
        raise ModelError(f"the archive holds several models ({listed}): unpack it, and name one")
    raise ModelError(f"the archive holds no model, only {listed}" if files else "the archive is empty")
