"""Ops on each string of a tensor. Strings are bytes; where an op needs characters, they are read as UTF-8."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import RunError
from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import INT32, INT64
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.ragged import rows_between, with_splits
from graphlift.ops.core.definition import check, like_first, opaque
from graphlift.ops.math.elementwise import pointwise_rule
from graphlift.ops.math.reductions import reduced_type
from graphlift.ops.text.hashes import chained, fingerprint, murmur, siphash
from graphlift.ops.text.numerals import each
from graphlift.ops.text.unicode import characters


@opaque(same="x", kinds="s", pointwise=True)
def strip(x: Array) -> Array:
    """Strings without ASCII whitespace at either end."""
    return each(bytes.strip, x)


strip.rule(like_first)


@opaque(same="x", kinds="s", pointwise=True)
def string_length(x: Array, *, in_characters: bool = False) -> Array:
    """The number of bytes, or of characters, as int32."""
    return each((lambda text: len(characters(text))) if in_characters else len, x, dtype=INT32)


string_length.rule(pointwise_rule(lambda _: INT32))


@opaque(same="x", kinds="s", indices="start length", pointwise=True)
def substring(x: Array, start: Array, length: Array, *, in_characters: bool = False) -> Array:
    """At most `length` bytes or characters from `start`.

    A negative start counts from the end, and a negative length takes the rest.
    """

    def cut(text: bytes, start: int, length: int) -> bytes:
        units: Any = characters(text) if in_characters else text
        if abs(start) > len(units):
            raise RunError(f"position {start} is out of range for {text!r:.60}")
        part = units[start:][: length if length >= 0 else None]
        return b"".join(part) if in_characters else bytes(part)

    return each(cut, x, start, length)


substring.rule(pointwise_rule())


@opaque(same="x", kinds="s", indices="axes", apart="x", along="axes")
def reduce_join(x: Array, axes: Array, *, keepdims: bool = False, separator: str = "") -> Array:
    """The strings along `axes` joined, the first of the axes innermost."""
    joined = [axis % x.ndim for axis in axes.ravel().tolist()][::-1]
    check(len(set(joined)) == len(joined), f"axes {axes.tolist()} repeat")
    kept = [axis for axis in range(x.ndim) if axis not in joined]
    dims = [1 if axis in joined else dim for axis, dim in enumerate(x.shape) if keepdims or axis in kept]
    rows = x.transpose(kept + joined).reshape(math.prod(dims), math.prod(x.shape[axis] for axis in joined))
    # A type does not tell how long strings are, so the ops that lengthen them check the limit themselves.
    limits.check("tensor_bytes", sum(map(len, x.flat)) + x.size * len(separator))
    return np.array(list(map(dtypes.as_array(separator).item().join, rows.tolist())), object).reshape(dims)


reduce_join.rule(reduced_type)


@opaque(same="words", kinds="s", indices="splits", whole=True)
def ngrams(
    words: Array,
    splits: Array,
    *,
    widths: tuple[int, ...],
    separator: str = " ",
    pads: tuple[str, ...] = ("", ""),
    pad_width: int = 0,
    keep_short: bool = False,
) -> Sequence[Array]:
    """Each run of `widths` words in a ragged row, joined, and their splits.

    Up to `pad_width` of the `pads` (if negative, as many as fit) go on the left and on the right. With `keep_short`, a
    row that is too short for any is one n-gram.
    """
    glue, left, right = dtypes.as_array([separator, *pads]).tolist()

    def runs(row: list[bytes], width: int) -> list[bytes]:
        count = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        longest = max(map(len, [left, right, *row])) + len(glue) + 8
        limits.check("tensor_bytes", max(len(row) + 2 * count - width + 1, 1) * width * longest)
        padded = [left] * count + row + [right] * count
        return [glue.join(padded[start : start + width]) for start in range(len(padded) - width + 1)]

    def of_row(row: list[bytes]) -> list[bytes]:
        found = [gram for width in widths for gram in runs(row, width)]
        return runs(row, len(row) + 2 * max(pad_width, 0)) if keep_short and row and not found else found

    return with_splits([of_row(row) if words.size else [] for row in rows_between(words, splits)], dtypes.STRING)


@ngrams.rule
def _(words: Value, splits: Value, *, widths: tuple[int, ...], **_: object) -> list[Type]:
    check(all(0 < width <= 4096 for width in widths), f"the widths must be from 1 to 4096, not {list(widths)}")
    return [Type(dtypes.STRING, (None,)), Type(INT64, splits.shape)]


@opaque(same="x", kinds="s", pointwise=True)
def hash_bucket(x: Array, *, buckets: int, key: tuple[int, ...] = ()) -> Array:
    """Each string's FarmHash fingerprint or, with a `key` of two words, its SipHash, modulo `buckets`."""
    return each(lambda text: (siphash(text, *key) if key else fingerprint(text)) % buckets, x, dtype=INT64)


