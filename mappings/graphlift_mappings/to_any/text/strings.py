"""N-grams."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64, STRING
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import Values, flat, lengths_of, repeat, rows_and_columns, size, splits_of, vector


@to_any.op(ops.ngrams)
def ngrams(
    words: Value,
    splits: Value,
    *,
    widths: Sequence[int],
    separator: str,
    pads: Sequence[str],
    pad_width: int,
    keep_short: bool,
) -> Values:
    """All n-grams grow side by side, by one word in each pass of a loop."""
    lengths = lengths_of(splits)[:, None]

    def padding(spans: Value) -> Value:
        return spans - 1 if pad_width < 0 else ops.minimum(spans - 1, pad_width)

    # These have a line for each row of words, and a column for each width.
    spans = ops.broadcast(vector(widths), vector(ops.shape(lengths)[0], len(widths)))
    counts = ops.maximum(lengths + 2 * padding(spans) - spans + 1, 0) * ops.minimum(size(words), 1)
    if keep_short:
        is_short = (lengths > 0) & ops.equal(ops.reduce_sum(counts, [1], keepdims=True), 0)
        spans = ops.concat(spans, lengths + 2 * max(pad_width, 0), axis=1)
        counts = ops.concat(counts, is_short.astype(INT64), axis=1)

    # These have an entry for each n-gram.
    cells, order = rows_and_columns(splits_of(flat(counts)))
    rows, span = ops.divide(cells, len(widths) + keep_short), ops.gather(flat(spans), cells)
    start, end = (ops.gather(splits.astype(INT64), rows + side) for side in (0, 1))
    first, vocabulary = start + order - padding(span), ops.concat(words, ops.constant(pads, STRING))

    def word(offset: Value | int) -> Value:
        place = first + offset
        return ops.gather(vocabulary, ops.where(place < start, -2, ops.where(place < end, place, -1)))

    def append(i: Value, text: Value) -> list[Value]:
        return [ops.where(i + 1 < span, text + separator + word(i + 1), text)]

    (grams,) = repeat(ops.reduce_max(vector(1, span)) - 1, append, [word(0)])
    return grams, splits_of(ops.reduce_sum(counts, [1]))
