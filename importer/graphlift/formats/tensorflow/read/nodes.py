"""TensorFlow's nodes as plain data, and the order in which some of them run."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeAlias

from graphlift.errors import ModelError
from graphlift.ir import Origin

SWITCHES = frozenset({"Switch", "RefSwitch", "_SwitchN"})
MERGES = frozenset({"Merge", "RefMerge"})
ENTERS = frozenset({"Enter", "RefEnter"})
EXITS = frozenset({"Exit", "RefExit"})
NEXT_ITERATIONS = frozenset({"NextIteration", "RefNextIteration"})
IDENTITIES = frozenset({"Identity", "RefIdentity"})
# Every output of these is their first input.
FORWARDERS = IDENTITIES | SWITCHES | ENTERS

PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2"})
VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})


@dataclass(slots=True, eq=False)
class GraphNode:
    """A node of the file, or one derived from them, whose `attrs` are a plain dict.

    Tensors are spelled `name:index`. A derived node may be named like a tensor, and then stands for that tensor alone.
    """

    name: str
    op: str
    inputs: list[str]
    after: list[str] = field(default_factory=list)  # control inputs, by node name
    attrs: Mapping[str, Any] = field(default_factory=dict)
    position: int = 0  # in the file; it decides the order where the edges do not

    @property
    def is_derived(self) -> bool:
        return isinstance(self.attrs, dict)

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self.op)

    def output(self, index: int) -> str:
        return self.name if ":" in self.name else f"{self.name}:{index}"

    def damaged(self, cause: str) -> ModelError:
        error = ModelError(cause)
        error.node = str(self.origin)
        return error


Nodes: TypeAlias = Mapping[str, GraphNode]


def tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def producer(nodes: Nodes, tensor: str) -> GraphNode | None:
    return nodes.get(tensor) or nodes.get(tensor.rpartition(":")[0])


def forwarded_from(nodes: Nodes, tensor: str, known: dict[str, str], cut: Container[str] = ()) -> str:
    """The tensor that `tensor` merely passes on. `known` remembers the answers, so that long chains are walked once."""
    chain = {}
    while tensor not in known and tensor not in cut and tensor not in chain:
        node = producer(nodes, tensor)
        if not node or node.op not in FORWARDERS or not node.inputs:
            break
        chain[tensor], tensor = True, node.inputs[0]
    known.update(dict.fromkeys(chain, source := known.get(tensor, tensor)))
    return source


def running_order(
    nodes: Nodes, tensors: Iterable[str], roots: Iterable[str], cut: Container[str] = ()
) -> list[GraphNode]:
    """The nodes that `tensors` and the nodes called `roots` need, each after its inputs, not looking behind `cut`."""
    pending = _sources(nodes, GraphNode("", "", list(tensors), list(roots)), cut)
    sources: dict[GraphNode, list[GraphNode]] = {}
    while pending:
        if (node := pending.pop()) not in sources:
            sources[node] = _sources(nodes, node, cut)
            pending += sources[node]

    ordered: dict[GraphNode, None] = {}
    waiting: set[GraphNode] = set()
    pending = sorted(sources, key=attrgetter("position"), reverse=True)
    while pending:
        node = pending[-1]
        if node in waiting or node in ordered:
            ordered[pending.pop()] = None
            continue
        waiting.add(node)
        for source in sources[node]:
            if source not in ordered and not (source.op in NEXT_ITERATIONS and node.op in MERGES):
                if source in waiting:
                    raise node.damaged(f"the graph has a cycle through this node and {source.name!r}")
                pending.append(source)
    return list(ordered)


def _sources(nodes: Nodes, node: GraphNode, cut: Container[str]) -> list[GraphNode]:
    named = [(name, producer(nodes, name)) for name in node.inputs if name not in cut]
    named += [(name, nodes.get(name)) for name in node.after if f"{name}:0" not in cut]
    for name, source in named:
        if source is None:
            cause = f"no node gives {name!r}"
            raise node.damaged(f"{cause}, which it takes as an input") if node.name else ModelError(cause)
    return [source for _, source in named if source]
