"""TensorFlow 1's dataflow control flow, turned into If, Case and While nodes.

Every tensor has a path: the branches and loop frames in which it has a value. Switch and Enter lengthen a path; Merge
and Exit shorten it. Each connected set of nodes inside a path becomes one node, whose functions are structured in turn.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from graphlift._limits import limits
from graphlift.errors import InputError, UnsupportedError
from graphlift.formats.tensorflow.read.function import Function
from graphlift.formats.tensorflow.read.nodes import (
    ENTERS,
    EXITS,
    MERGES,
    NEXT_ITERATIONS,
    SWITCHES,
    GraphNode,
    forwarded_from,
    producer,
    running_order,
)


class _Construct(NamedTuple):
    op: str  # If, Case or While
    key: str  # the predicate's tensor, or the frame's name
    branches: int = 1


_Path: TypeAlias = tuple[tuple[_Construct, int], ...]
_TRIGGER = "ControlTrigger"  # it runs whether or not the branches that it waits for are taken


def structured(
    ordered: list[GraphNode], cut: Collection[str], results: Sequence[str]
) -> tuple[list[GraphNode], list[str]]:
    """The nodes with each outermost conditional and loop as one node, and the tensors that now hold `results`."""
    paths = _Paths(ordered, cut)
    results = [paths.lead_out(tensor) for tensor in results]
    nodes = dict(paths.nodes)
    used = {*results, *(tensor for node in nodes.values() for tensor in node.inputs)}
    for members in paths.regions():
        for member in members:
            del nodes[member.name]
        region = _Region(paths, members)
        replacement = region.loop() if region.construct.op == "While" else region.conditional(used)
        nodes.update((node.name, node) for node in replacement)
    for node in [node for node in nodes.values() if node.op == _TRIGGER]:
        nodes[node.name] = replace(node, after=[name for name in node.after if name in nodes])
    return running_order(nodes, (), nodes, cut), results


def _outside_branches(path: _Path) -> _Path:
    return path if not path or path[-1][0].op == "While" else _outside_branches(path[:-1])


def _unstructured(node: GraphNode, cause: str) -> UnsupportedError:
    error = UnsupportedError(f"the control flow has no structured form: {cause}")
    error.node = str(node.origin)
    return error


class _Paths:
    def __init__(self, ordered: list[GraphNode], cut: Collection[str]) -> None:
        self.nodes, self._cut = {node.name: node for node in ordered}, cut
        self.of_node: dict[str, _Path] = {}
        self._forwarded: dict[str, str] = {}
        for node in ordered:
            self.of_node[node.name] = self._place(node)
            limits.check("nesting", len(self.of_node[node.name]))

    def source(self, tensor: str) -> GraphNode | None:
        return None if tensor in self._cut else producer(self.nodes, tensor)

    def root(self, tensor: str) -> str:
        return forwarded_from(self.nodes, tensor, self._forwarded, self._cut)

    def comes_from(self, tensor: str, ops: Collection[str]) -> bool:
        return bool((node := self.source(tensor)) and node.op in ops)

    def is_loop_switch(self, node: GraphNode) -> bool:
        return node.op in SWITCHES and self.comes_from(node.inputs[1], ("LoopCond",))

    def of_tensor(self, tensor: str) -> _Path:
        if (node := self.source(tensor)) is None:
            return ()
        if node.op not in SWITCHES or self.is_loop_switch(node):
            return self.of_node[node.name]
        predicate = self.root(node.inputs[1])
        kind = ("Case", predicate, node.attrs["num_outs"]) if node.op == "_SwitchN" else ("If", predicate, 2)
        if not (index := tensor.rpartition(":")[2]).isdecimal() or int(index) >= kind[2]:
            raise node.damaged(f"it has no output {tensor!r}")
        return (*self.of_node[node.name], (_Construct(*kind), int(index)))

    def incoming(self, node: GraphNode) -> list[_Path]:
        """The paths of a node's inputs, apart from the edge that closes a loop."""
        paths = [self.of_tensor(tensor) for tensor in node.inputs if not self.comes_from(tensor, NEXT_ITERATIONS)]
        paths += [self.of_node[name] for name in node.after if name in self.of_node]
        return list(map(_outside_branches, paths)) if node.op == _TRIGGER else paths

    def _place(self, node: GraphNode) -> _Path:
        if node.op in SWITCHES and len(node.inputs) != 2:
            raise node.damaged(f"it takes 2 inputs, not {len(node.inputs)}")
        paths = self.incoming(replace(node, after=[]) if node.op in MERGES else node)
        path = max(paths, key=len, default=())
        if node.op in MERGES and len(paths) > 1:
            shared = {(other[:-1], other[-1][0]) if other else None for other in paths}
            if len(shared) > 1 or len(set(paths)) < len(paths):
                raise _unstructured(node, "its inputs are not the branches of one Switch predicate")
            return path[:-1]
        if any(other != path[: len(other)] for other in paths):
            raise _unstructured(node, "its inputs come from different branches or loops")
        if node.op in ENTERS:
            return (*path, (_Construct("While", node.attrs["frame_name"]), 0))
        if node.op in EXITS:
            if not path or path[-1][0].op != "While":
                raise _unstructured(node, "it leaves a loop that was not entered")
            return path[:-1]
        return path

    def lead_out(self, tensor: str) -> str:
        """A result may lie inside a branch. It then leaves through a new Merge, whose other branches fail."""
        if not (path := self.of_tensor(tensor)):
            return tensor
        if any(construct.op == "While" for construct, _ in path):
            raise InputError(f"{tensor!r} is inside a loop, so it cannot be an output; ask for one of the loop's exits")
        merge = GraphNode(f"{tensor.replace(':', '#')}#taken", "Merge", [tensor])
        self.nodes[merge.name], self.of_node[merge.name] = merge, ()
        return merge.output(0)

    def _may_stay_outside(self, node: GraphNode, inside: Container[GraphNode]) -> bool:
        """Whether the node is a branch's pivot or constant. Optimisers share those among consecutive conditionals."""
        path = self.of_node[node.name]
        is_trivial = node.op in ("Identity", "Const") and len(path) == 1 and path[0][0].op != "While"
        return is_trivial and not any(source in inside for source in self._sources(node))

    def _sources(self, node: GraphNode) -> Iterable[GraphNode]:
        """The nodes before `node` that lie inside a path."""
        sources = (*map(self.source, node.inputs), *map(self.nodes.get, node.after))
        return [source for source in sources if source and self.of_node[source.name]]

    def regions(self) -> Iterable[list[GraphNode]]:
        """The connected sets of nodes that take something from inside a path, each in running order."""
        leaders: dict[GraphNode, GraphNode] = {}
        for node in self.nodes.values():
            if any(self.incoming(node)) and not self._may_stay_outside(node, leaders):
                leaders[node] = node

        def leader(node: GraphNode) -> GraphNode:
            while leaders[node] is not node:
                leaders[node] = leaders[leaders[node]]
                node = leaders[node]
            return node

        for node in leaders:
            for source in self._sources(node):
                if source in leaders:
                    leaders[leader(source)] = leader(node)
        regions: dict[GraphNode, list[GraphNode]] = {}
        for node in leaders:
            regions.setdefault(leader(node), []).append(node)
        return regions.values()


