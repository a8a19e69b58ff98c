"""The two sides of a comparison, and how their inputs and outputs correspond."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from graphlift import ir, ops
from graphlift.api.cut import Cut
from graphlift.api.feeds import as_feed
from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.errors import InputError, in_file
from graphlift.formats.source import Source
from graphlift.ir import Array, Value, dtypes
from graphlift.ops.helpers import bit_exact
from graphlift.validation.comparing.comparison import Tolerance, default_rtol
from graphlift.validation.comparing.grids import Grid
from graphlift.validation.comparing.pairing import TensorPairing, in_layout
from graphlift.validation.engines.engine import Engine

DEFAULT_MIN_SNR = 20.0  # decibels: an error of a tenth of the signal


@dataclass(frozen=True)
class Criteria:
    """What the user asks of a match. None leaves a tolerance to the dtype."""

    rtol: float | None = None
    atol: float | None = None
    min_snr: float | None = None  # only for a lossy comparison, which it then decides

    @classmethod
    def of(cls, rtol: float | None, atol: float | None, is_lossy: bool, min_snr: float | None) -> Criteria:
        if not all(tolerance is None or tolerance >= 0 for tolerance in (rtol, atol)):
            raise InputError("a tolerance must be zero or more")
        if min_snr is not None and not is_lossy:
            raise InputError("--min-snr goes with --lossy")
        if min_snr is not None and not 0 <= min_snr < math.inf:
            raise InputError(f"--min-snr takes decibels, from 0 up, not {min_snr}")
        if is_lossy and (rtol is not None or atol is not None):
            raise InputError("a lossy comparison is judged by --min-snr, not by --rtol or --atol")
        return cls(rtol, atol, DEFAULT_MIN_SNR if is_lossy and min_snr is None else min_snr)

    @property
    def is_lossy(self) -> bool:
        return self.min_snr is not None

    @property
    def has_tolerance(self) -> bool:
        return self.rtol is not None or self.atol is not None


class Variable(NamedTuple):
    """A variable of the source, as a converted model that takes and gives its state has it."""

    input: str
    output: str
    first: Array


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
    variables: tuple[Variable, ...] = ()

    def titles(self) -> tuple[str, str]:
        """What a report calls the two sides. Files of one name are told apart by their folders."""
        first, second = self.reference, self.candidate
        if str(first) != str(second) or not (first.path and second.path):
            return str(first), str(second)
        return f"{first.path} in {first.name}", f"{second.path} in {second.name}"

    def candidate_feeds(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        types = {name: value.type for name, value in self.candidate.graph.inputs.items()}
        given = {name: self.arranged(name, feeds[old], types[name].shape) for name, old in self.inputs.items()}
        given |= {variable.input: variable.first for variable in self.variables}
        return {name: as_feed(name, data, types[name]) for name, data in given.items()}

    def laid_out(self, name: str, data: Any, shape: ir.Shape) -> Any:
        """One of the reference's inputs or outputs, in the layout that it has in the candidate."""
        if name in self.layouts:
            return data.transpose(self.layouts[name])
        return in_layout(data, shape) if self.names else data

    def arranged(self, name: str, data: Any, shape: ir.Shape) -> Any:
        """As `laid_out`, and as the integer codes or half floats that the candidate has in place of floats."""
        data = self.laid_out(name, data, shape)
        if not (self.names and isinstance(data, np.ndarray) and data.dtype.kind == "f"):
            return data
        if grid := self.grid(name):
            return grid.encode(data)
        dtype = self._interface[name].dtype
        with np.errstate(over="ignore"):
            return data.astype(dtype) if is_half(dtype) else data

    def grid(self, name: str) -> Grid | None:
        """For an integer input or output of the candidate that stands for real numbers."""
        source, dtype = source_of(self.candidate.graph), self._interface[name].dtype
        found = source.quantization(source.canonical(name)) if dtypes.kind(dtype) in ("i", "u") else None
        return Grid(*found, dtype) if found else None

    @cached_property
    def _interface(self) -> dict[str, Value]:
        return self.candidate.graph.inputs | self.candidate.graph.outputs

    def tolerance(self, rtol: float) -> Tolerance:
        return Tolerance(rtol if self.criteria.rtol is None else self.criteria.rtol, self.criteria.atol)

    def output_tolerance(self, name: str, result: Any) -> Tolerance:
        own = default_rtol(getattr(result, "dtype", dtypes.FLOAT32))
        return self.tolerance(max(own, self._output_rtols.get(name, 0)))

    @cached_property
    def _output_rtols(self) -> dict[str, float]:
        new, old = (_rtols_of_outputs(engine.graph) for engine in (self.candidate, self.reference))
        return {name: max(new.get(name, 0), old.get(source, 0)) for name, source in self.outputs.items()}

    def differ_in_precision(self) -> bool:
        return _coarse_kinds(self.candidate.graph) != _coarse_kinds(self.reference.graph)

    def one_rounds_in_its_own_way(self) -> bool:
        """Whether a side has integer kernels whose rounding no other format can spell."""
        return any("integer kernels" in _coarse_kinds(engine.graph) for engine in (self.reference, self.candidate))


