"""Output. Results go to stdout and all else to stderr. Control characters in a model's text are escaped."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from graphlift.errors import one_line, printable


def show(text: str = "") -> None:
    print(printable(text))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def table(title: str, rows: Iterable[Sequence[object]], numbers_from: int | None = None) -> str:
    """Aligned columns, or '' if there are no rows. Those from `numbers_from` on are aligned to the right."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [min(60, max(map(len, column))) for column in zip(*cells)]
    sides = ["<" if numbers_from is None or index < numbers_from else ">" for index in range(len(widths))]
    lines = ["  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths)) for row in cells]
    return "\n  ".join([one_line(title), *map(str.rstrip, lines)]) if cells else ""


def amount(number: float, unit: str = "") -> str:
    """Three significant digits and a decimal prefix."""
    power = min(max(0, (len(f"{number:.0f}") - 1) // 3), 5)
    scaled = number / 1000**power
    return f"{scaled:.{4 if scaled >= 999.5 else 3}g} {' kMGTP'[power].strip()}{unit}".rstrip()


@contextmanager
def held_back() -> Iterator[IO[str]]:
    """A file whose text goes to stdout only if all goes well, so that a failure prints no partial result."""
    with tempfile.SpooledTemporaryFile(1 << 20, "w+", encoding="utf-8") as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A function that names the current step, beside a clock. Only a terminal shows it."""
    with _display("", has_bar=False) as update:
        yield lambda step: update(description=printable(step))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """A function that takes the fraction done. Only a terminal shows it."""
    with _display(title, has_bar=True) as update:
        yield lambda fraction: update(completed=fraction, total=1)


@contextmanager
def _display(title: str, has_bar: bool) -> Iterator[Callable[..., None]]:
    if not sys.stderr.isatty():
        yield lambda **_: None
        return
    from rich import progress as parts
    from rich.console import Console

    columns = [parts.SpinnerColumn(), parts.TextColumn("{task.description}", markup=False), parts.TimeElapsedColumn()]
    columns += [parts.BarColumn(), parts.TaskProgressColumn(), parts.TimeRemainingColumn()] if has_bar else []
    with parts.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        yield partial(display.update, display.add_task(printable(title), total=None))
