"""Which formats a model can be written in. The sure way to know is to write it."""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path

from graphlift.api.cut import Cut
from graphlift.api.graph import Graph
from graphlift.api.saving import write
from graphlift.errors import GraphliftError, without_file
from graphlift.formats.record import formats

# Above either limit, trying every format would take more than a few seconds.
_MOST_NODES = 5_000
_MOST_BYTES = 256 << 20


def is_quick_to_write(cut: Cut, weight_bytes: int) -> bool:
    return weight_bytes <= _MOST_BYTES and sum(1 for _ in cut.graph.walk()) <= _MOST_NODES


def obstacles(cut: Cut) -> dict[str, str | None]:
    """For the name of each format that has a writer, why the model cannot be written in it, or None if it can."""
    graph, found = Graph(cut), dict[str, str | None]()
    for format in (format for format in formats().values() if format.writers):
        writer = format.writers[-1]  # the last is the most capable
        with tempfile.TemporaryDirectory(prefix="graphlift-") as scratch, warnings.catch_warnings(action="ignore"):
            try:
                write(graph, Path(scratch, f"model{writer.suffix}"), writer)
                found[format.name] = None
            except GraphliftError as error:
                found[format.name] = without_file(error)
    return found
