"""Importing on first use, so that a program pays only for what it calls."""

from __future__ import annotations

import ast
import importlib
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def export_from_stub(name: str) -> None:
    """Give the module `name` all that the `.pyi` file beside it imports, each imported when it is first used."""
    module = sys.modules[name]
    statements = ast.parse(Path(str(module.__file__)).with_suffix(".pyi").read_bytes()).body
    imports = [statement for statement in statements if isinstance(statement, ast.ImportFrom)]
    homes = {alias.name: str(statement.module) for statement in imports for alias in statement.names}

    def fetch(member: str) -> Any:
        if member not in homes:
            raise AttributeError(f"module {name!r} has no attribute {member!r}")
        setattr(module, member, found := getattr(importlib.import_module(homes[member]), member))
        return found

    vars(module).update(__getattr__=fetch, __all__=sorted(homes), __dir__=lambda: sorted(homes))


def deferred(reference: str) -> Callable[..., Any]:
    """The function or class at "module:name", whose module is imported when it is first called."""
    return lambda *arguments, **named: pkgutil.resolve_name(reference)(*arguments, **named)


def import_all(package: str) -> None:
    """Import every module under `package`, so that adding a file is enough."""
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)