class _Region:
    """One conditional or loop. Its `ends` are the Merge or Exit nodes by which values leave it."""

    def __init__(self, paths: _Paths, members: list[GraphNode]) -> None:
        self._paths, self._members = paths, members
        constructs = {path[0][0] for node in members for path in paths.incoming(node) if path}
        if len(constructs) > 1:
            raise _unstructured(members[-1], "it joins branches or loops that are not nested")
        (self.construct,) = constructs
        limits.check("nodes", self.construct.branches)
        self._ends = [node for node in members if not paths.of_node[node.name]]
        self._inner = {node.name: node for node in members if paths.of_node[node.name]}

    def _is_inner(self, tensor: str) -> bool:
        return bool((source := self._paths.source(tensor)) and source.name in self._inner)

    def _captured(self, nodes: Iterable[GraphNode]) -> dict[str, None]:
        return dict.fromkeys(tensor for node in nodes for tensor in node.inputs if not self._is_inner(tensor))

    def _own(self, nodes: Iterable[GraphNode]) -> dict[str, GraphNode]:
        """Copies of the nodes without their control edges from outside. Those edges move to the region's own node."""
        return {node.name: replace(node, after=[name for name in node.after if name in self._inner]) for node in nodes}

    def _unify(self, nodes: dict[str, GraphNode], captured: Iterable[str]) -> None:
        """Use one name for a tensor that enters by several routes, so that Switches on it still match."""
        first: dict[str, str] = {}
        names = {tensor: first.setdefault(self._paths.root(tensor), tensor) for tensor in captured}
        for node in nodes.values():
            node.inputs = [names.get(tensor, tensor) for tensor in node.inputs]

    def _node(self, inputs: list[str], **functions: Function | tuple[Function, ...]) -> GraphNode:
        after = [name for node in self._members for name in node.after if name not in self._inner]
        last = (self._ends or self._members)[-1]
        return GraphNode(f"{last.name}#{self.construct.op}", self.construct.op, inputs, after, functions, last.position)

    def conditional(self, used: set[str]) -> list[GraphNode]:
        captured = self._captured(self._members)
        sides: list[list[GraphNode]] = [[] for _ in range(self.construct.branches)]
        for node in self._inner.values():
            sides[self._paths.of_node[node.name][0][1]].append(node)
        numbered = {merge: merge.output(1) in used for merge in self._ends}
        branches = tuple(self._branch(index, nodes, captured, numbered) for index, nodes in enumerate(sides))
        inputs = [self.construct.key, *captured]
        if self.construct.op == "If":
            node = self._node(inputs, else_branch=branches[0], then_branch=branches[1])
        else:
            node = self._node(inputs, branches=branches)
        outputs = map(node.output, range(2 * len(numbered)))
        return [node] + [
            GraphNode(merge.name, "IdentityN", [next(outputs) for _ in range(1 + is_numbered)], position=merge.position)
            for merge, is_numbered in numbered.items()
        ]

    def _branch(
        self, index: int, inner: list[GraphNode], captured: dict[str, None], merges: dict[GraphNode, bool]
    ) -> Function:
        nodes, results = self._own(inner), []
        self._unify(nodes, captured)
        effects = list(nodes)
        for merge, is_numbered in merges.items():
            sides = [path[0][1] if (path := self._paths.of_tensor(tensor)) else None for tensor in merge.inputs]
            if index not in sides:
                return Function({}, captured, [], failure=f"{merge.inputs[0]!r} is in a branch that was not taken")
            results.append(merge.inputs[sides.index(index)])
            if is_numbered:
                number = GraphNode(
                    merge.output(1), "Const", [], attrs={"value": np.array(sides.index(index), np.int32)}
                )
                nodes[number.name] = number
                results.append(number.name)
        return Function(nodes, captured, results, effects)

    def loop(self) -> list[GraphNode]:
        paths = self._paths
        own = [node for node in self._inner.values() if len(paths.of_node[node.name]) == 1]
        tests = [node for node in own if node.op == "LoopCond"]
        merges = [
            node for node in own if node.op in MERGES and any(paths.comes_from(x, NEXT_ITERATIONS) for x in node.inputs)
        ]
        if len(tests) != 1:
            raise _unstructured(self._members[0], f"its loop has {len(tests)} LoopCond nodes")
        starts, nexts = [], []
        for merge in merges:
            start, *following = sorted(merge.inputs, key=lambda tensor: paths.comes_from(tensor, NEXT_ITERATIONS))
            if len(following) != 1 or not paths.comes_from(start, ENTERS) or len(paths.of_tensor(following[0])) != 1:
                raise _unstructured(merge, "a loop variable needs one Enter and one NextIteration")
            starts.append(start)
            nexts += following

        variables = {merge.output(0): index for index, merge in enumerate(merges)}
        nodes = self._own(node for node in self._inner.values() if node.output(0) not in variables)
        for node in filter(paths.is_loop_switch, own):
            nodes[node.name] = replace(nodes[node.name], op="IdentityN", inputs=node.inputs[:1] * 2, attrs={})
        captured = self._captured(nodes.values())
        for source in map(paths.source, captured):
            if source and source.op in ENTERS and not source.attrs["is_constant"]:
                raise _unstructured(source, "it is not constant, but starts no loop variable")
        self._unify(nodes, captured)
        parameters = {**variables, **captured}
        test = Function(nodes, parameters, [tests[0].output(0)])
        body = Function(nodes, parameters, [*nexts, *captured])
        loop = self._node([*starts, *captured], cond=test, body=body)

        exits = []
        for end in self._ends:
            switch = paths.source(end.inputs[0]) if end.inputs else None
            is_plain = switch and paths.is_loop_switch(switch) and self._inner.keys().isdisjoint(end.after)
            if not (switch and is_plain and end.inputs == [switch.output(0)] and switch.inputs[0] in variables):
                raise _unstructured(end, "it does not take the last value of a loop variable")
            exits.append(
                GraphNode(end.name, "Identity", [loop.output(variables[switch.inputs[0]])], position=end.position)
            )
        return [loop, *exits]
