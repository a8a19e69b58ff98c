"""All that `inspect` says of a model, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from graphlift.api.costs import costs_by_op
from graphlift.api.cut import Cut, Shapes
from graphlift.api.node_listing import listed_nodes
from graphlift.api.targets import is_quick_to_write, obstacles
from graphlift.errors import GraphliftError, InputError, LimitError, OpError, UnsupportedError, without_file
from graphlift.formats.source import Source
from graphlift.ir import Graph, Type, dtypes


def summarize(
    source: Source,
    inputs: Sequence[str] | None,
    outputs: Sequence[str] | None,
    shapes: Shapes,
    with_tensors: bool,
    with_targets: bool | None = None,
) -> dict[str, Any]:
    """What can be read is reported even where the model cannot be imported; `problem` then says why.

    Where `with_targets` is None, the formats are tried if that is quick.
    """
    with source.in_use():
        description = source.describe()
        summary = {"format": source.format, **asdict(description), "inputs": {}, "outputs": {}, "problem": None}
        summary["ops"] = dict(sorted(description.ops.items(), key=lambda item: (-item[1], item[0])))
        try:
            cut = Cut.of(source, inputs, outputs, shapes)
        except GraphliftError as error:
            if inputs or outputs or shapes or not description.signatures:
                raise
            return summary | {"problem": error.cause}  # the user must choose a signature, and the summary lists them
        summary["inputs"], summary["outputs"] = _typed(cut.inputs), _typed(cut.outputs)
        try:
            graph = cut.graph
        except (UnsupportedError, LimitError, InputError) as error:
            return summary | {"problem": without_file(error)}
        summary["outputs"] = _typed({name: value.type for name, value in graph.outputs.items()})
        summary["costs"] = {op: asdict(cost) for op, cost in costs_by_op(_for_one_sample(cut)).items()}
        summary["state"] = _typed({name: Type(first.dtype, first.shape) for name, first in cut.state.items()})
        if with_targets or (with_targets is None and is_quick_to_write(cut, description.weight_bytes)):
            summary["targets"] = obstacles(cut)
        if with_tensors:
            summary["tensors"] = {name: node | _described(type) for name, (type, node) in listed_nodes(cut).items()}
        return summary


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
