"""What every reader gives: an opened model, from which graphs between any of its tensors can be imported."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from graphlift.errors import UnsupportedError, in_file, one_line
from graphlift.formats.files import MappedFiles
from graphlift.ir import Array, Origin, Type, Value


@dataclass(frozen=True)
class Interface:
    """Where a model is cut, under the caller's spelling or, for what was found, the one that users know."""

    inputs: dict[str, Type]  # as declared
    outputs: dict[str, Type | None]  # as declared: hints, shown only where the import has to wait for the feeds


@dataclass(frozen=True)
class Description:
    """What can be said of a whole file without importing it."""

    facts: dict[str, str]  # such as the producer, opsets and tags
    ops: dict[str, int]  # how often each op occurs, functions and subgraphs included
    unsupported: dict[str, str]  # op -> one node of it, with the reason where there is more to say
    weights: int  # elements
    weight_bytes: int
    signatures: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)  # key -> side -> name -> tensor


class Contents(NamedTuple):
    files: dict[str, bytes | memoryview]  # by their paths from the model's folder; the first is the one to open
    signature: str | None = None
    tags: list[str] | None = None


class Source(ABC):
    """An opened model. Errors need not name the file: the caller adds it."""

    format: str  # the name of its `Format`
    path: Path | None = None  # None where the model came from memory
    edited_from: Source | None = None  # for the same model behind other inputs and outputs
    decodes_strings = False  # whether string results are `str` rather than `bytes`

    @abstractmethod
    def canonical(self, name: str) -> str:
        """The one spelling of a tensor's name. An unknown name is an InputError that suggests the nearest."""

    @abstractmethod
    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        """Find the outputs if none are given, and add to the given inputs any others that the outputs need."""

    @abstractmethod
    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        """Build in the current scope what `outputs` need, and return every top-level tensor built.

        All names are canonical. Each source node is built inside `coming_from` its origin.
        """

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def contents(self) -> Contents:
        """All that it takes to open the model again elsewhere."""

    def state(self, inputs: Mapping[str, Type], outputs: Sequence[str]) -> dict[str, Array]:
        """The first value of each variable that a run between these tensors assigns, by a name that no tensor has.

        `emit` starts from `inputs[NAME]` where that is given, and then returns the last value as `next/NAME`.
        """
        return {}

    def quantization(self, name: str) -> tuple[float, int] | None:
        """The scale and zero point of an integer input or output that stands for real numbers."""
        return None

    def declares_outputs(self) -> bool:
        """Whether the file says what its outputs are, so that `select` need not guess them."""
        return True

    def former_names(self) -> dict[str, str]:
        """What an earlier graphlift called the inputs and outputs, with what each is called now."""
        return {}

    def recorded_names(self) -> dict[str, str]:
        """For tensors that graphlift had to rename when it wrote this model, their names in the source."""
        return {}

    def data_files(self) -> list[str]:
        """The other files that the model keeps weights or assets in, by their paths from its folder."""
        return []

    @cached_property
    def mapped_files(self) -> MappedFiles:
        return MappedFiles()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For whatever reads the model: errors name its file, and a file that has changed on disk is an error."""
        with in_file(self.path), self.mapped_files.in_use():
            yield


def next_name(variable: str) -> str:
    """What a variable's value after the run is called."""
    return f"next/{variable}"


def unsupported_ops(nodes: Iterable[Origin], reasons: Mapping[str, str] | None = None) -> UnsupportedError:
    """One error for all the `nodes` whose op has no row. `reasons` explains those that are refused on purpose."""
    reasons, by_op = reasons or {}, dict[str, list[str]]()
    for node in nodes:
        by_op.setdefault(node.op, []).append(node.name)
    lines = [
        f"  {one_line(op)} ({len(names)} node{'s' * (len(names) > 1)}, such as {names[0]!r})"
        + (f": {reasons[op]}" if op in reasons else "")
        for op, names in sorted(by_op.items())
    ]
    advice = "Cut the graph around them with --inputs and --outputs, or map them in a --plugin (see docs/extending.md)."
    return UnsupportedError("\n".join(["unsupported ops:", *lines, advice]))
