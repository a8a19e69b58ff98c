"""TensorFlow Lite's schema, under the names that schema.fbs uses. scripts/generate_tflite_schema.py writes the data."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from graphlift.errors import UnsupportedError
from graphlift.ir import DType, dtypes

IDENTIFIER = b"TFL3"
VERSION = 3

_DATA = json.loads(Path(__file__).with_name("schema.json").read_bytes())
ENUMS: dict[str, list[str]] = _DATA["enums"]  # a member's number is its position; a union's members are tables
OPTIONS: dict[str, str] = _DATA["options"]  # for each built-in op that has options, the name of their table


class Field(NamedTuple):
    slot: int
    type: str  # a number such as "int32", an enum, "string", a table, "union", or a vector such as "[Tensor]"
    stored: str = ""  # for a number or an enum: the dtype that it is stored as
    default: Any = None


def is_table(name: str) -> bool:
    return name in _DATA["tables"]


@cache
def fields(table: str) -> dict[str, Field]:
    """A table's fields. The field `NAME_type` comes before the union `NAME`, and says which table that holds."""
    found = {name: Field(*field) for name, field in _DATA["tables"][table].items()}
    for name, field in found.items():
        if field.type in ENUMS:
            found[name] = field._replace(default=ENUMS[field.type][field.default])
        elif field.type == "bool":
            found[name] = field._replace(default=bool(field.default))
    return found


@cache
def defaults(table: str) -> dict[str, Any]:
    return {name: field.default for name, field in fields(table).items()}


def options_field(table: str) -> str:
    """Which of an operator's two unions holds options of this kind."""
    return "builtin_options" if table in ENUMS["BuiltinOptions"] else "builtin_options_2"


def to_dtype(tensor_type: str) -> DType:
    if tensor_type in ("RESOURCE", "VARIANT") or tensor_type not in ENUMS["TensorType"]:
        raise UnsupportedError(f"tensors of type {tensor_type} are not supported here")
    return dtypes.as_dtype(tensor_type.lower())


def to_tensor_type(dtype: DType) -> str:
    if (name := dtypes.name(dtype).upper()) not in ENUMS["TensorType"]:
        raise UnsupportedError(f"TensorFlow Lite has no {dtypes.name(dtype)} tensors")
    return name
