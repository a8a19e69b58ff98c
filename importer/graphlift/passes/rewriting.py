"""Re-emitting a graph, node by node: the mechanism under every pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from graphlift.errors import NotStaticError
from graphlift.ir import Graph, Node, Scope, Type, Value, coming_from, trace
from graphlift.ir.tracing import as_values, current_scope
from graphlift.ops.array.shapes import shape
from graphlift.ops.core.evaluation import expand

# Given an old node and its new inputs, returns the new outputs, or None to have the node re-emitted as it is.
Visit: TypeAlias = Callable[[Node, list[Any]], Value | Sequence[Value] | None]


def emit(
    node: Node, inputs: Sequence[Value | None], visit: Visit | None = None, swaps: Mapping[Value, Value] | None = None
) -> list[Value]:
    """Build `node` again on other inputs. Its subgraphs go through `visit`, with constants replaced by `swaps`."""
    if node.op.rebuild:
        return list(node.op.rebuild(partial(replay, visit=visit, swaps=swaps), *inputs, **node.attrs))
    if (scope := current_scope.get()) and all(map(_is_alike, node.inputs, inputs)):
        return scope.copy(node, inputs)
    return as_values(node.op(*inputs, **node.attrs))


def _is_alike(old: Value | None, new: Value | None) -> bool:
    """Whether a type rule would find nothing new."""
    if old is new or old is None or new is None:
        return old is new
    return old.static is new.static and old.partial is new.partial and (old.type is new.type or old.type == new.type)


def translate(nodes: Iterable[Node], new: dict[Value, Value], visit: Visit | None = None) -> dict[Value, Value]:
    """Re-emit `nodes`, adding to `new` what each old value became. Values already there stay, which cuts the graph."""
    swaps = {old: value for old, value in new.items() if old.is_constant}
    for node in nodes:
        inputs = [None if value is None else new.get(value, value) for value in node.inputs]
        with coming_from(node.origin):
            results = visit(node, inputs) if visit else None
            outputs = emit(node, inputs, visit, swaps) if results is None else as_values(results)
        for old, value in zip(node.outputs, outputs, strict=True):
            new.setdefault(old, value)
    return new


def replay(
    graph: Graph, arguments: Sequence[Value], visit: Visit | None = None, swaps: Mapping[Value, Value] | None = None
) -> list[Value]:
    """Emit a graph's nodes here, on `arguments`, and return its outputs."""
    new = translate(graph.nodes, {**(swaps or {}), **dict(zip(graph.inputs.values(), arguments, strict=True))}, visit)
    return [new.get(value, value) for value in graph.outputs.values()]


def rewrite(graph: Graph, visit: Visit | None = None, types: Mapping[str, Type] | None = None) -> Graph:
    """A new graph with the same names, from what `visit` makes of each node. `types` refines its inputs'."""
    with Scope() as scope:
        inputs = {name: scope.parameter((types or {}).get(name, value)) for name, value in graph.inputs.items()}
        new = translate(graph.nodes, dict(zip(graph.inputs.values(), inputs.values())), visit)
    outputs, names = (
        {name: new.get(old, old) for name, old in named.items()} for named in (graph.outputs, graph.names)
    )
    return Graph(inputs, outputs, scope.effects, names)


def inline(graph: Graph, chosen: Callable[[Node], bool]) -> Graph:
    """Replace the `chosen` composites by their bodies, and so on within those."""

    def visit(node: Node, inputs: list[Any]) -> list[Value] | None:
        if not (node.op.body and chosen(node)):
            return None
        try:
            (body,), outer = trace(lambda: expand(node, inputs))
        except NotStaticError:
            return None  # it is expanded as it runs, when all is known
        return replay(body, outer, visit)

    return rewrite(graph, visit) if any(node.op.body and chosen(node) for node in graph.walk()) else graph


def graphs_in(graph: Graph) -> Iterator[Graph]:
    """`graph` and all its subgraphs."""
    yield graph
    for node in graph.walk():
        yield from node.subgraphs


def sole_readers(graph: Graph) -> dict[Value, Node]:
    """For each result in `graph` or a subgraph whose elements are read once, and not as an output, who reads them."""
    sole = {}
    for part in graphs_in(graph):
        for value, nodes in part.readers().items():
            readers = [node for node in nodes if node is None or node.op is not shape]
            if value.node and len(readers) == 1 and readers[0]:
                sole[value] = readers[0]
    return sole
