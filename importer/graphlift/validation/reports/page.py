"""A report as one HTML page. Every text from a model is escaped, and the page loads nothing."""

from __future__ import annotations

import base64
import hashlib
import html
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

from graphlift.errors import printable
from graphlift.validation.comparing.comparison import Difference
from graphlift.validation.reports.report import Check, Report

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 1000, 260, 56, 14
_LOWEST, _HIGHEST = -9, 1  # powers of ten; exact and incomparable results sit on these edges


def render(report: Report) -> str:
    checks = report.tensors or report.outputs
    script = Path(__file__).with_name("page.js").read_text("utf-8")
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        verdict=report.verdict,
        headline=_text(report.headline),
        findings="".join(f"<li>{_text(line)}</li>" for line in report.findings()),
        plot="".join(_plot(checks, report.first_divergence)),
        worst=_worst(report.first_divergence),
        rows="".join(_row(position, check) for position, check in enumerate(checks)),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _text(anything: object) -> str:
    return html.escape(printable(str(anything)))


def _plot(checks: Sequence[Check], first: Check | None) -> Iterator[str]:
    def x(position: int) -> float:
        return round(_LEFT + _MARGIN + (_WIDTH - _LEFT - 2 * _MARGIN) * position / max(len(checks) - 1, 1), 1)

    def y(error: float) -> float:
        power = min(max(math.log10(error) if error else _LOWEST, _LOWEST), _HIGHEST)
        return round(_MARGIN + (_HEIGHT - 2 * _MARGIN) * (_HIGHEST - power) / (_HIGHEST - _LOWEST), 1)

    for power in range(_LOWEST, _HIGHEST + 1, 2):
        label = {_LOWEST: f"≤ 1e{power}", _HIGHEST: "≥ 10"}.get(power, f"1e{power}")
        yield f'<line class="grid" x1="{_LEFT}" x2="{_WIDTH}" y1="{y(10.0**power)}" y2="{y(10.0**power)}"/>'
        yield f'<text x="{_LEFT - 6}" y="{y(10.0**power) + 4}">{label}</text>'
    points = [f"{x(i)},{y(check.cumulative.needed_rtol)}" for i, check in enumerate(checks) if check.cumulative]
    yield f'<polyline points="{" ".join(points)}"/>'
    for position, check in enumerate(checks):
        if check is first:
            yield f'<line class="first" x1="{x(position)}" x2="{x(position)}" y1="0" y2="{_HEIGHT}"/>'
        if difference := check.isolated or check.cumulative:
            place = f'cx="{x(position)}" cy="{y(difference.needed_rtol)}" r="{5 if check.status == "fail" else 3}"'
            dot = f'<circle class="{check.status}" {place}><title>{_text(check)}</title></circle>'
            yield f'<a href="#tensor-{position}">{dot}</a>'


def _worst(first: Check | None) -> str:
    if not (first and first.difference and first.difference.worst):
        return ""
    cells = ([list(element.position), repr(element.got), repr(element.want)] for element in first.difference.worst)
    rows = "".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in cells)
    heading = "<tr><th>position</th><th>candidate</th><th>reference</th></tr>"
    title = f"<h2>Worst elements of <code>{_text(first.name)}</code></h2>"
    return f'{title}<table id="worst"><thead>{heading}</thead><tbody>{rows}</tbody></table>'


def _number(number: float | None) -> str:
    if number is None:
        return '<td class="number" data-key="-1"></td>'
    return f'<td class="number" data-key="{min(number, 1e308)}">{number:.3g}</td>'


def _row(position: int, check: Check) -> str:
    differences: list[Difference | None] = [check.isolated, check.cumulative]
    errors = "".join(_number(difference.needed_rtol if difference else None) for difference in differences)
    note = "; ".join(filter(None, [check.difference.problem if check.difference else "", check.note]))
    return (
        f'<tr id="tensor-{position}" class="{check.status}">'
        f'<td class="number" data-key="{position}">{position + 1}</td>'
        f"<td><code>{_text(check.name)}</code></td><td>{_text(check.op)}</td><td>{check.status}</td>{errors}"
        f"{_number(check.difference.largest if check.difference else None)}<td>{_text(note)}</td></tr>\n"
    )
