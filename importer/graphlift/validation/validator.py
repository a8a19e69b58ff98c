"""`validate`: choosing the two sides and the samples, and gathering the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphlift.api.cut import Cut, Shapes
from graphlift.api.graph import Graph, as_names, cut_of, source_of
from graphlift.data.batching.streaming import Streaming
from graphlift.data.feeds.samples import DataSet, Sample, read_arrays
from graphlift.errors import InputError, in_file
from graphlift.formats.opening import open_source
from graphlift.formats.source import Source
from graphlift.validation.comparing.model_pair import Criteria, ModelPair, paired
from graphlift.validation.comparing.pairing import TensorPairing
from graphlift.validation.engines.engine import EngineError, Graphlift, Recorded, best_engine, own_engine
from graphlift.validation.reports.report import Report
from graphlift.validation.sampling import check_samples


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
) -> Report:
    """Compare a model in graphlift with its own engine or, given `converted`, the two files each in its own engine.

    `expected` results stand in for the source's engine. `feeds` is a dict, a list of dicts, or paths as for `--data`;
    without it, inputs are made from `seed`. `names` maps the source's names to the converted model's.
    `batch_size` and `scheduler` are as for `stream`.
    """
    criteria = Criteria(rtol, atol)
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
    pairing = TensorPairing(opened, other, names or {}) if other else None
    if isinstance(source, Graph):
        if cut_of(source).bound:
            raise InputError("its engine would not see the replaced weights: save the graph, and validate that file")
        inputs, outputs = inputs or list(source.inputs), outputs or list(source.outputs)
        shapes = shapes or {name: value.shape for name, value in source.inputs.items()}
    with in_file(opened.path):
        graph = _reference_graph(opened, as_names(inputs), as_names(outputs), shapes, first, other, pairing)
        notes = _dropped_outputs(graph) if other and outputs is None else []
        sides = replace(_sides(graph, other, pairing, bool(first and first.expected), notes), criteria=criteria)
    samples = [first] if first and expected is not None else data
    report = check_samples(sides, samples, every_tensor=True, seed=seed, how=Streaming(batch_size, scheduler))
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
        inputs = inputs or list(filter(None, map(names.in_source, interface.inputs))) or None
        outputs = outputs or list(filter(None, map(names.in_source, interface.outputs))) or None
    return Graph(Cut.of(source, inputs, outputs, shapes))


def _dropped_outputs(graph: Graph) -> list[str]:
    source = source_of(graph)
    if not source.declares_outputs():
        return []
    kept = set(map(source.canonical, graph.outputs))
    lacking = [name for name in source.select(None, None).outputs if source.canonical(name) not in kept]
    return [f"the converted model has no counterpart for the output {name!r}, so it is unchecked" for name in lacking]


def _sides(
    graph: Graph, converted: Source | None, names: TensorPairing | None, is_recorded: bool, notes: list[str]
) -> ModelPair:
    try:
        reference = (
            Recorded(graph, {}) if is_recorded else best_engine(graph, notes) if converted else own_engine(graph)
        )
    except EngineError as error:
        raise EngineError(f"{error.cause}; or compare with recorded results, given as --expected") from None
    if converted is None or names is None:
        if isinstance(reference, Graphlift):
            raise InputError(
                "a native file has no other engine to be compared with: give its source too, or --expected"
            )
        return ModelPair(reference, Graphlift(graph), {n: n for n in graph.inputs}, {n: n for n in graph.outputs})
    other, inputs, outputs = paired(graph, converted, names)
    return ModelPair(reference, best_engine(other, notes), inputs, outputs, names)
