"""Strings."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Values, check

tensorflow.same(StringStrip=ops.strip, RegexFullMatch=ops.regex_match, DecodeBase64=ops.decode_base64)
tensorflow.op("EncodeBase64", to=ops.encode_base64)(lambda x, *, pad: ops.encode_base64(x, padded=pad))
tensorflow.op("StringToHashBucket", to=ops.murmur_bucket)(
    lambda x, *, num_buckets: ops.murmur_bucket(x, buckets=num_buckets)
)


@tensorflow.op("AsString", to=ops.format_number)
def as_string(x: Value, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str) -> Value:
    kind = dtypes.kind(x.dtype)
    check(
        kind in "fc" or not (scientific or shortest or precision >= 0),
        f"precision, scientific and shortest are for floats and complex numbers, not {x.type}",
    )
    check(not (scientific and shortest), "the notation cannot be both scientific and shortest")
    if kind == "c" or (kind in "bs" and width > 0):
        raise UnsupportedError(f"formatting {x.type} in this way is not supported")
    if kind in "bs":
        return x if kind == "s" else ops.where(x, "true", "false")
    notation = {(True, False): "e", (False, True): "g", (False, False): "f"}[scientific, shortest]
    digits = 6 if precision < 0 else precision
    return ops.format_number(x, notation=notation, precision=digits, width=max(width, 0), flag=fill)


@tensorflow.op("StringToNumber", to=ops.parse_number)
def string_to_number(x: Value, *, out_type: DType) -> Value:
    return ops.parse_number(x, dtype=out_type)


@tensorflow.op("DecodeRaw", to=ops.decode_raw)
def decode_raw(x: Value, *, out_type: DType, little_endian: bool) -> Value:
    return ops.decode_raw(x, dtype=out_type, little_endian=little_endian)


@tensorflow.op("StringJoin")
def string_join(parts: Sequence[Value], *, separator: str) -> Value:
    reduce(merge_shapes, [part.shape for part in parts if part.shape], None)
    return reduce(lambda a, b: a + separator + b if separator else a + b, parts or [ops.constant("")])


@tensorflow.op("ReduceJoin", to=ops.reduce_join)
def reduce_join(x: Value, axes: Value, *, keep_dims: bool, separator: str) -> Value:
    return ops.reduce_join(x, axes, keepdims=keep_dims, separator=separator)


@tensorflow.op("StringNGrams", to=ops.ngrams)
def string_ngrams(
    words: Value,
    splits: Value,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> Values:
    padding = {"pads": (left_pad, right_pad), "pad_width": pad_width, "keep_short": preserve_short_sequences}
    grams, gram_splits = ops.ngrams(words, splits, widths=ngram_widths, separator=separator, **padding)
    return grams, gram_splits.astype(splits.dtype)


@tensorflow.op("StringSplit", to=ops.split_at_bytes)
def string_split(x: Value, delimiter: Value, *, skip_empty: bool) -> Values:
    return ops.split_at_bytes(ops.ensure_shape(x, dims=[None]), delimiter, skip_empty=skip_empty)


@tensorflow.op("StringSplitV2", to=ops.split_at_string)
def string_split_v2(x: Value, separator: Value, *, maxsplit: int) -> Values:
    return ops.split_at_string(ops.ensure_shape(x, dims=[None]), separator, maxsplit=maxsplit)


@tensorflow.op("StringLength", to=ops.string_length)
def string_length(x: Value, *, unit: str) -> Value:
    return ops.string_length(x, in_characters=unit == "UTF8_CHAR")


@tensorflow.op("Substr", to=ops.substring)
def substr(x: Value, start: Value, length: Value, *, unit: str) -> Value:
    return ops.substring(x, start, length, in_characters=unit == "UTF8_CHAR")


@tensorflow.op("StringLower", "StringUpper", to=ops.change_case)
def change_case(x: Value, *, encoding: str, node: SourceNode) -> Value:
    check(encoding in ("", "utf-8"), f"the encoding must be utf-8 or empty, not {encoding!r}")
    return ops.change_case(x, upper=node.op == "StringUpper", rules="unicode" if encoding else "ascii")


@tensorflow.op("StaticRegexFullMatch", to=ops.regex_match)
def static_regex_full_match(x: Value, *, pattern: str) -> Value:
    return ops.regex_match(x, pattern)


@tensorflow.op("RegexReplace", to=ops.regex_replace)
def regex_replace(x: Value, pattern: Value, rewrite: Value, *, replace_global: bool) -> Value:
    return ops.regex_replace(x, pattern, rewrite, everywhere=replace_global)


@tensorflow.op("StaticRegexReplace", to=ops.regex_replace)
def static_regex_replace(x: Value, *, pattern: str, rewrite: str, replace_global: bool) -> Value:
    return ops.regex_replace(x, pattern, rewrite, everywhere=replace_global)


@tensorflow.op("StringToHashBucketFast", "StringToHashBucketStrong", to=ops.hash_bucket)
def hash_bucket(x: Value, *, num_buckets: int, key: tuple[int, ...] = ()) -> Value:
    return ops.hash_bucket(x, buckets=num_buckets, key=key)


def _check_utf8(encoding: str) -> None:
    if encoding.upper() not in ("UTF-8", "UTF8"):
        raise UnsupportedError(f"the encoding {encoding!r:.40} is not supported")


@tensorflow.op("UnicodeDecode", to=ops.code_points)
def unicode_decode(x: Value, *, input_encoding: str, errors: str, Tsplits: DType) -> Values:
    _check_utf8(input_encoding)
    codes, splits = ops.code_points(x, errors=errors)
    return splits.astype(Tsplits), codes


@tensorflow.op("UnicodeEncode", to=ops.from_code_points)
def unicode_encode(codes: Value, splits: Value, *, output_encoding: str, errors: str) -> Value:
    _check_utf8(output_encoding)
    if errors == "ignore":
        raise UnsupportedError("errors='ignore' is not supported")
    return ops.from_code_points(codes, splits, strict=errors == "strict")
