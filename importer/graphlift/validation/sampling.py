"""The one loop over samples, which both `validate` and `convert` use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from graphlift.api.feeds import as_feed
from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.api.state import state_notice
from graphlift.data.batching.batches import Batch
from graphlift.data.batching.streaming import Streaming, blaming, checked_feeds, own_feeds
from graphlift.data.feeds.made_up import NoSamplesError, SampleMaker, seeded_samples
from graphlift.data.feeds.samples import DataSet, Sample, by_name
from graphlift.errors import in_file
from graphlift.ir.types import compatible
from graphlift.validation.comparing.checking import Checker, Outcome, ToleranceChecker, candidate_outputs
from graphlift.validation.comparing.lossy import LossChecker
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.comparing.sequences import check_calls, check_joined
from graphlift.validation.engines.engine import EngineError, Recorded
from graphlift.validation.reports.report import Report

_CALLS = 3  # in a row, or joined in one batch


class Samples:
    """The user's data or, without any, samples that are made up to suit both sides."""

    def __init__(self, data: DataSet | list[Sample] | None, seed: int = 0, how: Streaming | None = None) -> None:
        self._data, self._seed, self._how = data, seed, how or Streaming()

    def check(self, sides: ModelPair, *, every_tensor: bool, state: bool = False, joined: bool = False) -> Report:
        """`state` also compares calls in a row, and `joined` gives the candidate several samples as one batch.

        Raises EngineError where the reference cannot run, and NoSamplesError where no made-up sample suits the model.
        """
        graph = sides.reference.graph
        checker = (LossChecker if sides.criteria.is_lossy else ToleranceChecker)(sides, every_tensor)
        with in_file(source_of(graph).path):
            maker = SampleMaker(_fitting_both(sides), self._seed) if self._data is None else None
            has_state = bool(state_notice(graph, ""))
        if maker:
            _check_made_up(checker, maker, self._how)
        else:
            _check_all(checker, self._data or [], self._how)
        with in_file(source_of(graph).path):
            report = checker.finish()
            report.has_state = has_state
            if state and has_state and report.verdict != "differ":
                check_calls(sides, maker.alike(_CALLS) if maker else self._in_turn(graph), report)
            if joined and report.verdict != "differ":
                check_joined(sides, maker.alike(_CALLS) if maker else self._alike(graph), report)
        return report

    def feeds(self, graph: Graph) -> Iterator[dict[str, Any]]:
        """Those that a lossy comparison starts from."""
        samples = seeded_samples(graph, self._seed) if self._data is None else self._data
        return (batch.feeds for batch in self._how.batches(graph, (replace(x, expected={}) for x in samples)))

    def _in_turn(self, graph: Graph) -> Iterator[dict[str, Any]]:
        """The user's samples, from the start again if there are too few."""
        data = self._data or []
        samples = data if len(data) >= _CALLS else islice(cycle(data), _CALLS)
        return (checked_feeds(graph, own_feeds(graph, sample)) for sample in samples)

    def _alike(self, graph: Graph) -> list[dict[str, Any]]:
        """A few feeds of the sizes of the user's first. Equal ones would not show results that mix."""
        first = next(self._in_turn(graph))
        shapes = {name: feed.shape for name, feed in first.items() if isinstance(feed, np.ndarray)}
        try:
            return [first, *SampleMaker(Graph(cut_of(graph).specialized(shapes, {})), self._seed).alike(_CALLS - 1)]
        except NoSamplesError:
            return [first] * _CALLS


def _check_made_up(checker: Checker, maker: SampleMaker, how: Streaming) -> None:
    """A made-up sample may be invalid in a way that only the engine notices. It is then left out."""
    refusals: list[tuple[Sample, EngineError]] = []
    for sample in _made_up(checker, maker):
        try:
            _check_all(checker, [sample], how)
        except EngineError as error:
            if not (refusals or checker.report.samples):
                checker.sides.reference.load()  # which raises if it is the model that the engine rejects
            refusals.append((sample, error))
    if not checker.report.samples:
        sample, refusal = refusals[0]
        if _suits_neither(checker.sides, sample.feeds):
            raise NoSamplesError(f"the made-up inputs suit neither file; give --data: {refusal.cause}")
        refusal.args = (f"{refusal.cause} (on made-up inputs; --data may help)",)
        raise refusal
    checker.report.warnings += [f"{sample.label} was left out: {error.cause}" for sample, error in refusals[:1]]
    if checker.sides.criteria.is_lossy:
        checker.report.warnings.append("the noise depends on the inputs, and these were made up; give real --data")


def _made_up(checker: Checker, maker: SampleMaker) -> Iterator[Sample]:
    """The usual samples, and then any others that make an output change or take another branch."""
    # A lossy model is made for a range of inputs, and is not expected to get whole numbers exactly right.
    yield from maker.usual(with_whole_numbers=not checker.sides.criteria.is_lossy)
    report, coverage, further = checker.report, checker.coverage, maker.further()
    while not (report.first_divergence or (report.samples and coverage.is_complete)) and (trial := next(further, None)):
        if not report.samples or coverage.would_grow(trial.feeds, trial.results):
            yield maker.sample(trial)


def _check_all(checker: Checker, samples: DataSet | list[Sample], how: Streaming) -> None:
    sides = checker.sides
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
    """For feeds that the source's engine rejects: whether the same engine rejects them for the other file too."""
    is_same_engine = sides.reference.name == sides.candidate.name
    return is_same_engine and isinstance(candidate_outputs(sides.candidate, sides.candidate_feeds(feeds)), str)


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
