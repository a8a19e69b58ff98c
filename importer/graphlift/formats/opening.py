"""Telling what a model is by its content, and opening it with that format's reader."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphlift.errors import InputError, ModelError, in_file
from graphlift.formats.files import LFS_ADVICE, LFS_POINTER
from graphlift.formats.source import Source

_HEAD = 4096

_FOREIGN = {
    LFS_POINTER: LFS_ADVICE,
    rb"(?i)\s*<(!doctype|html|head|body|\?xml)": "this is a web page, not a model: download the raw file",
    rb"\x93NUMPY": "this is a NumPy array, not a model",
    rb"\x80[\x02-\x05][\x95\x8ac}(\]]": "this is a pickle, which is never opened: export the model to ONNX",
    rb"\x1f\x8b": "this is a gzip archive: unpack it first",
    rb"GGUF": "this is a GGUF file, which holds weights but no graph",
    rb"(?s)....TFL3": "this is a TensorFlow Lite model: use the SavedModel or graph that it was converted from",
    rb"(?s)....ORTM": "this is an ONNX Runtime .ort file: use the .onnx file that it was made from",
}
# Binary: ModelProto starts with ir_version, or without it with producer_name, and a GraphDef with a node or library.
_ONNX_TEXT = re.compile(
    rb"""(\s*(\#|//).*\n)*\s*(<|\{|(ir_version|producer_name|opset_import|graph)\b|\w+\s*(<[^>]*>\s*)?\(.*\)\s*=>)"""
)


def open_source(source: Any, signature: str | None = None, tags: Sequence[str] | None = None) -> Source:
    """Open a path, bytes, a GraphDef or a ModelProto."""
    if isinstance(source, Source):
        return source
    source = Path(source) if isinstance(source, str | os.PathLike) else source
    with in_file(source if isinstance(source, Path) else None):
        format = _format_of(source)
        if format == "tensorflow":
            from graphlift.formats.tensorflow import reader as tensorflow

            return tensorflow.read(source, signature, tags)
        if signature is not None or tags:
            raise InputError("only a SavedModel has signatures and tags")
        if format == "onnx":
            from graphlift.formats.onnx import reader as onnx

            return onnx.read(source)
        from graphlift.formats.native import reader as native

        return native.read(source)


def _format_of(source: Any) -> str:
    if hasattr(source, "SerializeToString"):
        return "onnx" if type(source).__name__ == "ModelProto" else "tensorflow"
    if isinstance(source, bytes | bytearray | memoryview):
        return _format_of_content(bytes(source[:_HEAD]))
    if not isinstance(source, Path):
        raise InputError(f"a model is a path, bytes, a GraphDef or a ModelProto, not {type(source).__name__}")
    if os.path.isfile(saved_model := source / "saved_model.pb"):
        with in_file(saved_model):
            _format_of(saved_model)  # which says so if something else was downloaded in its place
    if source.is_dir() or (not source.exists() and any(Path(f"{source}.{x}").exists() for x in ("meta", "index"))):
        return "tensorflow"
    if source.exists() and not source.is_file():
        raise ModelError("this is not a regular file")
    try:
        with source.open("rb") as file:
            return _format_of_content(file.read(_HEAD))
    except OSError as error:
        raise ModelError((error.strerror or str(error)).lower()) from None


def _format_of_content(head: bytes) -> str:
    if not head:
        raise ModelError("the file is empty")
    if head[5:9] == b"\0\0\0{":
        return "native"
    head = head.removeprefix(b"\xef\xbb\xbf")
    for pattern, explanation in _FOREIGN.items():
        if re.match(pattern, head):
            raise ModelError(explanation)
    if head[:1] == b"\x08":  # field 1 is a number in a ModelProto, and in a SavedModel, whose next field is a message
        return (
            "tensorflow"
            if re.match(rb"(?s)\x08\x01\x12[\x80-\xff]*[\x00-\x7f][\x0a\x12][\x80-\xff]*.[\x0a\x12\x22\x2a]", head)
            else "onnx"
        )
    # A binary GraphDef starts with a line break and a length, which may spell "<" or "{". Its op's tag gives it away.
    return "onnx" if head[:1] == b"\x3a" or (b"\x12" not in head and _ONNX_TEXT.match(head)) else "tensorflow"
