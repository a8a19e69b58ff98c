"""Reverse-mode differentiation. The ops' rules emit ops, so a gradient is a graph like any other."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from graphlift import ops
from graphlift.errors import InputError, UnsupportedError
from graphlift.ir import Graph, Node, Scope, Value, coming_from, dtypes, trace
from graphlift.ops import tape
from graphlift.ops.control_flow import COND, WHILE
from graphlift.ops.creation import full_like
from graphlift.ops.optionals import sum_of, zero_of
from graphlift.ops.shapes import vector
from graphlift.passes import inline, replay
from graphlift.passes.rewriting import translate


def gradients(graph: Graph, wrt: Sequence[str]) -> Graph:
    """A graph with the same inputs, that gives the gradients of the sum of the outputs for the inputs `wrt`."""
    for name, value in [*graph.outputs.items(), *((name, graph.inputs[name]) for name in wrt)]:
        if dtypes.kind(value.dtype) != "f" or value.type.nest:
            raise InputError(f"{name!r} is {value.type}, and only floating-point tensors have gradients")
    for node in graph.walk():
        # Its floats travel on inside strings, where the backward pass would take them for constants.
        if node.op is ops.pack_ragged and _is_smooth(node.inputs[0]):
            with coming_from(node.origin):
                raise UnsupportedError("pack_ragged has no gradient")
    graph = inline(graph, lambda node: node.op.differentiate is None)
    with Scope() as scope:
        inputs = {name: scope.parameter(value.type) for name, value in graph.inputs.items()}
        positions = [list(inputs).index(name) for name in wrt]
        results = _pull_back(graph, list(inputs.values()), None, positions)
    return Graph(inputs, dict(zip(wrt, results)), scope.effects)


def pull_back(function: Callable[[Value], Value], x: Value, gradient: Value) -> Value:
    """The gradient of `x`, given that of `function(x)`: for the rows of a source's own gradient ops."""
    (graph,), outer = trace(function, types=[x.type])
    return _pull_back(inline(graph, lambda node: node.op.differentiate is None), [x, *outer], {0: gradient}, [0])[0]


def _is_smooth(value: Value | None) -> bool:
    return value is not None and dtypes.kind(value.dtype) in "fc"


def _pull_back(
    graph: Graph, arguments: Sequence[Value], seeds: Mapping[int, Value] | None, wrt: Sequence[int]
) -> list[Value]:
    """Emit `graph` and its backward pass, from outputs' gradients (by default ones) to inputs', all by position."""
    parameters, outputs = list(graph.inputs.values()), list(graph.outputs.values())
    new = translate(graph.nodes, dict(zip(parameters, arguments, strict=True)))
    active = {parameters[position] for position in wrt}
    for node in graph.nodes:
        if not active.isdisjoint(node.operands):
            active.update(value for value in node.outputs if _is_smooth(value) or value.type == tape.TAPE)

    found: dict[Value, Value] = {}

    def accumulate(value: Value, gradient: Value) -> None:
        found[value] = sum_of(found[value], gradient) if value in found else gradient

    for position, value in enumerate(outputs):
        if value in active and (seeds is None or position in seeds):
            accumulate(value, full_like(new[value], 1) if seeds is None else seeds[position])
    for node in reversed(graph.nodes):
        if any(value in found for value in node.outputs):
            wanted = [position for position, value in enumerate(node.inputs) if value in active]
            inputs = [None if value is None else new.get(value, value) for value in node.inputs]
            given = {i: found.pop(value) for i, value in enumerate(node.outputs) if value in found}
            with coming_from(node.origin):
                for position, gradient in zip(
                    wanted, _through(node, inputs, [new[v] for v in node.outputs], given, wanted)
                ):
                    if gradient is not None:
                        accumulate(node.inputs[position], gradient)  # type: ignore[arg-type]
    return [found[parameters[i]] if parameters[i] in found else zero_of(arguments[i]) for i in wrt]


