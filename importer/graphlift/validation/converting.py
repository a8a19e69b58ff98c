"""`convert`: writing a model, and checking the new file against its source before it is moved into place."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphlift.api.cut import Shapes
from graphlift.api.graph import Graph, cut_of, load, source_of
from graphlift.api.saving import staged, write, writer_for
from graphlift.data.batching.streaming import checked_feeds, own_feeds
from graphlift.data.feeds.made_up import NoSamplesError
from graphlift.data.feeds.samples import DataSet
from graphlift.errors import GraphliftError, InputError, MismatchError, in_file
from graphlift.formats.files import release_large_files
from graphlift.formats.opening import open_source
from graphlift.formats.record import writers
from graphlift.validation.adapting import ADAPTERS, Adapted, adapted, save_first_state
from graphlift.validation.comparing.model_pair import Criteria, ModelPair, paired
from graphlift.validation.comparing.pairing import TensorPairing
from graphlift.validation.engines.engine import EngineError, Graphlift, best_engine
from graphlift.validation.reports.report import Conversion, Report
from graphlift.validation.sampling import check_samples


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
    verify: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    **options: Any,
) -> Conversion:
    """Write a model in the format that the suffix of `target` asks for, and compare the new file with its source.

    `source` is a `Graph`, or what `load` takes. `feeds` is as for `validate`. `options` are the command's other flags,
    such as `opset=17` or `inputs_as_nchw=["image"]`. A file whose results differ is not written.
    """
    criteria, writer = Criteria(rtol, atol), writer_for(target)
    if unknown := options.keys() - ADAPTERS.keys() - {name for each in writers() for name in each.options}:
        raise InputError(f"convert has no option {min(unknown)!r}")
    if isinstance(source, Graph) and any((inputs, outputs, shapes, signature, tags)):
        raise InputError("a Graph is converted as it is: give inputs, outputs, shapes, signature and tags to load")
    graph = source if isinstance(source, Graph) else load(source, inputs, outputs, shapes, signature, tags)
    data = None if feeds is None else DataSet(feeds)
    report = Report("its source", Path(target).name)
    with in_file(source_of(graph).path):
        model = adapted(_with_ranks_of(data, graph) if data else graph, options)
        for_writer = {name: value for name, value in options.items() if name not in ADAPTERS}
        try:
            with contextlib.suppress(MismatchError), staged(Path(target), source_of(graph)) as draft:
                written = write(model.graph, draft, writer, **for_writer)
                save_first_state(model, written, draft)
                names = _written_names(model, written)
                if verify:
                    release_large_files()
                    report = _verify(model, draft, names, data, criteria)
                    if report.verdict == "differ":
                        report.raise_for_mismatch()  # which discards the draft
        except GraphliftError as error:
            error.file = os.fspath(target) if error.file and ".graphlift-" in error.file else error.file
            raise
    sides = {"input": model.graph.inputs, "output": model.graph.outputs}
    types = {side: {written[name]: str(x.type) for name, x in values.items()} for side, values in sides.items()}
    path = None if report.verdict == "differ" else Path(target)
    return Conversion(**vars(report), written=path, names=names, _types=types)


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


def _verify(model: Adapted, path: Path, names: Mapping[str, str], data: DataSet | None, criteria: Criteria) -> Report:
    """Each file runs in its own engine where that is installed and able to, and otherwise in graphlift."""
    graph, converted, notes = model.original, open_source(path), list[str]()
    pairing = TensorPairing(source_of(graph), converted, names)
    other, inputs, outputs = paired(graph, converted, pairing)
    is_edited = bool(cut_of(graph).bound)  # its engine would not see the replaced weights
    reference, candidate = Graphlift(graph) if is_edited else best_engine(graph, notes), best_engine(other, notes)
    candidate.load()
    if not all(candidate.can_pass(value.dtype) for value in (other.inputs | other.outputs).values()):
        notes.append(f"{candidate.name} cannot pass these dtypes to or from Python, so graphlift ran the new file")
        candidate = Graphlift(other)
    layouts = {new: model.layouts[old] for new, old in (inputs | outputs).items() if old in model.layouts}
    sides = ModelPair(reference, candidate, inputs, outputs, pairing, criteria, layouts)
    try:
        report = check_samples(sides, data, every_tensor=False)
    except NoSamplesError as error:
        report = Report(str(reference), str(candidate), warnings=[error.cause])
    except EngineError as error:
        notes.append(f"for the source, graphlift stood in: {error.cause}")
        report = check_samples(replace(sides, reference=Graphlift(graph)), data, every_tensor=False)
    report.warnings += dict.fromkeys(notes)
    return report
