"""`convert`: writing a model, and checking the new file against its source before it is moved into place."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from graphlift.api.cut import Shapes
from graphlift.api.graph import Graph, cut_of, load, source_of
from graphlift.api.saving import staged, write, writer_for
from graphlift.api.state import state_notice
from graphlift.data.batching.streaming import checked_feeds, own_feeds
from graphlift.data.feeds.made_up import NoSamplesError
from graphlift.data.feeds.samples import DataSet
from graphlift.errors import GraphliftError, InputError, MismatchError, in_file
from graphlift.formats.files import release_large_files
from graphlift.formats.opening import open_source
from graphlift.formats.record import writers
from graphlift.formats.source import Source
from graphlift.ir import Type
from graphlift.validation.adapting import ADAPTERS, Adapted, adapted, save_first_state, state_path
from graphlift.validation.comparing.model_pair import DEFAULT_MIN_SNR, Criteria, pair_of
from graphlift.validation.comparing.pairing import TensorPairing
from graphlift.validation.engines.engine import Engine, EngineError, Graphlift, best_engine
from graphlift.validation.halving import halved
from graphlift.validation.reports.report import Conversion, Report
from graphlift.validation.sampling import Samples


def convert(
    source: Any,
    target: str | os.PathLike[str],
    feeds: Any = None,
    *,
    inputs: Sequence[str] | str | None = None,
    outputs: Sequence[str] | str | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    tags: Sequence[str] | str | None = None,
    float16: bool = False,
    verify: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    min_snr: float | None = None,
    **options: Any,
) -> Conversion:
    """Write a model in the format that the suffix of `target` asks for, and compare the new file with its source.

    `source` is a `Graph`, or what `load` takes. `feeds` is as for `validate`. `options` are the command's other flags,
    such as `opset=17` or `inputs_as_nchw=["image"]`. A file whose results differ is not written.
    """
    criteria, writer = Criteria.of(rtol, atol, float16 or min_snr is not None, min_snr), writer_for(target)
    if unknown := options.keys() - ADAPTERS.keys() - {name for each in writers() for name in each.options}:
        raise InputError(f"convert has no option {min(unknown)!r}")
    if isinstance(source, Graph) and any((inputs, outputs, shapes, signature, tags)):
        raise InputError("a Graph is converted as it is: give inputs, outputs, shapes, signature and tags to load")
    graph = source if isinstance(source, Graph) else load(source, inputs, outputs, shapes, signature, tags)
    data = None if feeds is None else DataSet(feeds)
    samples, report, half = Samples(data), Report("its source", Path(target).name), None
    with in_file(source_of(graph).path):
        model = adapted(_with_ranks_of(data, graph) if data else graph, options)
        for_writer = {name: value for name, value in options.items() if name not in ADAPTERS}
        if float16 and "float16" in writer.options:  # a format that only stores its weights so
            for_writer["float16"] = True
        elif float16:
            fed = (_adapted_feeds(model, each) for each in samples.feeds(model.original))
            half = halved(model.graph, fed, criteria.min_snr or 0)
            model = replace(model, graph=half.graph)
        try:
            with contextlib.suppress(MismatchError), staged(Path(target), source_of(graph)) as draft:
                written = write(model.graph, draft, writer, **for_writer)
                save_first_state(model, written, draft)
                names = _written_names(model, written)
                if verify:
                    release_large_files()
                    report = _verify(model, draft, names, samples, criteria, options)
                    if report.verdict == "differ":
                        report.raise_for_mismatch()  # which discards the draft
        except GraphliftError as error:
            error.file = os.fspath(target) if error.file and ".graphlift-" in error.file else error.file
            raise
        conversion = Conversion(**vars(report), names=names)
        if not model.first_state and (notice := state_notice(graph, "writes the state as inputs and outputs")):
            conversion.warnings.append(notice)
    if half:
        conversion.in_float32, conversion.half_snr = half.kept, half.snr
        if half.snr < (criteria.min_snr or 0):
            conversion.warnings.append(f"with each float16 result rounded, an output keeps only {half.snr:.0f} dB")
    if report.verdict != "differ":
        conversion.written = Path(target)
        conversion.state_file = state_path(conversion.written) if model.first_state else None
        # A writer's options may turn inputs and outputs into codes, which only the file shows.
        file = open_source(conversion.written) if any(for_writer.values()) else None
        conversion._types = _types(model.graph, written, file)
    return conversion


def _types(graph: Graph, written: Mapping[str, str], file: Source | None) -> dict[str, dict[str, str]]:
    """The type of each input and output as text, by its side and written name."""

    def described(name: str, type: Type) -> str:
        if not (file and (grid := file.quantization(file.canonical(name)))):
            return str(type)
        interface = file.select(None, None)
        codes = {**interface.outputs, **interface.inputs}.get(name) or type
        return f"{type.with_dtype(codes.dtype)}, scale {grid[0]:.6g}, zero point {grid[1]}"

    sides = {"input": graph.inputs, "output": graph.outputs}
    return {side: {written[n]: described(written[n], x.type) for n, x in ends.items()} for side, ends in sides.items()}


def _adapted_feeds(model: Adapted, feeds: Mapping[str, Any]) -> dict[str, Any]:
    laid_out = {name: x.transpose(model.layouts[name]) if name in model.layouts else x for name, x in feeds.items()}
    return {model.renamed.get(name, name): feed for name, feed in laid_out.items()} | dict(model.first_state)


def _with_ranks_of(data: DataSet, graph: Graph) -> Graph:
    """Where the model leaves the rank of an input open, the first sample settles it."""
    cut = cut_of(graph)
    if not (vague := [name for name, type in cut.inputs.items() if type.shape is None and not type.nest]):
        return graph
    feeds = checked_feeds(graph, own_feeds(graph, data.first))
    return Graph(cut.specialized({name: (None,) * feeds[name].ndim for name in vague}, {}))


def _written_names(model: Adapted, written: Mapping[str, str]) -> dict[str, str]:
    """The name in the file of each input and output, by its name before any renaming."""
    before = {new: old for old, new in model.renamed.items()}
    return {before.get(name, name): spelled for name, spelled in written.items()}


def _verify(
    model: Adapted,
    path: Path,
    names: Mapping[str, str],
    samples: Samples,
    criteria: Criteria,
    options: Mapping[str, Any],
) -> Report:
    """Each file runs in its own engine where that is installed and able to, and otherwise in graphlift."""
    graph, converted, notes = model.original, open_source(path), list[str]()
    is_edited = bool(cut_of(graph).bound)  # its engine would not see the replaced weights
    reference = Graphlift(graph) if is_edited else best_engine(graph, notes)
    pairing = TensorPairing(source_of(graph), converted, names)
    sides = pair_of(reference, converted, pairing, partial(_started, notes=notes), criteria)
    paired = sides.inputs | sides.outputs
    sides.layouts = {new: model.layouts[old] for new, old in paired.items() if old in model.layouts}
    check = partial(
        samples.check, every_tensor=False, state=bool(model.first_state), joined=bool(options.get("open_batch"))
    )
    try:
        report = check(sides)
    except NoSamplesError as error:
        report = Report(str(reference), str(sides.candidate), warnings=[error.cause])
    except EngineError as error:
        notes.append(f"for the source, graphlift stood in: {error.cause}")
        report = check(sides := replace(sides, reference=Graphlift(graph)))
    if report.verdict == "differ" and criteria == Criteria() and sides.one_rounds_in_its_own_way():
        notes.append("integer kernels round in ways that other formats cannot spell, so the outputs' noise was judged")
        report = check(replace(sides, criteria=Criteria(min_snr=DEFAULT_MIN_SNR)))
    report.warnings += dict.fromkeys(notes)
    return report


def _started(graph: Graph, notes: list[str]) -> Engine:
    """The engine for a file that has just been written, which it must accept."""
    engine = best_engine(graph, notes)
    engine.load()
    if all(engine.can_pass(value.dtype) for value in (graph.inputs | graph.outputs).values()):
        return engine
    notes.append(f"{engine.name} cannot pass these dtypes to or from Python, so graphlift ran the new file")
    return Graphlift(graph)
