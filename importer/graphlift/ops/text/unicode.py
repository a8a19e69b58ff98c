"""Strings as UTF-8 text."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import INT32, INT64, STRING
from graphlift.ir.types import total
from graphlift.ops.array.ragged import rows_between, with_splits
from graphlift.ops.core.definition import check, opaque
from graphlift.ops.text.numerals import each

_CHARACTER = re.compile(rb"[^\x80-\xbf][\x80-\xbf]*")


def characters(text: bytes) -> list[bytes]:
    """`text` cut before each byte that starts a UTF-8 character."""
    return _CHARACTER.findall(text)


def simple_case(character: str, upper: bool) -> str:
    """Change case, one character for one.

    Where Unicode's full mapping gives several, this takes the title case (ᾳ), the first letter (İ) or the character
    itself (ß).
    """
    choices = (character.upper(), character.title(), character) if upper else (character.lower()[0],)
    return next(choice for choice in choices if len(choice) == 1)


@opaque(same="x", kinds="s", pointwise=True)
def change_case(x: Array, *, upper: bool, rules: str = "ascii") -> Array:
    """Lower or upper case. `rules`: ascii, unicode (ß gives SS), or simple (always one character for one)."""

    def change(text: bytes) -> bytes:
        if rules == "ascii" or text.isascii():
            return text.upper() if upper else text.lower()
        decoded = text.decode(errors="replace")
        if rules == "unicode":
            return (decoded.upper() if upper else decoded.lower()).encode()
        return "".join(simple_case(character, upper) for character in decoded).encode()

    return each(change, x)


@change_case.rule
def _(x: Value, *, upper: bool, rules: str) -> Type:
    check(rules in ("ascii", "unicode", "simple"), f"rules must be ascii, unicode or simple, not {rules!r}")
    return x.type


@opaque(same="x", kinds="s", whole=True)
def code_points(x: Array, *, errors: str = "replace") -> Sequence[Array]:
    """The strings' characters as int32, and their splits. For what is not UTF-8, `errors`: strict, replace, ignore."""
    try:
        return with_splits([list(map(ord, text.decode(errors=errors))) for text in x.flat], INT32)
    except UnicodeDecodeError as error:
        raise RunError(f"{error.object!r:.60} is not UTF-8") from None


@code_points.rule
def _(x: Value, *, errors: str) -> list[Type]:
    check(errors in ("strict", "replace", "ignore"), f"errors must be strict, replace or ignore, not {errors!r}")
    return [Type(INT32, (None,)), Type(INT64, (total([x.type.size, 1]),))]


@opaque(indices="codes splits", whole=True)
def from_code_points(codes: Array, splits: Array, *, strict: bool = False) -> Array:
    """A string for each ragged row of characters. An invalid code point gives U+FFFD or, if `strict`, an error."""
    is_valid = (codes >= 0) & (codes <= 0x10FFFF) & ((codes < 0xD800) | (codes > 0xDFFF))
    if strict and not is_valid.all():
        raise RunError(f"{codes[~is_valid][0]} is not a Unicode character")
    rows = rows_between(np.where(is_valid, codes, 0xFFFD), splits)
    return np.array(["".join(map(chr, row)).encode() for row in rows], STRING)


from_code_points.rule(lambda codes, splits, strict: Type(STRING, (total([splits.type.size, -1]),)))
