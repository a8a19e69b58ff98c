"""Sparse weights. Each axis, of the tensor or of its blocks, is stored whole or as compressed rows."""

from __future__ import annotations

import numpy as np

from graphlift.errors import ModelError
from graphlift.formats.tflite.flatbuffer import Table
from graphlift.ir import Array


def densified(values: Array, dims: tuple[int, ...], sparsity: Table) -> Array:
    order, blocked = (_numbers(sparsity, field).tolist() for field in ("traversal_order", "block_map"))
    levels, rank = sparsity["dim_metadata"] or [], len(dims)
    _require(sorted(order) == list(range(len(levels))) and len(levels) == rank + len(blocked))
    _require(len(set(blocked)) == len(blocked) and set(blocked) <= set(range(rank)))

    # The axes are the tensor's, counted in blocks, and then those of a block.
    block = {axis: levels[order.index(rank + number)]["dense_size"] for number, axis in enumerate(blocked)}
    _require(all(size > 0 and dims[axis] % size == 0 for axis, size in block.items()))
    lengths = [dim // block.get(axis, 1) for axis, dim in enumerate(dims)] + list(block.values())

    places = np.zeros(1, np.int64)  # of what is stored, among the axes walked so far
    for axis, level in zip(order, levels):
        if level["format"] == "DENSE":
            places = (places[:, None] * lengths[axis] + np.arange(lengths[axis])).ravel()
            continue
        segments, indices = (_numbers(level[field], "values") for field in ("array_segments", "array_indices"))
        _require(len(segments) == len(places) + 1 and segments[0] == 0 and segments[-1] == len(indices))
        _require((np.diff(segments) >= 0).all() and ((indices >= 0) & (indices < lengths[axis])).all())
        _require(np.diff(segments).max(initial=0) <= lengths[axis])
        places = np.repeat(places, np.diff(segments)) * lengths[axis] + indices
    _require(len(places) <= len(values))

    dense = np.zeros([lengths[axis] for axis in order], values.dtype)
    dense.ravel()[places] = values[: len(places)]
    inner = {axis: [rank + number] for number, axis in enumerate(blocked)}
    nested = [part for axis in range(rank) for part in (axis, *inner.get(axis, ()))]
    return dense.transpose([order.index(axis) for axis in nested]).reshape(dims)


def _numbers(table: Table | None, field: str) -> Array:
    return np.zeros(0, np.int64) if table is None or table[field] is None else table[field].astype(np.int64)


def _require(condition: object) -> None:
    if not condition:
        raise ModelError("the indices of its sparse weights do not fit their shape")
