"""Layers that look tokens up in a vocabulary, which is in their config or in a file of the archive."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.keras.calls import LayerCall, UnknownFunctionError
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import SourceNode, keras
from graphlift.ops.helpers import (
    check,
    count_each,
    flat,
    length_of,
    position_in,
    provided,
    rows_and_columns,
    splits_of,
    vector,
)
from graphlift_mappings.from_keras.common import listed
from graphlift_mappings.from_keras.text.categories import counts_by_row, encoded, hashed, mode_of

_HINTS = ("vocabulary_size", "has_input_vocabulary", "vocabulary_dtype", "encoding")
_PUNCTUATION = r"[!-/:-@\[-`{-~]"


@dataclass
class Vocabulary:
    """The mask has the first index, in the mode int. The indices for unknown tokens follow, and then the tokens."""

    tokens: list[Any]
    dtype: DType
    mode: str
    mask_token: Any
    unknown_token: Any
    unknown_count: int
    listed_special: int = 0  # how many of the special tokens were listed with the others

    def __post_init__(self) -> None:
        special = self.special_tokens
        if self.tokens[: len(special)] == special:
            self.tokens, self.listed_special = self.tokens[len(special) :], len(special)

    @property
    def first_unknown(self) -> int:
        return int(self.mask_token is not None and self.mode == "int")

    @property
    def special_tokens(self) -> list[Any]:
        check(0 <= self.unknown_count < 1 << 24, f"{self.unknown_count} is no number of indices for unknown tokens")
        return [self.mask_token] * self.first_unknown + [self.unknown_token] * self.unknown_count

    @property
    def size(self) -> int:
        return len(self.special_tokens) + len(self.tokens)

    def indices(self, x: Value, is_hashed: bool = True, salt: Any = None) -> Value:
        """Outside the mode int, the mask's index is -1, which is not counted."""
        place = position_in(x, ops.constant(self.tokens, self.dtype))
        is_mask = (
            ops.constant(False) if self.mask_token is None else ops.equal(x, ops.constant(self.mask_token, x.dtype))
        )
        unknown: Any = self.first_unknown
        if self.unknown_count == 0:
            place = provided(place, (place >= 0) | is_mask, "a token is not in the vocabulary")
        elif self.unknown_count > 1:
            unknown += hashed(x, self.unknown_count, salt) if is_hashed else x % self.unknown_count
        found = ops.where(place >= 0, place + len(self.special_tokens), unknown)
        return found if self.mask_token is None else ops.where(is_mask, 0 if self.mode == "int" else -1, found)

    def inverse(self, indices: Value) -> Value:
        table = ops.constant([*self.special_tokens, *self.tokens, self.unknown_token], self.dtype)
        return ops.gather(table, ops.where((indices >= 0) & (indices < self.size), indices, self.size))

    def weights(self, given: Any, depth: int, layer: LayerCall) -> Value:
        """Each index's inverse document frequency. If they were given, the unknown tokens have their mean."""
        if given is None:
            return layer.weight("idf_weights", [depth], dtypes.FLOAT32)
        numbers = listed(given)
        numbers = [float(np.mean(numbers))] * (len(self.special_tokens) - self.listed_special) + numbers
        return ops.pad(ops.constant(numbers, dtypes.FLOAT32), [[0, depth - len(numbers)]])


def _tokens(given: Any, dtype: DType, layer: LayerCall) -> list[Any]:
    if isinstance(given, str):
        raise UnsupportedError(
            f"its vocabulary is the file {given!r:.100}, and no file outside a model is read: "
            "give the layer its vocabulary as a list, and save the model again"
        )
    if given is not None:
        return [token.decode() if isinstance(token, bytes) else token for token in listed(given)]
    if (text := layer.asset("vocabulary.txt")) is None:
        raise ModelError("the file does not hold its vocabulary: an .h5 file cannot, so save the model as .keras")
    lines = text.decode(errors="surrogateescape").replace("\r\n", "\n").rstrip("\n").split("\n")
    return lines if dtype == dtypes.STRING else [int(line) for line in lines]


