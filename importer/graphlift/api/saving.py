"""Saving a graph, so that the target is either replaced whole or left as it was."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphlift.api.graph import Graph
from graphlift.errors import InputError, in_file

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
    with staged(Path(path)) as draft:
        return write(graph, draft, format, opset)


def format_for(path: str | os.PathLike[str]) -> str:
    target = Path(path)
    with in_file(target):
        if target.suffix.lower() in _SUFFIXES and target.is_dir():
            raise InputError("this is a folder, but its suffix asks for a file")
        if target.suffix.lower() in _SUFFIXES:
            return _SUFFIXES[target.suffix.lower()]
        if target.is_dir():
            if foreign := sorted({entry.name for entry in target.iterdir()} - _SAVED_MODEL_PARTS):
                raise InputError(f"a SavedModel would replace this folder, which also holds {foreign[0]!r}")
        elif target.exists() or (target.suffix[1:2].isalpha() and not os.fspath(path).endswith(("/", os.sep))):
            raise InputError(f"the name must end in {', '.join(_SUFFIXES)}, or be a folder's for a SavedModel")
    return "saved_model"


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
def staged(target: Path) -> Iterator[Path]:
    """A path to write to instead of `target`. If all goes well, what is there and beside it moves into place."""
    real = Path(os.path.realpath(target))
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".graphlift-", dir=real.parent) as scratch:
            (drafts := Path(scratch, "new")).mkdir()
            yield drafts / real.name
            # The model goes last, so that it never refers to weights that are not there yet.
            _move_all(sorted(drafts.iterdir(), key=lambda draft: draft.name == real.name), real.parent, Path(scratch))
    except OSError as error:
        with in_file(target):
            raise InputError(f"cannot be written: {error.strerror or error}") from None


def _move_all(drafts: list[Path], folder: Path, scratch: Path) -> None:
    displaced: dict[Path, Path] = {}
    try:
        for draft in drafts:
            final = folder / draft.name
            if final.is_file():
                shutil.copymode(final, draft)
            # One file replaces another in a single step. Anything more is undone if it fails halfway.
            if final.exists() and (draft.is_dir() or draft is not drafts[-1]):
                displaced[final] = final.rename(scratch / f"old-{len(displaced)}")
            draft.replace(final)
    except BaseException:
        for final, old in displaced.items():
            if drafts[-1].exists():
                old.replace(final)
        raise
