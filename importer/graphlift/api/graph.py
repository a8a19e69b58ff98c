"""The graph that users hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.api.cut import Cut, Shapes
from graphlift.api.feeds import as_feed, as_result
from graphlift.api.former_names import also_by_former_names
from graphlift.errors import InputError, NotStaticError
from graphlift.formats.opening import open_source
from graphlift.formats.source import Source
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.tracing import building, current_scope
from graphlift.ir.types import compatible, merge_shapes

# While `build` traces a function: the named tensors of each graph that it calls.
called_names: ContextVar[list[Mapping[str, Value]]] = ContextVar("called_names")


class Graph:
    """An imported or built graph. It never changes, so it may be run from many threads at once."""

    def __init__(self, cut: Cut) -> None:
        self._cut = cut
        self._cut_for = lru_cache(maxsize=16)(self._choose_cut)
        with cut.source.in_use():
            imported = cut.attempt
        self.inputs: dict[str, Value]
        self.outputs: dict[str, Value]
        # The import must wait for the feeds, so only the declared types are known.
        if isinstance(imported, NotStaticError):
            self.inputs = {name: Value(type) for name, type in cut.inputs.items()}
            self.outputs = {name: Value(type or Type(np.dtype("V"))) for name, type in cut.outputs.items()}
        else:
            self.inputs, self.outputs = dict(imported.inputs), dict(imported.outputs)
        self.inputs, self.outputs = (also_by_former_names(side, cut.source) for side in (self.inputs, self.outputs))

    def run(self, feeds: Mapping[str, Any], outputs: Sequence[str] | str | None = None) -> dict[str, Any]:
        """Compute `outputs`, by default the graph's own. Any tensor of the source may be fed or asked for."""
        with self._cut.source.in_use():
            cut, arrays = self._prepare(feeds, outputs)
            computed, decodes = zip(cut.graph.outputs.items(), cut.executor(*arrays)), cut.source.decodes_strings
            results = {name: as_result(array, value.type, decodes) for (name, value), array in computed}
        return also_by_former_names(results, cut.source)

    def _prepare(self, feeds: Mapping[str, Any], outputs: Sequence[str] | str | None = None) -> tuple[Cut, list[Any]]:
        """The cut that runs on these feeds, and its inputs in order."""
        if not isinstance(feeds, Mapping):
            raise InputError(f"feeds must be a dict of arrays by name; the inputs are {list(self.inputs)}")
        cut, spelling = self._cut_for(tuple(feeds), as_names(outputs))
        arrays = {name: as_feed(name, feeds[spelling[name]], type) for name, type in cut.inputs.items()}
        cut = cut.fitted(arrays)
        return cut, [arrays[name] for name in cut.inputs]

    def _choose_cut(self, fed: tuple[str, ...], outputs: tuple[str, ...] | None) -> tuple[Cut, dict[str, str]]:
        cut, canonical = self._cut, self._cut.source.canonical
        spelled = {canonical(name): name for name in fed}
        is_own = len(spelled) == len(fed) and spelled.keys() == set(map(canonical, cut.inputs))
        if not is_own or outputs not in (None, tuple(cut.outputs)):
            cut = cut.changed(fed, outputs if outputs is not None else list(cut.outputs))
        if missing := [f"{name!r} ({type})" for name, type in cut.inputs.items() if canonical(name) not in spelled]:
            raise InputError(f"no feed was given for {', '.join(missing)}")
        return cut, {name: spelled[canonical(name)] for name in cut.inputs}

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Apply the graph to its inputs, in order or by name: inside `build`, this adds its nodes; outside, it runs.

        Returns the output, or a tuple if there are several.
        """
        if len(arguments) > len(self.inputs) or named.keys() & list(self.inputs)[: len(arguments)]:
            raise InputError(f"the graph takes each of {list(self.inputs)} once")
        given = {**dict(zip(self.inputs, arguments)), **named}
        if current_scope.get() is None:
            results = self.run(given)
        else:
            with self._cut.source.in_use():
                cut, spelling = self._cut_for(tuple(given), None)
                results = cut.apply({name: _argument(name, given[spelling[name]], t) for name, t in cut.inputs.items()})
            called_names.get([]).append(results)
        chosen = tuple(results[name] for name in self.outputs)
        return chosen[0] if len(chosen) == 1 else chosen

    @property
    def weights(self) -> dict[str, Array]:
        """The floating-point constants that have a name, as read-only arrays."""
        with self._cut.source.in_use():
            names = self._cut.graph.names
            weights: dict[Value, str] = {}
            for name, value in names.items():
                if value.is_constant and dtypes.kind(value.dtype) in "fc":
                    short = name.removesuffix(":0")
                    weights.setdefault(value, short if names.get(self._cut.source.canonical(short)) is value else name)
            return {name: _read_only_copy(value.require()) for value, name in weights.items()}

    @property
    def state(self) -> dict[str, Array]:
        """The first value of each variable that a run assigns. Every run starts from these; see `with_state`."""
        with self._cut.source.in_use():
            return {name: np.array(first) for name, first in self._cut.state.items()}

    def with_state(self) -> Graph:
        """A graph that takes each variable of `state` as a further input NAME, and gives it back as next/NAME."""
        from graphlift.api.state import with_explicit_state

        with self._cut.source.in_use():
            return Graph(with_explicit_state(self._cut)) if self._cut.state else self

    def with_weights(self, weights: Mapping[str, Any]) -> Graph:
        """A graph in which the named tensors (weights, inputs or inner ones) are these constants."""
        cut, canonical = self._cut, self._cut.source.canonical
        with cut.source.in_use():
            types = cut.changed(list(weights), list(cut.outputs)).inputs
            bound = {canonical(name): np.array(as_feed(name, data, types[name])) for name, data in weights.items()}
        inputs = {name: type for name, type in cut.inputs.items() if canonical(name) not in bound}
        return Graph(replace(cut, inputs=inputs, bound=cut.bound | bound))

    def with_inputs(self, *names: str) -> Graph:
        """A graph in which the named weights or inner tensors are further inputs."""
        with self._cut.source.in_use():
            return Graph(self._cut.changed(list(dict.fromkeys([*self.inputs, *names])), list(self.outputs)))

    def __reduce__(self) -> tuple[Any, ...]:
        from graphlift.formats.native import writer

        with self._cut.source.in_use():
            return load, (writer.to_bytes(self._cut.graph, self._cut.source.decodes_strings),)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{n!r}: {v.type}" for n, v in side.items()) for side in (self.inputs, self.outputs)
        )
        return f"<graphlift.Graph ({inputs}) -> ({outputs})>"


def cut_of(graph: Graph) -> Cut:
    """The part of a source that `graph` stands for, with its import. For graphlift's own use."""
    graph._cut.source.mapped_files.check()
    return graph._cut


