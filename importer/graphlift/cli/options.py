"""The flags that commands share, and their spellings."""

from __future__ import annotations

import re
import runpy
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_tb
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphlift.errors import InputError, in_file
from graphlift.formats.record import formats

if TYPE_CHECKING:
    from graphlift.api.graph import Graph
    from graphlift.formats.source import Source
    from graphlift.ir import Dims

Texts = list[str] | None

Model = Annotated[Path, Argument(help=f"A model's file or folder: {', '.join(f.title for f in formats().values())}.")]
Inputs = Annotated[Texts, Option("--inputs", metavar="A,B", help="Tensors to cut at; x[1,224,224,3] adds a shape.")]
Outputs = Annotated[Texts, Option("--outputs", metavar="A,B", help="Tensors to compute. By default they are found.")]
Shape = Annotated[Texts, Option("--shape", metavar="NAME=1,?,3", help="An input's shape; ? or -1 leaves a size open.")]
Signature = Annotated[
    str | None, Option("--signature", "--signature_def", metavar="KEY", help="The SavedModel's signature.")
]
Tags = Annotated[Texts, Option("--tags", "--tag", metavar="A,B", help="The tags of the SavedModel's graph.")]
Plugin = Annotated[list[Path] | None, Option("--plugin", metavar="FILE.py", help="A Python file that maps more ops.")]
Data = Annotated[
    Texts,
    Option("--data", metavar="FEEDS", help="An .npz or .json file, NAME=FILE.npy, NAME=0.5, or a folder of samples."),
]
BatchSize = Annotated[int | None, Option(min=1, metavar="ROWS", help="Split the feeds along their first axis.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the batches on Dask; `local` starts a cluster.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Rtol = Annotated[
    float | None, Option(min=0, metavar="X", help="Relative tolerance. By default it depends on the dtype.")
]
Atol = Annotated[
    float | None, Option(min=0, metavar="X", help="Absolute tolerance. By default rtol × the largest value / 10.")
]

_ITEM = re.compile(r"(?:\[[^\]]*\]|[^,])+")
_SHAPED = re.compile(r"(.+?)[=:]?\[([^\[\]]*)\]")
_NUMBERS = re.compile(r"[\[(]?[-\d?, x]*[\])]?")


@dataclass(frozen=True)
class Selection:
    """A model, and the part of it that the flags ask for."""

    source: Source
    inputs: list[str] | None
    outputs: list[str] | None
    shapes: dict[str, Dims]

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
        (cut_at, shapes), wanted = _names_and_shapes(source, inputs), list(_names_and_shapes(source, outputs)[0])
        for text in shape or ():
            shapes |= _shape_flag(text, source, cut_at or None, wanted or None)
    return Selection(source, cut_at or None, wanted or None, shapes)


def listed(texts: Texts) -> list[str] | None:
    """The items of a flag that may be repeated and may hold commas."""
    return [item.strip() for text in texts or () for item in _ITEM.findall(text) if item.strip()] or None


def _is_name(source: Source, text: str) -> bool:
    try:
        return bool(source.canonical(text))
    except InputError:
        return False


def _names_and_shapes(source: Source, texts: Texts) -> tuple[list[str], dict[str, Dims]]:
    """Names may hold commas and brackets, so what names a tensor as it stands is not taken apart."""
    names, shapes = [], {}
    for text in texts or ():
        for item in [text] if "," in text and _is_name(source, text) else listed([text]) or ():
            shaped = _SHAPED.fullmatch(item)
            if shaped and not _is_name(source, item):
                shapes[item := shaped[1]] = _dims(shaped[2])
            names.append(item)
    return names, shapes


def _shape_flag(text: str, source: Source, inputs: list[str] | None, outputs: list[str] | None) -> dict[str, Dims]:
    if _NUMBERS.fullmatch(text):
        if len(names := list(source.select(inputs, outputs).inputs)) != 1:
            raise InputError(f"say which of the inputs {names} the shape is for: --shape NAME={text}")
        return {names[0]: _dims(text)}
    shaped = [_SHAPED.fullmatch(item) for item in listed([text]) or ()]
    if all(shaped):
        return {match[1]: _dims(match[2]) for match in shaped if match}
    name, equals, dims = text.rpartition("=" if "=" in text else ":")
    if not equals or ("=" in name and not _is_name(source, name)):
        raise InputError(f"--shape takes one NAME=1,224,224,3 at a time, not {text!r}")
    return {name.strip(): _dims(dims)}


def _dims(text: str) -> Dims:
    dims: list[int | str | None] = []
    for item in filter(None, map(str.strip, re.split(r",|(?<=[\d?])x(?=[-\d?])", text.strip().strip("[]()")))):
        if not (is_number := re.fullmatch(r"[0-9]{1,18}", item)) and not (item in ("?", "-1") or item.isidentifier()):
            raise InputError(f"{item!r} in the shape {text!r} is not a size, a name or ?")
        dims.append(int(item) if is_number else None if item in ("?", "-1", "None") else item)
    return tuple(dims)


def run_plugins(paths: list[Path] | None) -> None:
    for path in paths or ():
        with in_file(path):
            try:
                runpy.run_path(str(path), run_name=f"<plugin {path}>")
            except Exception as error:
                lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)]
                place = f"line {lines[-1]}: " if lines else ""
                raise InputError(f"the plugin does not load: {place}{type(error).__name__}: {error}") from error
