"""A TensorFlow Lite file as plain data, and back.

A table is a dict of its fields, an enum is its member's name, and a vector of numbers is an array.
"""

from __future__ import annotations

import struct
from typing import Any, TypeAlias

import numpy as np

from graphlift.errors import ModelError
from graphlift.formats.tflite import schema

Table: TypeAlias = dict[str, Any]

ALIGNMENT = 16  # of the weights, which engines read in place


def decode(data: memoryview) -> Table:
    """The model in `data`. Every table has all its fields: an absent one is its default, or None. Arrays are views."""
    decoder = _Decoder(data)
    return decoder.table("Model", decoder.follow(0))


class _Decoder:
    """The flatbuffers package's own accessors trust every offset, so these take their place."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._strings: dict[int, str] = {}
        # Offsets may lead to the same bytes many times, so that a small file would decode without end.
        self._budget = len(data)

    def follow(self, position: int) -> int:
        return position + int(self._number("I", position))

    def table(self, name: str, position: int) -> Table:
        self._spend(4)
        slots = position - self._number("i", position)
        count = self._number("H", slots) // 2 - 2
        found = dict(schema.defaults(name))
        for key, field in schema.fields(name).items():
            if field.slot < count and (offset := self._number("H", slots + 4 + 2 * field.slot)):
                if field.stored:
                    found[key] = self._scalar(field, position + offset)
                elif (kind := found[f"{key}_type"] if field.type == "union" else field.type) != "NONE":
                    found[key] = self._object(kind, self.follow(position + offset))
        return found

    def _scalar(self, field: schema.Field, position: int) -> Any:
        number = self._number(_LETTERS[field.stored], position)
        if members := schema.ENUMS.get(field.type):
            return members[number] if 0 <= number < len(members) else f"{field.type} {number}"
        return number

    def _object(self, kind: str, position: int) -> Any:
        if kind == "string":
            if position not in self._strings:
                self._spend(len(text := self._array("uint8", position)))
                self._strings[position] = text.tobytes().decode(errors="surrogateescape")
            return self._strings[position]
        if not kind.startswith("["):
            return self.table(kind, position) if schema.is_table(kind) else None  # a union's member from a later schema
        if (element := kind[1:-1]) in _LETTERS:
            return self._array(element, position)
        offsets = self._array("uint32", position).tolist()
        return [self._object(element, position + 4 * (1 + i) + offset) for i, offset in enumerate(offsets)]

    def _array(self, dtype: str, position: int) -> Any:
        count = self._number("I", position)
        self._check(position + 4, count * np.dtype(dtype).itemsize)
        return np.frombuffer(self._data, dtype, count, position + 4)

    def _number(self, letter: str, position: int) -> Any:
        layout = _LAYOUTS[letter]
        self._check(position, layout.size)
        return layout.unpack_from(self._data, position)[0]

    def _check(self, position: int, size: int) -> None:
        if position < 0 or position + size > len(self._data):
            raise ModelError(
                f"the file is cut short or damaged: it has {len(self._data):,} bytes, "
                f"but refers to {size:,} at offset {position:,}"
            )

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise ModelError("the file is damaged: its parts add up to more than its size")


_LETTERS = dict(zip("bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32".split(), "?bBhHiIqQf"))  # noqa: SIM905
_LAYOUTS = {letter: struct.Struct(f"<{letter}") for letter in _LETTERS.values()}


def encode(model: Table) -> list[bytes | memoryview]:
    """A file's bytes, in parts. Fields may be left out. The buffers' data come last, aligned, and are not copied."""
    return _Encoder().file(model)


class _Encoder:
    def __init__(self) -> None:
        import flatbuffers

        self._builder = flatbuffers.Builder()
        self._tail: list[bytes | memoryview] = []
        self._tail_size = 0

    def file(self, model: Table) -> list[bytes | memoryview]:
        root = self._table("Model", model)
        self._builder.minalign = ALIGNMENT
        self._builder.Finish(root, schema.IDENTIFIER)
        return [bytes(self._builder.Output()), *self._tail]

    def _table(self, name: str, table: Table) -> int:
        fields = schema.fields(name)
        given = {key: value for key, value in table.items() if value is not None}
        objects = {
            key: self._object(table[f"{key}_type"] if fields[key].type == "union" else fields[key].type, value, name)
            for key, value in given.items()
            if not fields[key].stored
        }
        self._builder.StartObject(1 + max((field.slot for field in fields.values()), default=-1))
        for key, value in given.items():
            field = fields[key]
            if key in objects:
                self._builder.PrependUOffsetTRelative(objects[key])
            elif value != field.default:
                number = schema.ENUMS[field.type].index(value) if field.type in schema.ENUMS else value
                getattr(self._builder, f"Prepend{field.stored.capitalize()}")(number)
            else:
                continue
            self._builder.Slot(field.slot)
        return int(self._builder.EndObject())

    def _object(self, kind: str, value: Any, owner: str) -> int:
        if kind == "string":
            return int(self._builder.CreateString(value, errors="surrogateescape"))
        if not kind.startswith("["):
            return self._table(kind, value)
        if (element := kind[1:-1]) in _LETTERS:
            array = np.frombuffer(value, np.uint8) if isinstance(value, bytes | memoryview) else np.asarray(value)
            if owner == "Buffer":
                return self._in_tail(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            return int(self._builder.CreateNumpyVector(array.astype(element)))
        offsets = [self._object(element, item, owner) for item in value]
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def _in_tail(self, data: memoryview) -> int:
        """The builder counts offsets back from its end, so what follows that end has a negative one."""
        gap = -(self._tail_size + 4) % ALIGNMENT
        start = self._tail_size + gap
        self._tail += [bytes(gap) + struct.pack("<I", len(data)), data]
        self._tail_size = start + 4 + len(data)
        return -start
