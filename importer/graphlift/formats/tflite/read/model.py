"""A file's subgraphs and operators, with every index checked and every tensor given a name of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.tflite import flatbuffer, schema
from graphlift.formats.tflite.flatbuffer import Table
from graphlift.formats.tflite.read.tensors import Storage, Tensor, item
from graphlift.ir import Origin, coming_from

_BUILT_IN = schema.ENUMS["BuiltinOperator"]


@dataclass(eq=False)
class Operator:
    origin: Origin  # named after its first output
    is_custom: bool
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    intermediates: list[Tensor]
    options: dict[str, Any]
    table: Table

    @property
    def op(self) -> str:
        return self.origin.op

    @property
    def operands(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor]

    @property
    def callees(self) -> list[int]:
        branches = self.options.get("branch_subgraph_indices")
        named = [index for name, index in self.options.items() if name.endswith("subgraph_index")]
        return named if branches is None else list(branches.tolist())


class Subgraph(NamedTuple):
    tensors: list[Tensor]
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]  # the index of each key's tensor
    outputs: dict[str, int]


class Model:
    def __init__(self, data: memoryview, path: Path | None) -> None:
        self.table = model = flatbuffer.decode(data)
        if model["version"] != schema.VERSION:
            raise UnsupportedError(f"its schema has the version {model['version']}, not {schema.VERSION}")
        if not (subgraphs := model["subgraphs"]):
            raise ModelError("the model has no graph")
        self.storage = Storage(model, data, path)
        self.signatures = {
            given["signature_key"] or "": Signature(given["subgraph_index"], *map(_keys, _sides(given)))
            for given in model["signature_defs"] or ()
        }
        self._ops = [_op_of(code) for code in model["operator_codes"] or ()]
        self._tells_ranks = any(tensor["has_rank"] for part in subgraphs for tensor in part["tensors"] or ())
        self._references = len(data)  # operators may share one long list of tensors, and so have more than fit the file
        self.subgraphs = [self._subgraph(index, part) for index, part in enumerate(subgraphs)]
        for signature in self.signatures.values():
            for index in (*signature.inputs.values(), *signature.outputs.values()):
                item(item(self.subgraphs, signature.subgraph, "subgraph").tensors, index, "tensor")
        self._sizes: dict[int, int] = {}
        for index in range(len(self.subgraphs)):
            self._measure(index, ())

    def walk(self, operators: Iterable[Operator]) -> Iterator[Operator]:
        """These, and once each the operators of the subgraphs that they call."""
        pending, seen = [operators], set[int]()
        while pending:
            for operator in pending.pop():
                yield operator
                pending += [self.subgraphs[index].operators for index in set(operator.callees) - seen]
                seen.update(operator.callees)

    def _subgraph(self, number: int, part: Table) -> Subgraph:
        tensors: list[Tensor] = []
        tables = part["tensors"] or ()
        tensors += [Tensor("", i, table, self.storage, tensors, self._tells_ranks) for i, table in enumerate(tables)]
        inputs, outputs = (self._tensors(tensors, indices) for indices in _sides(part))
        keys = [signature for signature in self.signatures.values() if signature.subgraph == number]
        _name([*inputs, *outputs, *tensors], {key: i for s in keys for key, i in (s.outputs | s.inputs).items()})
        operators = [self._operator(tensors, i, table) for i, table in enumerate(part["operators"] or ())]
        written = set(inputs)
        for operator in operators:
            for tensor in operator.outputs:
                if tensor in written and not tensor.is_variable:
                    with coming_from(operator.origin):
                        raise ModelError(f"duplicate name: the tensor {tensor.name!r} has a value already")
                written.add(tensor)
        return Subgraph(tensors, inputs, outputs, operators)

    def _operator(self, tensors: Sequence[Tensor], position: int, table: Table) -> Operator:
        op, is_custom = item(self._ops, table["opcode_index"], "operator code")
        outputs, intermediates = (self._tensors(tensors, table[field]) for field in ("outputs", "intermediates"))
        inputs = [None if index == -1 else item(tensors, index, "tensor") for index in self._listed(table["inputs"])]
        options: dict[str, Any] = {}
        if not is_custom and (kind := schema.OPTIONS.get(op)):
            field = schema.options_field(kind)
            options = (table[f"{field}_type"] == kind and table[field]) or _absent_options(kind)
        origin = Origin(outputs[0].name if outputs else f"operator_{position}", op)
        return Operator(origin, is_custom, inputs, outputs, intermediates, options, table)

    def _tensors(self, tensors: Sequence[Tensor], indices: Any) -> list[Tensor]:
        return [item(tensors, index, "tensor") for index in self._listed(indices)]

    def _listed(self, indices: Any) -> list[int]:
        self._references -= 0 if indices is None else len(indices)
        if self._references < 0:
            raise ModelError("the file is damaged: its parts add up to more than its size")
        return [] if indices is None else list(indices.tolist())

    def _measure(self, index: int, callers: tuple[int, ...]) -> int:
        """How many operators a subgraph has with those that it calls inlined."""
        if index in callers:
            raise UnsupportedError(f"subgraph {index} calls itself")
        if index not in self._sizes:
            limits.check("nesting", len(callers))
            operators = item(self.subgraphs, index, "subgraph").operators
            inner = (self._measure(callee, (*callers, index)) for operator in operators for callee in operator.callees)
            self._sizes[index] = len(operators) + sum(inner)
            limits.check("nodes", self._sizes[index])
        return self._sizes[index]


def _absent_options(kind: str) -> Table:
    """Without a table of options, LiteRT has every flag off, whatever its default is."""
    return {name: False if default is True else default for name, default in schema.defaults(kind).items()}


def _sides(table: Table) -> tuple[Any, Any]:
    return table["inputs"], table["outputs"]


def _keys(entries: Sequence[Table] | None) -> dict[str, int]:
    return {entry["name"] or "": entry["tensor_index"] for entry in entries or ()}


def _op_of(code: Table) -> tuple[str, bool]:
    """Its name, and whether it is a custom op. Old files have the number in one field, and new ones in another."""
    op, old = code["builtin_code"], code["deprecated_builtin_code"]
    if op in _BUILT_IN and old > _BUILT_IN.index(op):
        op = _BUILT_IN[old]
    return (code["custom_code"] or "", True) if op == "CUSTOM" else (op, False)


def _name(tensors: Iterable[Tensor], keys: dict[str, int]) -> None:
    """A file need not name its tensors, or name them differently. The first to claim a name has it."""
    owners = dict(keys)
    for tensor in tensors:
        if not tensor.name:
            name = tensor.table["name"] or f"tensor_{tensor.index}"
            while owners.setdefault(name, tensor.index) != tensor.index:
                name = f"{name}__{tensor.index}"
            tensor.name = name
