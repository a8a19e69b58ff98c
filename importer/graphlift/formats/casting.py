"""Casting around the dtypes that a target's engine has no kernel for, where that changes no result."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.ir import DType, Graph, Node, Type, Value, dtypes
from graphlift.mapping.export import FOREIGN, ExportTable, Refusals
from graphlift.passes import rewrite


class Kernels(ABC):
    """What an engine runs on a CPU. `type_bound`, `picking` and `sign_blind` are op names, parted by spaces."""

    table: ExportTable
    engine: str
    type_bound: str  # their result depends on the dtype itself, not only on the values
    picking: str  # their result is one of their inputs, so integers may be cast to floats that hold them exactly
    sign_blind: str  # they give the same bits for signed and unsigned numbers, so uint64 may be cast to int64

    @abstractmethod
    def variables(self, node: Node) -> list[str]:
        """For each input and then each output, a name for its type. Those that must be of one type share it."""

    @abstractmethod
    def runs(self, node: Node, types: Sequence[Type | None]) -> bool:
        """Whether there is a kernel for `node` with these types of inputs and outputs."""

    @abstractmethod
    def cast(self, value: Value, dtype: DType) -> Value: ...

    def stand_ins(self, op: str, dtype: DType) -> Iterator[DType]:
        yield dtype
        if op in self.type_bound.split():
            return
        if dtypes.kind(dtype) == "f" and dtypes.widened(dtype) != dtype:
            yield dtypes.FLOAT32
        if dtypes.kind(dtype) in "biu":
            floats = ["f4", "f8"] if op in self.picking.split() and dtype.itemsize < 8 else []
            choices = map(np.dtype, ["u1", "i4", "u4", "i8", "u8", *floats])
            yield from (choice for choice in choices if np.can_cast(dtype, choice) and dtype != choice)
        if dtype == np.uint64 and op in self.sign_blind.split():
            yield dtypes.INT64


def types_of(node: Node) -> list[Type | None]:
    return [None if value is None else value.type for value in (*node.inputs, *node.outputs)]


def with_runnable_dtypes(graph: Graph, kernels: Kernels) -> Graph:
    """`graph`, which is lowered already, with only nodes that the engine has kernels for."""
    refusals = Refusals(kernels.table.target)
    lacking = {node for node in graph.walk() if node.op is FOREIGN and not kernels.runs(node, types_of(node))}

    def cast(value: Value, dtype: DType) -> Value:
        if value.dtype == dtype:
            return value
        return Value.of(value.require().astype(dtype)) if value.is_constant else kernels.cast(value, dtype)

    def visit(node: Node, inputs: list[Any]) -> list[Value] | None:
        if node not in lacking:
            return None
        op, variables, types = node.attrs["op"], kernels.variables(node), types_of(node)
        tensors = {(name, type.dtype): None for name, type in zip(variables, types) if type and not type.nest}
        for choice in itertools.product(*(kernels.stand_ins(op, dtype) for _, dtype in tensors)):
            chosen = dict(zip(tensors, choice))
            wide = [t and t.with_dtype(chosen.get((name, t.dtype), t.dtype)) for name, t in zip(variables, types)]
            if kernels.runs(node, wide):
                widened = [None if type is None else cast(value, type.dtype) for value, type in zip(inputs, wide)]
                results = FOREIGN(*widened, **{**node.attrs, "types": wide[len(inputs) :]})
                return [cast(result, old.dtype) for result, old in zip(results, node.outputs)]
        shown = ", ".join(dict.fromkeys(str(type.with_shape(None)).replace("[...]", "") for type in types if type))
        refusals.add(node, f"{kernels.engine} has no {op} for {shown}")
        return None

    graph = rewrite(graph, visit) if lacking else graph
    refusals.check()
    return graph
