"""A TensorFlow Lite model as a source."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from graphlift.errors import InputError, ModelError, nearest
from graphlift.formats.files import map_file
from graphlift.formats.source import Contents, Description, Interface, Source, next_name, unsupported_ops
from graphlift.formats.tflite.read.building import Builder, refusal
from graphlift.formats.tflite.read.model import Model, Operator, Signature
from graphlift.formats.tflite.read.tensors import Tensor
from graphlift.formats.tflite.read.variables import Variables
from graphlift.ir import Array, Graph, Scope, Type, Value, coming_from
from graphlift.ir.tracing import current_scope
from graphlift.ops.core.evaluation import interpreter


def read(source: Any, signature: str | None = None) -> TfliteSource:
    """Open a path or bytes."""
    if isinstance(source, Path):
        return TfliteSource(map_file(source), source, signature)
    return TfliteSource(memoryview(bytes(source)), None, signature)


class TfliteSource(Source):
    format = "tflite"

    def __init__(self, data: memoryview, path: Path | None = None, signature: str | None = None) -> None:
        self.data, self.path, self.model = data, path, Model(data, path)
        signatures = self.model.signatures
        if signature is None:  # the first subgraph is the one that an interpreter runs unless told otherwise
            signature = next((key for key, found in signatures.items() if found.subgraph == 0), None)
        elif signature not in signatures:
            raise InputError(f"there is no signature {signature!r}; the model has {list(signatures) or 'none'}")
        self.signature = signature
        self._keys = Signature(0, {}, {}) if signature is None else signatures[signature]
        self.subgraph_index, self.subgraph = self._keys.subgraph, self.model.subgraphs[self._keys.subgraph]
        tensors, ends = self.subgraph.tensors, {*self.subgraph.inputs, *self.subgraph.outputs}
        self._tensors = {t.name: t for t in tensors if t in ends or (t.is_plain and not t.is_variable)}
        self._tensors |= {key: tensors[i] for key, i in (self._keys.outputs | self._keys.inputs).items()}
        self._variables = Variables(self.model, self._tensors)

    def tensor(self, name: str) -> Tensor:
        for spelling in (name, name.removesuffix(":0"), f"{name}:0"):
            if spelling in self._tensors:
                return self._tensors[spelling]
        raise InputError(f"there is no tensor called {name!r}{nearest(name, self._tensors)}")

    def canonical(self, name: str) -> str:
        return self.tensor(name).name

    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        given = {name: self.tensor(name) for name in inputs or ()}
        wanted = {name: self.tensor(name) for name in outputs or ()}
        if not (wanted := wanted or self._as_users_know(self.subgraph.outputs, self._keys.outputs)):
            raise ModelError("the graph has no outputs")
        cut, own = set(given.values()), self._as_users_know(self.subgraph.inputs, self._keys.inputs)
        used = {*wanted.values(), *(t for operator in self.needed(wanted.values(), cut) for t in operator.operands)}
        is_whole = inputs is None and outputs is None
        given |= {name: tensor for name, tensor in own.items() if tensor not in cut and (is_whole or tensor in used)}
        return Interface(
            {name: tensor.type for name, tensor in given.items()},
            {name: tensor.type if tensor.is_plain else None for name, tensor in wanted.items()},
        )

    def _as_users_know(self, tensors: Sequence[Tensor], keys: Mapping[str, int]) -> dict[str, Tensor]:
        """By their keys in the signature, if they have any, and in the subgraph's order."""
        names: dict[Tensor, list[str]] = {}
        for key, index in keys.items():
            if self._tensors[key].index == index:  # an output's key gives way to an input's
                names.setdefault(self._tensors[key], []).append(key)
        return {name: tensor for tensor in tensors for name in names.get(tensor, [tensor.name])}

    def needed(self, outputs: Collection[Tensor], cut: Collection[Tensor]) -> list[Operator]:
        """The operators that `outputs` need. A run to all of the model's outputs also makes every assignment."""
        pending, kept = set(outputs).difference(cut), []
        reads_state = set(self.subgraph.outputs) <= set(outputs)
        for operator in reversed(self.subgraph.operators):
            if not pending.isdisjoint(operator.outputs) or (reads_state and self._variables.is_changed_by(operator)):
                kept.append(operator)
                pending.update(tensor for tensor in operator.operands if tensor not in cut)
                reads_state = reads_state or self._variables.is_touched_by(operator)
        return kept[::-1]

    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        values: dict[Tensor, Any] = {self._tensors[name]: x for name, x in inputs.items() if name in self._tensors}
        wanted = [self._tensors[name] for name in outputs]
        self._check(operators := self.needed(wanted, values))
        fed = {name: x for name, x in inputs.items() if name not in self._tensors}
        builder = Builder(self.model, self._variables, {n: Value.of(x) for n, x in self._first_values.items()} | fed)
        builder.build(operators, values)
        found = {tensor.name: builder.read(tensor, values) for tensor in (*values, *wanted)}
        found = {name: x for name, x in found.items() if isinstance(x, Value)}
        if handles := set(outputs) - found.keys():
            raise InputError(f"{min(handles)!r} is a resource, not a tensor")
        return found | {next_name(name): builder.variables[name] for name in fed}

    def _check(self, operators: Sequence[Operator]) -> None:
        refused = {}
        for operator in self.model.walk(operators):
            with coming_from(operator.origin):
                if (reason := refusal(operator)) is not None:
                    refused[operator.origin] = reason
        if refused:
            raise unsupported_ops(refused, {origin.op: reason for origin, reason in refused.items() if reason})

    @cached_property
    def _first_values(self) -> dict[str, Array]:
        """Of the variables and hash tables: blank, or as the subgraphs that run once leave them."""
        blanks = {name: tensor.blank() for tensor, name in self._variables.of_tensor.items()}
        self._check(starts := [operator for operator in self.subgraph.operators if operator.op == "CALL_ONCE"])
        builder = Builder(self.model, self._variables, {name: Value.of(array) for name, array in blanks.items()})
        outer = current_scope.set(None)
        try:
            with Scope():
                builder.build(starts, {})
        finally:
            current_scope.reset(outer)
        return dict(zip(builder.variables, interpreter(Graph({}, builder.variables))()))

    def state(self, inputs: Mapping[str, Type], outputs: Sequence[str]) -> dict[str, Array]:
        operators = self.needed([*map(self.tensor, outputs)], {*map(self.tensor, inputs)})
        names = self._variables.assigned_by(operators)
        return {name: self._first_values[name] for name in names if name in self._first_values}

    def quantization(self, name: str) -> tuple[float, int] | None:
        found = tensor.quantization if (tensor := self.tensor(name)).is_coded else None
        return (float(found.scale), found.zero) if found and found.scales.size == 1 else None

    def contents(self) -> Contents:
        files = {name: self.model.storage.file(name) for name in self.data_files()}
        return Contents({self.path.name if self.path else "model.tflite": self.data, **files}, self.signature)

    def data_files(self) -> list[str]:
        return self.model.storage.file_names()

    def describe(self) -> Description:
        model, unsupported = self.model, dict[str, str]()
        operators = [operator for subgraph in model.subgraphs for operator in subgraph.operators]
        for operator in operators:
            if (reason := refusal(operator)) is not None:
                unsupported.setdefault(operator.op, ": ".join(filter(None, [operator.origin.name, reason])))
        stored = [tensor for subgraph in model.subgraphs for tensor in subgraph.tensors if tensor.is_stored]
        buffers = {(tensor.table["buffer"], tensor.table["external_buffer"]): tensor for tensor in stored}.values()
        codes = {tensor.table["type"].lower() for tensor in self.subgraph.tensors if tensor.is_coded}
        facts = {"producer": model.table["description"], "quantised as": ", ".join(sorted(codes))}
        facts["input codes"] = self._codes_of(self._as_users_know(self.subgraph.inputs, self._keys.inputs))
        facts["output codes"] = self._codes_of(self._as_users_know(self.subgraph.outputs, self._keys.outputs))
        return Description(
            {key: text for key, text in facts.items() if text},
            dict(Counter(operator.op for operator in operators)),
            unsupported,
            sum(math.prod(tensor.dims) for tensor in buffers),
            sum(len(model.storage.bytes_of(tensor.table)) for tensor in buffers),
            {key: self._described(signature) for key, signature in model.signatures.items()},
        )

    def _codes_of(self, names: Collection[str]) -> str:
        found = {name: self.quantization(name) for name in names}
        return "; ".join(f"{name} has scale {x[0]:.9g} and zero point {x[1]}" for name, x in found.items() if x)

    def _described(self, signature: Signature) -> dict[str, dict[str, str]]:
        tensors = self.model.subgraphs[signature.subgraph].tensors
        sides = {"inputs": signature.inputs, "outputs": signature.outputs}
        return {side: {key: tensors[index].name for key, index in keys.items()} for side, keys in sides.items()}
