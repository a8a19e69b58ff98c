"""graphlift ops"""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from graphlift.cli.options import Json, Plugin, run_plugins
from graphlift.cli.terminal import show, show_json, table

if TYPE_CHECKING:
    from graphlift.mapping.lookup import OpEntry, SourceEntry


def ops(
    name: Annotated[str | None, Argument(help="One of graphlift's, TensorFlow's or ONNX's ops.")] = None,
    plugin: Plugin = None,
    json: Json = False,
) -> None:
    """Look an op up in the mapping tables, or list them all."""
    from graphlift.mapping.lookup import OpEntry, lookup, op_entries, source_entries

    run_plugins(plugin)
    entries: list[OpEntry | SourceEntry] = lookup(name) if name else [*source_entries(), *op_entries()]
    if json:
        show_json([asdict(entry) for entry in entries])
    else:
        show("\n".join(_own(entry) if isinstance(entry, OpEntry) else _source(entry) for entry in entries))


def _source(entry: SourceEntry) -> str:
    ops = ", ".join(entry.ops)
    meaning = ops if entry.is_direct else f"a composition, with {ops}" if ops else "no op of its own"
    return f"{entry.framework} {entry.name} -> {meaning}"


def _own(entry: OpEntry) -> str:
    rows = []
    for framework, names, written in (
        ("TensorFlow", entry.tensorflow, entry.to_tensorflow),
        ("ONNX", entry.onnx, entry.to_onnx),
    ):
        read = f"read from {', '.join(names)}" if names else "has no name there"
        rows.append((framework, f"{read}; {f'written as {written}' if written else 'cannot be written'}"))
    return table(f"{entry.signature}  {entry.summary}".rstrip(), rows)
