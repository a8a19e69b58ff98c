"""All that the rest of graphlift knows of a file format. Each format's package declares one `Format`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from graphlift import _plugins

if TYPE_CHECKING:
    from graphlift.formats.source import Source
    from graphlift.ir import Graph, Type


class Glimpse(NamedTuple):
    """What a model is recognised by."""

    path: Path | None = None  # a file, a folder or a prefix of file names; None for a model in memory
    head: bytes = b""  # the first 4 KiB, after any byte order mark; empty where there is no one file
    message: Any = None  # a protobuf message that was given in place of a file


class Fit(IntEnum):
    """How sure a format is that a model is its own. The surest one reads it."""

    NO = 0
    POSSIBLE = 1  # its files have no mark, so it takes what no other format claims
    LIKELY = 2
    MARKED = 3  # the file has its mark, which the files of a surer format may have too
    CERTAIN = 4


class Export(NamedTuple):
    """What a writer is given."""

    graph: Graph
    source: Source  # for what the model says about itself
    declared: Mapping[str, Type | None]  # the outputs' types in the source, for what cannot be inferred


@dataclass(frozen=True)
class Writer:
    """One kind of file that a format writes."""

    title: str
    suffix: str  # "" for a folder
    write: Callable[..., dict[str, str]]  # (export, path, **options) -> the written name of each input and output
    options: tuple[str, ...] = ()  # the keywords of `save` that it takes
    check_path: Callable[[Path], None] = lambda path: None  # raises where this path must not be written


@dataclass(frozen=True)
class ReferenceEngine:
    """A program that runs the format's files, and judges graphlift's results."""

    title: str
    package: str  # which must be importable
    extra: str  # graphlift's extra that installs it
    start: Callable[..., Any]  # (graph) -> a `validation.engines.engine.Engine`
    suits: Callable[[Source], bool] = lambda source: True  # where a format's versions have engines of their own


@dataclass(frozen=True)
class Format:
    """Opening any model imports every record, so a record refers to its code through `_lazy.deferred`."""

    name: str
    title: str
    recognize: Callable[[Glimpse], Fit]
    read: Callable[..., Source]  # (a Path, bytes or a message, **options)
    file_names: tuple[str, ...] = ()  # patterns such as "*.onnx", to find a model among other files
    read_options: tuple[str, ...] = ()  # the keywords of `load` that it takes
    writers: tuple[Writer, ...] = ()
    engines: tuple[ReferenceEngine, ...] = ()  # the first that suits a model runs it; without any, graphlift does
    import_table: str = ""  # as "module:name"
    export_table: str = ""


_registered: dict[str, Format] = {}


def register(format: Format) -> None:
    """Add a format to this process. An installed package uses the entry-point group `graphlift.formats` instead."""
    _registered[format.name] = format


def formats() -> dict[str, Format]:
    """Every format, by name."""
    installed: list[Format] = [_plugins.load(entry) for entry in _plugins.installed(_plugins.FORMATS)]
    return {format.name: format for format in installed} | _registered


def writers() -> list[Writer]:
    return [writer for format in formats().values() for writer in format.writers]


def is_model_name(path: Path) -> bool:
    return any(fnmatch(path.name.lower(), pattern) for format in formats().values() for pattern in format.file_names)
