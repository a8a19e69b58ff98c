"""Strings. ONNX cannot hash, measure or strip them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, INT64, STRING
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import (
    Values,
    coordinates_of,
    count_each,
    count_to,
    flat,
    rows_and_columns,
    splits_of,
    vector,
)

node = to_onnx.node

_WHITESPACE = " \t\n\v\f\r"
# In a regular expression, and in one of its sets: what stands for itself. Only punctuation is escaped for that.
_LITERAL, _MEMBER = r"[^\\.^$*+?{}\[\]|()]|\\[!-/:-@\[-`{-~]", r"[^\\\[\]]|\\[!-/:-@\[-`{-~]"


@to_onnx.op(ops.parse_number, to="Cast")
def parse_number(x: Value, *, dtype: DType, truncate: bool) -> Value:
    if dtypes.kind(dtype) == "f" or not truncate:
        return node("Cast", x, to=dtype, like=Type(dtype))
    # ONNX Runtime reads an integer only up to an exponent, and a long one does not fit a float.
    whole, rough = ops.parse_number(x, dtype=dtype), ops.parse_number(x, dtype=dtypes.FLOAT64)
    return ops.where(abs(rough - whole.astype(rough.dtype)) < 1, whole, rough.astype(dtype))


@to_onnx.op(ops.to_string, to="Cast")
def to_string(x: Value) -> Value:
    return node("Cast", x, to=STRING, like=Type(STRING))


@to_onnx.op(ops.format_number, to="Cast")
def format_number(x: Value, *, notation: str, precision: int, width: int, flag: str) -> Value:
    if dtypes.kind(x.dtype) == "f" or width or flag in ("+", " "):
        raise UnsupportedError("ONNX cannot choose how a number is spelled")
    return to_string(x)


@to_onnx.op(ops.change_case, to="StringNormalizer")
def change_case(x: Value, *, upper: bool, rules: str) -> Value:
    if rules == "unicode":
        raise UnsupportedError("ONNX changes case only one character for one")
    words = ops.concat(flat(x), ["-"])  # it takes no empty tensor
    action, locale = "UPPER" if upper else "LOWER", "C" if rules == "ascii" else "C.UTF-8"
    changed = node("StringNormalizer", words, case_change_action=action, locale=locale, is_case_sensitive=1, like=words)
    return ops.reshape(changed[:-1], ops.shape(x))


def _text(value: Value, role: str) -> str:
    try:
        return str(value.require(role).item().decode())
    except UnicodeDecodeError:
        raise UnsupportedError(f"{role} is not UTF-8") from None


@to_onnx.op(ops.regex_match, to="RegexFullMatch")
def regex_match(x: Value, pattern: Value) -> Value:
    return node("RegexFullMatch", x, pattern=_text(pattern, "the pattern"), like=Type(BOOL), since=20)


@to_onnx.op(ops.regex_replace)
def regex_replace(x: Value, pattern: Value, rewrite: Value, *, everywhere: bool) -> Value:
    """Replacing a plain text, or any of a set of characters, is cutting the strings there and joining the pieces."""
    source, new = _text(pattern, "the pattern"), _text(rewrite, "the replacement")
    if re.fullmatch(rf"({_LITERAL})+", source):
        cuts = [re.sub(r"\\(.)", r"\1", source)]
    elif re.fullmatch(rf"\[(?!\^)({_MEMBER})+\]", source) and source.isascii() and everywhere:
        assert ops.regex_match.compute
        matches = ops.regex_match.compute(dtypes.as_array([*map(chr, range(128))]), pattern.require())
        cuts = [chr(code) for code in range(128) if matches[code]]
    else:
        cuts = []
    if not cuts or "\\" in new:
        raise UnsupportedError("ONNX replaces only a plain text, or any of a set of ASCII characters, by a plain text")
    pieces, owners = _pieces(x, cuts, -1 if everywhere else 1)
    lengths = count_each(owners, ops.shape(flat(x))[0])
    starts = splits_of(lengths)[:-1]

    def append(i: Value, text: Value) -> Values:
        piece = ops.gather(pieces, starts + ops.minimum(i, lengths - 1))
        return i + 1, ops.where(i < lengths, text + new + piece, text)

    longest = ops.reduce_max(vector(0, lengths))
    return ops.reshape(
        ops.while_loop(lambda i, _: i < longest, append, [1, ops.gather(pieces, starts)])[1], ops.shape(x)
    )


@to_onnx.op(ops.reduce_join)
def reduce_join(x: Value, axes: Value, *, keepdims: bool, separator: str) -> Value:
    joined = [normal_axis(axis, x.rank) for axis in axes.require("the axes").ravel().tolist()]
    has_none = ops.equal(ops.reduce_prod(ops.gather(ops.shape(x), vector(*joined))), 0)
    for axis in joined:
        x = _joined_along(x, axis, separator)
    x = ops.where(has_none, "", x) if len(joined) > 1 else x  # else the later axes would leave separators
    return x if keepdims or not joined else ops.squeeze(x, joined)


def _joined_along(x: Value, axis: int, separator: str) -> Value:
    def append(i: Value, text: Value) -> Values:
        return i + 1, text + ops.where(i > 0, separator, "") + ops.gather(x, i[None], axis=axis)

    dims = ops.shape(x)
    nothing = ops.broadcast("", vector(dims[:axis], 1, dims[axis + 1 :]))
    return ops.while_loop(lambda i, _: i < dims[axis], append, [0, nothing])[1]


@to_onnx.op(ops.split_padded, to="StringSplit")
def split_padded(x: Value, *, separator: str, maxsplit: int) -> Values:
    like = [Type(STRING, None if x.shape is None else (*x.shape, None)), x.type.with_dtype(INT64)]
    limit = None if maxsplit < 0 else maxsplit
    return to_onnx.nodes("StringSplit", x, delimiter=separator or None, maxsplit=limit, like=like, since=20)


def _pieces(x: Value, separators: Sequence[str], maxsplit: int) -> Values:
    """Cut at each separator in turn. Gives all the pieces, and which string each is from."""
    pieces, owners = flat(x), count_to(ops.shape(flat(x))[0])
    for separator in separators:
        # One more string, so that there is a column even if all the others are empty, and so have no piece.
        padded, counts = ops.split_padded(ops.concat(pieces, ["-"]), separator=separator, maxsplit=maxsplit)
        rows, columns = rows_and_columns(splits_of(ops.maximum(counts[:-1], 1)))
        pieces, owners = ops.gather(flat(padded), rows * ops.shape(padded)[1] + columns), ops.gather(owners, rows)
    return pieces, owners


def _split(x: Value, separators: Sequence[str], kept: str, maxsplit: int = -1) -> Values:
    """`kept` is "all", "of full strings" (no pieces of empty strings) or "full pieces" (no empty pieces)."""
    (pieces, owners), count = _pieces(x, separators, maxsplit), ops.shape(flat(x))[0]
    if kept != "all":
        is_full = ~ops.equal(pieces if kept == "full pieces" else ops.gather(flat(x), owners), "")
        pieces, owners = ops.compress(pieces, is_full), ops.compress(owners, is_full)
    lengths = count_each(owners, count)
    columns = rows_and_columns(splits_of(lengths))[1]
    coordinates = ops.concat(coordinates_of(owners, ops.shape(x)), columns[:, None], axis=1)
    return coordinates, pieces, vector(ops.shape(x), ops.reduce_max(vector(0, lengths)))


@to_onnx.op(ops.split_at_bytes, to="StringSplit")
def split_at_bytes(x: Value, separator: Value, *, skip_empty: bool) -> Values:
    if not (separators := _text(separator, "the separator")) or not separators.isascii():
        raise UnsupportedError("ONNX cannot cut a string inside a character")
    return _split(x, separators, "full pieces" if skip_empty else "of full strings")


@to_onnx.op(ops.split_at_string, to="StringSplit")
def split_at_string(x: Value, separator: Value, *, maxsplit: int) -> Values:
    if text := _text(separator, "the separator"):
        return _split(x, [text], "all", maxsplit)
    if maxsplit >= 0:
        raise UnsupportedError("ONNX Runtime takes only spaces for whitespace, so it cannot count these splits")
    return _split(x, _WHITESPACE, "full pieces")
