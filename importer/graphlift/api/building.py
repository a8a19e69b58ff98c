"""Making new graphs: from a Python function, and as the gradient of another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphlift import autodiff, ir, ops
from graphlift.api.cut import Cut
from graphlift.api.graph import Graph, as_names
from graphlift.errors import InputError, UnsupportedError, in_file
from graphlift.formats.memory import GraphSource
from graphlift.ir import Scope, Type, Value, dtypes
from graphlift.ir.tracing import as_value, as_values
from graphlift.passes import replay


def build(function: Callable[..., Any], inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Graph:
    """The graph of what `function` does to its arguments, which it gets in the order given here.

    Each input is described by `(dtype, shape)`, or by anything with those attributes: an array, another graph's input.
    The function returns a dict of outputs by name, or one value (`output`), or several (`output_0`, …).
    """
    with Scope() as scope:
        parameters = {name: scope.parameter(_type(name, spec)) for name, spec in {**(inputs or {}), **named}.items()}
        results = function(*parameters.values())
        if isinstance(results, list | tuple):
            results = {f"output_{position}": result for position, result in enumerate(results)}
        results = results if isinstance(results, Mapping) else {"output": results}
        outputs = {name: scope.localize(as_value(result)) for name, result in results.items()}
    if scope.captures:
        raise InputError("the function uses a value of another graph: call that graph on your own inputs instead")
    if clashes := [name for name in outputs if parameters.get(name, outputs[name]) is not outputs[name]]:
        raise InputError(f"{clashes[0]!r} names both an input and an output")
    return _wrap(ir.Graph(parameters, outputs, scope.effects, scope.names))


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
    return build(transposed, {name: arranged(name, value.type) for name, value in graph.inputs.items()})


def _type(name: str, spec: Any) -> Type:
    if isinstance(spec, Value):
        return spec.type
    try:
        dtype, shape = (spec.dtype, spec.shape) if hasattr(spec, "shape") else spec
        return Type(
            dtypes.as_dtype(dtype), None if shape is None else tuple(None if dim == -1 else dim for dim in shape)
        )
    except (TypeError, ValueError):
        raise InputError(f"describe the input {name!r} by (dtype, shape) or an array, not {spec!r:.60}") from None


def _wrap(graph: ir.Graph) -> Graph:
    return Graph(Cut.of(GraphSource(graph)))


def grad(graph: Graph, of: str | None = None, wrt: Sequence[str] | str | None = None) -> Graph:
    """A graph with the same inputs, whose outputs are the gradients of the sum of `of` with respect to each of `wrt`.

    `wrt` may name inputs, weights and inner tensors; by default it is the floating-point inputs. `of` may be left out
    where there is one output. The gradient for `x` is called `grad/x`.
    """
    with in_file(graph._cut.source.path):
        if of is None and len(graph.outputs) != 1:
            raise InputError(f"say which output to differentiate with of=; there are {list(graph.outputs)}")
        of = next(iter(graph.outputs)) if of is None else of
        names = as_names(wrt) or [name for name, value in graph.inputs.items() if dtypes.kind(value.dtype) == "f"]
        whole = graph._cut.changed(list(graph.inputs), [of, *names])
        with Scope() as scope:
            inputs = {name: scope.parameter(type) for name, type in whole.inputs.items()}
            tensors = whole.emit(inputs)
            gradients: dict[str, Value] = {}
            for group in _independent_groups({name: tensors[name] for name in names}):
                gradients |= _partial_derivatives(whole, inputs, of, group)
        outputs: dict[str, Value] = {}
        for name in names:
            label = f"grad/{name}"
            while label in outputs or label in tensors:
                label = f"grad/{label}"
            outputs[label] = gradients[name]
        return _wrap(ir.Graph(inputs, outputs, scope.effects, tensors))


def _independent_groups(tensors: Mapping[str, Value]) -> list[dict[str, Value]]:
    """Inputs and weights depend on nothing, so one backward pass serves them all. Any other tensor gets its own."""
    leaves = {name: value for value, name in {v: n for n, v in tensors.items() if v.node is None}.items()}
    return [group for group in (leaves, *({n: v} for n, v in tensors.items() if n not in leaves)) if group]


def _partial_derivatives(whole: Cut, inputs: dict[str, Value], of: str, group: dict[str, Value]) -> dict[str, Value]:
    """Import the source again, cut at `group`, so that no use of these tensors can have been folded out of sight."""
    canonical = whole.source.canonical
    cut_at = set(map(canonical, group))
    given = {**{name: value for name, value in inputs.items() if canonical(name) not in cut_at}, **group}
    bound = {name: array for name, array in whole.bound.items() if name not in cut_at}
    part = Cut(whole.source, {name: value.type for name, value in given.items()}, {of: None}, bound).graph
    drawn_before = {node.origin for node in ir.graph.ancestors(group.values()) if node.is_random}
    if twice := [node for node in part.nodes if node.is_random and node.origin in drawn_before]:
        raise UnsupportedError(f"the random {twice[0]} is used both before and after {next(iter(group))!r}")
    return dict(zip(group, as_values(replay(autodiff.gradients(part, list(group)), list(given.values())))))