@keras.op("StringLookup", "IntegerLookup", to=ops.find_keys, hints=_HINTS)
def lookup(
    x: Value,
    *,
    vocabulary: Any = None,
    num_oov_indices: int = 1,
    mask_token: Any = None,
    oov_token: Any,
    invert: bool = False,
    output_mode: str = "int",
    max_tokens: int | None = None,
    pad_to_max_tokens: bool = False,
    idf_weights: Any = None,
    oov_method: str = "floormod",
    salt: Any = None,
    sparse: bool = False,
    layer: LayerCall,
    node: SourceNode,
) -> Value:
    mode, dtype = mode_of(output_mode, sparse), dtypes.STRING if node.op == "StringLookup" else dtypes.INT64
    words = Vocabulary(_tokens(vocabulary, dtype, layer), dtype, mode, mask_token, oov_token, num_oov_indices)
    if invert:
        return words.inverse(x.astype(dtypes.INT64))
    indices = words.indices(x.astype(dtype), dtype == dtypes.STRING or oov_method == "farmhash", salt)
    depth = max_tokens if pad_to_max_tokens and max_tokens else words.size
    if mode == "tf_idf":
        return encoded(indices, "count", depth, dtypes.FLOAT32, layer.version) * words.weights(
            idf_weights, depth, layer
        )
    return encoded(indices, mode, depth, _count_dtype(mode, layer), layer.version)


def _count_dtype(mode: str, layer: LayerCall) -> DType:
    return dtypes.INT64 if mode == "int" or (layer.version == 3 and mode != "tf_idf") else dtypes.FLOAT32


def _standardized(x: Value, standardize: Any) -> Value:
    if standardize not in (None, "lower", "strip_punctuation", "lower_and_strip_punctuation"):
        raise UnknownFunctionError("it standardises text with a function that is not Keras's own")
    x = ops.change_case(x, upper=False) if "lower" in (standardize or "") else x
    return ops.regex_replace(x, _PUNCTUATION, "") if "punctuation" in (standardize or "") else x


def _split(texts: Value, split: Any) -> tuple[Value, Value]:
    """The words of a vector of texts, and where each text's begin."""
    if split == "whitespace":
        places, words, _ = ops.split_at_string(texts, "")
    elif split == "character":
        places, words, _ = ops.tokenize(texts, token="(?s).")
    else:
        raise UnknownFunctionError("it splits text with a function that is not Keras's own")
    return words, splits_of(count_each(places[:, 0], length_of(texts, 0)))


@keras.op("TextVectorization", hints=_HINTS)
def text_vectorization(
    x: Value,
    *,
    standardize: Any,
    split: Any,
    ngrams: Any = None,
    output_mode: str = "int",
    output_sequence_length: int | None = None,
    max_tokens: int | None = None,
    pad_to_max_tokens: bool = False,
    vocabulary: Any = None,
    idf_weights: Any = None,
    sparse: bool = False,
    ragged: bool = False,
    layer: LayerCall,
) -> Value:
    if ragged:
        raise UnsupportedError("a ragged result is not supported")
    mode, x = mode_of(output_mode, sparse), _standardized(x, standardize)
    words = Vocabulary(_tokens(vocabulary, dtypes.STRING, layer), dtypes.STRING, mode, "", "[UNK]", 1)
    if split is None:
        check(x.rank == 2, f"without splitting it takes a matrix of tokens, not {x.type}")
        tokens, splits = flat(x), ops.arange(0, length_of(x, 0) + 1, 1) * length_of(x, 1)
    else:
        check(x.rank == 1 or x.dims[1:] == (1,), f"it takes one text for each sample, not {x.type}")
        tokens, splits = _split(flat(x), split)
    if ngrams is not None:
        widths = tuple(range(1, ngrams + 1)) if isinstance(ngrams, int) else tuple(ngrams)
        tokens, splits = ops.ngrams(tokens, splits, widths=widths)
    indices, (rows, columns), batch = words.indices(tokens), rows_and_columns(splits), length_of(x, 0)
    if mode == "int":
        return _padded(indices, rows, columns, batch, output_sequence_length)
    depth = max_tokens if pad_to_max_tokens and max_tokens else words.size
    counts = counts_by_row(rows, indices, batch, depth, _count_dtype(mode, layer), mode)
    return counts * words.weights(idf_weights, depth, layer) if mode == "tf_idf" else counts


def _padded(indices: Value, rows: Value, columns: Value, batch: Any, length: int | None) -> Value:
    """Each row's indices, cut or filled with zeros to `length`: by default, that of the longest."""
    width = ops.reduce_max(vector(0, columns + 1)) if length is None else length
    places = ops.stack(rows, ops.minimum(columns, width), axis=1)  # what is cut goes to one more column
    return ops.scatter_nd(ops.fill(vector(batch, width + 1), 0, dtype=dtypes.INT64), places, indices)[:, :-1]
