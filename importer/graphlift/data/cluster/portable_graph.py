"""A graph in a form that can be sent to another machine, and identified by a digest."""

from __future__ import annotations

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

from graphlift.api.cut import Cut
from graphlift.api.graph import Graph, cut_of
from graphlift.data.cluster.wire_format import write_record
from graphlift.errors import NotStaticError
from graphlift.formats.files import beside
from graphlift.formats.memory import GraphSource
from graphlift.formats.opening import open_source
from graphlift.ir import Array, Type


@dataclass(frozen=True)
class PortableGraph:
    files: dict[str, bytes]  # by their paths from the model's folder; the first is the one to open
    signature: str | None
    tags: list[str] | None
    inputs: dict[str, Type]
    outputs: dict[str, Type | None]
    bound: dict[str, Array]

    @classmethod
    def of(cls, graph: Graph, as_source: bool = False) -> PortableGraph:
        """The imported graph, unless the source is asked for or the import has to wait for the feeds."""
        cut = cut_of(graph)
        if not (as_source or isinstance(cut.attempt, NotStaticError)):
            cut = Cut(GraphSource(cut.graph, cut.source.decodes_strings), cut.inputs, cut.outputs)
        files, signature, tags = cut.source.contents()
        return cls({n: bytes(data) for n, data in files.items()}, signature, tags, cut.inputs, cut.outputs, cut.bound)

    def open(self, folder: Path) -> Graph:
        model = folder / next(iter(self.files))
        for name, content in self.files.items():
            (path := beside(model, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return Graph(Cut(open_source(model, self.signature, self.tags), self.inputs, self.outputs, self.bound))

    @property
    def digest(self) -> str:
        files = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return digest_of([files, self.signature, self.tags, repr(self.inputs), list(self.outputs), self.bound])


def digest_of(data: object) -> str:
    write_record(data, record := io.BytesIO())
    return hashlib.sha256(record.getbuffer()).hexdigest()
