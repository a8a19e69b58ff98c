"""Reverse-mode differentiation. The ops' rules emit ops, so a gradient is a graph like any other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from graphlift import ops
from graphlift.errors import InputError, UnsupportedError
from graphlift.ir import Graph, Node, Scope, Value, coming_from, dtypes, trace
from graphlift.ir.graph import ancestors
from graphlift.ir.tracing import as_value
from graphlift.ir.types import compatible
from graphlift.ops.array.creation import full_like
from graphlift.ops.control import tape
from graphlift.ops.control.control_flow import COND, WHILE
from graphlift.ops.control.optionals import sum_of, zero_of
from graphlift.ops.core.definition import check, zero_gradient
from graphlift.ops.core.evaluation import expand
from graphlift.ops.math.unbroadcasting import sum_to, summed_to
from graphlift.passes import inline, replay
from graphlift.passes.rewriting import translate

# These ops hide floats in strings or integers, where the backward pass would mistake them for constants.
_DISGUISING = (ops.bitcast, ops.format_number, ops.pack_ragged)


def gradients(graph: Graph, wrt: Sequence[str]) -> Graph:
    """A graph with the same inputs, that gives the gradients of the sum of the outputs for the inputs `wrt`."""
    for name, value in [*graph.outputs.items(), *((name, graph.inputs[name]) for name in wrt)]:
        if dtypes.kind(value.dtype) != "f" or value.type.nest:
            raise InputError(f"{name!r} is {value.type}, and only floating-point tensors have gradients")
    with Scope() as scope:
        inputs = {name: scope.parameter(value.type) for name, value in graph.inputs.items()}
        positions = {name: position for position, name in enumerate(inputs)}
        results = _pull_back(_with_rules(graph), list(inputs.values()), None, [positions[name] for name in wrt])
    return Graph(inputs, dict(zip(wrt, results)), scope.effects)


def pull_back(function: Callable[[Value], Value], x: Value, gradient: Value) -> Value:
    """The gradient of `x`, given that of `function(x)`. The rows for a source's own gradient ops use it."""
    (graph,), outer = trace(function, types=[x.type])
    return _pull_back(_with_rules(graph), [x, *outer], {0: gradient}, [0])[0]


def _with_rules(graph: Graph) -> Graph:
    return inline(graph, lambda node: node.op.differentiate is None)


def _is_smooth(value: Value | None) -> bool:
    return value is not None and (dtypes.kind(value.dtype) in "fc" or value.type == tape.TAPE)


def _varying(graph: Graph, sources: Iterable[Value]) -> set[Value]:
    """`sources`, and the values that may change smoothly with them."""
    values = set(sources)
    for node in graph.nodes:
        if node.op.differentiate is not zero_gradient and not values.isdisjoint(node.operands):
            values.update(filter(_is_smooth, node.outputs))
    return values


def _mattering(graph: Graph, results: Iterable[Value]) -> set[Value]:
    """`results`, and the values that they depend on smoothly."""
    values = set(results)
    for node in reversed(graph.nodes):
        if node.op.differentiate is not zero_gradient and not values.isdisjoint(node.outputs):
            values.update(filter(_is_smooth, node.operands))
    return values


def _refuse_disguises(graph: Graph, varying: set[Value]) -> None:
    stops = [value for node in graph.nodes if node.op.differentiate is zero_gradient for value in node.outputs]
    for node in ancestors(graph.outputs.values(), cut=stops):
        if not varying.isdisjoint(node.operands):
            if node.op in _DISGUISING:
                with coming_from(node.origin):
                    raise UnsupportedError(f"{node.op.name} has no gradient")
            for inner in node.subgraphs:
                _refuse_disguises(inner, _varying(inner, filter(_is_smooth, inner.inputs.values())))


def _pull_back(
    graph: Graph, arguments: Sequence[Value], seeds: Mapping[int, Value] | None, wrt: Sequence[int]
) -> list[Value]:
    """Emit `graph` and its backward pass.

    It takes the gradients of outputs, by default ones, and gives those of inputs. Both are keyed by position.
    """
    parameters, outputs = list(graph.inputs.values()), list(graph.outputs.values())
    seeded = {position: outputs[position] for position in (range(len(outputs)) if seeds is None else seeds)}
    varying = _varying(graph, (parameters[position] for position in wrt))
    _refuse_disguises(graph, varying)
    path = varying & _mattering(graph, seeded.values())
    loops: dict[Node, _Recording] = {}

    def record(node: Node, inputs: list[Value]) -> Sequence[Value] | None:
        if node.op is not WHILE or path.isdisjoint(node.outputs):
            return None
        loops[node] = _Recording(inputs, **node.attrs)
        return loops[node].final

    new = translate(graph.nodes, dict(zip(parameters, arguments, strict=True)), record)
    found: dict[Value, Value] = {}

    def accumulate(value: Any, gradient: Value | None) -> None:
        if gradient is not None:
            found[value] = sum_of(found[value], gradient) if value in found else gradient

    for position, value in seeded.items():
        if value in path:
            accumulate(value, full_like(new[value], 1) if seeds is None else seeds[position])
    for node in reversed(graph.nodes):
        if given := {position: found.pop(value) for position, value in enumerate(node.outputs) if value in found}:
            wanted = [position for position, value in enumerate(node.inputs) if value in path]
            inputs: list[Any] = [None if value is None else new.get(value, value) for value in node.inputs]
            with coming_from(node.origin):
                if any(inputs[position].type == tape.TAPE for position in wanted):
                    raise UnsupportedError("a loop's gradient cannot be differentiated again")
                if node.op.rebuild and node.is_random:
                    raise UnsupportedError("there is no gradient through a branch or loop that draws random numbers")
                if node.op is WHILE:
                    results = loops[node].pull_back(given, wanted)
                elif node.op is COND:
                    results = _through_cond(inputs, given, wanted, **node.attrs)
                else:
                    results = _by_rule(node, inputs, [new[value] for value in node.outputs], given, wanted)
                for position, gradient in zip(wanted, results):
                    accumulate(node.inputs[position], gradient)
    return [found[parameters[i]] if parameters[i] in found else zero_of(arguments[i]) for i in wrt]


