"""Nodes with parameters and results: a library function, a branch, a loop's body, or the whole graph as it is cut."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from graphlift.formats.tensorflow.graph import (
    ENTERS,
    EXITS,
    FORWARDERS,
    MERGES,
    SWITCHES,
    Node,
    Nodes,
    forwarded_from,
    running_order,
)
from graphlift.formats.tensorflow.op_defs import RESOURCE, op_def
from graphlift.formats.tensorflow.refusals import reason_to_refuse

# TensorFlow calls these stateful, but nothing that graphlift runs can tell whether they ran.
_HARMLESS = (
    "Anonymous", "DisableCopyOnRead", "HashTable", "LookupTableFind", "LookupTableSize", "Mutable", "PrintV2",
    "Random", "ReadVariableOp", "ResourceGather", "StackV2", "TemporaryVariable", "TensorArray", "TruncatedNormal",
    "Var",
)  # fmt: skip
_ARRAY_WRITERS = tuple(f"TensorArray{verb}" for verb in ("Write", "Scatter", "Split", "Unpack"))
_FRAME_OPS = SWITCHES | MERGES | ENTERS | EXITS


class Plan(NamedTuple):
    nodes: list[Node]  # in running order, with control flow structured
    results: Sequence[str]
    assigned: set[str]  # the tensors that some node treats as a variable


@dataclass(eq=False)
class Function:
    nodes: Nodes
    parameters: Collection[str]  # tensors, in order; a dict, where they are many
    results: Sequence[str]
    effects: Sequence[str] = ()  # nodes that run although no result needs them
    failure: str = ""  # why it cannot give its results, for a branch in which a tensor has no value

    @cached_property
    def plan(self) -> Plan:
        ordered, results = running_order(self.nodes, self.results, self.effects, self.parameters), self.results
        known: dict[str, str] = {}
        writers = [node for node in ordered if node.inputs and writes(node.op)]
        assigned = {forwarded_from(self.nodes, node.inputs[0], known, self.parameters) for node in writers}
        if any(node.op in _FRAME_OPS for node in ordered):
            from graphlift.formats.tensorflow.frames import structured

            ordered, results = structured(ordered, self.parameters, results)
        return Plan(_without_idle(ordered, results, self.parameters), results, assigned)

    @cached_property
    def has_effect(self) -> bool:
        return bool(self.failure) or any(map(_has_effect, self.plan.nodes))

    def walk(self) -> Iterator[Node]:
        """The nodes that it runs, those of the functions within included, each function once."""
        functions, seen = [self], {self}
        for function in functions:
            for node in function.plan.nodes:
                yield node
                functions += (fresh := [inner for inner in functions_of(node) if inner not in seen])
                seen.update(fresh)


@cache
def function_attributes(op: str) -> tuple[str, ...]:
    definition = op_def(op)
    return tuple(name for name, attr in definition.attrs.items() if "func" in attr.type) if definition else ()


def functions_of(node: Node) -> list[Function]:
    values = [node.attrs[name] for name in function_attributes(node.op) if name in node.attrs]
    return [function for value in values for function in (value if isinstance(value, tuple) else [value])]


@cache
def writes(op: str) -> bool:
    """Whether the op changes the resource that is its first input."""
    definition = op_def(op)
    if op.startswith(_ARRAY_WRITERS):
        return True
    if not definition or not definition.inputs or op in FORWARDERS or op.startswith(_HARMLESS):
        return False
    if definition.inputs[0].is_ref:
        return op not in _FRAME_OPS and op not in ("IsVariableInitialized", "RefNextIteration")
    return definition.inputs[0].type == RESOURCE and not definition.outputs


def _has_effect(node: Node) -> bool:
    if (definition := op_def(node.op)) is None or writes(node.op) or reason_to_refuse(node.op):
        return True
    if functions := functions_of(node):
        return any(function.has_effect for function in functions)
    return definition.is_stateful and not node.op.startswith(_HARMLESS)


def _without_idle(ordered: list[Node], results: Sequence[str], cut: Collection[str]) -> list[Node]:
    """Leave out what only control edges lead to, unless it has an effect."""
    used: set[str] = set()
    kept = []

    def use(tensors: Sequence[str]) -> None:
        for tensor in tensors:
            if tensor not in cut:
                used.update((tensor, tensor.rpartition(":")[0]))

    use(results)
    for node in reversed(ordered):
        if node.name in used or _has_effect(node):
            kept.append(node)
            use(node.inputs)
    return kept[::-1]