def source_of(graph: Graph) -> Source:
    return cut_of(graph).source


def cut_for_feeds(graph: Graph, feeds: Mapping[str, Any]) -> tuple[Cut, list[Any]]:
    """The cut that `graph.run(feeds)` would run, and its inputs in order."""
    return graph._prepare(feeds)


def _read_only_copy(array: Array) -> Array:
    """A copy, because the mapped file may change under a view. A broadcast axis stays broadcast."""
    core = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    return np.broadcast_to(core.copy(), array.shape)


def _argument(name: str, given: Any, type: Type) -> Value:
    value = given if isinstance(given, Value) else Value.of(as_feed(name, given, type))
    if (value.dtype, value.type.nest) != (type.dtype, type.nest) or not compatible(value.shape, type.shape):
        raise InputError(f"the input {name!r} takes {type}, not {value.type}")
    sizes = type.shape and tuple(dim if isinstance(dim, int) else None for dim in type.shape)
    is_vaguer = not type.nest and merge_shapes(value.shape, sizes) != value.shape
    return ops.ensure_shape(value, dims=sizes) if is_vaguer else value


def as_names(names: Sequence[str] | str | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    return (names,) if isinstance(names, str) else tuple(names)


@building()
def load(
    source: Any,
    inputs: Sequence[str] | str | None = None,
    outputs: Sequence[str] | str | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    tags: Sequence[str] | str | None = None,
) -> Graph:
    """Import a model from a path, bytes, a GraphDef or a ModelProto. The format is told by content.

    `inputs` and `outputs` may name any tensors; without them they are found. `shapes` refines the inputs' declared
    shapes, where None leaves a dimension as it is; a number there is the size of the dimension of that name, in every
    input. `signature` and `tags` choose within a SavedModel.
    """
    opened = open_source(source, signature, as_names(tags))
    with opened.in_use():
        return Graph(Cut.of(opened, as_names(inputs), as_names(outputs), shapes))
