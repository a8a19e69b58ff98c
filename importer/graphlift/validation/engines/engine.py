"""What runs a model for a comparison: its own engine, graphlift, or a record of results."""

from __future__ import annotations

import importlib.util
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from graphlift.api.graph import Graph, cut_for_feeds, cut_of, source_of
from graphlift.api.saving import save
from graphlift.errors import GraphliftError, UnsupportedError, in_file
from graphlift.formats import native
from graphlift.formats.files import release_large_files
from graphlift.formats.record import formats
from graphlift.ir import DType, Type
from graphlift.validation.engines.observing import observed_run

_STACK = re.compile(r"^Graph execution error:.*?(?=\nNode: )|Original stack trace.*", re.DOTALL)


class EngineError(UnsupportedError):
    """An engine is not installed, or cannot run a model."""


class Engine(ABC):
    """Runs the part of a model that `graph` was cut to. Feeds and outputs go by that graph's names."""

    name: str

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.path = source_of(graph).path

    @abstractmethod
    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs, computed as for any user of the engine."""

    @abstractmethod
    def trace(self, feeds: Mapping[str, Any], tensors: Sequence[str]) -> dict[str, Any]:
        """The outputs and as many of `tensors` as it can give, from one run without optimisations."""

    def load(self) -> None:  # noqa: B027
        """Raise unless the engine accepts the model."""

    def reset(self) -> None:  # noqa: B027
        """Give a stateful model's variables their saved values again. Otherwise they carry over from run to run."""

    def can_pass(self, dtype: DType) -> bool:
        """Whether its Python interface takes and returns arrays of `dtype`."""
        return True

    def extract(self, inputs: Mapping[str, Type], output: str, folder: Path) -> dict[str, str]:
        """Write the nodes between these tensors as a model in `folder`. Returns the name that each has there."""
        own = formats()[source_of(self.graph).format].writers or native.FORMAT.writers
        return save(Graph(cut_of(self.graph).changed(list(inputs), [output])), folder / f"model{own[0].suffix}")

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Engines raise what they like, so whatever one raises is taken for its refusal."""
        with in_file(self.path):
            try:
                yield
            except GraphliftError:
                raise
            except Exception as error:
                message = _STACK.sub("", str(getattr(error, "message", error)))
                raise EngineError(f"{self.name} cannot run it: {' '.join(message.split()):.400}") from error

    def __str__(self) -> str:
        path = self.path.absolute().parent if self.path and self.path.stem == "saved_model" else self.path
        return f"{path.name} in {self.name}" if path else self.name


class Graphlift(Engine):
    name = "graphlift"

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        results = self.graph.run(feeds)
        release_large_files()
        return results

    def trace(self, feeds: Mapping[str, Any], tensors: Sequence[str]) -> dict[str, Any]:
        cut, arrays = cut_for_feeds(self.graph, feeds)
        found: dict[Any, Any] = {}
        observed_run(cut.graph, arrays, found.setdefault)
        named = {name: found.get(cut.graph.names.get(name)) for name in tensors}
        return {name: x for name, x in named.items() if isinstance(x, np.ndarray)} | self.run(feeds)


class Recorded(Engine):
    name = "the recorded results"

    def __init__(self, graph: Graph, results: Mapping[str, Any]) -> None:
        super().__init__(graph)
        self.path, self._results = None, dict(results)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        return self._results

    def trace(self, feeds: Mapping[str, Any], tensors: Sequence[str]) -> dict[str, Any]:
        return self._results


def own_engine(graph: Graph) -> Engine:
    """The engine that the graph's format belongs to."""
    source = source_of(graph)
    reference = next((engine for engine in formats()[source.format].engines if engine.suits(source)), None)
    if reference is None:
        return Graphlift(graph)
    try:
        is_installed = importlib.util.find_spec(reference.package) is not None
    except ValueError:
        is_installed = False
    if not is_installed:
        raise EngineError(f"{reference.title} is not installed; the extra graphlift[{reference.extra}] adds it")
    engine: Engine = reference.start(graph)
    return engine


def best_engine(graph: Graph, notes: list[str]) -> Engine:
    """Its own engine or, with a note that says why, graphlift."""
    try:
        return own_engine(graph)
    except EngineError as error:
        notes.append(error.cause)
        return Graphlift(graph)
