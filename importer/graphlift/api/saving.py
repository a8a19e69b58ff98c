"""Saving a graph, so that the target is either replaced whole or left as it was."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphlift.api.former_names import also_by_former_names
from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.errors import InputError, in_file
from graphlift.formats.files import release_files_in
from graphlift.formats.record import Export, Writer, writers
from graphlift.formats.source import Source
from graphlift.ir.tracing import building


def save(graph: Graph, path: str | os.PathLike[str], opset: int | None = None, **options: Any) -> dict[str, str]:
    """Write `graph` in the format that the suffix of `path` asks for. A folder's name asks for a SavedModel.

    `options` are the writer's own, such as `external_data=True` for ONNX.
    Returns the written name of each input and output, since not every format can spell every name.
    """
    writer = writer_for(path)
    with staged(Path(path), source_of(graph)) as draft:
        return also_by_former_names(write(graph, draft, writer, opset=opset, **options), source_of(graph))


def writer_for(path: str | os.PathLike[str]) -> Writer:
    target, by_suffix = Path(path), {writer.suffix: writer for writer in writers()}
    suffix = target.suffix.lower() if target.suffix.lower() in by_suffix else ""
    with in_file(target):
        if suffix and target.is_dir():
            raise InputError("this is a folder, but its suffix asks for a file")
        is_named_as_file = target.suffix[1:2].isalpha() and not os.fspath(path).endswith(("/", os.sep))
        if not suffix and not target.is_dir() and (target.exists() or is_named_as_file):
            suffixes = ", ".join(filter(None, by_suffix))
            raise InputError(f"the name must end in {suffixes}, or be a folder's for {by_suffix[''].title}")
        by_suffix[suffix].check_path(target)
    return by_suffix[suffix]


@building()
def write(graph: Graph, path: Path, writer: Writer, **options: Any) -> dict[str, str]:
    """Write `graph` with `writer`. An option that is None counts as not given."""
    cut, asked = cut_of(graph), {name: value for name, value in options.items() if value is not None}
    if unknown := asked.keys() - writer.options:
        takers = " and ".join(other.title for other in writers() if min(unknown) in other.options)
        raise InputError(f"the option {min(unknown)} is for {takers}, not for {writer.title}")
    with cut.source.in_use():
        return writer.write(Export(cut.graph, cut.source.edited_from or cut.source, cut.outputs), path, **asked)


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
            release_files_in(folder)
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
    """Refuse a target that is read-only, a special file or part of the source. A rename would replace it regardless."""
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
    """Move the drafts into `folder`. A single file is replaced atomically; several are moved back if a move fails."""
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
