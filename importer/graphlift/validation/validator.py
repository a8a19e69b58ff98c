"""`validate`: choosing the two sides and the samples, and gathering the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphlift.api.cut import Cut, Shapes
from graphlift.api.graph import Graph, as_names, cut_of, source_of
from graphlift.api.state import state_notice
from graphlift.data.batching.streaming import Streaming
from graphlift.data.feeds.samples import DataSet, Sample, read_arrays
from graphlift.errors import InputError, in_file
from graphlift.formats.opening import open_source
from graphlift.formats.source import Source
from graphlift.validation.comparing.model_pair import Criteria, ModelPair, pair_of
from graphlift.validation.comparing.pairing import TensorPairing
from graphlift.validation.engines.engine import Engine, EngineError, Graphlift, Recorded, best_engine, own_engine
from graphlift.validation.reports.report import Report
from graphlift.validation.sampling import Samples


def validate(
    source: Any,
    feeds: Any = None,
    *,
    converted: Any = None,
    expected: Any = None,
    inputs: Sequence[str] | str | None = None,
    outputs: Sequence[str] | str | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    tags: Sequence[str] | str | None = None,
    names: Mapping[str, str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    scheduler: Any = None,
    lossy: bool = False,
    min_snr: float | None = None,
    state: bool = False,
) -> Report:
    """Compare a model in graphlift with its own engine or, given `converted`, the two files each in its own engine.

    `expected` results stand in for the source's engine. `feeds` is a dict, a list of dicts, or paths as for `--data`;
    without it, inputs are made from `seed`. `names` maps the source's names to the converted model's.
    `batch_size` and `scheduler` are as for `stream`.

    `lossy` judges a quantised or half-precision model by its outputs' signal-to-noise ratio, which must be `min_snr`
    decibels or more. `state` also compares calls in a row, for a model that assigns variables.
    """
    criteria = Criteria.of(rtol, atol, lossy, min_snr)
    data = None if feeds is None else DataSet(feeds)
    first = None if data is None else data.first
    if expected is not None:
        if data is not None and len(data) > 1:
            raise InputError(
                "expected results go with one sample; keep inputs.npz and expected.npz in a folder for each"
            )
        first = replace(first or Sample("no inputs", {}), expected=read_arrays(expected))
    opened = source_of(source) if isinstance(source, Graph) else open_source(source, signature, as_names(tags))
    other = None if converted is None else open_source(converted)
    for name in names or ():
        opened.canonical(name)
    pairing = TensorPairing(opened, other, names or {}) if other else None
    if isinstance(source, Graph):
        if cut_of(source).bound:
            raise InputError("its engine would not see the replaced weights: save the graph, and validate that file")
        inputs, outputs = inputs or list(source.inputs), outputs or list(source.outputs)
        shapes = shapes or {name: value.shape for name, value in source.inputs.items()}
    with in_file(opened.path):
        graph = _reference_graph(opened, as_names(inputs), as_names(outputs), shapes, first, other, pairing)
        notes = _dropped_outputs(graph) if other and outputs is None else []
        is_recorded = bool(first and first.expected)
        if state and is_recorded:
            raise InputError("--state compares with the model's engine, so it takes no expected results")
        sides = _sides(_reference(graph, other, is_recorded, notes), other, pairing, criteria, notes)
    samples = Samples([first] if first and expected is not None else data, seed, Streaming(batch_size, scheduler))
    report = samples.check(sides, every_tensor=True, state=state)
    if report.has_state and not state:
        notes.append(state_notice(graph, "compares calls in a row"))
    elif state and not report.has_state:
        notes.append("the model has no state, so --state adds nothing")
    report.warnings += dict.fromkeys(notes)
    return report


def _reference_graph(
    source: Source,
    inputs: Sequence[str] | None,
    outputs: Sequence[str] | None,
    shapes: Shapes | None,
    sample: Sample | None,
    converted: Source | None,
    names: TensorPairing | None,
) -> Graph:
    """Where the caller leaves it open, the model is cut as the data or else as the converted model is."""
    if sample:
        inputs = inputs or [name for name in sample.feeds if isinstance(name, str)] or None
        outputs = outputs or [name for name in sample.expected if isinstance(name, str)] or None
    if converted and names:
        with in_file(converted.path):
            interface = converted.select(None, None)
        carried = names.carried()
        variables = Cut.of(source).state if carried else {}
        ends = {end for name in carried.keys() & variables.keys() for end in carried[name]}
        own_inputs, own_outputs = (
            [old for name in side if name not in ends and (old := names.in_source(name))]
            for side in (interface.inputs, interface.outputs)
        )
        inputs, outputs = inputs or own_inputs or None, outputs or own_outputs or None
    return Graph(Cut.of(source, inputs, outputs, shapes))


def _dropped_outputs(graph: Graph) -> list[str]:
    source = source_of(graph)
    if not source.declares_outputs():
        return []
    kept = set(map(source.canonical, graph.outputs))
    lacking = [name for name in source.select(None, None).outputs if source.canonical(name) not in kept]
    return [f"the converted model has no counterpart for the output {name!r}, so it is unchecked" for name in lacking]


def _reference(graph: Graph, converted: Source | None, is_recorded: bool, notes: list[str]) -> Engine:
    if is_recorded:
        return Recorded(graph, {})
    try:
        return best_engine(graph, notes) if converted else own_engine(graph)
    except EngineError as error:
        raise EngineError(f"{error.cause}; or compare with recorded results, given as --expected") from None


def _sides(
    reference: Engine, converted: Source | None, names: TensorPairing | None, criteria: Criteria, notes: list[str]
) -> ModelPair:
    if converted and names:
        return pair_of(reference, converted, names, lambda other: best_engine(other, notes), criteria)
    if isinstance(reference, Graphlift):
        raise InputError("a native file has no other engine to be compared with: give its source too, or --expected")
    graph = reference.graph
    inputs, outputs = ({name: name for name in side} for side in (graph.inputs, graph.outputs))
    return ModelPair(reference, Graphlift(graph), inputs, outputs, criteria=criteria)
