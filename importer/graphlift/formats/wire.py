"""Parse a protobuf message but leave its large `bytes` fields where they are: protobuf would copy each twice."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from google.protobuf.message import DecodeError

from graphlift.errors import LimitError, ModelError

_START, _END = 100_001, 100_002
SPAN_FIELDS = f"span_start={_START}:uint64 span_end={_END}:uint64"
"""For the schema of a message that owns such a field: where its bytes were left."""

_LARGE = 4096
# Past this many fields that lead to no payload, a message is a list of numbers or names, which protobuf reads faster.
_PATIENCE = 256
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def parse(message_class: Any, data: memoryview, paths: Collection[tuple[int, ...]]) -> Any:
    """`data` as a message. A path is the field numbers that lead to a `bytes` field, which `payload` reads."""
    try:
        return message_class.FromString(_without_payloads(data, 0, len(data), paths))
    except DecodeError as error:
        if "MaxDepth" in str(error):
            raise LimitError("it is nested deeper than the 100 levels of messages that protobuf reads") from None
        name = message_class.DESCRIPTOR.name
        raise ModelError(f"the file is truncated or damaged: it does not parse as a {name}") from None


def payload(message: Any, field: str, data: memoryview) -> bytes | memoryview:
    """The `bytes` field of a message that `parse` read from `data`."""
    inline: bytes = getattr(message, field)
    return inline or data[message.span_start : message.span_end]


def _without_payloads(data: memoryview, start: int, end: int, paths: Collection[tuple[int, ...]]) -> bytes:
    pieces: list[bytes | memoryview] = []
    copied = position = start
    wanted, others = {path[0] for path in paths}, 0
    while position < end and others < _PATIENCE:
        field_start = position
        tag, position = _read_varint(data, position, end)
        wire_type = tag & 7
        others += tag >> 3 not in wanted
        if wire_type == _DELIMITED:
            size, body = _read_varint(data, position, end)
            position = body + size
            if size < _LARGE or position > end or not (rests := [path[1:] for path in paths if path[0] == tag >> 3]):
                continue
            if () in rests:
                span = b"".join(map(_varint, (_START << 3, body, _END << 3, position)))
                replacement = _varint(tag) + _varint(0) + span
            else:
                inner = _without_payloads(data, body, position, rests)
                replacement = _varint(tag) + _varint(len(inner)) + inner
            pieces += data[copied:field_start], replacement
            copied = position
        elif wire_type == _VARINT:
            position = _read_varint(data, position, end)[1]
        elif wire_type in (_FIXED64, _FIXED32):
            position += 8 if wire_type == _FIXED64 else 4
        else:
            raise DecodeError
    if position > end:
        raise DecodeError
    return b"".join([*pieces, data[copied:end]])


def _read_varint(data: memoryview, position: int, end: int) -> tuple[int, int]:
    number = shift = 0
    while position < end and shift < 70:
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
        shift += 7
    raise DecodeError


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
