"""Regular expressions. Both formats define them as RE2's, which also matches in linear time whatever the pattern."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from graphlift._limits import limits
from graphlift.errors import OpError
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ops.array.creation import check_scalar
from graphlift.ops.array.sparse import from_rows, rows_of
from graphlift.ops.core.definition import check, opaque
from graphlift.ops.text.numerals import each
from graphlift.ops.text.unicode import characters


def _compiled(pattern: bytes | str, longest: bool = False) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.longest_match = False, longest
    try:
        return re2.compile(dtypes.as_array(pattern).item(), options)
    except re2.error as error:
        raise OpError(f"the pattern {pattern!r:.80} is not valid: {error.args[0].decode(errors='replace')}") from None


def _next_character(text: bytes, position: int) -> int:
    first = text[position : position + 4].decode(errors="surrogateescape")[:1]
    return position + max(len(first.encode(errors="surrogateescape")), 1)


@opaque(same="x pattern", kinds="s", apart="x")
def regex_match(x: Array, pattern: Array) -> Array:
    """Whether the whole of each string matches."""
    regex = _compiled(pattern.item())
    return each(lambda text: regex.fullmatch(text) is not None, x, dtype=dtypes.BOOL)


@regex_match.rule
def _(x: Value, pattern: Value) -> Type:
    check_scalar(pattern, "the pattern")
    return x.type.with_dtype(dtypes.BOOL)


@opaque(same="x pattern rewrite", kinds="s", apart="x")
def regex_replace(x: Array, pattern: Array, rewrite: Array, *, everywhere: bool = True) -> Array:
    r"""Each string with its matches, or only the first, replaced by `rewrite`, in which \0 to \9 are groups."""
    regex = _compiled(pattern.item())
    literals, escapes = (parts := re.split(rb"\\(.?)", rewrite.item(), flags=re.DOTALL))[::2], parts[1::2]
    for escape in escapes:
        check(
            escape == b"\\" or (escape.isdigit() and int(escape) <= regex.groups),
            f"cannot rewrite to {rewrite.item()!r:.60}",
        )

    made = 0

    def replace(text: bytes) -> bytes:
        nonlocal made
        pieces, done = [], 0
        for match in _matches(regex, text):
            pieces += [text[done : match.start()], literals[0]]
            for escape, literal in zip(escapes, literals[1:]):
                pieces += [escape if escape == b"\\" else match[int(escape)] or b"", literal]
            done = match.end()
            if not everywhere:
                break
        limits.check("tensor_bytes", made := made + sum(map(len, pieces)))
        return b"".join([*pieces, text[done:]])

    return each(replace, x)


def _matches(regex: Any, text: bytes) -> Iterator[Any]:
    """Unlike Python, RE2 allows no empty match right after another match."""
    position, last_end = 0, -1
    while position <= len(text) and (match := regex.search(text, position)):
        if match.end() == last_end:
            position = _next_character(text, position)
        else:
            yield match
            position = last_end = match.end()


@regex_replace.rule
def _(x: Value, pattern: Value, rewrite: Value, *, everywhere: bool) -> Type:
    check_scalar(pattern, "the pattern")
    check_scalar(rewrite, "the rewrite")
    return x.type


@opaque(same="x", kinds="s", whole=True)
def tokenize(x: Array, *, token: str = "", separators: tuple[str, ...] = (), shortest: int = 1) -> Sequence[Array]:
    """The longest matches of `token`, or what lies between `separators`, as a sparse tensor.

    Tokens of fewer than `shortest` characters are left out.
    """
    rows = [[text] for text in x.flat]
    for pattern in separators or (token,):
        regex, cut = _compiled(pattern, longest=True), _between if separators else _tokens
        rows = [[piece for text in row for piece in cut(regex, text, shortest)] for row in rows]
    return from_rows(rows, x.shape, dtypes.STRING)


def _tokens(regex: Any, text: bytes, shortest: int) -> Iterator[bytes]:
    position = 0
    while position < len(text) and (match := regex.search(text, position)):
        if is_token := len(characters(match[0])) >= shortest:
            yield match[0]
        position = match.end() if is_token else _next_character(text, match.start())


def _between(regex: Any, text: bytes, shortest: int) -> list[bytes]:
    edges = [0]
    for match in _matches(regex, text):
        check(match[0], "a separator matches the empty string")
        edges += match.span()
    pieces = (text[start:end] for start, end in zip(edges[::2], [*edges[1::2], len(text)]))
    return [piece for piece in pieces if len(characters(piece)) >= shortest]


@tokenize.rule
def _(x: Value, *, token: str, separators: tuple[str, ...], shortest: int) -> list[Type]:
    check(bool(token) != bool(separators), "needs either a token pattern or separators")
    check(shortest > 0, f"the minimum token length must be positive, not {shortest}")
    return rows_of(x, dtypes.STRING)
