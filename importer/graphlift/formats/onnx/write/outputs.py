"""The types that a file declares for its outputs.

ONNX wants a rank for each, and users want the names that the source gave to dimensions. Neither is always proven, and
ONNX Runtime optimises the nodes that read an output by what is declared. So only an output that no node reads has a
declaration beyond what was inferred.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping

from graphlift.ir import Graph, Node, Type, Value
from graphlift.ir.types import compatible
from graphlift.mapping.export import FOREIGN


def declare_outputs(
    graph: Graph, inferred: Mapping[str, Value], hints: Mapping[str, Type | None]
) -> tuple[Graph, dict[str, Type]]:
    """The lowered `graph`, with a copy of each output that is read and has no known rank; and the types to declare."""
    readers, outputs, types = graph.readers(), dict(graph.outputs), {}
    for name, value in graph.outputs.items():
        type, is_read = inferred[name].type, any(readers[value])
        if type.nest or (is_read and type.shape is not None):
            types[name] = type
            continue
        types[name] = _with_guesses(name, type, hints.get(name))
        if is_read:
            attrs = {"op": "Identity", "attrs": {}, "types": (type,), "since": 0, "random": False}
            (outputs[name],) = Node(FOREIGN, [value], attrs, [type], value.node.origin if value.node else None).outputs
    return Graph(graph.inputs, outputs, graph.effects, graph.names), types


def _with_guesses(name: str, type: Type, hint: Type | None) -> Type:
    """The source's names for dimensions fill the gaps, but not its numbers, which may be stale."""
    if hint is not None and hint.shape is not None and compatible(type.shape, blank := (None,) * len(hint.shape)):
        pairs = zip(type.shape or blank, hint.shape)
        return type.with_shape(label if dim is None and isinstance(label, str) else dim for dim, label in pairs)
    if type.shape is not None:
        return type
    warnings.warn(f"the rank of the output {name!r} depends on the data; ONNX needs one, so it says 1", stacklevel=2)
    return type.with_shape([None])