@hash_bucket.rule
def _(x: Value, *, buckets: int, key: tuple[int, ...]) -> Type:
    check(len(key) in (0, 2), f"the key must be two numbers, not {len(key)}")
    check(buckets > 0, f"the number of buckets must be positive, not {buckets}")
    return x.type.with_dtype(INT64)


@opaque(same="x", kinds="s", pointwise=True)
def murmur_bucket(x: Array, *, buckets: int) -> Array:
    """Each string's MurmurHash64A modulo `buckets`."""
    return each(lambda text: murmur(text) % buckets, x, dtype=INT64)


murmur_bucket.rule(lambda x, buckets: hash_bucket(x, buckets=buckets).type)


@opaque(whole=True)
def hash_features(*columns: Array, buckets: int = 0, key: int = 0) -> Array:
    """One hash for each row of equally long vectors of strings or int64, modulo `buckets` unless that is 0."""

    def of_row(*features: bytes | int) -> int:
        words = (fingerprint(x) if isinstance(x, bytes) else int(x) for x in features)
        return reduce(chained, words, key) % (buckets or 2**63 - 1)

    return each(of_row, *columns, dtype=INT64)


@hash_features.rule
def _(*columns: Value, buckets: int, key: int) -> Type:
    check(columns and all(x.dtype in (dtypes.STRING, INT64) for x in columns), "features are strings or int64")
    check(buckets >= 0, f"the number of buckets must not be negative, but is {buckets}")
    return Type(INT64, reduce(merge_shapes, [(None,), *(x.shape for x in columns)]))


@opaque(same="x", kinds="s", pointwise=True)
def encode_base64(x: Array, *, padded: bool = False) -> Array:
    """Strings in the URL-safe form of base64."""
    return each(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if padded else b"="), x)


@opaque(same="x", kinds="s", pointwise=True)
def decode_base64(x: Array) -> Array:
    """The strings that URL-safe base64 stands for, with or without its padding."""

    def decode(text: bytes) -> bytes:
        if not re.fullmatch(rb"([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?", text):
            raise RunError(f"{text!r:.60} is not URL-safe base64")
        return base64.urlsafe_b64decode(text + b"==")

    return each(decode, x)


encode_base64.rule(like_first)
decode_base64.rule(like_first)


@opaque(same="x", kinds="s", apart="x")
def decode_raw(x: Array, *, dtype: DType, little_endian: bool = True) -> Array:
    """The bytes of equally long strings, read as numbers along a new last axis."""
    size, *others = {len(text) for text in x.flat} or {0}
    check(not others, "the strings must be equally long")
    check(size % dtype.itemsize == 0, f"{size} bytes are not a whole number of {dtypes.name(dtype)}")
    limits.check("tensor_bytes", size * x.size)
    numbers = np.frombuffer(b"".join(x.flat), np.uint8).reshape(-1, dtypes.real_part(dtype).itemsize)
    ordered = numbers if little_endian == np.little_endian else numbers[:, ::-1]
    return ordered.ravel().view(dtype).reshape(*x.shape, size // dtype.itemsize)


@decode_raw.rule
def _(x: Value, *, dtype: DType, little_endian: bool) -> Type:
    check(dtype != dtypes.STRING, "bytes are decoded to numbers, not to strings")
    return Type(dtype, None if x.shape is None else (*x.shape, None))
