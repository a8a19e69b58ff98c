"""Which of a function's nodes have to run, and in what order."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from graphlift.formats.tensorflow.op_defs import RESOURCE, op_def
from graphlift.formats.tensorflow.read.function import Function, functions_of
from graphlift.formats.tensorflow.read.nodes import (
    ENTERS,
    EXITS,
    FORWARDERS,
    MERGES,
    SWITCHES,
    GraphNode,
    forwarded_from,
    running_order,
)
from graphlift.formats.tensorflow.read.refusals import reason_to_refuse

# TensorFlow calls these stateful, but skipping them changes nothing that graphlift computes.
_HARMLESS = (
    "Anonymous", "DisableCopyOnRead", "HashTable", "LookupTableFind", "LookupTableSize", "Mutable", "PrintV2",
    "Random", "ReadVariableOp", "ResourceGather", "StackV2", "TemporaryVariable", "TensorArray", "TruncatedNormal",
    "Var",
)  # fmt: skip
_ARRAY_WRITERS = tuple(f"TensorArray{verb}" for verb in ("Write", "Scatter", "Split", "Unpack"))
_FRAME_OPS = SWITCHES | MERGES | ENTERS | EXITS


class Schedule(NamedTuple):
    nodes: list[GraphNode]  # in running order, with control flow structured
    results: Sequence[str]
    assigned: set[str]  # the tensors that some node treats as a variable


_schedules = WeakKeyDictionary[Function, Schedule]()
_effects = WeakKeyDictionary[Function, bool]()


def schedule_of(function: Function) -> Schedule:
    if function not in _schedules:
        nodes, results, cut = function.nodes, function.results, function.parameters
        ordered, known = running_order(nodes, results, function.effects, cut), dict[str, str]()
        writers = [node for node in ordered if node.inputs and writes(node.op)]
        assigned = {forwarded_from(nodes, node.inputs[0], known, cut) for node in writers}
        if any(node.op in _FRAME_OPS for node in ordered):
            from graphlift.formats.tensorflow.read.frames import structured

            ordered, results = structured(ordered, cut, results)
        _schedules[function] = Schedule(_without_idle(ordered, results, cut), results, assigned)
    return _schedules[function]


def walk(function: Function) -> Iterator[GraphNode]:
    """The nodes that it runs, those of the functions within included, each function once."""
    functions, seen = [function], {function}
    for function in functions:
        for node in schedule_of(function).nodes:
            yield node
            functions += (fresh := [inner for inner in functions_of(node) if inner not in seen])
            seen.update(fresh)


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


def _has_effect(node: GraphNode) -> bool:
    if (definition := op_def(node.op)) is None or writes(node.op) or reason_to_refuse(node.op):
        return True
    if functions := functions_of(node):
        return any(map(_function_has_effect, functions))
    return definition.is_stateful and not node.op.startswith(_HARMLESS)


def _function_has_effect(function: Function) -> bool:
    if function not in _effects:
        _effects[function] = bool(function.failure) or any(map(_has_effect, schedule_of(function).nodes))
    return _effects[function]


def _without_idle(ordered: list[GraphNode], results: Sequence[str], cut: Collection[str]) -> list[GraphNode]:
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
