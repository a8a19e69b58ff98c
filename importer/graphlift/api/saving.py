"""Saving a graph, so that the target is either replaced whole or left as it was."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from graphlift.api.graph import Graph
from graphlift.errors import InputError, in_file
from graphlift.formats.source import Source
from graphlift.ir.tracing import building

_SUFFIXES = {".onnx": "onnx", ".pb": "graph_def", ".safetensors": "native"}
_SAVED_MODEL_PARTS = {
    "saved_model.pb",
    "saved_model.pbtxt",
    "variables",
    "assets",
    "fingerprint.pb",
    "keras_metadata.pb",
}


def save(graph: Graph, path: str | os.PathLike[str], opset: int | None = None) -> dict[str, str]:
    """Write `graph` as ONNX (.onnx), a frozen GraphDef (.pb), a native file (.safetensors) or a SavedModel (a folder).

    Returns the written name of each input and output, since TensorFlow cannot spell every name.
    """
    format = format_for(path)
    with staged(Path(path), graph._cut.source) as draft:
        return write(graph, draft, format, opset)


def format_for(path: str | os.PathLike[str]) -> str:
    target = Path(path)
    with in_file(target):
        if target.suffix.lower() in _SUFFIXES and target.is_dir():
            raise InputError("this is a folder, but its suffix asks for a file")
        if target.name == "saved_model.pb":
            raise InputError("TensorFlow takes a file of this name for a SavedModel: to write one, give its folder")
        if target.suffix.lower() in _SUFFIXES:
            return _SUFFIXES[target.suffix.lower()]
        if target.is_dir():
            if foreign := sorted({entry.name for entry in target.iterdir()} - _SAVED_MODEL_PARTS):
                raise InputError(f"a SavedModel would replace this folder, which also holds {foreign[0]!r}")
        elif target.exists() or (target.suffix[1:2].isalpha() and not os.fspath(path).endswith(("/", os.sep))):
            raise InputError(f"the name must end in {', '.join(_SUFFIXES)}, or be a folder's for a SavedModel")
    return "saved_model"


@building()
def write(graph: Graph, path: Path, format: str, opset: int | None) -> dict[str, str]:
    cut = graph._cut
    if opset is not None and format != "onnx":
        raise InputError("only ONNX has an opset")
    with in_file(cut.source.path):
        if format == "onnx":
            from graphlift.formats.onnx import writer as onnx

            return onnx.write(cut.graph, path, opset, cut.outputs, cut.source.onnx_metadata())
        if format == "native":
            from graphlift.formats.native import writer as native

            native.write(cut.graph, path, cut.source.decodes_strings)
            return {name: name for name in (*cut.inputs, *cut.outputs)}
        from graphlift.formats.tensorflow import writer as tensorflow

        return (tensorflow.write_graph_def if format == "graph_def" else tensorflow.write_saved_model)(cut.graph, path)


@contextmanager
def staged(target: Path, source: Source | None = None) -> Iterator[Path]:
    """A path to write to instead of `target`. If all goes well, what is there and beside it moves into place.

    The files of `source` are replaced only where the target is that model itself.
    """
    real = Path(os.path.realpath(target))
    try:
        needed = _files_needed_by(source, real)
        _check_replaceable(real, needed)
        real.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".graphlift-", dir=real.parent) as scratch:
            (folder := Path(scratch, "new")).mkdir()
            yield folder / real.name
            # The model goes last, so that it never refers to weights that are not there yet.
            drafts = sorted(folder.iterdir(), key=lambda draft: draft.name == real.name)
            for draft in drafts:
                _check_replaceable(real.parent / draft.name, needed)
            _move_all(drafts, real.parent, Path(scratch))
    except OSError as error:
        with in_file(target):
            raise InputError(f"cannot be written: {error.strerror or error}") from None


def _files_needed_by(source: Source | None, target: Path) -> list[Path]:
    if source is None or source.path is None:
        return []
    model, folder = Path(os.path.realpath(source.path)), source.path.absolute().parent
    if target == model or (target == model.parent and model.stem == "saved_model"):
        return []
    names = [name for name in source.data_files() if "\0" not in name]
    return [model, *(Path(os.path.realpath(base / name)) for base in (folder, model.parent) for name in names)]


def _check_replaceable(path: Path, needed: Sequence[Path]) -> None:
    """Renaming over a file heeds neither its permissions nor its kind, so they are checked here."""
    with in_file(path):
        if not path.exists():
            return
        if any(file.is_relative_to(path) for file in needed):
            raise InputError("cannot be written: it holds a part of the model that is being converted")
        if not (path.is_file() or path.is_dir()):
            raise InputError("cannot be written: it is not a regular file")
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise InputError("cannot be written: it is read-only")


def _move_all(drafts: list[Path], folder: Path, scratch: Path) -> None:
    """One file replaces another in a single step. Anything more is undone if it stops halfway."""
    moves: list[tuple[Path, Path]] = []
    for draft in drafts:
        final = folder / draft.name
        if final.is_file():
            shutil.copymode(final, draft)
        if final.exists() and (draft.is_dir() or draft is not drafts[-1]):
            moves.append((final, scratch / f"old-{len(moves)}"))
        moves.append((draft, final))
    try:
        for start, end in moves:
            start.replace(end)
    except BaseException:
        for start, end in reversed(moves) if drafts[-1].exists() else ():
            if os.path.lexists(end) and not os.path.lexists(start):
                end.replace(start)
        raise
