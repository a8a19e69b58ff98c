"""Telling what a model is by its content, and opening it with that format's reader."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphlift.errors import InputError, ModelError, in_file
from graphlift.formats.files import LFS_ADVICE, LFS_POINTER, MappedFiles
from graphlift.formats.record import Fit, Format, Glimpse, formats
from graphlift.formats.source import Source

_HEAD = 4096

# Files that people mistake for models, by how they start.
_NOT_MODELS = {
    LFS_POINTER: LFS_ADVICE,
    rb"(?i)\s*<(!doctype|html|head|body|\?xml)": "this is a web page, not a model: download the raw file",
    rb"\x93NUMPY": "this is a NumPy array, not a model",
    rb"\x80[\x02-\x05][\x95\x8ac}(\]]": "this is a pickle, which is never opened: export the model to ONNX",
    rb"\x1f\x8b": "this is a gzip archive: unpack it first",
    rb"7z\xbc\xaf\x27\x1c": "this is a 7z archive: unpack it first",
    rb"Rar!\x1a\x07": "this is a RAR archive: unpack it first",
    rb"\x28\xb5\x2f\xfd": "this is compressed with Zstandard: unpack it first",
    rb"\x04\x22\x4d\x18": "this is compressed with LZ4: unpack it first",
    rb"\xff\xfe|\xfe\xff|([\t-~]\x00){8}|(\x00[\t-~]){8}": "this is UTF-16 text: save it as UTF-8",
    rb"GGUF": "this is a GGUF file, which holds weights but no graph",
    rb"(?s)....ORTM": "this is an ONNX Runtime .ort file: use the .onnx file that it was made from",
}


def open_source(source: Any, signature: str | None = None, tags: Sequence[str] | None = None) -> Source:
    """Open a path, bytes or a protobuf message."""
    if isinstance(source, Source):
        return source
    source = Path(source) if isinstance(source, str | os.PathLike) else source
    options = {
        name: value for name, value in {"signature": signature, "tags": tags or None}.items() if value is not None
    }
    with in_file(source if isinstance(source, Path) else None):
        format = _format_of(_glimpse(source))
        if unknown := options.keys() - format.read_options:
            raise InputError(f"{format.title} models have no {min(unknown)} to choose")
        with (files := MappedFiles()).in_use():
            opened = format.read(source, **options)
    opened.mapped_files = files
    return opened


def _format_of(glimpse: Glimpse) -> Format:
    fits = {format: format.recognize(glimpse) for format in formats().values()}
    best = max(reversed(fits), key=fits.__getitem__)  # of equals, a plugin's
    if fits[best] == Fit.NO:
        is_missing = glimpse.path and not glimpse.path.exists()
        raise ModelError("no such file or directory" if is_missing else "this is in no format that graphlift reads")
    if fits[best] < Fit.MARKED:
        refuse_if_no_model(glimpse.head)
    return best


def refuse_if_no_model(head: bytes) -> None:
    for pattern, explanation in _NOT_MODELS.items():
        if re.match(pattern, head):
            raise ModelError(explanation)


def _glimpse(source: Any) -> Glimpse:
    if hasattr(source, "SerializeToString"):
        return Glimpse(message=source)
    if isinstance(source, bytes | bytearray | memoryview):
        return Glimpse(head=_text_mark_removed(bytes(source[:_HEAD])))
    if not isinstance(source, Path):
        raise InputError(f"a model is a path, bytes or a protobuf message, not {type(source).__name__}")
    try:
        if source.is_dir() or not source.exists():
            return Glimpse(source)
        if not source.is_file():
            raise ModelError("this is not a regular file")
        with source.open("rb") as file:
            return Glimpse(source, _text_mark_removed(file.read(_HEAD)))
    except OSError as error:
        raise ModelError((error.strerror or str(error)).lower()) from None


def _text_mark_removed(head: bytes) -> bytes:
    if not head:
        raise ModelError("the file is empty")
    return head.removeprefix(b"\xef\xbb\xbf")
