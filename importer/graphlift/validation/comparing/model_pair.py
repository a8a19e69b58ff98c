"""The two sides of a comparison, and how their inputs and outputs correspond."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from graphlift import ir
from graphlift.api.cut import Cut
from graphlift.api.feeds import as_feed
from graphlift.api.graph import Graph, cut_of
from graphlift.errors import InputError, NotStaticError, in_file
from graphlift.formats.source import Source
from graphlift.ir import Value, dtypes
from graphlift.validation.comparing.comparison import Tolerance, default_rtol
from graphlift.validation.comparing.pairing import TensorPairing, in_layout
from graphlift.validation.engines.engine import Engine


@dataclass(frozen=True)
class Criteria:
    """What the user asks of a match. None leaves a tolerance to the dtype."""

    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        if not all(tolerance is None or tolerance >= 0 for tolerance in (self.rtol, self.atol)):
            raise InputError("a tolerance must be zero or more")


@dataclass
class ModelPair:
    """`inputs` and `outputs` map the candidate's names to the reference's. Without `names`, both run one file."""

    reference: Engine
    candidate: Engine
    inputs: dict[str, str]
    outputs: dict[str, str]
    names: TensorPairing | None = None
    criteria: Criteria = field(default_factory=Criteria)
    # The candidate's inputs and outputs that are known to be transposed, and how.
    layouts: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    def candidate_feeds(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        types = {name: value.type for name, value in self.candidate.graph.inputs.items()}
        return {n: as_feed(n, self.arranged(n, feeds[old], types[n].shape), types[n]) for n, old in self.inputs.items()}

    def arranged(self, name: str, data: Any, shape: ir.Shape) -> Any:
        """One of the reference's inputs or outputs, in the layout that it has in the candidate."""
        if name in self.layouts:
            return data.transpose(self.layouts[name])
        return in_layout(data, shape) if self.names else data

    def tolerance(self, rtol: float) -> Tolerance:
        return Tolerance(rtol if self.criteria.rtol is None else self.criteria.rtol, self.criteria.atol)

    def output_tolerance(self, name: str, result: Any) -> Tolerance:
        own = default_rtol(getattr(result, "dtype", dtypes.FLOAT32))
        return self.tolerance(max(own, self._output_rtols.get(name, 0)))

    @cached_property
    def _output_rtols(self) -> dict[str, float]:
        if isinstance(graph := cut_of(self.candidate.graph).attempt, NotStaticError):
            return {}
        rtols = inherited_rtols(graph)
        return {name: rtols.get(value, 0) for name, value in graph.outputs.items()}


def paired(graph: Graph, converted: Source, names: TensorPairing) -> tuple[Graph, dict[str, str], dict[str, str]]:
    """The converted model, and its inputs and outputs with the source's name for each."""
    with in_file(converted.path):
        inputs, outputs = ({names.in_converted(name): name for name in side} for side in (graph.inputs, graph.outputs))
        if None in outputs:
            raise InputError(
                f"no tensor is known to stand for the source's output {outputs[None]!r}: use --pair OLD=NEW"
            )
        given = {new: old for new, old in inputs.items() if new is not None}
        wanted = {new: old for new, old in outputs.items() if new is not None}
        candidate = Graph(Cut.of(converted, list(given), list(wanted)))
        if unpaired := [name for name in candidate.inputs if name not in given]:
            raise InputError(
                f"the input {unpaired[0]!r} is not known to stand for any of the source's: use --pair OLD=NEW"
            )
    return candidate, given, wanted


def inherited_rtols(graph: ir.Graph) -> dict[Value, float]:
    """For each value that depends on the inputs, the tolerance of the coarsest float that it was computed through."""
    rtols = dict.fromkeys(graph.inputs.values(), 0.0)
    for node in graph.nodes:
        if found := [rtols[value] for value in node.operands if value in rtols]:
            # Eight-bit floats are storage: both sides round to the same ones.
            own = [default_rtol(value.dtype) if value.dtype.itemsize > 1 else 0.0 for value in node.outputs]
            rtols.update({value: max(rtol, *found) for value, rtol in zip(node.outputs, own)})
    return rtols