def _through(
    node: Node, inputs: list[Any], outputs: list[Value], given: dict[int, Value], wanted: list[int]
) -> Sequence[Value | None]:
    """The gradients of the `wanted` inputs of one node, from those `given` for its outputs."""
    op = node.op
    if op in (COND, WHILE) and node.is_random:
        raise UnsupportedError("there is no gradient through a branch or loop that draws random numbers")
    if op is COND:
        return _through_cond(inputs, given, wanted, **node.attrs)
    if op is WHILE:
        return _through_loop(inputs, outputs, given, wanted, **node.attrs)
    if op is tape.pop:
        raise UnsupportedError("a loop's gradient cannot be differentiated again")
    if op.differentiate is None:
        raise UnsupportedError(f"{op.name} has no gradient")
    g = [given[i] if i in given else zero_of(value) if _is_smooth(value) else None for i, value in enumerate(outputs)]
    results = op.differentiate(*((g, outputs) if node.is_tuple else (g[0], outputs[0])), *inputs, **node.attrs)
    results = [results] if isinstance(results, Value) or results is None else results
    chosen = []
    for position in wanted:
        gradient = results[position] if position < len(results) else NotImplemented
        if gradient is NotImplemented:
            raise UnsupportedError(f"{op.name} has no gradient for its input {op.role(position)!r}")
        if gradient is not None and (op.traits.pointwise or op.traits.broadcasts) and len(node.operands) > 1:
            gradient = _unbroadcast(gradient, inputs[position], outputs[0] if op.traits.pointwise else None)
        chosen.append(gradient)
    return chosen


def _unbroadcast(gradient: Value, x: Value, result: Value | None) -> Value:
    """Sum `gradient` over the axes along which `x` was repeated."""
    if x.shape is not None and gradient.shape is not None and gradient.rank >= x.rank:
        extra = gradient.rank - x.rank
        ones = [extra + axis for axis, dim in enumerate(x.shape) if dim == 1 != gradient.shape[extra + axis]]
        gradient = ops.reduce_sum(gradient, ones, keepdims=True) if ones else gradient
        gradient = ops.reduce_sum(gradient, list(range(extra))) if extra else gradient
        if x.type.is_static:
            return gradient
    # A dimension that is not known yet may turn out to be 1.
    dims, rank = ops.shape(x), ops.shape(ops.shape(gradient))
    padded = vector(ops.fill(rank - ops.shape(dims), 1, dtype=dtypes.INT64), dims)
    axes = ops.reshape(ops.nonzero(ops.equal(padded, 1)), [-1])
    return ops.reshape(ops.reduce_sum(gradient, axes, keepdims=True), dims)


def _through_cond(
    inputs: list[Value], given: dict[int, Value], wanted: list[int], then: Graph, otherwise: Graph
) -> Sequence[Value]:
    branches = (partial(_pull_back, graph, inputs[1:], given, [i - 1 for i in wanted]) for graph in (then, otherwise))
    return ops.cond(inputs[0], *branches)


def _through_loop(
    inputs: list[Value], outputs: list[Value], given: dict[int, Value], wanted: list[int], condition: Graph, body: Graph
) -> Sequence[Value]:
    """Run the loop again, keeping each state, and then the body's backward pass on those states in reverse."""
    start, outer = inputs[: len(outputs)], inputs[len(outputs) :]
    count, states, *final = ops.while_loop(
        lambda _, __, *state: replay(condition, [*state, *outer]),
        lambda count, states, *state: [count + 1, tape.push(states, *state), *replay(body, [*state, *outer])],
        [0, tape.push(), *start],
    )
    carried = [i for i, value in enumerate(outputs) if _is_smooth(value)]
    shared = [i for i in wanted if i >= len(outputs)]

    def step_back(count: Value, states: Value, *sums: Value) -> list[Value]:
        states, *state = tape.pop(states, types=[value.type for value in final])
        found = _pull_back(body, [*state, *outer], dict(zip(carried, sums)), carried + shared)
        return [count - 1, states, *found[: len(carried)], *map(sum_of, sums[len(carried) :], found[len(carried) :])]

    seeds = [given[i] if i in given else zero_of(outputs[i]) for i in carried] + [zero_of(inputs[i]) for i in shared]
    _, _, *found = ops.while_loop(lambda count, *_: count > 0, step_back, [count, states, *seeds])
    return [found[(carried + shared).index(i)] for i in wanted]
