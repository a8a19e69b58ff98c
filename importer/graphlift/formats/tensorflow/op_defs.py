"""What TensorFlow declares about each op: its arguments, and its attributes with their defaults.

`scripts/generate_tensorflow_data.py` writes the data file, one op to a line. A line is decoded when it is first needed.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).with_name("op_defs.tsv")

RESOURCE, VARIANT = 20, 21  # the DataType numbers of what is not a tensor


class ArgDef(NamedTuple):
    """An input or output. Its dtype is `type`, or comes from an attribute; a list takes its length from one."""

    name: str
    type: int = 0
    type_attr: str = ""
    number_attr: str = ""
    type_list_attr: str = ""
    is_ref: bool = False


class AttrDef(NamedTuple):
    """`type` is spelled as in TensorFlow: int, list(type), …. `default` is a serialised AttrValue in hex."""

    type: str
    default: str | None = None
    choices: list[str] | None = None
    minimum: int | None = None


class OpDef(NamedTuple):
    inputs: tuple[ArgDef, ...]
    outputs: tuple[ArgDef, ...]
    attrs: dict[str, AttrDef]
    is_stateful: bool


@cache
def _lines() -> dict[str, str]:
    return dict(line.split("\t") for line in DATA.read_text("utf-8").splitlines())


@cache
def op_def(name: str) -> OpDef | None:
    """None for an op that TensorFlow does not define."""
    if name not in _lines():
        return None
    inputs, outputs, attrs, is_stateful = json.loads(_lines()[name])
    return OpDef(_args(inputs), _args(outputs), {key: AttrDef(**attr) for key, attr in attrs.items()}, is_stateful)


def _args(args: dict[str, dict[str, Any]]) -> tuple[ArgDef, ...]:
    return tuple(ArgDef(name, **fields) for name, fields in args.items())
