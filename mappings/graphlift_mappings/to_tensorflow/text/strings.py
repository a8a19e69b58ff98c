"""Strings."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, FLOAT64, INT32, INT64, STRING
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values, coordinates_of, flat, lookup, scalar, simple_case, sparse_types, vector

node, nodes = to_tensorflow.node, to_tensorflow.nodes

to_tensorflow.same(StringStrip=ops.strip, DecodeBase64=ops.decode_base64)
to_tensorflow.op(ops.encode_base64, to="EncodeBase64")(lambda x, padded: node("EncodeBase64", x, pad=padded))

_WORDS, _SPLITS = Type(STRING, (None,)), Type(INT64, (None,))


@to_tensorflow.op(ops.parse_number, to="StringToNumber")
def parse_number(x: Value, *, dtype: DType, truncate: bool) -> Value:
    def parsed(text: Value, dtype: DType) -> Value:
        return node("StringToNumber", text, like=text.type.with_dtype(dtype))

    if dtypes.kind(dtype) == "f":
        return parsed(x, dtypes.widened(dtype)).astype(dtype)
    wide = dtype if dtype.itemsize >= 4 else INT64
    if not truncate:
        return parsed(x, wide).astype(dtype)
    is_whole = ops.regex_match(x, r"\s*[+-]?\d+\s*")  # those may be too long for a float
    return ops.where(is_whole, parsed(ops.where(is_whole, x, "0"), wide), parsed(x, FLOAT64).astype(wide)).astype(dtype)


@to_tensorflow.op(ops.format_number, to="AsString")
def format_number(x: Value, *, notation: str, precision: int, width: int, flag: str) -> Value:
    style = {"precision": precision, "scientific": notation == "e", "shortest": notation == "g"}
    options = style if dtypes.kind(x.dtype) == "f" else {}
    return node(
        "AsString", x.astype(dtypes.widened(x.dtype)), width=width or -1, fill=flag, like=Type(STRING), **options
    )


@to_tensorflow.op(ops.decode_raw, to="DecodeRaw")
def decode_raw(x: Value, *, dtype: DType, little_endian: bool) -> Value:
    return node("DecodeRaw", x, little_endian=little_endian, like=Type(dtype))


@to_tensorflow.op(ops.change_case, to="StringLower")
def change_case(x: Value, *, upper: bool, rules: str) -> Value:
    if rules != "simple":
        return node("StringUpper" if upper else "StringLower", x, encoding="utf-8" if rules == "unicode" else "")
    cased = [code for code in range(sys.maxunicode + 1) if chr(code).swapcase() != chr(code) or chr(code).istitle()]
    changed = [ord(simple_case(chr(code), upper)) for code in cased]
    codes, splits = ops.code_points(x)
    codes = lookup(codes, ops.constant(cased, INT32), ops.constant(changed, INT32), codes)
    return ops.reshape(ops.from_code_points(codes, splits), ops.shape(x))


@to_tensorflow.op(ops.code_points, to="UnicodeDecode")
def code_points(x: Value, *, errors: str) -> Values:
    return nodes("UnicodeDecode", flat(x), input_encoding="UTF-8", errors=errors, like=[_SPLITS, Type(INT32)])[::-1]


@to_tensorflow.op(ops.from_code_points, to="UnicodeEncode")
def from_code_points(codes: Value, splits: Value, *, strict: bool) -> Value:
    errors = "strict" if strict else "replace"
    return node("UnicodeEncode", codes.astype(INT32), splits, output_encoding="UTF-8", errors=errors, like=_WORDS)


def _unit(in_characters: bool) -> str:
    return "UTF8_CHAR" if in_characters else "BYTE"


@to_tensorflow.op(ops.string_length, to="StringLength")
def string_length(x: Value, *, in_characters: bool) -> Value:
    return node("StringLength", x, unit=_unit(in_characters), like=Type(INT32))


@to_tensorflow.op(ops.substring, to="Substr")
def substring(x: Value, start: Value, length: Value, *, in_characters: bool) -> Value:
    inputs = [x, start, length.astype(start.dtype)]
    if not start.shape == length.shape == ():  # TensorFlow broadcasts only some shapes
        dims = ops.shape(ops.broadcast(x, ops.shape(start + inputs[2]), both_ways=True))
        inputs = [ops.broadcast(part, dims) for part in inputs]
    return node("Substr", *inputs, unit=_unit(in_characters))


@to_tensorflow.op(ops.reduce_join, to="ReduceJoin")
def reduce_join(x: Value, axes: Value, *, keepdims: bool, separator: str) -> Value:
    return node("ReduceJoin", x, axes.astype(INT32), keep_dims=keepdims, separator=separator)


@to_tensorflow.op(ops.ngrams, to="StringNGrams")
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
    padding = {"left_pad": pads[0], "right_pad": pads[1], "pad_width": pad_width}
    options: dict[str, Any] = {
        "ngram_widths": widths,
        "separator": separator,
        "preserve_short_sequences": keep_short,
        **padding,
    }
    return nodes("StringNGrams", words, splits.astype(INT64), like=[_WORDS, _SPLITS], **options)


@to_tensorflow.op(ops.hash_bucket, to="StringToHashBucketFast")
def hash_bucket(x: Value, *, buckets: int, key: tuple[int, ...]) -> Value:
    name = "StringToHashBucketStrong" if key else "StringToHashBucketFast"
    return node(name, x, num_buckets=buckets, key=key or None, like=Type(INT64))


@to_tensorflow.op(ops.murmur_bucket, to="StringToHashBucket")
def murmur_bucket(x: Value, *, buckets: int) -> Value:
    return node("StringToHashBucket", x, num_buckets=buckets, like=Type(INT64))


@to_tensorflow.op(ops.regex_match, to="RegexFullMatch")
def regex_match(x: Value, pattern: Value) -> Value:
    return node("RegexFullMatch", x, scalar(pattern), like=x.type.with_dtype(BOOL))


@to_tensorflow.op(ops.regex_replace, to="RegexReplace")
def regex_replace(x: Value, pattern: Value, rewrite: Value, *, everywhere: bool) -> Value:
    return node("RegexReplace", x, scalar(pattern), scalar(rewrite), replace_global=everywhere)


def _split(name: str, x: Value, separator: Value, **attrs: Any) -> Values:
    """TensorFlow splits only vectors."""
    coordinates, pieces, dense_shape = nodes(name, flat(x), scalar(separator), like=sparse_types(STRING, 2), **attrs)
    if x.rank != 1:
        coordinates = ops.concat(coordinates_of(coordinates[:, 0], ops.shape(x)), coordinates[:, 1:], axis=1)
        dense_shape = vector(ops.shape(x), dense_shape[1])
    return coordinates, pieces, dense_shape


@to_tensorflow.op(ops.split_at_bytes, to="StringSplit")
def split_at_bytes(x: Value, separator: Value, *, skip_empty: bool) -> Values:
    return _split("StringSplit", x, separator, skip_empty=skip_empty)


@to_tensorflow.op(ops.split_at_string, to="StringSplitV2")
def split_at_string(x: Value, separator: Value, *, maxsplit: int) -> Values:
    return _split("StringSplitV2", x, separator, maxsplit=maxsplit)
