"""graphlift ops"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from graphlift.cli.options import Json, Plugin, run_plugins
from graphlift.cli.terminal import show, show_json, table

if TYPE_CHECKING:
    from graphlift.api.lookup import OpEntry, SourceEntry


def ops(
    name: Annotated[str | None, Argument(help="One of graphlift's ops, or any format's.")] = None,
    plugin: Plugin = None,
    json: Json = False,
) -> None:
    """Look an op up in the mapping tables, or list them all."""
    from graphlift.api.lookup import OpEntry, lookup, op_entries, source_entries

    run_plugins(plugin)
    entries: list[OpEntry | SourceEntry] = lookup(name) if name else [*source_entries(), *op_entries()]
    if json:
        show_json([entry.to_json() for entry in entries])
    else:
        show("\n".join(_own(entry) if isinstance(entry, OpEntry) else _source(entry) for entry in entries))


def _source(entry: SourceEntry) -> str:
    ops = ", ".join(entry.ops)
    indirect = f"a composition, with {ops}" if ops else "no op of its own"
    meaning = ops if entry.is_direct else indirect
    return f"{entry.framework} {entry.name} -> {meaning}"


def _own(entry: OpEntry) -> str:
    from graphlift.formats.record import formats

    rows = []
    for name, format in formats().items():
        facts = []
        if name in entry.read_from:
            names = entry.read_from[name]
            facts.append(f"read from {', '.join(names)}" if names else "has no name there")
        if name in entry.written_as:
            written = entry.written_as[name]
            facts.append(f"written as {written}" if written else "cannot be written")
        if facts:
            rows.append((format.title, "; ".join(facts)))
    return table(f"{entry.signature}  {entry.summary}".rstrip(), rows)
