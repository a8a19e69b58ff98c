"""Each named tensor with the node that makes it, as the source spells that node."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphlift.api.cut import Cut
from graphlift.ir import Graph, Type, Value
from graphlift.mapping.table import Applied, applied_rows

_SHOWN = 8  # elements of an attribute, or of a constant without a name


def listed_nodes(cut: Cut) -> dict[str, tuple[Type, dict[str, Any]]]:
    """For each tensor, its type, and the op, inputs and attributes of its node."""
    log: list[Applied] = []
    token = applied_rows.set(log)
    try:
        graph = replace(cut).graph  # a copy of the cut has no cached import, so the rows are applied again
    finally:
        applied_rows.reset(token)
    makers: dict[Value, list[Applied]] = {}
    for applied in log:
        for value in _values_in(applied.results):
            makers.setdefault(value, []).append(applied)
    first_names = {value: name for name, value in reversed(graph.names.items())}
    listed = {}
    for name, value in graph.names.items():
        # A node that only passes a tensor on gives it one more name. The names are in the order of the nodes.
        left = makers.get(value, [])
        is_fed = value.node is None and first_names[value] == name
        if left and (value.is_constant or not is_fed):
            maker = left.pop(0) if len(left) > 1 else left[0]
            op, inputs, attrs = maker.node.op, list(_values_in(maker.inputs)), maker.attrs
        elif value.node:
            op = value.node.origin.op if value.node.origin else value.node.op.name
            inputs, attrs = list(value.node.operands), value.node.attrs
        else:
            op, inputs, attrs = "input", [], {}
        if value.is_constant and not inputs:
            op, attrs = "constant", {"value": value.static} if (value.type.size or 0) <= _SHOWN else {}
        spelled = [first_names.get(x) or _plain(x) for x in inputs]
        listed[name] = value.type, {"op": op, "inputs": spelled, "attributes": _plain(attrs)}
    return listed


def _values_in(given: Any) -> Iterator[Value]:
    if isinstance(given, Value):
        yield given
    elif isinstance(given, list | tuple):
        for item in given:
            yield from _values_in(item)


def _plain(attr: Any) -> Any:
    """An attribute as data for JSON. Long values are summarised."""
    match attr:
        case Value():
            return _plain(attr.static) if attr.is_constant else str(attr.type)
        case np.ndarray() | np.generic():
            return _plain(attr.tolist()) if attr.size <= _SHOWN else str(Type(attr.dtype, attr.shape))
        case float() | complex():
            return float(f"{attr:.7g}") if isinstance(attr, float) and math.isfinite(attr) else str(attr)
        case None | bool() | int():
            return attr
        case str() | bytes():
            text = attr if isinstance(attr, str) else attr[:200].decode(errors="backslashreplace")
            return text if len(text) < 200 else f"{text[:200]}…"
        case Mapping():
            return {str(name): _plain(item) for name, item in attr.items()}
        case Sequence():
            return [*map(_plain, attr[:_SHOWN]), *[f"… {len(attr):,} in all"] * (len(attr) > _SHOWN)]
        case np.dtype() | Type():
            return str(attr)
    return "a subgraph" if callable(attr) or isinstance(attr, Graph) else type(attr).__name__
