"""Making a graph from a Python function."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from graphlift import ir, ops
from graphlift.api.cut import Cut, refined
from graphlift.api.graph import Graph, called_names
from graphlift.errors import InputError
from graphlift.formats.files import MappedFiles
from graphlift.formats.memory import GraphSource
from graphlift.ir import Scope, Type, Value, dtypes
from graphlift.ir.tracing import as_value, building
from graphlift.passes.rewriting import graphs_in


@building()
def build(function: Callable[..., Any], inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Graph:
    """The graph of what `function` does to its arguments: by name if it has all their names, and otherwise in order.

    Each input is described by `(dtype, shape)`, or by anything with those attributes: an array, another graph's input.
    The function returns a dict of outputs by name, or one value (`output`), or several (`output_0`, …).
    """
    if not isinstance(inputs, Mapping | None):
        raise InputError("describe the inputs by name, as in build(function, x=('float32', [None, 3]))")
    types = {name: described_type(f"the input {name!r}", spec) for name, spec in {**(inputs or {}), **named}.items()}
    calls: list[Mapping[str, Value]] = []
    token = called_names.set(calls)
    try:
        with (files := MappedFiles()).in_use(), Scope() as scope:
            parameters = {name: scope.parameter(type) for name, type in types.items()}
            outputs = {name: scope.localize(value) for name, value in _named(_call(function, parameters)).items()}
    finally:
        called_names.reset(token)
    if scope.captures:
        raise InputError("the function uses a value of another graph: call that graph on your own inputs instead")
    if odd := [name for name in (*parameters, *outputs) if not (isinstance(name, str) and name)]:
        raise InputError(f"inputs and outputs are named by text, not by {odd[0]!r}")
    if clashes := [name for name in outputs if parameters.get(name, outputs[name]) is not outputs[name]]:
        raise InputError(f"{clashes[0]!r} names both an input and an output")
    graph = ir.Graph(parameters, outputs, scope.effects)
    for node in graph.walk():
        # An ill-typed branch, for example: an import must tolerate one, but here the user can fix it.
        if node.op is ops.fail and not node.origin:
            warnings.warn(f"a branch or loop stops the run if it is reached: {node.attrs['message']}", stacklevel=2)
    constants = {value for part in graphs_in(graph) for value in part.constants()}
    for value in constants.difference(*(names.values() for names in calls)):
        if value.require().flags.writeable:  # the caller's array, which may change later
            value.static = value.require().copy()
    present = constants.union(parameters.values(), *(node.outputs for node in graph.nodes))
    return wrap(ir.Graph(parameters, outputs, scope.effects, _distinct_names(calls, present)), files)


def _call(function: Callable[..., Any], parameters: dict[str, Value]) -> Any:
    signature = inspect.signature(function)
    keywords = {p.name for p in signature.parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    try:
        bound = signature.bind(**parameters) if parameters.keys() <= keywords else signature.bind(*parameters.values())
    except TypeError as error:
        raise InputError(f"the function cannot take the inputs {list(parameters)}: {error}") from None
    return function(*bound.args, **bound.kwargs)


def _named(results: Any) -> dict[str, Value]:
    if isinstance(results, list | tuple):
        results = {f"output_{position}": result for position, result in enumerate(results)}
    results = results if isinstance(results, Mapping) else {"output": results}
    if not results or any(x is None or isinstance(x, Mapping | list | tuple) for x in results.values()):
        raise InputError(f"the function must return a value, or a flat list or dict of values, not {results!r:.60}")
    return {name: as_value(result) for name, result in results.items()}


def _distinct_names(calls: list[Mapping[str, Value]], present: set[Value]) -> dict[str, Value]:
    """The names of the tensors in the called graphs. A name with several meanings becomes `1/name`, `2/name`, …"""
    meanings: dict[str, dict[Value, None]] = {}
    for names in calls:
        for name, value in names.items():
            if value in present:
                meanings.setdefault(name, {})[value] = None
    return {
        name if len(values) == 1 else f"{number}/{name}": value
        for name, values in meanings.items()
        for number, value in enumerate(values, start=1)
    }


def described_type(what: str, spec: Any) -> Type:
    """The type that `(dtype, shape)` spells, or that of an array or a value."""
    if isinstance(spec, Value):
        return spec.type
    try:
        dtype, shape = (spec.dtype, spec.shape) if hasattr(spec, "shape") else spec
        return refined(what, Type(dtypes.as_dtype(dtype)), shape)
    except (TypeError, ValueError):
        raise InputError(f"describe {what} by (dtype, shape) or an array, not {spec!r:.60}") from None


def wrap(graph: ir.Graph, files: MappedFiles | None = None) -> Graph:
    """`files` are the mapped files that the graph's weights may be views of."""
    source = GraphSource(graph)
    source.mapped_files = files or MappedFiles()
    return Graph(Cut.of(source))
