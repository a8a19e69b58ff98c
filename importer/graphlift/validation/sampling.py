"""The one loop over samples, which both `validate` and `convert` use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from graphlift.api.feeds import as_feed
from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.data.batching.batches import Batch
from graphlift.data.batching.streaming import Streaming, blaming
from graphlift.data.feeds.made_up import NoSamplesError, seeded_samples
from graphlift.data.feeds.samples import DataSet, Sample, by_name
from graphlift.errors import in_file
from graphlift.ir.types import compatible
from graphlift.validation.comparing.checking import Checker, Outcome, candidate_outputs
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.engines.engine import EngineError, Recorded
from graphlift.validation.reports.report import Report


def check_samples(
    sides: ModelPair,
    data: DataSet | list[Sample] | None,
    *,
    every_tensor: bool,
    seed: int = 0,
    how: Streaming | None = None,
) -> Report:
    """Compare the two sides on `data` or, without any, on made-up samples.

    Raises EngineError where the reference cannot run, and NoSamplesError where no made-up sample suits the model.
    """
    checker, how = Checker(sides, every_tensor), how or Streaming()
    if data is None:
        _check_made_up(checker, sides, seed, how)
    else:
        _check_all(checker, sides, data, how)
    return checker.finish()


def _check_made_up(checker: Checker, sides: ModelPair, seed: int, how: Streaming) -> None:
    """A made-up sample may be invalid in a way that only the engine notices. It is then left out."""
    with in_file(source_of(sides.reference.graph).path):
        samples = seeded_samples(_fitting_both(sides), seed)
    refusals = []
    for sample in samples:
        try:
            _check_all(checker, sides, [sample], how)
        except EngineError as error:
            refusals.append((sample, error))
    if not checker.report.samples:
        sample, refusal = refusals[0]
        if _suits_neither(sides, sample.feeds):
            raise NoSamplesError(f"the made-up inputs suit neither file; give --data: {refusal.cause}")
        raise refusal
    checker.report.warnings += [f"{sample.label} was left out: {error.cause}" for sample, error in refusals[:1]]


def _check_all(checker: Checker, sides: ModelPair, samples: DataSet | list[Sample], how: Streaming) -> None:
    graph, is_recorded = sides.reference.graph, isinstance(sides.reference, Recorded)
    named = (replace(sample, expected=_own_expected(graph, sample) if is_recorded else {}) for sample in samples)
    batches = how.batches(_with_pinned_rows(sides), named)
    with ExitStack() as stack:
        outcomes: Iterable[tuple[Batch, Outcome | None]] = ((batch, None) for batch in batches)
        if how.scheduler is not None:
            from graphlift.validation.comparing.distributing import outcomes_on_cluster

            outcomes = stack.enter_context(outcomes_on_cluster(sides, batches, how))
        for batch, outcome in how.reporting(outcomes, len(samples)):
            with blaming(batch), in_file(source_of(graph).path):
                checker.check(batch.label, batch.feeds, _recorded(graph, batch.expected), outcome)
            checker.report.rows += len(batch.rows or ())


def _suits_neither(sides: ModelPair, feeds: Mapping[str, Any]) -> bool:
    """For feeds that the source's engine rejects: whether it loads both files, and rejects them for the new one too."""
    if sides.reference.name != sides.candidate.name:
        return False
    try:
        sides.reference.load()
    except EngineError:
        return False
    return isinstance(candidate_outputs(sides.candidate, sides.candidate_feeds(feeds)), str)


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
