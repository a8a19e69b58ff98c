"""The mapping tables read both ways: from a framework's op to graphlift's, and back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pkgutil import resolve_name
from types import CodeType, FunctionType
from typing import Any

from graphlift.errors import InputError, nearest
from graphlift.formats.record import formats
from graphlift.mapping.export import written_as
from graphlift.mapping.table import ImportTable, Row
from graphlift.ops.core.definition import OPS, Op, all_ops


@dataclass(frozen=True)
class OpEntry:
    """One of graphlift's ops: the source ops that are read as it, and what it is written as.

    Each format's answers are also attributes, named FORMAT and to_FORMAT.
    """

    name: str
    signature: str
    summary: str
    read_from: dict[str, tuple[str, ...]] = field(hash=False)  # by format
    written_as: dict[str, str | None] = field(hash=False)  # an op, "a composition", or None where it cannot be written

    def to_json(self) -> dict[str, Any]:
        written = {f"to_{format}": op for format, op in self.written_as.items()}
        return {"name": self.name, "signature": self.signature, "summary": self.summary, **self.read_from, **written}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.to_json():
            raise AttributeError(name)
        return self.to_json()[name]


@dataclass(frozen=True)
class SourceEntry:
    """One of a framework's ops: the op that it is read as or, where there is none, those that it is made of."""

    name: str
    framework: str
    ops: tuple[str, ...]
    is_direct: bool

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def lookup(name: str) -> list[OpEntry | SourceEntry]:
    """What `name` means as one of graphlift's ops or any format's, with the op that each is read as."""
    own = {entry.name: entry for entry in op_entries()}
    if name in own:
        return [own[name]]
    everything: list[OpEntry | SourceEntry] = [*own.values(), *source_entries()]
    found = [entry for entry in everything if name in (entry.name, entry.name.rpartition(".")[2])]
    found = found or [entry for entry in everything if entry.name.lower() == name.lower()]
    if not found:
        raise InputError(f"no table has an op called {name!r}{nearest(name, {entry.name for entry in everything})}")
    direct = [op for entry in found if isinstance(entry, SourceEntry) and entry.is_direct for op in entry.ops]
    return list(dict.fromkeys([*found, *(own[op] for op in direct if op in own)]))


def op_entries() -> Iterator[OpEntry]:
    read = {name: _direct_names(resolve_name(f.import_table)) for name, f in formats().items() if f.import_table}
    exports = {name: resolve_name(f.export_table) for name, f in formats().items() if f.export_table}
    for name, op in sorted(all_ops().items()):
        if not name.startswith("_"):
            summary = " ".join((op.__doc__ or "").partition("\n\n")[0].split())
            read_from = {format: tuple(names.get(name, ())) for format, names in read.items()}
            written = {format: written_as(table, op) for format, table in exports.items()}
            yield OpEntry(name, repr(op), summary, read_from, written)


def source_entries() -> Iterator[SourceEntry]:
    all_ops()  # imports every op, so that `_mentioned` can recognise their names
    for framework, table in [(f.title, resolve_name(f.import_table)) for f in formats().values() if f.import_table]:
        versions: dict[str, list[Row]] = {}
        for row in table:
            versions.setdefault(row.full_name, []).append(row)
        for name, rows in versions.items():
            direct = [op.name for op in map(_counterpart, rows) if op]
            used = direct or sorted({op for row in rows for op in _mentioned(row.function, set())})
            yield SourceEntry(name, framework, tuple(dict.fromkeys(used)), bool(direct))


def _counterpart(row: Row) -> Op[object] | None:
    return next((op for op in (row.to, row.function) if isinstance(op, Op)), None)


def _direct_names(table: ImportTable) -> dict[str, dict[str, None]]:
    names: dict[str, dict[str, None]] = {}
    for row in table:
        if op := _counterpart(row):
            names.setdefault(op.name, {})[row.full_name] = None
    return names


def _mentioned(function: object, seen: set[object]) -> Iterator[str]:
    """The ops that a row's code names, in its own body or in the functions of its module that it calls."""
    if isinstance(function, Op) and not function.name.startswith("_"):
        yield function.name
    if not isinstance(function, FunctionType) or function in seen:
        return
    seen.add(function)
    for cell in function.__closure__ or ():
        yield from _mentioned(cell.cell_contents, seen)
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        yield from (name for name in code.co_names if name in OPS and "ops" in code.co_names and name != "shape")
        for helper in map(function.__globals__.get, code.co_names):
            if isinstance(helper, Op) or getattr(helper, "__module__", None) == function.__module__:
                yield from _mentioned(helper, seen)
