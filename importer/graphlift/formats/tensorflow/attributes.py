"""A node's attributes as Python values, checked against its op's definition."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from graphlift.errors import GraphliftError, ModelError
from graphlift.formats.tensorflow.op_defs import ArgDef, AttrDef, op_def
from graphlift.formats.tensorflow.protos import AttrValue
from graphlift.formats.tensorflow.tensors import Content, decode_dtype, decode_shape, decode_tensor
from graphlift.ir import DType, Origin

# The AttrValue field that holds each type.
FIELDS = {
    "string": "s", "int": "i", "float": "f", "bool": "b", "type": "type", "shape": "shape", "tensor": "tensor",
    "func": "func",
}  # fmt: skip
_TYPES = {field: type for type, field in FIELDS.items()}
_REPEATED = ("type", "string", "int", "float", "bool", "list(int)")  # the types whose values many nodes share


class Attributes(Mapping[str, Any]):
    """Those that a node sets, each decoded when it is first read. Looking up any other gives its default."""

    __slots__ = ("_content", "_decoded", "_function", "_names", "_node")

    def __init__(self, node_def: Any, content: Content, function: Callable[[str], Any]) -> None:
        self._node, self._content, self._function = node_def, content, function
        self._names = tuple(sorted(node_def.attr))
        self._decoded: dict[str, Any] = {}

    def __iter__(self) -> Iterator[str]:
        # Names with a leading underscore are the runtime's own notes, such as placement.
        return iter([name for name in self._names if name[:1] != "_"])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Any:
        if name not in self._decoded:
            try:
                self._decoded[name] = self._decode(name)
            except GraphliftError as error:
                error.node = error.node or str(Origin(self._node.name, self._node.op))
                raise
        return self._decoded[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._names or name in defaults(self._node.op) else default

    def raw(self, name: str) -> Any:
        """The AttrValue itself; an empty one where the node does not set it."""
        return self._node.attr.get(name) or AttrValue()

    def function_names(self, name: str) -> list[str]:
        value = self.raw(name)
        return [value.func.name] if value.HasField("func") else [function.name for function in value.list.func]

    def _decode(self, name: str) -> Any:
        op = self._node.op
        if (op, name) == ("XlaCallModule", "module"):
            return self.raw(name).s  # no text, and as large as the weights that it may hold
        if name in self._names:
            declared = definition.attrs.get(name) if (definition := op_def(op)) else None
            if declared and declared.type in _REPEATED:
                return _decode_once(op, name, self._node.attr[name].SerializeToString())
            return _decode(name, self._node.attr[name], declared, self._content, self._function)
        if name not in defaults(op):
            raise ModelError(f"the attribute {name} is missing")
        return defaults(op)[name]


@lru_cache(maxsize=1024)
def _decode_once(op: str, name: str, encoded: bytes) -> Any:
    definition = op_def(op)
    assert definition
    return _decode(name, AttrValue.FromString(encoded), definition.attrs[name], bytes, str)


@cache
def defaults(op: str) -> dict[str, Any]:
    declared = definition.attrs if (definition := op_def(op)) else {}
    return {
        name: _decode(name, AttrValue.FromString(bytes.fromhex(attr.default)), None, lambda t: t.tensor_content, str)
        for name, attr in declared.items()
        if attr.default is not None
    }


def _decode(name: str, value: Any, declared: AttrDef | None, content: Content, function: Callable[[str], Any]) -> Any:
    held = value.WhichOneof("value")
    is_list = held in ("list", None)  # Early versions wrote nothing at all for an empty list.
    fields = [field.name for field, _ in value.list.ListFields()] if is_list else [held]
    found = "+".join(_TYPES.get(field, field) for field in fields)
    found = f"list({found})" if is_list else found
    fits = declared is None or found == declared.type or (found == "list()" and declared.type.startswith("list"))
    if not fits or len(fields) > 1 or held == "placeholder":
        raise ModelError(f"the attribute {name} must be {declared.type if declared else 'of one type'}, not {found}")
    if not fields:
        return ()

    items = getattr(value.list, fields[0]) if is_list else [getattr(value, held)]
    match fields[0]:
        case "s":
            items = [item.decode(errors="surrogateescape") for item in items]
        case "type":
            items = map(decode_dtype, items)
        case "shape":
            items = map(decode_shape, items)
        case "tensor":
            items = [decode_tensor(item, content) for item in items]
        case "func":
            items = [function(item.name) for item in items]
    decoded = tuple(items)
    if declared and declared.choices and not set(decoded) <= set(declared.choices):
        raise ModelError(f"the attribute {name} must be one of {', '.join(declared.choices)}, not {decoded[0]!r:.60}")
    if declared and declared.type == "int" and declared.minimum is not None and decoded[0] < declared.minimum:
        raise ModelError(f"the attribute {name} must be at least {declared.minimum}, not {decoded[0]}")
    return decoded if is_list else decoded[0]


def arity(arg: ArgDef, attrs: Mapping[str, Any]) -> int:
    """How many tensors an input or output stands for."""
    if arg.number_attr:
        return int(attrs[arg.number_attr])
    return len(attrs[arg.type_list_attr]) if arg.type_list_attr else 1


def declared_dtype(arg: ArgDef, attrs: Mapping[str, Any], index: int) -> DType | None:
    """The dtype of an input's or output's tensor at `index`. None where a hand-written node leaves it out."""
    if not (arg.type_list_attr or arg.type_attr):
        return decode_dtype(arg.type)
    dtype: DType | None = attrs[arg.type_list_attr][index] if arg.type_list_attr else attrs.get(arg.type_attr)
    return dtype
