"""Layers that turn values into the numbers of categories, and those into vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.keras.calls import LayerCall
from graphlift.ir import Array, DType, Value, dtypes
from graphlift.mapping import keras
from graphlift.ops.helpers import check, flat, length_of, positions, tally
from graphlift_mappings.from_keras.common import as_tensor, listed

_OLD_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}


def mode_of(output_mode: str, sparse: bool) -> str:
    if sparse:
        raise UnsupportedError("a sparse result is not supported")
    mode = _OLD_MODES.get(output_mode, output_mode)
    check(mode in ("int", "one_hot", "multi_hot", "count", "tf_idf"), f"there is no output mode {output_mode!r}")
    return mode


def counts_by_row(rows: Value, indices: Value, row_count: Any, depth: int, dtype: DType, mode: str) -> Value:
    """[row_count, depth]: how often, or for multi_hot whether, each index occurs in each row."""
    bins = ops.where(indices < 0, depth, indices.astype(dtypes.INT64))
    return tally(rows, bins, row_count, ops.constant(depth), ops.constant([], dtype), mode == "multi_hot")


def encoded(indices: Value, mode: str, depth: int, dtype: DType, version: int) -> Value:
    """Indices as the vectors that an output mode asks for. The last axis holds one sample's."""
    if mode == "int":
        return indices.astype(dtype)
    if mode == "one_hot":
        is_column = indices.dims[-1:] == (1,) and (indices.rank > 1 or version == 2)
        on, off = ops.constant(1, dtype), ops.constant(0, dtype)
        return ops.one_hot(ops.squeeze(indices, [-1]) if is_column else indices, depth, on, off)
    check(indices.rank <= 2, f"{mode} takes a vector or a matrix, not {indices.type}")
    matrix = indices if indices.rank == 2 else ops.reshape(indices, [1, -1])
    rows = flat(ops.broadcast(positions(matrix, 0), ops.shape(matrix)))
    counts = counts_by_row(rows, flat(matrix), length_of(matrix, 0), depth, dtype, mode)
    return counts if indices.rank == 2 else counts[0]


def hashed(x: Value, buckets: int, salt: Any) -> Value:
    """Numbers are hashed as their text."""
    text = x if x.dtype == dtypes.STRING else ops.format_number(x.astype(dtypes.INT64))
    return ops.hash_bucket(text, buckets=buckets, key=() if salt is None else tuple((listed(salt) * 2)[:2]))


def _result_dtype(layer: LayerCall, mode: str, integers: DType = dtypes.INT64) -> DType:
    """Integers for the mode int, even if the config names a float."""
    return integers if mode == "int" and dtypes.kind(layer.dtype) not in "iu" else layer.dtype


@keras.op("CategoryEncoding")
def category_encoding(
    x: Value, count_weights: Any = None, *, num_tokens: int, output_mode: str, sparse: bool = False, layer: LayerCall
) -> Value:
    mode, indices = mode_of(output_mode, sparse), x.astype(dtypes.INT64)
    if count_weights is None:
        return encoded(indices, mode, num_tokens, layer.dtype, layer.version)
    marks = ops.one_hot(indices, num_tokens, ops.constant(1, layer.dtype), ops.constant(0, layer.dtype))
    return ops.reduce_sum(marks * as_tensor(count_weights, layer.dtype)[..., None], [-2])


def _quantiles(summary: Array, bins: int) -> Array:
    """The boundaries of an adapted layer, from the values that it has kept and how much each counts."""
    values, counts = summary
    if len(values) < bins:
        return np.array(values[:-1])
    shares = 1 / bins + np.arange(0, 1, 1 / bins)
    return np.array(np.interp(shares, counts.cumsum() / counts.sum(), values)[:-1])


@keras.op("Discretization", hints=["epsilon"])
def discretization(
    x: Value,
    *,
    bin_boundaries: Any,
    num_bins: int | None = None,
    output_mode: str = "int",
    sparse: bool = False,
    layer: LayerCall,
) -> Value:
    if bin_boundaries is None:
        bin_boundaries = _quantiles(
            layer.weight("summary", [2, None], dtypes.FLOAT32).require("its summary"), num_bins or 1
        )
    mode, x = mode_of(output_mode, sparse), x if dtypes.kind(x.dtype) == "f" else x.astype(dtypes.FLOAT64)
    # TensorFlow keeps the boundaries in float32.
    boundaries = ops.constant(listed(bin_boundaries), dtypes.FLOAT32).astype(x.dtype)
    bins = ops.searchsorted(boundaries, x, side="right")
    dtype = _result_dtype(layer, mode, dtypes.INT32 if layer.version == 3 else dtypes.INT64)
    return encoded(bins, mode, boundaries.length(0) + 1, dtype, layer.version)


@keras.op("Hashing", to=ops.hash_bucket)
def hashing(
    x: Value,
    *,
    num_bins: int,
    mask_value: Any = None,
    salt: Any = None,
    output_mode: str = "int",
    sparse: bool = False,
    layer: LayerCall,
) -> Value:
    mode = mode_of(output_mode, sparse)
    if mask_value is None or num_bins == 1:
        bins = hashed(x, num_bins, salt)
    else:  # the first bin is the mask's
        bins = ops.where(ops.equal(x, as_tensor(mask_value, x.dtype)), 0, hashed(x, num_bins - 1, salt) + 1)
    return encoded(bins, mode, num_bins, _result_dtype(layer, mode), layer.version)


_CROSS_KEY = 0xDECAFCAFFE  # tf.sparse.cross_hashed's


@keras.op("HashedCrossing", to=ops.hash_features)
def hashed_crossing(
    inputs: list[Value], *, num_bins: int, output_mode: str = "int", sparse: bool = False, layer: LayerCall
) -> Value:
    mode = mode_of(output_mode, sparse)
    columns = [flat(x if x.dtype == dtypes.STRING else x.astype(dtypes.INT64)) for x in inputs]
    bins = ops.reshape(ops.hash_features(*columns, buckets=num_bins, key=_CROSS_KEY), ops.shape(inputs[0]))
    return encoded(bins, mode, num_bins, _result_dtype(layer, mode), layer.version)
