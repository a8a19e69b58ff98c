"""Opening a model's files."""

from __future__ import annotations

import gc
import mmap
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, Self
from weakref import WeakSet, finalize

from graphlift.errors import ModelError, in_file

LFS_POINTER = b"version https://git-lfs"
LFS_ADVICE = "this is a Git LFS pointer, not the file itself: run `git lfs pull`"

LARGE = 1 << 30  # bytes of weights, past which a comparison keeps only one of its models in memory at a time
_SMALLEST_MAPPED = 1 << 20  # bytes
_MOST_MAPPED = 48  # for one model: each keeps two file descriptors, and macOS allows a process 256
_CHANGED = "the file has changed since the model was loaded from it: load the model again"


class _Mapping(mmap.mmap):
    """A mapped file, which can tell whether it was written to. Being renamed over or deleted does it no harm."""

    path: Path
    _descriptor: int
    _first_version: tuple[int, int]

    @classmethod
    def of(cls, file: BinaryIO, path: Path) -> Self:
        mapping = cls(file.fileno(), 0, access=mmap.ACCESS_READ)
        mapping.path, mapping._descriptor = path, os.dup(file.fileno())
        finalize(mapping, os.close, mapping._descriptor)
        mapping._first_version = mapping._version()
        return mapping

    def _version(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def check(self) -> None:
        if self._version() != self._first_version:
            with in_file(self.path):
                raise ModelError(_CHANGED)


class MappedFiles:
    """The files that one model's weights are views of.

    Writing to such a file changes the weights, and reading past the end of one that shrank ends the process. So
    whatever reads weights checks first, and again before it hands out a result.
    """

    def __init__(self) -> None:
        self._mappings: frozenset[_Mapping] = frozenset()
        self._loaded_at: int | None = None

    def check(self) -> None:
        for mapping in self._mappings:
            mapping.check()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Files that are mapped inside join these, and so do those of any other model that is used inside."""
        self.check()
        outer, token = _in_use.get(), _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)
        self.check()
        self._loaded_at = self._loaded_at or time.time_ns()
        if outer:
            outer._mappings |= self._mappings

    def _admit(self, status: os.stat_result) -> None:
        """Some files are opened only when a tensor is first needed, and may be another model's by then."""
        if self._loaded_at and min(status.st_mtime_ns, status.st_ctime_ns) > self._loaded_at:
            raise ModelError(_CHANGED)


_mapped = WeakSet[_Mapping]()
_in_use: ContextVar[MappedFiles | None] = ContextVar("files_in_use", default=None)


def map_file(path: Path) -> memoryview:
    """The file's bytes, read-only. Those of a large file are read from disk only when they are touched."""
    with in_file(path):
        try:
            data = _content(path, _in_use.get() or MappedFiles())
        except FileNotFoundError:
            raise ModelError("no such file") from None
        except OSError as failure:
            raise ModelError(f"cannot be read: {failure.strerror}") from None
        # Raw weights have no header to check, so a pointer could pass for a few of them.
        if data[: len(LFS_POINTER)] == LFS_POINTER:
            raise ModelError(LFS_ADVICE)
        return data


def _content(path: Path, files: MappedFiles) -> memoryview:
    status = path.stat()
    if not path.is_file():  # opening a pipe would block
        raise ModelError("it is a folder, not a file" if path.is_dir() else "it is not a regular file")
    if not status.st_size:
        raise ModelError("the file is empty")
    files._admit(status)
    with path.open("rb") as file:
        if status.st_size < _SMALLEST_MAPPED or len(files._mappings) >= _MOST_MAPPED:
            return memoryview(file.read())
        mapping = _Mapping.of(file, path)
    _mapped.add(mapping)
    files._mappings |= {mapping}
    return memoryview(mapping)


def release_files_in(folder: Path) -> None:
    """Close what was mapped in `folder` and is no longer used. Windows renames no file that is open."""
    if any(mapping.path.is_relative_to(folder) for mapping in list(_mapped)):
        gc.collect()  # a graph refers to itself, so dropping it is not enough


def release_large_files() -> None:
    """Hand back the memory that mapped files take, if it may be much. What is touched again is read again."""
    mappings = list(_mapped)
    if sum(map(len, mappings)) > LARGE and hasattr(mmap, "MADV_DONTNEED"):
        for mapping in mappings:
            mapping.madvise(mmap.MADV_DONTNEED)


def beside(model_file: Path, relative: str) -> Path:
    """The file that `model_file` refers to as `relative`.

    It must resolve inside the model's folder, or the folder that the model file itself resolves to: the Hugging Face
    cache links a model and its weights into one folder of blobs.
    """
    if "\0" in relative or not relative:
        raise ModelError(f"{relative!r} is not a file name")
    real_model = Path(os.path.realpath(model_file))
    folders = Path(os.path.realpath(model_file.parent)), real_model.parent
    named, linked = (Path(os.path.realpath(folder / relative)) for folder in folders)
    target = linked if os.path.exists(linked) and not os.path.exists(named) else named
    if os.path.isabs(relative) or not any(map(target.is_relative_to, folders)):
        raise ModelError(f"{relative!r} lies outside the model's folder")
    return target
