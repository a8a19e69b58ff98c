"""Running both sides of a comparison on a cluster. Results are compared, and differences traced, by the client."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from graphlift.api.graph import Graph
from graphlift.data.batches import Batch
from graphlift.data.cluster import Job, Task, on_cluster
from graphlift.data.parcels import Parcel
from graphlift.data.streaming import Streaming
from graphlift.validation.checking import Outcome, candidate_outputs, reference_outputs
from graphlift.validation.engines import ENGINES, Engine, Graphlift, Recorded, own_engine
from graphlift.validation.sides import Sides


@contextmanager
def outcomes_on_cluster(
    sides: Sides, batches: Iterable[Batch], how: Streaming
) -> Iterator[Iterator[tuple[Batch, Outcome]]]:
    engines = [engine for engine in (sides.candidate, sides.reference) if not isinstance(engine, Recorded)]
    are_own = [not isinstance(engine, Graphlift) for engine in engines]
    parcels = [Parcel.of(engine.graph, as_source=is_own) for engine, is_own in zip(engines, are_own)]
    job = Job(partial(_task, are_own), parcels, how.plugin_code(), ["validate", *map(_version, engines)])
    both = (replace(b, feeds={"candidate": sides.candidate_feeds(b.feeds), "reference": b.feeds}) for b in batches)
    with on_cluster(job, both, how.scheduler, how.keep_in) as outcomes:
        yield ((replace(batch, feeds=batch.feeds["reference"]), Outcome(*result)) for batch, result in outcomes)


def _version(engine: Engine) -> str:
    package = dict(ENGINES.values()).get(engine.name)
    return f"{package} {sys.modules[package].__version__}" if package else engine.name


def _task(are_own: list[bool], *graphs: Graph) -> Task:
    candidate, *references = (own_engine(graph) if own else Graphlift(graph) for graph, own in zip(graphs, are_own))

    def run(feeds: dict[str, Any]) -> Outcome:
        wanted = reference_outputs(references[0], feeds["reference"]) if references else None
        return Outcome(candidate_outputs(candidate, feeds["candidate"]), wanted)

    return run
