"""Output. Results go to stdout and all else to stderr, and a model's text is never obeyed by the terminal."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from graphlift.errors import printable


def show(text: str = "") -> None:
    print(printable(text))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def table(title: str, rows: Iterable[Sequence[object]], numbers_from: int | None = None) -> str:
    """Aligned columns, or '' if there are no rows. Those from `numbers_from` on are aligned to the right."""
    cells = [[printable(str(cell)).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [min(60, max(map(len, column))) for column in zip(*cells)]
    sides = ["<" if numbers_from is None or index < numbers_from else ">" for index in range(len(widths))]
    lines = ["  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths)) for row in cells]
    return "\n  ".join([title, *map(str.rstrip, lines)]) if cells else ""


def amount(number: float, unit: str = "") -> str:
    """Three significant digits and a decimal prefix."""
    power = min(max(0, (len(f"{number:.0f}") - 1) // 3), 5)
    scaled = number / 1000**power
    return f"{scaled:.{4 if scaled >= 999.5 else 3}g} {' kMGTP'[power].strip()}{unit}".rstrip()


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A function that names the current step, beside a clock. Only a terminal shows it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("")
        yield lambda step: display.update(task, description=printable(step))
