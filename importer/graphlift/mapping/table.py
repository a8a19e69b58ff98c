"""How a row is declared and found. Rows arrive through the `graphlift.mappings` entry points, or by being declared."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import CO_VARARGS
from itertools import filterfalse
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphlift.errors import GraphliftError, OpError, UnsupportedError
from graphlift.ops.definition import Op

Function = TypeVar("Function", bound=Callable[..., Any])

_TABLES = ("from_tensorflow", "from_onnx", "to_tensorflow", "to_onnx")
_loading = threading.RLock()


class SourceNode(NamedTuple):
    """What a row gets for its keyword parameter `node`."""

    name: str
    op: str
    outputs: int  # how many the node has
    version: int = 0  # the opset of its domain, or the GraphDef's producer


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
                    f"takes the inputs ({', '.join(code.co_varnames[: code.co_argcount])}), not {len(inputs)}"
                )
            if missing := set(keywords) - known.keys() - (self.function.__kwdefaults__ or {}).keys():
                raise OpError(f"the attribute {min(missing)} is missing")
        return self.function(*inputs, **{name: known[name] for name in keywords if name in known})


def _is_default(value: Any, defaults: Mapping[str, Any], name: str) -> bool:
    return name in defaults and np.array_equal(np.array(value, object), np.array(defaults[name], object))


@cache
def _entry_points() -> list[Any]:
    from importlib.metadata import entry_points

    # The built-in tables go first, so that a plugin's rows win.
    return sorted(entry_points(group="graphlift.mappings"), key=lambda entry: (not _is_built_in(entry), entry.value))


def _is_built_in(entry: Any) -> bool:
    return bool(entry.module.startswith("graphlift_mappings."))


def _import(entry: Any) -> None:
    try:
        entry.load()
    except Exception as error:
        raise GraphliftError(f"the plugin {entry.value} does not load: {type(error).__name__}: {error}") from error


def import_plugins() -> None:
    """For the ops that installed packages define."""
    with _loading:
        for entry in filterfalse(_is_built_in, _entry_points()):
            _import(entry)


class Table:
    """Rows by name. A later row wins over an earlier one, and a user's over the built-in."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._rows: dict[tuple[str, str], list[Row]] = {}
        self._state = "empty"

    def _load(self) -> None:
        with _loading:
            if self._state != "empty":
                return
            self._state = "loading"
            try:
                for entry in _entry_points():
                    if entry.name == self.name or entry.name not in _TABLES:
                        _import(entry)
            except BaseException:
                self._state = "empty"  # so that no model is ever read with only some of the rows
                raise
            self._state = "loaded"

    def add(self, row: Row) -> None:
        self._load()
        self._rows.setdefault((row.domain, row.name), []).insert(0, row)

    def find(self, name: str, version: int | None = None, domain: str = "") -> Row | None:
        if self._state != "loaded":
            self._load()
        for row in self._rows.get((domain, name), ()):
            if version is None or (row.since <= version and (row.until is None or version <= row.until)):
                return row
        return None

    def __iter__(self) -> Iterator[Row]:
        self._load()
        return (row for key in sorted(self._rows) for row in sorted(self._rows[key], key=lambda row: row.since))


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


def import_modules(package: str, path: Sequence[str]) -> None:
    """Import every module of a package of rows, so that adding a file is enough."""
    import importlib
    import pkgutil

    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")
