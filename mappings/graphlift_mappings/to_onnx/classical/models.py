"""Tables, maps and trees, as nodes of the domain ai.onnx.ml."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT64, STRING
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import ABOVE, BELOW, EQUAL, MISSING, flat, last_positions, levels

node: Callable[..., Value] = partial(to_onnx.node, domain="ai.onnx.ml")


@to_onnx.op(ops.find_keys, to="LabelEncoder")
def find_keys(keys: Value, table: Value, order: Value | None) -> Any:
    if table.static is None or not table.static.size or dtypes.kind(table.dtype) == "f":
        return NotImplemented
    dtype, attribute = (STRING, "keys_strings") if table.dtype == STRING else (INT64, "keys_int64s")
    distinct, positions = last_positions(table.static.astype(dtype))
    return node("LabelEncoder", keys.astype(dtype), values_int64s=positions, like=Type(INT64), **{attribute: distinct})


@to_onnx.op(ops.zip_map, to="ZipMap")
def zip_map(x: Value, *, keys: tuple[int | str, ...]) -> Value:
    if x.dtype != FLOAT32:
        raise UnsupportedError(f"ONNX makes maps only of float32, not of {x.type}")
    attribute = "classlabels_strings" if isinstance(keys[0], str) else "classlabels_int64s"
    return node("ZipMap", x, like=ops.zip_map(x, keys=keys), **{attribute: keys})


@to_onnx.op(ops.map_values, to="DictVectorizer")
def map_values(map: Value, *, dtype: DType, keys: tuple[int | str, ...] | None) -> Value:
    if keys is None:
        return flat(node("CastMap", map, cast_to="TO_STRING" if dtype == STRING else "TO_FLOAT"))
    attribute = "string_vocabulary" if map.type.nest == ("string_map",) else "int64_vocabulary"
    return flat(node("DictVectorizer", map, **{attribute: keys}))


@to_onnx.op(ops.tree_ensemble, to="TreeEnsembleRegressor")
def tree_ensemble(x: Value, *tables: Value, depth: int, width: int, reduction: str) -> Any:
    """The node gives only float32, and takes only true trees. Any other ensemble is written as a loop."""
    if x.dtype != FLOAT32 or any(table.static is None for table in tables):
        return NotImplemented
    roots, features, thresholds, children, targets, weights = (table.require() for table in tables)
    below, equal, above, ids = *children.T[[BELOW, EQUAL, ABOVE]], np.arange(len(children))
    is_leaf, is_equality = below == ids, (below == above) & (below != equal)
    yes, no = np.where(is_equality, equal, below), above
    reached = np.bincount(np.concatenate([roots, yes[~is_leaf], no[~is_leaf]]), minlength=len(ids))
    is_plain = ((children == yes[:, None]) | (children == no[:, None])).all() and (reached == 1).all()
    if not is_plain or len(by_level := levels(children)) > depth + 1:
        return NotImplemented

    trees = np.zeros_like(ids)
    trees[roots] = np.arange(len(roots))
    for level in by_level:
        trees[children[level]] = trees[level, None]
    order = np.concatenate(by_level)
    order = order[np.argsort(trees[order], kind="stable")]  # tree by tree, and each root first
    modes = np.select([is_leaf, is_equality, below == equal], ["LEAF", "BRANCH_EQ", "BRANCH_LEQ"], "BRANCH_LT")
    names = np.argsort(order)
    names -= names[roots][trees]
    rows, slots = np.nonzero(targets[order] < width)
    leaves = order[rows]
    columns = {
        "treeids": trees,
        "nodeids": names,
        "modes": modes,
        "featureids": features,
        "values": thresholds,
        "truenodeids": np.where(is_leaf, 0, names[yes]),
        "falsenodeids": np.where(is_leaf, 0, names[no]),
        "missing_value_tracks_true": ~is_leaf & (children[:, MISSING] == yes),
    }
    return node(
        "TreeEnsembleRegressor",
        x,
        n_targets=width,
        aggregate_function={"add": "SUM", "min": "MIN", "max": "MAX"}[reduction],
        target_treeids=trees[leaves],
        target_nodeids=names[leaves],
        target_ids=targets[leaves, slots],
        target_weights=weights[leaves, slots],
        **{f"nodes_{name}": column[order].tolist() for name, column in columns.items()},
    )
