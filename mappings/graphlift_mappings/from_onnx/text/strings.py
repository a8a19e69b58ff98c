"""Strings, and counting their n-grams."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Array, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT64, STRING
from graphlift.mapping import onnx
from graphlift.ops.helpers import check, count_to, flat, lookup, position_in, to_dense, vector

onnx.same(StringConcat=ops.add)


@onnx.op("RegexFullMatch", to=ops.regex_match)
def regex_full_match(x: Value, *, pattern: str) -> Value:
    return ops.regex_match(x, pattern)


@onnx.op("StringSplit", to=ops.split_padded)
def string_split(x: Value, *, delimiter: str = "", maxsplit: int = -1) -> Sequence[Value]:
    return ops.split_padded(x, separator=delimiter, maxsplit=maxsplit)


@onnx.op("StringNormalizer", to=ops.change_case)
def string_normalizer(
    x: Value, *, case_change_action: str, is_case_sensitive: int, locale: str = "", stopwords: Sequence[str] = ()
) -> Value:
    check(
        case_change_action in ("LOWER", "UPPER", "NONE"),
        f"case_change_action must be LOWER, UPPER or NONE, not {case_change_action!r}",
    )
    if locale[:2] in ("tr", "az"):
        raise UnsupportedError(f"the locale {locale!r}, which has its own cases of i, is not supported")
    rules = "ascii" if locale in ("C", "POSIX") else "simple"

    def folded(words: Value) -> Value:
        return words if is_case_sensitive else ops.change_case(words, upper=False, rules=rules)

    if stopwords:
        words = flat(ops.ensure_shape(x, dims=[1, None][-x.rank :]))
        kept = ops.compress(words, position_in(folded(words), folded(ops.constant(stopwords))) < 0)
        at_least_one = ops.concat(kept, [""])[: ops.maximum(ops.shape(kept)[0], 1)]
        x = at_least_one if x.rank == 1 else at_least_one[None]
    return x if case_change_action == "NONE" else ops.change_case(x, upper=case_change_action == "UPPER", rules=rules)


@onnx.op("Tokenizer", domain="com.microsoft", to=ops.tokenize)
def tokenizer(
    x: Value, *, mark: int, mincharnum: int, pad_value: str, separators: tuple[str, ...] = (), tokenexp: str = ""
) -> Value:
    """The tokenizer that skl2onnx writes for text vectorisers."""
    if mark:
        raise UnsupportedError("mark=1 is not supported")
    pattern = {"token": "(?s)."} if separators == ("",) else {"token": tokenexp, "separators": separators}
    coordinates, tokens, dense_shape = ops.tokenize(x, shortest=mincharnum, **pattern)
    return to_dense(coordinates, tokens, dense_shape, pad_value)


@onnx.op("TfIdfVectorizer")
def tf_idf_vectorizer(
    x: Value,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] = (),
    pool_strings: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> Value:
    check(mode in ("TF", "IDF", "TFIDF"), f"mode must be TF, IDF or TFIDF, not {mode!r}")
    check(
        0 < min_gram_length <= max_gram_length and max_skip_count >= 0,
        f"needs 0 < min_gram_length <= max_gram_length and max_skip_count >= 0, "
        f"not {min_gram_length}, {max_gram_length} and {max_skip_count}",
    )
    check(min(ngram_indexes, default=-1) >= 0, "the n-grams' indexes must be given, and not negative")
    pool = dtypes.as_array(pool_strings, STRING) if pool_strings else np.array(pool_int64s, INT64)
    vocabulary, pool = np.unique(pool, return_inverse=True)
    pools = [part.reshape(-1, n) for n, part in enumerate(np.split(pool, ngram_counts)[1:], 1)]
    check(sum(map(len, pools)) == len(ngram_indexes), "the pool must have one n-gram for each index")
    columns = np.split(np.array(ngram_indexes), np.cumsum([len(grams) for grams in pools]))

    rows = ops.ensure_shape(x[None] if x.rank == 1 else x, dims=[None, None])
    words, width = position_in(rows if x.dtype == STRING else rows.astype(INT64), vocabulary), max(ngram_indexes) + 1
    found = [ops.broadcast(0, vector(ops.shape(words)[0], 0))]
    for grams, places in list(zip(pools, columns))[min_gram_length - 1 : max_gram_length]:
        for step in range(1, (max_skip_count if grams.shape[1] > 1 else 0) + 2):
            found.append(_columns_of_ngrams(words, step, grams, places, len(vocabulary), width))
    counts = _count_in_rows(ops.concat(*found, axis=1), width + 1)[:, :width]
    counts = ops.minimum(counts, 1) if mode == "IDF" else counts
    if weights and mode != "TF":
        check(len(weights) == len(ngram_indexes) == len(set(ngram_indexes)), "each n-gram needs a weight and a column")
        by_column = np.zeros(width, FLOAT32)
        by_column[list(ngram_indexes)] = weights
        counts = counts * by_column
    return counts[0] if x.rank == 1 else counts


def _columns_of_ngrams(words: Value, step: int, grams: Array, columns: Array, base: int, nowhere: int) -> Value:
    """For each run of words `step` apart, its n-gram's column. Prefixes are numbered anew, so codes stay small."""
    codes, known = words, grams[:, 0]
    for position in range(1, grams.shape[1]):
        following = words[:, position * step :]
        table, known = np.unique(known * (base + 1) + grams[:, position], return_inverse=True)
        codes = position_in(codes[:, : ops.shape(following)[1]] * (base + 1) + following, table)
    return lookup(codes, ops.constant(known), ops.constant(columns), ops.constant(nowhere))


def _count_in_rows(columns: Value, width: int) -> Value:
    dims = ops.shape(columns)
    places = ops.stack(ops.broadcast(count_to(dims[0])[:, None], dims), columns, axis=-1)
    zeros = ops.fill(vector(dims[0], width), 0, dtype=FLOAT32)
    return ops.scatter_nd(zeros, places, ops.fill(dims, 1, dtype=FLOAT32), reduction="add")
