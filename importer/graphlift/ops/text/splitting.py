"""Cutting strings at separators."""

from __future__ import annotations

import re
from collections.abc import Sequence

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import INT64, STRING
from graphlift.ops.array.creation import check_scalar
from graphlift.ops.array.shapes import reshape, shape, vector
from graphlift.ops.array.sparse import count_each, from_rows, rows_of, to_dense
from graphlift.ops.core.definition import composite, opaque
from graphlift.ops.math.elementwise import equal, maximum, where
from graphlift.ops.math.reductions import reduce_max, reduce_sum
from graphlift.ops.text.strings import strip


@opaque(same="x separator", kinds="s", whole=True)
def split_at_bytes(x: Array, separator: Array, *, skip_empty: bool = True) -> Sequence[Array]:
    """Strings cut at any one byte of `separator`, or into bytes if it has none, as a sparse tensor."""
    any_byte = separator.item() and re.compile(b"[%s]" % re.escape(separator.item()))

    def cut(text: bytes) -> list[bytes]:
        pieces = any_byte.split(text) if any_byte and text else [bytes([byte]) for byte in text]
        return [piece for piece in pieces if piece or not skip_empty]

    return from_rows(list(map(cut, x.flat)), x.shape, STRING)


@opaque(same="x separator", kinds="s", whole=True)
def split_at_string(x: Array, separator: Array, *, maxsplit: int = -1) -> Sequence[Array]:
    """Strings cut at `separator`, or at runs of whitespace if it is empty, as a sparse tensor.

    Once `maxsplit` pieces are cut off, the rest is one more piece, even if it is empty.
    """

    def cut(text: bytes) -> list[bytes]:
        pieces = text.split(separator.item() or None, maxsplit) if maxsplit else [text]
        return [*pieces, b""] if len(pieces) == maxsplit and not separator.item() else pieces

    return from_rows(list(map(cut, x.flat)), x.shape, STRING)


@split_at_bytes.rule
@split_at_string.rule
def _(x: Value, separator: Value, **_: object) -> list[Type]:
    check_scalar(separator, "the separator")
    return rows_of(x, STRING)


@composite(same="x", kinds="s")
def split_padded(x: Value, *, separator: str = "", maxsplit: int = -1) -> Sequence[Value]:
    """The pieces of each string along a new axis, padded with empty strings, and their number. "" has no pieces."""
    flat = reshape(x if separator else strip(x), [-1])
    coordinates, pieces, dense_shape = split_at_string(flat, separator, maxsplit=maxsplit)
    padded = to_dense(coordinates, pieces, dense_shape, "")
    if separator:
        counts = where(equal(flat, ""), 0, count_each(coordinates[:, 0], dense_shape[0]))
    else:
        counts = reduce_sum((~equal(padded, "")).astype(INT64), [1])
    width = maximum(reduce_max(counts), 0)
    return reshape(padded[:, :width], vector(shape(x), width)), reshape(counts, shape(x))
