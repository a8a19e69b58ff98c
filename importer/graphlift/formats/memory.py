"""A graph that is already imported or built, as a source: it can be cut at its named tensors like any other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from graphlift.errors import InputError, nearest
from graphlift.formats.source import Contents, Description, Interface, Source
from graphlift.ir import Graph, Node, Value
from graphlift.ir.graph import ancestors
from graphlift.passes.rewriting import translate


class GraphSource(Source):
    format = "native"

    def __init__(self, graph: Graph, decodes_strings: bool = False) -> None:
        self.graph, self.decodes_strings = graph, decodes_strings
        self._values = {**graph.names, **graph.outputs, **graph.inputs}

    def canonical(self, name: str) -> str:
        for spelling in (name, name.removesuffix(":0"), f"{name}:0"):
            if spelling in self._values:
                return spelling
        raise InputError(f"there is no tensor called {name!r}{nearest(name, self._values)}")

    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        given = {name: self._values[self.canonical(name)] for name in inputs or ()}
        wanted = {name: self._values[self.canonical(name)] for name in outputs or self.graph.outputs}
        nodes = ancestors(wanted.values(), cut=given.values())
        needed = {*wanted.values(), *(value for node in nodes for value in node.operands)}
        is_whole = inputs is None and outputs is None
        others = {n: v for n, v in self.graph.inputs.items() if (is_whole or v in needed) and v not in given.values()}
        return Interface({n: v.type for n, v in (given | others).items()}, {n: v.type for n, v in wanted.items()})

    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        new = {self._values[name]: value for name, value in inputs.items()}
        translate(ancestors([self._values[name] for name in outputs], self._effects_within(new), cut=new), new)
        return {name: new.get(old, old) for name, old in self._values.items() if old in new or old.is_constant}

    def _effects_within(self, fed: Mapping[Value, Value]) -> list[Node]:
        """The assertions that can still be computed from the inputs that are left."""
        missing = {value for value in self.graph.inputs.values() if value not in fed}
        for node in self.graph.nodes:
            if not missing.isdisjoint(node.operands):
                missing.update(value for value in node.outputs if value not in fed)
        return [node for node in self.graph.effects if missing.isdisjoint(node.operands)]

    def contents(self) -> Contents:
        from graphlift.formats.native.writer import to_bytes

        return Contents({"model.safetensors": to_bytes(self.graph, self.decodes_strings)})

    def describe(self) -> Description:
        nodes = list(self.graph.walk())
        weights = {value for node in nodes for value in node.operands if value.is_constant}
        sizes = [(value.type.size or 0, value.type.nbytes or 0) for value in weights]
        ops = Counter(node.op.name for node in nodes)
        return Description({}, dict(ops), {}, sum(size for size, _ in sizes), sum(nbytes for _, nbytes in sizes))
