"""A report as one HTML page. Every text from a model is escaped, and the page loads nothing."""

from __future__ import annotations

import base64
import hashlib
import html
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from graphlift.errors import printable
from graphlift.validation.comparing.comparison import Difference
from graphlift.validation.reports.check import Check

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 1000, 260, 56, 14


class _View(NamedTuple):
    """What a page shows of each difference. Errors beyond the plot's range sit on its edges."""

    title: str
    explanation: str
    height: Callable[[Difference], float]  # in the plot, where more error is higher
    ticks: dict[float, str]  # by height, from the lowest
    columns: dict[str, Callable[[Check], float | None]]


def _of(run: str, figure: str) -> Callable[[Check], float | None]:
    return lambda check: getattr(getattr(check, run), figure, None)


_ERRORS = _View(
    "Error along the graph",
    "The relative tolerance that each tensor needs.",
    lambda difference: math.log10(difference.needed_rtol or 1e-99),
    {-9: "≤ 1e-9", -7: "1e-7", -5: "1e-5", -3: "1e-3", -1: "1e-1", 1: "≥ 10"},
    {
        "isolated": _of("isolated", "needed_rtol"),
        "cumulative": _of("cumulative", "needed_rtol"),
        "difference": _of("difference", "largest"),
    },
)
_NOISE = _View(
    "Noise along the graph",
    "Each tensor's signal-to-noise ratio, so higher in the plot is noisier.",
    lambda difference: -difference.snr,
    {-80: "≥ 80 dB", -60: "60 dB", -40: "40 dB", -20: "20 dB", 0: "≤ 0 dB"},
    {
        "isolated dB": _of("isolated", "snr"),
        "cumulative dB": _of("cumulative", "snr"),
        "isolated cosine": _of("isolated", "cosine"),
        "cumulative cosine": _of("cumulative", "cosine"),
    },
)


def render(
    verdict: str, headline: str, findings: Sequence[str], checks: Sequence[Check], first: Check | None, is_lossy: bool
) -> str:
    view, script = _NOISE if is_lossy else _ERRORS, Path(__file__).with_name("page.js").read_text("utf-8")
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        verdict=verdict,
        headline=_text(headline),
        findings="".join(f"<li>{_text(line)}</li>" for line in findings),
        title=view.title,
        explanation=view.explanation,
        plot="".join(_plot(view, checks, first)),
        worst=_worst(first),
        columns="".join(f'<th class="number"><button>{name}</button></th>' for name in view.columns),
        tensors="".join(_line(view, position, check) for position, check in enumerate(checks)),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _text(anything: object) -> str:
    return html.escape(printable(str(anything)))


def _plot(view: _View, checks: Sequence[Check], first: Check | None) -> Iterator[str]:
    def x(position: int) -> float:
        return round(_LEFT + _MARGIN + (_WIDTH - _LEFT - 2 * _MARGIN) * position / max(len(checks) - 1, 1), 1)

    def y(height: float) -> float:
        lowest, *_, highest = view.ticks
        share = (highest - min(max(height, lowest), highest)) / (highest - lowest)
        return round(_MARGIN + (_HEIGHT - 2 * _MARGIN) * share, 1)

    for height, label in view.ticks.items():
        yield f'<line class="grid" x1="{_LEFT}" x2="{_WIDTH}" y1="{y(height)}" y2="{y(height)}"/>'
        yield f'<text x="{_LEFT - 6}" y="{y(height) + 4}">{label}</text>'
    # Exact tensors, such as shapes, lie between the others, and would pull the line down at each of them.
    runs = {i: check.cumulative for i, check in enumerate(checks) if check.cumulative and check.cumulative.largest}
    points = [f"{x(position)},{y(view.height(difference))}" for position, difference in runs.items()]
    yield f'<polyline points="{" ".join(points)}"/>'
    for position, check in enumerate(checks):
        if check is first:
            yield f'<line class="first" x1="{x(position)}" x2="{x(position)}" y1="0" y2="{_HEIGHT}"/>'
        if difference := check.isolated or check.cumulative:
            place = f'cx="{x(position)}" cy="{y(view.height(difference))}" r="{5 if check.status == "fail" else 3}"'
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
        return '<td class="number" data-key="-1e308"></td>'
    return f'<td class="number" data-key="{min(max(number, -1e308), 1e308)}">{number:.4g}</td>'


def _line(view: _View, position: int, check: Check) -> str:
    figures = "".join(_number(figure(check)) for figure in view.columns.values())
    note = "; ".join(filter(None, [check.difference.problem if check.difference else "", check.note]))
    return (
        f'<tr id="tensor-{position}" class="{check.status}">'
        f'<td class="number" data-key="{position}">{position + 1}</td>'
        f"<td><code>{_text(check.name)}</code></td><td>{_text(check.op)}</td><td>{check.status}</td>{figures}"
        f"<td>{_text(note)}</td></tr>\n"
    )
