"""The mapping tables read both ways: from a framework's op to graphlift's, and back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType

from graphlift import mapping
from graphlift.errors import InputError, nearest
from graphlift.mapping.table import ImportTable, Row, Table
from graphlift.ops.definition import OPS, Op

COMPOSITION = "a composition"


@dataclass(frozen=True)
class OpEntry:
    """One of graphlift's ops: the source ops that are read as it, and what it is written as."""

    name: str
    signature: str
    summary: str
    tensorflow: tuple[str, ...]
    onnx: tuple[str, ...]
    to_tensorflow: str | None  # an op, "a composition", or None where it cannot be written
    to_onnx: str | None


@dataclass(frozen=True)
class SourceEntry:
    """One of a framework's ops: the op that it is read as or, where there is none, those that it is made of."""

    name: str
    framework: str
    ops: tuple[str, ...]
    is_direct: bool


def lookup(name: str) -> list[OpEntry | SourceEntry]:
    """What `name` means as one of graphlift's, TensorFlow's or ONNX's ops, with the op that each is read as."""
    sources, own = list(source_entries()), {entry.name: entry for entry in op_entries()}
    everything: list[OpEntry | SourceEntry] = [*own.values(), *sources]
    found = [entry for entry in everything if name in (entry.name, entry.name.rpartition(".")[2])]
    found = found or [entry for entry in everything if entry.name.lower() == name.lower()]
    if not found:
        raise InputError(f"no table has an op called {name!r}{nearest(name, {entry.name for entry in everything})}")
    direct = [op for entry in found if isinstance(entry, SourceEntry) and entry.is_direct for op in entry.ops]
    return list(dict.fromkeys([*found, *(own[op] for op in direct if op in own)]))


def op_entries() -> Iterator[OpEntry]:
    tensorflow, onnx = map(_direct_names, (mapping.tensorflow, mapping.onnx))
    for name, op in sorted(OPS.items()):
        if not name.startswith("_"):
            summary = " ".join((op.__doc__ or "").partition("\n\n")[0].split())
            written = _written_as(op, mapping.to_tensorflow, "While"), _written_as(op, mapping.to_onnx, "Loop")
            yield OpEntry(name, repr(op), summary, tuple(tensorflow.get(name, ())), tuple(onnx.get(name, ())), *written)


def source_entries() -> Iterator[SourceEntry]:
    for framework, table in ("TensorFlow", mapping.tensorflow), ("ONNX", mapping.onnx):
        versions: dict[str, list[Row]] = {}
        for row in table:
            versions.setdefault(_full_name(row), []).append(row)
        for name, rows in versions.items():
            direct = [op.name for op in map(_counterpart, rows) if op]
            used = direct or sorted({op for row in rows for op in _mentioned(row.function, set())})
            yield SourceEntry(name, framework, tuple(dict.fromkeys(used)), bool(direct))


def _full_name(row: Row) -> str:
    return f"{row.domain}.{row.name}" if row.domain else row.name


def _counterpart(row: Row) -> Op[object] | None:
    return next((op for op in (row.to, row.function) if isinstance(op, Op)), None)


def _direct_names(table: ImportTable) -> dict[str, dict[str, None]]:
    names: dict[str, dict[str, None]] = {}
    for row in table:
        if op := _counterpart(row):
            names.setdefault(op.name, {})[_full_name(row)] = None
    return names


def _written_as(op: Op[object], table: Table, loop: str) -> str | None:
    if op.rebuild:
        return "If" if op.name == "cond" else loop
    row = table.find(op.name)
    return str(row.to) if row and row.to else COMPOSITION if row or op.body else None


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