def pair_of(
    reference: Engine, converted: Source, names: TensorPairing, start: Callable[[Graph], Engine], criteria: Criteria
) -> ModelPair:
    """The two sides for a model and its conversion. `start` makes an engine of the converted graph."""
    graph = reference.graph
    with in_file(converted.path):
        inputs, outputs = ({names.in_converted(name): name for name in side} for side in (graph.inputs, graph.outputs))
        if None in outputs:
            raise InputError(
                f"no tensor is known to stand for the source's output {outputs[None]!r}: use --pair OLD=NEW"
            )
        given = {new: old for new, old in inputs.items() if new is not None}
        wanted = {new: old for new, old in outputs.items() if new is not None}
        carried = {name: ends for name, ends in names.carried().items() if ends[0] not in given}
        state = graph.state if carried else {}
        variables = tuple(Variable(*ends, state[name]) for name, ends in carried.items() if name in state)
        fed = [*given, *(variable.input for variable in variables)]
        candidate = Graph(Cut.of(converted, fed, [*wanted, *(variable.output for variable in variables)]))
        if unpaired := [name for name in candidate.inputs if name not in fed]:
            raise InputError(
                f"the input {unpaired[0]!r} is not known to stand for any of the source's: use --pair OLD=NEW"
            )
    return ModelPair(reference, start(candidate), given, wanted, names, criteria, variables=variables)


def is_half(dtype: ir.DType) -> bool:
    return dtypes.kind(dtype) == "f" and dtype.itemsize == 2


def inherited_rtols(graph: ir.Graph) -> dict[Value, float]:
    """For each value that depends on the inputs, the tolerance of the coarsest float that it was computed through."""
    rtols = dict.fromkeys(graph.inputs.values(), 0.0)
    for node in graph.nodes:
        if found := [rtols[value] for value in node.operands if value in rtols]:
            # Eight-bit floats are storage: both sides round to the same ones.
            own = [default_rtol(value.dtype) if value.dtype.itemsize > 1 else 0.0 for value in node.outputs]
            rtols.update({value: max(rtol, *found) for value, rtol in zip(node.outputs, own)})
    return rtols


def _rtols_of_outputs(graph: Graph) -> dict[str, float]:
    if not isinstance(imported := cut_of(graph).attempt, ir.Graph):
        return {}
    rtols = inherited_rtols(imported)
    return {name: rtols.get(value, 0) for name, value in imported.outputs.items()}


def _coarse_kinds(graph: Graph) -> set[str]:
    """The ways in which it computes less precisely than in float32."""
    nodes = list(imported.walk()) if isinstance(imported := cut_of(graph).attempt, ir.Graph) else []
    kinds = {
        "half floats": any(is_half(value.dtype) for node in nodes for value in node.operands),
        "codes": any(node.op.traits.quantizes or node.op is ops.dequantize for node in nodes),
        "integer kernels": any(node.op is bit_exact for node in nodes),
    }
    return {kind for kind, is_there in kinds.items() if is_there}
