"""How a row is declared and found. Rows arrive through the `graphlift.mappings` entry points, or by being declared."""

from __future__ import annotations

import importlib
import json
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import CO_VARARGS
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphlift import _plugins
from graphlift._lazy import import_all
from graphlift.errors import OpError, UnsupportedError
from graphlift.ops.core.definition import Op

Function = TypeVar("Function", bound=Callable[..., Any])

_loading = threading.RLock()


class SourceNode(NamedTuple):
    """What a row gets for its keyword parameter `node`."""

    name: str
    op: str
    outputs: int  # how many the node has
    version: int = 0  # the opset of its domain, or the GraphDef's producer version


class Applied(NamedTuple):
    """A source node, as its row saw it."""

    node: SourceNode
    inputs: Sequence[Any]
    attrs: Mapping[str, Any]
    results: Any


applied_rows: ContextVar[list[Applied] | None] = ContextVar("applied_rows", default=None)  # for `inspect --nodes`


@dataclass(frozen=True, slots=True)
class Row:
    """One source op, over a range of versions, or one export. `function` may be an op: then it is a rename."""

    name: str
    function: Callable[..., Any]
    domain: str = ""
    since: int = 0
    until: int | None = None
    to: Any = None  # the op (for an export, the target's op) that this row is the direct counterpart of
    hints: tuple[str, ...] = ()  # attributes that cannot change the result

    @property
    def full_name(self) -> str:
        return _full_name(self.domain, self.name)

    def covers(self, version: int) -> bool:
        return self.since <= version and (self.until is None or version <= self.until)

    @property
    def keywords(self) -> tuple[str, ...]:
        code = getattr(self.function, "__code__", None)
        return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount] if code else ()

    def apply(
        self, node: SourceNode, inputs: Sequence[Any], attrs: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> Any:
        """Call the function. `attrs` are those that the node sets, and `defaults` the format's for its op.

        The caller leaves out of `attrs` what it has checked itself, unless `keywords` asks for it.
        """
        keywords = self.keywords
        for name, value in attrs.items():
            if name not in keywords and name not in self.hints and not _is_default(value, defaults, name):
                is_users = not str(self.function.__module__).startswith(("graphlift.", "graphlift_mappings."))
                advice = "; its row must take it, or list it in hints=" if is_users else ""
                raise UnsupportedError(f"the attribute {name}={value!r:.60} is not supported{advice}")
        known = {**defaults, **attrs, "node": node}
        if code := getattr(self.function, "__code__", None):
            least = code.co_argcount - len(self.function.__defaults__ or ())
            if len(inputs) < least or (len(inputs) > code.co_argcount and not code.co_flags & CO_VARARGS):
                raise OpError(
                    f"takes the inputs ({', '.join(code.co_varnames[: code.co_argcount])}), but has {len(inputs)}"
                )
            if missing := set(keywords) - known.keys() - (self.function.__kwdefaults__ or {}).keys():
                raise OpError(f"the attribute {min(missing)} is missing")
        results = self.function(*inputs, **{name: known[name] for name in keywords if name in known})
        if (log := applied_rows.get()) is not None:
            log.append(Applied(node, inputs, attrs, results))
        return results


def _full_name(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def _is_default(value: Any, defaults: Mapping[str, Any], name: str) -> bool:
    return name in defaults and np.array_equal(np.array(value, object), np.array(defaults[name], object))


def import_plugins() -> None:
    """Import the modules of installed plugin packages, which may define ops."""
    with _loading:
        for entry in filterfalse(_plugins.is_built_in, _plugins.installed(_plugins.MAPPINGS)):
            _plugins.load(entry)


def _is_for_one_table(entry: Any) -> bool:
    """An entry point that is named after a table is imported only with that table."""
    direction, _, format = entry.name.partition("_")
    is_format = any(other.name == format for other in _plugins.installed(_plugins.FORMATS))
    return _plugins.is_built_in(entry) or (direction in ("from", "to") and is_format)


class Table:
    """Rows by name. A later row wins over an earlier one, and a user's over the built-in."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._rows: dict[str, list[Row]] = {}
        self._has_entry_points = False
        self._package = ""  # the package whose rows are imported on demand; empty once all are imported
        self._modules: dict[str, str] = {}  # for each of those rows, the module that declares it

    def _import_rows(self, name: str = "") -> None:
        """Import what the entry points declare, and the module that the index gives for `name`."""
        if not self._has_entry_points:
            self._has_entry_points = True
            try:
                for entry in _plugins.installed(_plugins.MAPPINGS):
                    if entry.name == self.name or not _is_for_one_table(entry):
                        _plugins.load(entry)
            except BaseException:
                # Try again next time, so that no model is read with only some of the rows.
                self._has_entry_points = False
                raise
        if name in self._modules and self._modules[name] not in sys.modules:
            importlib.import_module(self._modules[name])

    def _import_every_row(self) -> None:
        self._import_rows()
        if self._package:
            import_all(self._package)
            self._package = ""

    def add(self, row: Row) -> None:
        with _loading:
            self._import_rows(row.full_name)
            self._rows.setdefault(row.full_name, []).insert(0, row)

    def find(self, name: str, version: int | None = None, domain: str = "") -> Row | None:
        name = _full_name(domain, name)
        with _loading:
            self._import_rows(name)
            if name not in self._rows:
                self._import_every_row()
        for row in self._rows.get(name, ()):
            if row.domain == domain and (version is None or row.covers(version)):
                return row
        return None

    def __iter__(self) -> Iterator[Row]:
        with _loading:
            self._import_every_row()
        rows = [row for versions in self._rows.values() for row in versions]
        return iter(sorted(rows, key=lambda row: (row.domain, row.name, row.since)))


def load_on_demand(table: Table, package: str) -> None:
    """Take rows from the modules under `package`, each imported when one of its rows is first needed.

    scripts/generate_indexes.py writes the package's `index.json`. A row that the index lacks is still found.
    """
    index = json.loads(Path(str(sys.modules[package].__file__)).with_name("index.json").read_bytes())
    table._package = package
    table._modules = {name: f"{package}.{module}" for module, names in index.items() for name in names.split()}


class ImportTable(Table):
    """A framework's ops, in terms of graphlift's."""

    def op(
        self,
        *names: str,
        domain: str = "",
        since: int = 0,
        until: int | None = None,
        to: Op[Any] | None = None,
        hints: Sequence[str] = (),
    ) -> Callable[[Function], Function]:
        """Declare a row: positional parameters are the node's inputs, keyword-only ones its attributes."""

        def declare(function: Function) -> Function:
            for name in names:
                self.add(Row(name, function, domain, since, until, to, tuple(hints)))
            return function

        return declare

    def same(
        self, *, domain: str = "", since: int = 0, until: int | None = None, **renames: Callable[..., Any]
    ) -> None:
        """Declare rows that only rename."""
        for name, op in renames.items():
            self.add(Row(name, op, domain, since, until))
