"""Changing the layouts and names of a graph's inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from graphlift import ir, ops, passes
from graphlift.api.building import build
from graphlift.api.cut import Cut
from graphlift.api.graph import Graph, cut_of
from graphlift.errors import InputError
from graphlift.formats.memory import GraphSource
from graphlift.ir import Type, Value
from graphlift.ir.tracing import as_values, building


def with_layouts(graph: Graph, layouts: Mapping[str, tuple[int, ...]]) -> Graph:
    """`graph` with the named inputs and outputs transposed by these permutations."""

    def transposed(*arguments: Value) -> dict[str, Value]:
        given = dict(zip(graph.inputs, arguments))
        for name in filter(layouts.__contains__, graph.inputs):
            given[name] = ops.transpose(given[name], perm=sorted(range(4), key=layouts[name].__getitem__))
        results = zip(graph.outputs, as_values(graph(*given.values())))
        return {name: ops.transpose(x, perm=layouts[name]) if name in layouts else x for name, x in results}

    def arranged(name: str, type: Type) -> Value:
        dims = type.shape or (None,) * 4
        return Value(type.with_shape(dims[axis] for axis in layouts[name]) if name in layouts else type)

    for name in layouts:
        if len((value := (graph.inputs | graph.outputs)[name]).shape or (None,) * 4) != 4:
            raise InputError(f"{name!r} is {value.type}, and only a tensor of rank 4 has a layout to change")
    built = build(transposed, {name: arranged(name, value.type) for name, value in graph.inputs.items()})
    return edited(cut_of(graph), cut_of(built).graph)


@building()
def with_open_batch(graph: Graph) -> Graph:
    with (cut := cut_of(graph)).source.in_use():
        return edited(cut, passes.open_batch(cut.graph))


def with_names(graph: Graph, names: Mapping[str, str]) -> Graph:
    """`graph` with some inputs and outputs renamed, from the keys of `names` to its values."""
    taken: dict[str, str] = {}
    for old in dict.fromkeys([*graph.inputs, *graph.outputs]):
        if not (new := names.get(old, old)):
            raise InputError(f"the new name for {old!r} is empty")
        if taken.setdefault(new, old) != old:
            raise InputError(f"{taken[new]!r} and {old!r} would both be called {new!r}")
    with (cut := cut_of(graph)).source.in_use():
        whole = cut.graph
        inputs, outputs = ({names.get(n, n): x for n, x in side.items()} for side in (whole.inputs, whole.outputs))
        renamed = edited(cut, ir.Graph(inputs, outputs, whole.effects, whole.names))
    return Graph(replace(cut_of(renamed), outputs={names.get(n, n): type for n, type in cut.outputs.items()}))


def edited(cut: Cut, graph: ir.Graph) -> Graph:
    source = GraphSource(graph, cut.source.decodes_strings)
    source.mapped_files, source.edited_from = cut.source.mapped_files, cut.source.edited_from or cut.source
    return Graph(Cut.of(source))