def _by_rule(
    node: Node, inputs: list[Any], outputs: list[Value], given: dict[int, Value], wanted: list[int]
) -> Sequence[Value | None]:
    """The gradients of the `wanted` inputs of one node, from those `given` for its outputs."""
    op = node.op
    if op.differentiate is None:
        if op.body:
            # It could not be inlined, and this raises the error that says what must be known first.
            expand(node, inputs)
        raise UnsupportedError(f"{op.name} has no gradient")
    zeros = {i: zero_of(value) for i, value in enumerate(outputs) if i not in given and _is_smooth(value)}
    g = [given.get(i, zeros.get(i)) for i in range(len(outputs))]
    results = op.differentiate(*((g, outputs) if node.is_tuple else (g[0], outputs[0])), *inputs, **node.attrs)
    check(results is not None, f"the gradient function of {op.name} returns nothing")
    results = results if isinstance(results, list | tuple) else [results]
    chosen = []
    for position in wanted:
        x, gradient = inputs[position], results[position] if position < len(results) else NotImplemented
        if gradient is NotImplemented:
            raise UnsupportedError(f"{op.name} has no gradient for its input {op.role(position)!r}")
        if gradient is not None and not x.type.nest:
            gradient = as_value(gradient)
            if op.traits.pointwise and len(node.operands) > 1:
                gradient = _unbroadcast(gradient, x, [v for v in inputs if v is not None and v is not x])
            elif op.traits.broadcasts and len(node.operands) > 1:
                is_matrix = op is ops.matmul and x.rank <= 2  # the two axes of a matrix never broadcast
                gradient = _unbroadcast(gradient, x, [] if is_matrix else [gradient])
            fits = gradient.dtype == x.dtype and compatible(gradient.shape, x.shape)
            check(fits, f"{op.name} gives a gradient of {gradient.type} for {op.role(position)!r}, which is {x.type}")
        chosen.append(gradient)
    return chosen


def _unbroadcast(gradient: Value, x: Value, others: list[Value]) -> Value:
    """Sum `gradient` over the axes along which `x` was repeated to fit the `others`."""

    def may_be_longer(other: Value, axis: int) -> bool:
        return other.shape is None or (other.rank >= -axis and other.shape[axis] != 1)

    if x.shape is not None and gradient.shape is not None:
        # A dimension that is not known yet may turn out to be 1.
        unknown = [axis for axis in range(-x.rank, 0) if not isinstance(x.shape[axis], int)]
        if not any(may_be_longer(other, axis) for other in others for axis in unknown):
            return summed_to(gradient, x.shape)
    return sum_to(gradient, ops.shape(x))


def _through_cond(
    inputs: list[Value], given: dict[int, Value], wanted: list[int], then: Graph, otherwise: Graph
) -> Sequence[Value | None]:
    branches = (partial(_pull_back, graph, inputs[1:], given, [i - 1 for i in wanted]) for graph in (then, otherwise))
    return ops.cond(inputs[0], *branches)


class _Recording:
    """A loop that keeps each of its states, so that the body's backward pass can run on them in reverse."""

    def __init__(self, inputs: list[Value], condition: Graph, body: Graph) -> None:
        self._inputs, self._body = inputs, body
        start, outer = inputs[: len(body.outputs)], inputs[len(body.outputs) :]
        self._count, self._states, *self.final = ops.while_loop(
            lambda _, __, *state: replay(condition, [*state, *outer]),
            lambda count, states, *state: [count + 1, tape.push(states, *state), *replay(body, [*state, *outer])],
            [0, tape.push(), *start],
        )

    def pull_back(self, given: dict[int, Value], wanted: list[int]) -> Sequence[Value | None]:
        size = len(self.final)
        on_path = self._positions_between(wanted, given)
        carried, shared = [i for i in on_path if i < size], [i for i in on_path if i >= size]

        def step_back(count: Value, states: Value, *sums: Value) -> list[Value]:
            states, *state = tape.pop(states, *self.final)
            found = _pull_back(self._body, [*state, *self._inputs[size:]], dict(zip(carried, sums)), on_path)
            totals = map(sum_of, sums[len(carried) :], found[len(carried) :])
            return [count - 1, states, *found[: len(carried)], *totals]

        seeds = [given[i] if i in given else zero_of(self.final[i]) for i in carried]
        start = [self._count, self._states, *seeds, *(zero_of(self._inputs[i]) for i in shared)]
        found = dict(zip(on_path, ops.while_loop(lambda count, *_: count > 0, step_back, start)[2:]))
        return [found.get(position) for position in wanted]

    def _positions_between(self, sources: Iterable[int], results: Iterable[int]) -> list[int]:
        """The body's inputs that, after any number of passes, lie on a path from `sources` to `results`."""
        before, after = list(self._body.inputs.values()), list(self._body.outputs.values())

        def spread(start: Iterable[int], reach: Any, these: list[Value], those: list[Value]) -> set[int]:
            positions, more = set[int](), set(start)
            while more:
                positions |= more
                reached = reach(self._body, (these[i] for i in positions if i < len(these)))
                more = {i for i, value in enumerate(those) if value in reached} - positions
            return positions

        return sorted(spread(sources, _varying, before, after) & spread(results, _mattering, after, before))
