"""Writing a model, and checking the new file against its source before it is moved into place."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from graphlift.api.building import with_layouts
from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.api.saving import staged, write, writer_for
from graphlift.data.feeds.made_up import seeded_samples
from graphlift.data.feeds.samples import read_samples
from graphlift.errors import GraphliftError, InputError, MismatchError, in_file
from graphlift.formats.files import release_large_files
from graphlift.formats.opening import open_source
from graphlift.validation.comparing.checking import Checker, candidate_outputs
from graphlift.validation.comparing.model_pair import ModelPair
from graphlift.validation.comparing.pairing import TensorPairing
from graphlift.validation.engines.engine import EngineError, Graphlift, best_engine
from graphlift.validation.reports.report import Report
from graphlift.validation.validator import named_feeds, paired

_NCHW = (0, 3, 1, 2)


class Verification(NamedTuple):
    data: Any = None
    rtol: float | None = None
    atol: float | None = None


def convert_and_verify(
    graph: Graph,
    target: str,
    opset: int | None,
    nchw: tuple[Sequence[str], Sequence[str]],
    verification: Verification | None,
    step: Callable[[str], None],
) -> tuple[dict[str, str], Report | None]:
    """Returns the written names and the report. `nchw` lists inputs and outputs. A file that differs is discarded."""
    writer, report = writer_for(target), None
    with in_file(source_of(graph).path):
        graph = _ranked(graph, verification.data) if verification and verification.data else graph
        chosen = _among(graph, nchw[0], "inputs") + _among(graph, nchw[1], "outputs")
        layouts: dict[str, tuple[int, ...]] = dict.fromkeys(chosen, _NCHW)
        try:
            with staged(Path(target), source_of(graph)) as draft:
                step(f"writing {target}")
                names = write(with_layouts(graph, layouts) if layouts else graph, draft, writer, opset=opset)
                if verification:
                    step(f"verifying {target}")
                    release_large_files()
                    report = _verify(graph, draft, names, layouts, verification)
                    if report.verdict == "differ":
                        report.raise_for_mismatch()
        except MismatchError:
            pass
        except GraphliftError as error:
            error.file = target if error.file and ".graphlift-" in error.file else error.file
            raise
    return names, report


def _ranked(graph: Graph, data: Any) -> Graph:
    """Where the model leaves the rank of an input open, the first sample settles it."""
    feeds, cut = named_feeds(graph, next(read_samples(data))), cut_of(graph)
    ranks = {
        name: (None,) * feeds[name].ndim for name, type in cut.inputs.items() if type.shape is None and not type.nest
    }
    return Graph(cut.specialized(ranks, {})) if ranks else graph


def _among(graph: Graph, names: Sequence[str], side: str) -> list[str]:
    canonical = source_of(graph).canonical
    own = {canonical(name): name for name in getattr(graph, side)}
    if strangers := [name for name in names if canonical(name) not in own]:
        raise InputError(f"{strangers[0]!r} is not among the {side}, {list(own.values())}")
    return [own[canonical(name)] for name in names]


def _verify(
    graph: Graph, path: Path, written: Mapping[str, str], layouts: Mapping[str, tuple[int, ...]], options: Verification
) -> Report:
    """Each file runs in its own engine where that is installed and able to, and otherwise in graphlift."""
    converted, notes = open_source(path), list[str]()
    names = TensorPairing(source_of(graph), converted, written)
    other, inputs, outputs = paired(graph, converted, names)
    reference, candidate = best_engine(graph, notes), best_engine(other, notes)
    candidate.load()
    if not all(candidate.can_pass(value.dtype) for value in (graph.inputs | graph.outputs).values()):
        notes.append(
            f"{candidate.name} cannot be fed or return these dtypes from Python, so graphlift ran the new file"
        )
        candidate = Graphlift(other)
    transposed = {new: layouts[old] for new, old in (inputs | outputs).items() if old in layouts}
    sides = ModelPair(reference, candidate, inputs, outputs, names, options.rtol, options.atol, transposed)
    checker = Checker(sides, every_tensor=False)
    try:
        samples = read_samples(options.data) if options.data else seeded_samples(graph)
    except InputError as error:
        samples = []
        notes.append(error.cause)
    for sample in samples:
        feeds = named_feeds(graph, sample)
        try:
            checker.check(sample.label, feeds)
        except EngineError as error:
            if checker.report.samples and options.data:
                raise
            if checker.report.samples or (not options.data and _suits_neither(sides, feeds)):
                notes.append(f"{sample.label} was left out; give --data: {error.cause}")
                continue
            notes.append(f"for the source, graphlift stood in: {error.cause}")
            checker = Checker(replace(sides, reference=Graphlift(graph)), every_tensor=False)
            checker.check(sample.label, feeds)
    report = checker.finish()
    report.warnings += dict.fromkeys(notes)
    return report


def _suits_neither(sides: ModelPair, feeds: Mapping[str, Any]) -> bool:
    """For feeds that the source's engine rejects: whether it loads both files, and rejects them for the new one too."""
    try:
        sides.reference.load()
    except EngineError:
        return False
    is_same_engine = sides.reference.name == sides.candidate.name
    return is_same_engine and isinstance(candidate_outputs(sides.candidate, sides.candidate_feeds(feeds)), str)
