"""The flags that commands share, and their spellings."""

from __future__ import annotations

import runpy
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_tb
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphlift.cli.spellings import listed as listed, names_and_shapes, read_shapes
from graphlift.errors import InputError, in_file
from graphlift.formats.record import formats

if TYPE_CHECKING:
    from graphlift.api.graph import Graph
    from graphlift.data.feeds.samples import DataSet
    from graphlift.formats.source import Source
    from graphlift.ir import Dims

Texts = list[str] | None

Model = Annotated[Path, Argument(help=f"A model's file or folder: {', '.join(f.title for f in formats().values())}.")]
Inputs = Annotated[Texts, Option("--inputs", metavar="A,B", help="Tensors to cut at; x[1,224,224,3] adds a shape.")]
Outputs = Annotated[Texts, Option("--outputs", metavar="A,B", help="Tensors to compute. By default they are found.")]
Shape = Annotated[
    Texts,
    Option(
        "--shape",
        metavar="NAME=1,?,3",
        help="An input's shape, where ? or -1 leaves a size as it is; or a named dimension's size, as in batch=1.",
    ),
]
Signature = Annotated[
    str | None, Option("--signature", "--signature_def", metavar="KEY", help="A SavedModel's or .tflite's signature.")
]
Tags = Annotated[Texts, Option("--tags", "--tag", metavar="A,B", help="The tags of the SavedModel's graph.")]
Plugin = Annotated[list[Path] | None, Option("--plugin", metavar="FILE.py", help="A Python file that maps more ops.")]
Data = Annotated[
    Texts,
    Option(
        "--data", metavar="FEEDS", help="Arrays, an image, WAV or CSV; NAME=FILE; NAME=0.5; or a folder of samples."
    ),
]
Pixels = Annotated[
    str | None, Option(metavar="SCALING", help="How images are scaled: 0..255, 0..1, -1..1, imagenet or caffe.")
]
BatchSize = Annotated[int | None, Option(min=1, metavar="N", help="Split the feeds along their first axis.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the batches on Dask; `local` starts a cluster.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Rtol = Annotated[
    float | None, Option(min=0, metavar="X", help="Relative tolerance. By default it depends on the dtype.")
]
Atol = Annotated[
    float | None, Option(min=0, metavar="X", help="Absolute tolerance. By default rtol × the largest value / 10.")
]
MinSnr = Annotated[
    float | None, Option(min=0, metavar="DB", help="The least signal-to-noise ratio of a lossy model. By default 20.")
]


@dataclass(frozen=True)
class Selection:
    """A model, and the part of it that the flags ask for."""

    source: Source
    inputs: list[str] | None
    outputs: list[str] | None
    shapes: dict[str, Dims | int]

    def load(self) -> Graph:
        from graphlift.api.cut import Cut
        from graphlift.api.graph import Graph

        with in_file(self.source.path):
            return Graph(Cut.of(self.source, self.inputs, self.outputs, self.shapes))


def select(
    model: Path,
    inputs: Texts,
    outputs: Texts,
    shape: Texts,
    signature: str | None,
    tags: Texts,
    plugins: list[Path] | None,
) -> Selection:
    from graphlift.formats.opening import open_source

    run_plugins(plugins)
    source = open_source(model, signature, listed(tags))
    with in_file(source.path):
        (cut_at, given), (wanted, misplaced) = names_and_shapes(source, inputs), names_and_shapes(source, outputs)
        if misplaced:
            raise InputError(f"a shape was given for the output {min(misplaced)!r}, but only an input takes one")
        shapes = read_shapes(source, cut_at or None, wanted or None, given, shape or ())
    return Selection(source, cut_at or None, wanted or None, shapes)


def data_set(data: Texts, pixels: str | None) -> DataSet | None:
    from graphlift.data.feeds.samples import DataSet

    return DataSet(data or {}, pixels) if data or pixels else None


def run_plugins(paths: list[Path] | None) -> None:
    for path in paths or ():
        with in_file(path):
            try:
                runpy.run_path(str(path), run_name=f"<plugin {path}>")
            except Exception as error:
                lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)]
                place = f"line {lines[-1]}: " if lines else ""
                raise InputError(f"the plugin does not load: {place}{type(error).__name__}: {error}") from error
