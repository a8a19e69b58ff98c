"""All that `inspect` says of a model, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from graphlift.api.costs import costs_by_op
from graphlift.api.cut import Cut, Shapes
from graphlift.errors import GraphliftError, InputError, LimitError, OpError, UnsupportedError, in_file, without_file
from graphlift.formats.source import Source
from graphlift.ir import Graph, Type, dtypes


def summarize(
    source: Source, inputs: Sequence[str] | None, outputs: Sequence[str] | None, shapes: Shapes, with_tensors: bool
) -> dict[str, Any]:
    """What can be read is reported even where the model cannot be imported; `problem` then says why."""
    with in_file(source.path):
        description = source.describe()
        summary = {"format": source.format, **asdict(description), "inputs": {}, "outputs": {}, "problem": None}
        summary["ops"] = dict(sorted(description.ops.items(), key=lambda item: (-item[1], item[0])))
        try:
            cut = Cut.of(source, inputs, outputs, shapes)
        except GraphliftError as error:
            if inputs or outputs or shapes or not description.signatures:
                raise
            return summary | {"problem": error.cause}  # a signature has to be chosen, and this lists them
        summary["inputs"], summary["outputs"] = _typed(cut.inputs), _typed(cut.outputs)
        try:
            graph = cut.graph
        except (UnsupportedError, LimitError, InputError) as error:
            return summary | {"problem": without_file(error)}
        summary["outputs"] = _typed({name: value.type for name, value in graph.outputs.items()})
        summary["costs"] = {op: asdict(cost) for op, cost in costs_by_op(_for_one_sample(cut)).items()}
        return summary | ({"tensors": _tensors(graph)} if with_tensors else {})


def _described(type: Type | None) -> dict[str, Any]:
    if type is None:
        return {"type": "unknown", "dtype": None, "shape": None}
    return {"type": str(type), "dtype": dtypes.name(type.dtype), "shape": type.shape}


def _typed(types: dict[str, Type] | dict[str, Type | None]) -> dict[str, Any]:
    return {name: _described(type) for name, type in types.items()}


def _for_one_sample(cut: Cut) -> Graph:
    shapes = {n: (1, *t.shape[1:]) for n, t in cut.inputs.items() if t.shape and not isinstance(t.shape[0], int)}
    try:
        return cut.specialized(shapes, {}).graph if shapes else cut.graph
    except OpError:
        return cut.graph


def _tensors(graph: Graph) -> dict[str, Any]:
    tensors = {}
    for name, value in graph.names.items():
        node = value.node
        op = (
            "constant"
            if value.is_constant
            else "input"
            if not node
            else node.origin.op
            if node.origin
            else node.op.name
        )
        tensors[name] = {"op": op, **_described(value.type)}
    return tensors
