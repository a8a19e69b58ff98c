"""A model's proto, from its binary form or any of ONNX's three text forms."""

from __future__ import annotations

import re
import warnings

from graphlift.errors import ModelError
from graphlift.formats import wire
from graphlift.formats.onnx.schema import WEIGHT_PATHS, ModelProto, Proto, with_names_escaped

_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_TEXT_PROTO = re.compile(r"(?:\s|#.*+)*+\w+\s*[:{]")


def parse_model(data: memoryview) -> tuple[Proto, memoryview]:
    """The model, and the buffer that its weights were left in."""
    if data and not _BINARY.search(data[:64]):
        data = memoryview(_from_text(data))
    try:
        model = wire.parse(ModelProto, data, WEIGHT_PATHS)
    except ModelError:  # Protobuf treats a name that is not UTF-8 as damage.
        data = memoryview(with_names_escaped(data))
        model = wire.parse(ModelProto, data, WEIGHT_PATHS)
    if not model.HasField("graph"):
        raise ModelError("the file is truncated, or not an ONNX model: it has no graph")
    return model, data


def _from_text(data: memoryview) -> bytes:
    import onnx
    from google.protobuf import json_format, text_format

    try:
        text = str(data, "utf-8-sig").replace("\r\n", "\n")
        form = "textproto" if _TEXT_PROTO.match(text) else "onnxtxt"
        form = "json" if text.lstrip().startswith("{") else form
        with warnings.catch_warnings(action="ignore"):  # onnx warns that its text format is experimental
            return bytes(onnx.load_model_from_string(text, form).SerializeToString())
    except (
        json_format.Error,
        text_format.Error,
        onnx.parser.ParseError,
        ValueError,
        LookupError,
        RuntimeError,
    ) as error:
        cause = (
            error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else str(error)
        )
        raise ModelError(f"the text is not an ONNX model: {' '.join(cause.split()):.300}") from None
