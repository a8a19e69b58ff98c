"""Running both sides of a comparison on a cluster. Results are compared, and differences traced, by the client."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from graphlift.api.graph import Graph
from graphlift.data.batching.batches import Batch
from graphlift.data.batching.streaming import Streaming
from graphlift.data.cluster.jobs import Job, Task, on_cluster
from graphlift.data.cluster.portable_graph import PortableGraph
from graphlift.formats.record import formats
from graphlift.validation.comparing.checking import Outcome, candidate_outputs, reference_outputs
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.engines.engine import Engine, Graphlift, Recorded, own_engine


@contextmanager
def outcomes_on_cluster(
    sides: ModelPair, batches: Iterable[Batch], how: Streaming
) -> Iterator[Iterator[tuple[Batch, Outcome]]]:
    engines = [engine for engine in (sides.candidate, sides.reference) if not isinstance(engine, Recorded)]
    are_own = [not isinstance(engine, Graphlift) for engine in engines]
    parcels = [PortableGraph.of(engine.graph, as_source=is_own) for engine, is_own in zip(engines, are_own)]
    job = Job(partial(_task, are_own), parcels, how.plugin_code(), ["validate", *map(_version, engines)])
    both = (replace(b, feeds={"candidate": sides.candidate_feeds(b.feeds), "reference": b.feeds}) for b in batches)
    with on_cluster(job, both, how.scheduler, how.keep_in) as outcomes:
        yield ((replace(batch, feeds=batch.feeds["reference"]), Outcome(*result)) for batch, result in outcomes)


def _version(engine: Engine) -> str:
    package = {e.title: e.package for format in formats().values() for e in format.engines}.get(engine.name)
    return f"{package} {sys.modules[package].__version__}" if package else engine.name


def _task(are_own: list[bool], *graphs: Graph) -> Task:
    candidate, *references = (own_engine(graph) if own else Graphlift(graph) for graph, own in zip(graphs, are_own))

    def run(feeds: dict[str, Any]) -> Outcome:
        wanted = reference_outputs(references[0], feeds["reference"]) if references else None
        return Outcome(candidate_outputs(candidate, feeds["candidate"]), wanted)

    return run
