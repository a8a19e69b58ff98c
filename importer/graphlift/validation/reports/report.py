"""What a validation found."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from graphlift.api.saving import staged
from graphlift.errors import InputError, MismatchError, printable
from graphlift.validation.comparing.comparison import Difference
from graphlift.validation.reports.check import Check
from graphlift.validation.reports.page import render

Verdict = Literal["match", "rounding", "differ", "unchecked"]

_HEADLINES = {
    "match": "MATCH: {candidate} agrees with {reference}",
    "rounding": "MATCH, up to rounding: {candidate} differs from {reference} by no more than rounding explains",
    "differ": "DIFFER: {candidate} does not agree with {reference}",
    "unchecked": "UNCHECKED: there is too little evidence that {candidate} agrees with {reference}",
}
_COUNTED = {"pass": "agree", "rounding": "differ by rounding", "fail": "at fault", "inherited": "inherit an error"}
_COUNTED_IF_LOSSY = {"pass": "clean enough", "rounding": "noisy", "fail": "at fault", "inherited": "inherit noise"}
_SHOWN = 5


@dataclass
class Report:
    reference: str
    candidate: str
    samples: int = 0  # each batch counts as one
    rows: int = 0  # items, in the samples that were split into batches
    sample: str = ""  # the one that `tensors` come from
    outputs: list[Check] = field(default_factory=list)  # each at its worst
    tensors: list[Check] = field(default_factory=list)  # in running order
    first_divergence: Check | None = None
    skipped: dict[str, int] = field(default_factory=dict)  # why tensors were not compared at all, and how many
    warnings: list[str] = field(default_factory=list)
    untaken_branches: list[str] = field(default_factory=list)
    has_state: bool = False
    calls: int = 0  # that were compared in a row, with the state carried from each to the next
    min_snr: float | None = None  # in decibels, if the comparison was lossy
    noisiest: list[Check] = field(default_factory=list)  # in a lossy comparison, the nodes that add the most noise
    _reproduce: Callable[[Path], None] | None = field(default=None, repr=False, compare=False)

    @property
    def verdict(self) -> Verdict:
        statuses = {check.status for check in self.outputs}
        if self.first_divergence or "fail" in statuses:
            return "differ"
        if not statuses or "unchecked" in statuses:
            return "unchecked"
        return "rounding" if "rounding" in statuses else "match"

    @property
    def ok(self) -> bool:
        return self.verdict in ("match", "rounding")

    @property
    def unchecked(self) -> dict[str, int]:
        """How many tensors could not be compared, by reason."""
        return dict(Counter(self.skipped) + Counter(c.note for c in self.tensors if c.status == "unchecked"))

    @property
    def needed_rtol(self) -> float:
        """The least `rtol` with which every output would have passed."""
        return max((check.cumulative.needed_rtol for check in self.outputs if check.cumulative), default=0.0)

    @property
    def first_non_finite(self) -> Check | None:
        """The first tensor that holds a NaN or an infinity, on either side."""
        return next((c for c in self.tensors or self.outputs if c.cumulative and c.cumulative.non_finite), None)

    def raise_for_mismatch(self) -> None:
        if not self.ok:
            raise MismatchError(str(self))

    def to_json(self) -> dict[str, Any]:
        """Plain data, in which infinities and NaNs are spelled as text."""
        names = [entry.name for entry in dataclasses.fields(Report) if entry.name not in ("skipped", "_reproduce")]
        names = ["verdict", "ok", "needed_rtol", "first_non_finite", "unchecked", *names]
        return {name: _plain(getattr(self, name)) for name in names}

    def save_html(self, path: str | PathLike[str]) -> None:
        """One page that needs no other file."""
        checks, is_lossy = self.tensors or self.outputs, self.min_snr is not None
        page = render(self.verdict, self.headline, self.findings(), checks, self.first_divergence, is_lossy)
        with staged(Path(path)) as draft:
            draft.write_text(page, "utf-8")

    def save_reproducer(self, folder: str | PathLike[str]) -> None:
        """The first divergence as a model of its own, with `inputs.npz` and `expected.npz`."""
        if self._reproduce is None:
            raise InputError("no node was found at fault, so there is nothing to reproduce")
        with staged(Path(folder, "inputs.npz")) as draft:
            self._reproduce(draft.parent)

    @property
    def headline(self) -> str:
        headline = _HEADLINES[self.verdict].format(candidate=self.candidate, reference=self.reference)
        if self.min_snr is not None:
            headline += f", to a signal-to-noise ratio of {self.min_snr:g} dB"
        if self.has_state and self.ok:
            headline += f", over {self.calls:,} calls in a row" if self.calls else ", on a first call only"
        return printable(headline)

    def findings(self) -> list[str]:
        lines = self._divergence()
        outputs = sorted(self.outputs, key=lambda check: (check.status != "fail", check.status == "pass"))
        lines += [f"output {str(check).removeprefix('tensor ')}" for check in outputs[:_SHOWN]]
        lines[-1:] = [line + _more(outputs) for line in lines[-1:]]
        if (spoilt := self.first_non_finite) and spoilt.cumulative:
            side = spoilt.cumulative.non_finite
            lines.append(f"first NaN or infinity: {spoilt.name!r}, in {'both' if side == 'both' else f'the {side}'}")
        if self.noisiest:
            lines += ["nodes that add the most noise:", *(f"  {_noise_of(check)}" for check in self.noisiest)]
        lines.append(self._extent())
        lines += [f"unchecked: {count:,} {reason}" for reason, count in self.unchecked.items()]
        return [printable(line) for line in lines + [f"warning: {warning}" for warning in self.warnings]]

    def _divergence(self) -> list[str]:
        if not (first := self.first_divergence):
            return []
        title = "first divergence" if self.min_snr is None else "most to blame"
        lines = [f"{title}: node {first.node!r}" + f" ({first.op})" * bool(first.op)]
        lines += [f"  {part}" for part in (f"tensor {first.name!r}", first.difference, first.note) if part]
        if len(first.nodes) > 1:
            lines.append(f"  it covers the nodes {', '.join(map(repr, first.nodes[:_SHOWN]))}{_more(first.nodes)}")
        worst = first.difference.worst[:1] if first.difference else ()
        return lines + [f"  worst element: {list(e.position)} is {e.got!r}, not {e.want!r}" for e in worst]

    def _extent(self) -> str:
        """How much was compared."""
        counts = Counter[str](check.status for check in self.tensors)
        words = _COUNTED if self.min_snr is None else _COUNTED_IF_LOSSY
        summary = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if status in counts)
        samples = f"{self.samples:,} sample{'s' * (self.samples != 1)}"
        if self.rows:
            samples = f"{self.rows:,} items in {self.samples:,} batches"
        return f"outputs on {samples}" + (f"; every tensor on {self.sample}: {summary}" if summary else "")

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.findings()])


@dataclass
class Conversion(Report):
    """What `convert` wrote, and how that compares with its source."""

    written: Path | None = None  # None where the results differ
    names: dict[str, str] = field(default_factory=dict)  # of each input and output in the file, by the source's name
    state_file: Path | None = None  # which holds the first values of the state
    in_float32: dict[str, str] = field(default_factory=dict)  # the nodes that `float16` left as they were, and why
    half_snr: float | None = None  # in decibels, of the worst output when every float16 result is really rounded
    _types: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)  # by side and written name

    def interface(self) -> list[tuple[str, str, str, str]]:
        """The side, written name, type and former name of each input and output."""
        former = {new: old for old, new in self.names.items()}
        return [(side, n, type, former[n]) for side, types in self._types.items() for n, type in types.items()]


def _more(items: Any) -> str:
    return f" (and {len(items) - _SHOWN} more)" if len(items) > _SHOWN else ""


def _noise_of(check: Check) -> str:
    ratios = {"alone": check.isolated, "in a whole run": check.cumulative}
    figures = ", ".join(f"{difference.snr:.1f} dB {run}" for run, difference in ratios.items() if difference)
    return f"{check.node!r}{f' ({check.op})' * bool(check.op)}: {'; '.join(filter(None, [figures, check.note]))}"


def _plain(data: Any) -> Any:
    if dataclasses.is_dataclass(data):
        names = [entry.name for entry in dataclasses.fields(data) if not entry.name.startswith("_")]
        names += ["snr", "cosine"] if isinstance(data, Difference) else []
        return {name: _plain(getattr(data, name)) for name in names}
    if hasattr(data, "_asdict"):
        return {key: _plain(item) for key, item in data._asdict().items()}
    if isinstance(data, list | tuple):
        return [_plain(item) for item in data]
    if isinstance(data, bytes):
        return data.decode(errors="replace")
    is_json = isinstance(data, str | int | dict | None) or (isinstance(data, float) and math.isfinite(data))
    return data if is_json else str(data)
