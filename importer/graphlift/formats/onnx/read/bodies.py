"""The structure of a graph or function: who defines each name, and in what order the nodes can be built."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property

from graphlift.errors import ModelError
from graphlift.formats.onnx.schema import Proto
from graphlift.ir import Origin


def standard(domain: str) -> str:
    """The one spelling of a domain."""
    return "" if domain == "ai.onnx" else domain


class Call:
    """A node of the file."""

    __slots__ = ("domain", "inputs", "op", "outputs", "position", "proto", "reads", "subgraphs")

    def __init__(self, proto: Proto, position: int) -> None:
        self.proto, self.position = proto, position
        self.domain: str = standard(proto.domain)
        self.op: str = proto.op_type
        self.inputs: list[str] = proto.input[:]
        self.outputs: list[str] = proto.output[:]
        self.subgraphs = {
            attribute.name: [Body.of_graph(graph) for graph in attribute.graphs or [attribute.g]]
            for attribute in proto.attribute
            if attribute.HasField("g") or attribute.graphs
        }
        self.reads = [name for name in self.inputs if name]
        self.reads += [name for bodies in self.subgraphs.values() for body in bodies for name in body.captures]

    @property
    def origin(self) -> Origin:
        name = self.proto.name or next(filter(None, self.outputs), f"#{self.position}")
        return Origin(name, f"{self.domain}.{self.op}" if self.domain else self.op)

    def damaged(self, cause: str) -> ModelError:
        error = ModelError(cause)
        error.node = str(self.origin)
        return error


class Body:
    """The nodes of a graph or of a function. `proto` may be either."""

    def __init__(self, proto: Proto, inputs: list[str], outputs: list[str], tensors: list[tuple[str, Proto]]) -> None:
        self.proto, self.inputs, self.outputs = proto, inputs, outputs
        self.initializers = dict(tensors)
        self.calls = [Call(node, position) for position, node in enumerate(proto.node)]
        self.producers: dict[str, Call] = {}
        _check_distinct("inputs", inputs)
        _check_distinct("initializers", [name for name, _ in tensors])
        self.names = {*inputs, *self.initializers}
        for call in self.calls:
            for name in filter(None, call.outputs):
                if name in self.names:
                    raise call.damaged(f"duplicate name: the tensor {name!r} is defined twice")
                self.names.add(name)
                self.producers[name] = call

    @classmethod
    def of_graph(cls, graph: Proto) -> Body:
        tensors = [(tensor.name, tensor) for tensor in graph.initializer]
        tensors += [(tensor.values.name, tensor) for tensor in graph.sparse_initializer]
        return cls(graph, [info.name for info in graph.input], [info.name for info in graph.output], tensors)

    @classmethod
    def of_function(cls, function: Proto) -> Body:
        return cls(function, function.input[:], function.output[:], [])

    @cached_property
    def order(self) -> list[Call]:
        """The nodes that the body's own outputs need."""
        return self.needed(self.outputs)

    @cached_property
    def captures(self) -> list[str]:
        """The names that it reads from outer graphs."""
        read = [*(name for call in self.order for name in call.reads), *self.outputs]
        return [name for name in dict.fromkeys(read) if name not in self.names]

    def needed(self, outputs: Iterable[str], given: Container[str] = ()) -> list[Call]:
        """The nodes between `given` and `outputs`, sorted topologically and otherwise in the file's order."""
        found = self._sorted(self._sources(outputs, given), given)
        return self._sorted(sorted(found, key=lambda call: call.position), given)

    def _sources(self, names: Iterable[str], given: Container[str]) -> Iterator[Call]:
        return (self.producers[name] for name in names if name in self.producers and name not in given)

    def _sorted(self, roots: Iterable[Call], given: Container[str]) -> list[Call]:
        done: dict[Call, None] = {}
        path: dict[Call, None] = {}
        pending = [iter(roots)]
        while pending:
            call = next(pending[-1], None)
            if call is None:
                pending.pop()
                if path:
                    done[path.popitem()[0]] = None
            elif call in path:
                raise call.damaged("the graph has a cycle: this node depends on its own output")
            elif call not in done:
                path[call] = None
                pending.append(self._sources(call.reads, given))
        return list(done)

    def walk(self) -> Iterator[Body]:
        """This body and all within it."""
        yield self
        for call in self.calls:
            for bodies in call.subgraphs.values():
                for body in bodies:
                    yield from body.walk()


def _check_distinct(what: str, names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ModelError(f"duplicate name: two {what} are called {name!r}")
        seen.add(name)
