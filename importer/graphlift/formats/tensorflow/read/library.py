"""A GraphDef's nodes and functions, parsed into plain nodes, with every call inlined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from graphlift._limits import limits
from graphlift.errors import ModelError
from graphlift.formats.tensorflow.attributes import Attributes, arity
from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.read.function import Function, function_attributes
from graphlift.formats.tensorflow.read.nodes import GraphNode, Nodes, tensor_name
from graphlift.formats.tensorflow.tensors import Content

CALLS = ("PartitionedCall", "StatefulPartitionedCall", "LegacyCall")
# Functions refer to outputs by name, so for an op without a definition only a single output can be identified.
ONLY_OUTPUT = -1


class _Extent(NamedTuple):
    nodes: int
    depth: int


class Library:
    def __init__(self, graph_def: Any, content: Content) -> None:
        self.content = content
        self.definitions: dict[str, Any] = {}
        for function in graph_def.library.function:
            first = self.definitions.setdefault(function.signature.name, function)
            if first is not function and first != function:
                raise ModelError(f"two functions are called {function.signature.name!r}")
        self._as_written: dict[str, Function] = {}
        self._inlined: dict[str, Function] = {}
        self._extents: dict[str, _Extent] = {}
        self.top = self._parse(graph_def.node)
        for node in self.top.values():
            node.inputs = [tensor_name(name) for name in node.inputs]
        self._measure(self.top.values(), ())
        self.nodes = self._flatten(self.top)

    def function(self, name: str) -> Function:
        if name not in self._inlined:
            written = self._function_as_written(name)
            self._inlined[name] = Function(
                self._flatten(written.nodes), written.parameters, written.results, written.effects
            )
        return self._inlined[name]

    def _parse(self, node_defs: Iterable[Any]) -> dict[str, GraphNode]:
        nodes, function = dict[str, GraphNode](), self.function  # bound once, since every node keeps it
        for node_def in node_defs:
            name, op, edges = node_def.name, node_def.op, list(node_def.input)
            inputs, after = [x for x in edges if x[:1] != "^"], [x[1:] for x in edges if x[:1] == "^"]
            node = GraphNode(name, op, inputs, after, Attributes(node_def, self.content, function))
            if name in nodes:
                raise node.damaged("two nodes have this name")
            if not name or not op or ":" in name:
                raise node.damaged("a node needs an op, and a name without a colon")
            nodes[name] = node
        return nodes

    def _function_as_written(self, name: str) -> Function:
        if name in self._as_written:
            return self._as_written[name]
        if name not in self.definitions:
            raise ModelError(f"the function {name!r} is called, but is not in the graph's library")
        definition = self.definitions[name]
        nodes, parameters = self._parse(definition.node_def), [arg.name for arg in definition.signature.input_arg]
        returned = [definition.ret.get(arg.name, f"the result {arg.name}") for arg in definition.signature.output_arg]
        if len({*parameters, *nodes}) < len(parameters) + len(nodes):
            raise ModelError(f"the function {name!r} uses one name twice")
        for node in nodes.values():
            node.inputs = [self._numbered(nodes, tensor) for tensor in node.inputs]
        self._as_written[name] = Function(
            nodes,
            dict.fromkeys(map(tensor_name, parameters)),
            [self._numbered(nodes, tensor) for tensor in returned],
            sorted(definition.control_ret.values()),
        )
        return self._as_written[name]

    def _numbered(self, nodes: dict[str, GraphNode], tensor: str) -> str:
        """`node:output:index`, as functions spell a tensor, in the usual spelling."""
        name, *rest = tensor.split(":")
        if len(rest) != 2 or name not in nodes or not rest[1].isdecimal():
            return tensor_name(tensor)
        node, start = nodes[name], 0
        if node.op in self.definitions:
            counts = [(arg.name, 1) for arg in self.definitions[node.op].signature.output_arg]
        elif definition := op_def(node.op):
            counts = [(arg.name, arity(arg, node.attrs)) for arg in definition.outputs]
        else:
            return f"{name}:{ONLY_OUTPUT}"
        for output, count in counts:
            if output == rest[0] and int(rest[1]) < count:
                return f"{name}:{start + int(rest[1])}"
            start += count
        raise node.damaged(f"it has no output {tensor!r}")

    def _callees(self, node: GraphNode) -> list[str]:
        if node.op in self.definitions:
            return [node.op]
        attrs = node.attrs
        assert isinstance(attrs, Attributes)
        return [name for attribute in function_attributes(node.op) for name in attrs.function_names(attribute)]

    def _measure(self, nodes: Iterable[GraphNode], callers: tuple[str, ...]) -> _Extent:
        """How many nodes there would be after inlining, and how deeply nested, found without inlining them."""
        limits.check("nesting", len(callers))
        count = depth = 0
        for node in nodes:
            count += 1
            for name in self._callees(node):
                if name in callers:
                    raise node.damaged(f"the function {name!r} calls itself, and recursion cannot be imported")
                if name not in self._extents:
                    self._extents[name] = self._measure(
                        self._function_as_written(name).nodes.values(), (*callers, name)
                    )
                count += len(node.inputs) + self._extents[name].nodes  # inlining adds a node for each input
                depth = max(depth, self._extents[name].depth + 1)
        limits.check("nodes", count)
        limits.check("nesting", depth)
        return _Extent(count, depth)

    def _flatten(self, nodes: Nodes) -> dict[str, GraphNode]:
        taken = set(nodes)

        def expand(some: Iterable[GraphNode]) -> Iterator[GraphNode]:
            for node in some:
                if not node.is_derived and (node.op in CALLS or node.op in self.definitions):
                    if len(callees := self._callees(node)) != 1:
                        raise node.damaged("it does not name one function to call")
                    yield from expand(_inline(node, self._function_as_written(callees[0]), taken))
                else:
                    yield node

        flat = {node.name: node for node in expand(nodes.values())}
        for position, node in enumerate(flat.values()):
            node.position = position
        return flat


def _inline(call: GraphNode, function: Function, taken: set[str]) -> Iterator[GraphNode]:
    """Copies of the function's nodes, named `call/node` as TensorFlow names them, and nodes for the call's outputs."""
    if len(call.inputs) != len(function.parameters):
        raise call.damaged(f"its function takes {len(function.parameters)} inputs, not {len(call.inputs)}")

    def claim(name: str) -> str:
        name = f"{call.name}/{name}"
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    parameters = [tensor.removesuffix(":0") for tensor in function.parameters]
    names = {name: claim(name) for name in (*function.nodes, *parameters)}

    def renamed(name: str) -> str:
        node, colon, index = name.partition(":")
        if node not in names:
            raise call.damaged(f"no node of its function gives {name!r}")
        return names[node] + colon + index

    for parameter, tensor in zip(parameters, call.inputs):
        yield GraphNode(names[parameter], "Identity", [tensor], call.after)
    # Nodes without inputs wait for this one, which keeps them in the branch or loop that the call is in.
    start = GraphNode(claim("start"), "NoOp", [], [*call.after, *map(renamed, parameters)])
    yield start
    for node in function.nodes.values():
        inputs, after = [*map(renamed, node.inputs)], [*map(renamed, node.after)]
        yield GraphNode(names[node.name], node.op, inputs, after if inputs or after else [start.name], node.attrs)
    yield GraphNode(call.name, "NoOp", [], [start.name, *map(renamed, function.effects)])
    for index, tensor in enumerate(function.results):
        yield GraphNode(call.output(index), "Identity", [renamed(tensor)], [call.name])
