"""A model with state, seen as one without: each variable is a further input, and its last value a further output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphlift.formats.source import Contents, Description, Interface, Source, next_name
from graphlift.ir import Graph, Scope, Type, Value
from graphlift.ir.tracing import building


class ExplicitState(Source):
    format = "native"  # no other engine takes the state as an input

    def __init__(self, source: Source, whole: Interface, variables: Mapping[str, Type]) -> None:
        """`whole` is the run that assigns `variables`, under canonical names."""
        self._source, self._whole, self._variables = source, whole, variables
        self._results = {next_name(name): type for name, type in variables.items()}
        self.path, self.decodes_strings, self.mapped_files = source.path, source.decodes_strings, source.mapped_files

    def canonical(self, name: str) -> str:
        return name if name in self._variables or name in self._results else self._source.canonical(name)

    def _needed_for(self, outputs: Sequence[str]) -> list[str]:
        """The source's own outputs to compute. A last value is known only after the whole run."""
        own = [name for name in outputs if name not in self._results and name not in self._variables]
        return own if len(own) == len(outputs) else list(dict.fromkeys([*own, *self._whole.outputs]))

    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        outputs = outputs or [*self._whole.outputs, *self._results]
        fed = None if inputs is None else [name for name in inputs if name not in self._variables]
        own = self._source.select(fed, self._needed_for(outputs))
        types = {**own.outputs, **self._variables, **self._results}
        return Interface({**own.inputs, **self._variables}, {name: types[name] for name in outputs})

    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        return {**self._source.emit(inputs, self._needed_for(outputs)), **inputs}

    def describe(self) -> Description:
        return self._source.describe()

    def contents(self) -> Contents:
        from graphlift.formats.memory import GraphSource

        outputs = [*self._whole.outputs, *self._results]
        with building(), Scope() as scope:
            inputs = {name: scope.parameter(type) for name, type in {**self._whole.inputs, **self._variables}.items()}
            names = self.emit(inputs, outputs)
        graph = Graph(inputs, {name: names[name] for name in outputs}, scope.effects, names)
        return GraphSource(graph, self.decodes_strings).contents()

    def quantization(self, name: str) -> tuple[float, int] | None:
        return None if name in self._variables or name in self._results else self._source.quantization(name)

    def data_files(self) -> list[str]:
        return self._source.data_files()
