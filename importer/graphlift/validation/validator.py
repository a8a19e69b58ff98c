"""`validate`: choosing the two sides and the samples, and gathering the report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from graphlift.api.cut import Cut, Shapes
from graphlift.api.feeds import as_feed
from graphlift.api.graph import Graph, as_names, cut_of, source_of
from graphlift.data.batching.batches import Batch
from graphlift.data.batching.streaming import Streaming, blaming, checked_feeds, own_feeds
from graphlift.data.feeds.made_up import seeded_samples
from graphlift.data.feeds.samples import DataSet, Sample, by_name, read_arrays
from graphlift.errors import InputError, in_file
from graphlift.formats.opening import open_source
from graphlift.formats.source import Source
from graphlift.ir.types import compatible
from graphlift.validation.comparing.checking import Checker, Outcome
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.comparing.pairing import TensorPairing
from graphlift.validation.engines.engine import EngineError, Graphlift, Recorded, best_engine, own_engine
from graphlift.validation.reports.report import Report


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
    if not all(tolerance is None or tolerance >= 0 for tolerance in (rtol, atol)):
        raise InputError("a tolerance must be zero or more")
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
        sides = replace(_sides(graph, other, pairing, bool(first and first.expected), notes), rtol=rtol, atol=atol)
        checker = Checker(sides)
        checker.report.warnings += dict.fromkeys(notes)
        samples = (
            data if data and expected is None else [first] if first else seeded_samples(_fitting_both(sides), seed)
        )
    try:
        _check_all(checker, sides, samples, Streaming(batch_size, scheduler))
    except EngineError as error:
        if first or not checker.report.samples:
            raise
        checker.report.warnings.append(f"the second made-up sample was left out: {error.cause}")
    return checker.finish()


def _check_all(checker: Checker, sides: ModelPair, samples: DataSet | list[Sample], how: Streaming) -> None:
    graph = sides.reference.graph
    batches = how.batches(
        _with_pinned_rows(sides), (replace(sample, expected=_own_expected(graph, sample)) for sample in samples)
    )
    with ExitStack() as stack:
        outcomes: Iterable[tuple[Batch, Outcome | None]] = ((batch, None) for batch in batches)
        if how.scheduler is not None:
            from graphlift.validation.comparing.distributing import outcomes_on_cluster

            outcomes = stack.enter_context(outcomes_on_cluster(sides, batches, how))
        for batch, outcome in how.reporting(outcomes, len(samples)):
            with blaming(batch), in_file(source_of(graph).path):
                checker.check(batch.label, batch.feeds, _recorded(graph, batch.expected), outcome)
            checker.report.rows += len(batch.rows or ())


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


def _fitting_both(sides: ModelPair) -> Graph:
    """The reference, with the sizes that a conversion has pinned."""
    graph, shapes = sides.reference.graph, {}
    for new, old in sides.inputs.items() if sides.names else ():
        if (pinned := sides.candidate.graph.inputs[new].shape) is not None:
            layouts = [pinned, (*pinned[:1], *pinned[2:], *pinned[1:2]), (*pinned[:1], *pinned[-1:], *pinned[1:-1])]
            shapes[old] = next((dims for dims in layouts if compatible(dims, graph.inputs[old].shape)), None)
    return Graph(cut_of(graph).specialized(shapes, {})) if shapes else graph


def _with_pinned_rows(sides: ModelPair) -> Graph:
    """The reference, with the number of rows that a conversion has pinned."""
    graph, shapes = sides.reference.graph, {}
    for new, old in sides.inputs.items() if sides.names else ():
        match sides.candidate.graph.inputs[new].shape, graph.inputs[old].shape:
            case (int(rows), *_), (None | str(), *rest):
                shapes[old] = (rows, *rest)
    return Graph(cut_of(graph).specialized(shapes, {})) if shapes else graph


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


def named_feeds(graph: Graph, sample: Sample) -> dict[str, Any]:
    """A sample's feeds, checked, under the graph's own names."""
    return checked_feeds(graph, own_feeds(graph, sample))


def _own_expected(graph: Graph, sample: Sample) -> dict[Any, Any]:
    """A sample's expected results under the graph's own names, not yet checked or read."""
    canonical = source_of(graph).canonical
    with blaming(sample), in_file(source_of(graph).path):
        given = {canonical(name): x for name, x in by_name(sample.expected, list(graph.outputs), "outputs").items()}
    return {name: given[canonical(name)] for name in graph.outputs if canonical(name) in given}


def _recorded(graph: Graph, expected: Mapping[Any, Any]) -> dict[str, Any]:
    """Floats from JSON or another tool take the graph's dtypes."""
    types = {name: graph.outputs[name].type.with_shape(None) for name in expected}
    return {
        name: expected[name]
        if type.dtype.kind == "V" and not type.dtype.itemsize
        else as_feed(name, expected[name], type)
        for name, type in types.items()
    }
