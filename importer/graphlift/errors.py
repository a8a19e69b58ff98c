"""Everything that graphlift raises. A message names the file, the node and the cause."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

shown_paths: dict[str, str] = {}  # a scratch folder -> the archive that was unpacked there


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey. Line breaks stay."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def one_line(name: str) -> str:
    """A name that cannot pass for several lines of output."""
    return printable(name).replace("\n", "\\n")


def nearest(name: str, known: Iterable[str]) -> str:
    """A clause that suggests what `name` was meant to be, or ''."""
    import difflib

    matches = difflib.get_close_matches(name, list(known), n=3, cutoff=0.5)
    return f"; did you mean {' or '.join(map(repr, matches))}?" if matches else ""


@contextmanager
def in_file(file: object) -> Iterator[None]:
    """Errors raised inside name `file`, unless it is None or they name one already."""
    try:
        yield
    except GraphliftError as error:
        error.file = error.file or (None if file is None else shown(file))
        raise


def shown(path: object) -> str:
    """A path as the user knows it."""
    text = str(path)
    return next((known + text[len(own) :] for own, known in list(shown_paths.items()) if text.startswith(own)), text)


class GraphliftError(Exception):
    """The base of graphlift's errors. Callers fill in `file` and `node` on the way up."""

    file: str | None = None
    node: str | None = None

    @property
    def cause(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return printable(": ".join(part for part in (self.file, self.node, self.cause) if part))


def without_file(error: GraphliftError) -> str:
    """The node and the cause, for a text that names the file already."""
    return ": ".join(filter(None, [error.node, error.cause]))


class ModelError(GraphliftError):
    """A model file is missing, foreign or damaged."""


class InputError(GraphliftError, ValueError):
    """A name, feed or option that the caller gave does not fit."""


class OpError(GraphliftError, ValueError):
    """An op was given inputs or attributes that it does not accept."""


class RunError(GraphliftError):
    """A node failed while running: an assertion fired, or an index was out of range."""


class LimitError(GraphliftError):
    """A model is past one of the stated limits."""


class UnsupportedError(GraphliftError):
    """The model is valid, but graphlift or the target format cannot express it."""


class NotStaticError(UnsupportedError):
    """A rank, size or value is needed before the graph runs. `run` answers by importing again for its feeds."""

    needed: object = None  # the graph's value, where all of it is needed and not only its shape


class MismatchError(GraphliftError, AssertionError):
    """Two runs that should agree do not."""
