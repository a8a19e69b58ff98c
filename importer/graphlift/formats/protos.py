"""Protobuf message classes from a compact schema, in a private pool so that the makers' own classes can coexist.

A message is a line of fields separated by spaces:

    name=1:string   input=3:string*   attr=5:{string,AttrValue}   i=3:int64|value   f=2:float?

`*` is repeated, braces are a map, `|value` joins the oneof called value, and `?` lets `HasField` tell unset from zero.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

LARGEST_FILE = (2 << 30) - (64 << 20)  # bytes of weights: protobuf's limit, less room for the nodes

_FIELD = re.compile(r"(\w+)=(\d+):(?:\{(\w+),(\w+)\}|(\w+))(?:(\*)|(\?)|\|(\w+))?")
_Field = descriptor_pb2.FieldDescriptorProto


def message_classes(
    package: str, messages: Mapping[str, str], enums: Mapping[str, Mapping[str, int]] | None = None
) -> dict[str, Any]:
    """The class of each of `messages`, by name. An enum maps its labels to numbers, the first of them 0."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto3")
    for name, labels in (enums or {}).items():
        enum = file.enum_type.add(name=name)
        for label, number in labels.items():
            enum.value.add(name=label, number=number)
    for name, fields in messages.items():
        _add_fields(file.message_type.add(name=name), fields)
    built = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(built.message_types_by_name[name]) for name in messages}


def _add_fields(message: descriptor_pb2.DescriptorProto, fields: str) -> None:
    oneofs: dict[str, int] = {}
    for text in fields.split():
        if not (match := _FIELD.fullmatch(text)):
            raise ValueError(f"{text!r} in {message.name} is not a field")
        name, number, key, value, kind, repeated, optional, oneof = match.groups()
        if key:
            kind = f"{name.title().replace('_', '')}Entry"
            entry = message.nested_type.add(name=kind)
            entry.options.map_entry = True
            _add_fields(entry, f"key=1:{key} value=2:{value}")
        field = message.field.add(name=name, number=int(number))
        field.label = _Field.LABEL_REPEATED if repeated or key else _Field.LABEL_OPTIONAL
        if kind.islower():
            field.type = getattr(_Field, f"TYPE_{kind.upper()}")
        else:
            field.type_name = kind
        if oneof or optional:
            field.oneof_index = oneofs.setdefault(oneof or f"_{name}", len(oneofs))
    for name in oneofs:
        message.oneof_decl.add(name=name)
