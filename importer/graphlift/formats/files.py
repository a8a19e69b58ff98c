"""Opening a model's files."""

from __future__ import annotations

import mmap
import os
from pathlib import Path
from weakref import WeakSet

from graphlift.errors import ModelError

LFS_POINTER = b"version https://git-lfs"
LFS_ADVICE = "this is a Git LFS pointer, not the file itself: run `git lfs pull`"

LARGE = 1 << 30  # bytes of weights, past which a comparison keeps only one of its models in memory at a time
_mapped = WeakSet[mmap.mmap]()


def map_file(path: Path) -> memoryview:
    """The file's bytes, read-only and read from disk only when touched."""
    try:
        # Opening a pipe would block, so the kind is checked first.
        if not path.stat().st_size and path.is_file():
            cause = "the file is empty"
        elif not path.is_file():
            cause = "it is a folder, not a file" if path.is_dir() else "it is not a regular file"
        else:
            with path.open("rb") as file:
                # Raw weights have no header to check, so a pointer could pass for a few of them.
                if file.read(len(LFS_POINTER)) != LFS_POINTER:
                    _mapped.add(mapping := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
                    return memoryview(mapping)
            cause = LFS_ADVICE
    except FileNotFoundError:
        cause = "no such file"
    except OSError as failure:
        cause = f"cannot be read: {failure.strerror}"
    error = ModelError(cause)
    error.file = str(path)
    raise error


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
