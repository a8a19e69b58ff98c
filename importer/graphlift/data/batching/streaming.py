"""Running a graph over a data set, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from graphlift.api.feeds import as_feed
from graphlift.api.graph import Graph, source_of
from graphlift.api.state import carrying
from graphlift.data.batching.batches import Batch, Splitter
from graphlift.data.feeds.samples import NO_FILE, DataSet, Sample, by_name, with_files_read
from graphlift.data.feeds.user_files import Input, UserFile
from graphlift.errors import GraphliftError, InputError, in_file

Result = TypeVar("Result")


@dataclass(frozen=True)
class Surroundings:
    """What the command line adds to a run."""

    plugins: Sequence[Path] = ()  # files that the workers must run too
    progress: Callable[[float], None] | None = None  # called with the fraction that is done


_surroundings: ContextVar[Surroundings | None] = ContextVar("surroundings", default=None)


@contextmanager
def surrounded(plugins: Sequence[Path] | None, progress: Callable[[float], None]) -> Iterator[None]:
    token = _surroundings.set(Surroundings(plugins or (), progress))
    try:
        yield
    finally:
        _surroundings.reset(token)


@dataclass(frozen=True)
class Streaming:
    """How a data set is worked through."""

    batch_size: int | None = None
    scheduler: Any = None
    keep_in: Path = Path()  # where finished batches wait for a rerun
    surroundings: Surroundings = field(default_factory=lambda: _surroundings.get() or Surroundings())
    carries_state: bool = False  # from each sample to the next

    def batches(self, graph: Graph, samples: Iterable[Sample]) -> Iterator[Batch]:
        """The batches of the data set. Their feeds are checked, and have the graph's own names."""
        splitter = Splitter(graph, self.batch_size, self.scheduler is not None)
        for sample in samples:
            with blaming(sample), in_file(source_of(graph).path):
                batches = splitter.batches(replace(sample, feeds=own_feeds(graph, sample)))
            for batch in batches:
                with in_file(source_of(graph).path if batch.label == NO_FILE else batch.label):
                    feeds = checked_feeds(graph, batch.feeds)
                yield replace(batch, feeds=feeds)

    def reporting(self, outcomes: Iterable[tuple[Batch, Result]], samples: int) -> Iterator[tuple[Batch, Result]]:
        done = 0.0
        for batch, outcome in outcomes:
            yield batch, outcome
            if self.surroundings.progress:
                self.surroundings.progress((done := done + batch.share) / samples)

    def plugin_code(self) -> list[bytes]:
        return [path.read_bytes() for path in self.surroundings.plugins]


def stream(
    graph: Graph, data: Any, *, batch_size: int | None = None, scheduler: Any = None
) -> Iterator[tuple[str | slice | tuple[str, slice], dict[str, Any]]]:
    """Run `graph` over a data set, and yield in order where each batch lies in it, and the batch's results.

    `data` is a dict of feeds, a list of such dicts, or paths as for `--data`. The place is a slice of the items, a
    sample's name or, for a sample that is split, both. `scheduler` is a Dask client or address, or "local".
    """
    with running(graph, DataSet(data), Streaming(batch_size, scheduler)) as outcomes:
        for batch, results in outcomes:
            rows = slice(None) if batch.rows is None else slice(batch.rows.start, batch.rows.stop)
            if batch.name is None:
                yield rows, results
            else:
                yield batch.name if batch.rows is None else (batch.name, rows), results


@contextmanager
def running(graph: Graph, data: DataSet, how: Streaming) -> Iterator[Iterator[tuple[Batch, dict[str, Any]]]]:
    """Each batch with the results of its own items.

    If the `with` block fails, a cluster's finished batches are kept.
    """
    batches = how.batches(graph, (replace(sample, expected={}) for sample in data))
    if how.carries_state and (how.batch_size or how.scheduler is not None):
        raise InputError("--state runs the samples whole and in order, so it takes no --batch-size or --scheduler")
    if how.scheduler is None:
        run = carrying(graph) if how.carries_state else graph.run
        yield _joinable(how.reporting(((batch, _run(run, batch)) for batch in batches), len(data)))
        return
    from graphlift.data.cluster.jobs import Job, on_cluster
    from graphlift.data.cluster.portable_graph import PortableGraph

    job = Job(_task, [PortableGraph.of(graph)], how.plugin_code())
    with on_cluster(job, batches, how.scheduler, how.keep_in) as outcomes:
        yield _joinable(how.reporting(outcomes, len(data)))


def own_feeds(graph: Graph, sample: Sample) -> dict[Any, Any]:
    """A sample's feeds under the graph's own names, not yet checked or read."""
    source, feeds = source_of(graph), sample.feeds
    canonical = source.canonical
    if any(isinstance(feed, UserFile) for feed in feeds.values()):
        inputs = {canonical(n): Input(n, x.type, source.quantization(canonical(n))) for n, x in graph.inputs.items()}
        feeds = with_files_read(feeds, inputs, canonical)
    feeds = by_name(feeds, list(graph.inputs), "inputs")
    _, spelling = graph._cut_for(tuple(feeds), None)
    given = {canonical(name): feeds[spelled] for name, spelled in spelling.items()}
    if missing := [name for name in graph.inputs if canonical(name) not in given]:
        raise InputError(f"no feed was given for {missing[0]!r}")
    if others := given.keys() - set(map(canonical, graph.inputs)):
        raise InputError(f"{min(others)!r} is fed, but is not among the inputs, {list(graph.inputs)}")
    return {name: given[canonical(name)] for name in graph.inputs}


def checked_feeds(graph: Graph, feeds: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: as_feed(name, feeds[name], value.type) for name, value in graph.inputs.items()}


@contextmanager
def blaming(sample: Sample) -> Iterator[None]:
    """If there are several samples or batches, an error names the sample and the items."""
    try:
        yield
    except GraphliftError as error:
        if sample.name is not None or getattr(sample, "rows", None):
            error.file = ": ".join(dict.fromkeys(filter(None, [sample.label, error.file])))
        raise


def _task(graph: Graph) -> Callable[[dict[str, Any]], Any]:
    return graph.run


def _run(run: Callable[[dict[str, Any]], dict[str, Any]], batch: Batch) -> dict[str, Any]:
    with blaming(batch):
        return run(batch.feeds)


def _joinable(outcomes: Iterable[tuple[Batch, dict[str, Any]]]) -> Iterator[tuple[Batch, dict[str, Any]]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for batch, results in outcomes:
        with blaming(batch):
            results = batch.own_rows(results)
            for name, result in results.items() if batch.rows else ():
                if shapes.setdefault(name, shape := getattr(result, "shape", ())[1:]) != shape:
                    raise InputError(f"the items of the output {name!r} change shape, from {shapes[name]} to {shape}")
        if batch.is_last:
            shapes.clear()
        yield batch, results
