"""Decision trees, as tables with a row for each node of every tree."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT, INT64
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.creation import arange, fill
from graphlift.ops.array.indexing import check_range, gather, scatter_nd
from graphlift.ops.array.shapes import broadcast, reshape, shape, vector
from graphlift.ops.control.control_flow import while_loop
from graphlift.ops.core.definition import check, composite
from graphlift.ops.math.elementwise import equal, is_nan, where

# How a feature compares with a node's threshold: the columns of `children`.
BELOW, EQUAL, ABOVE, MISSING = range(4)

_REDUCTIONS: dict[str, tuple[Any, float]] = {
    "add": (np.add, 0),
    "min": (np.minimum, math.inf),
    "max": (np.maximum, -math.inf),
}
_BLOCK = 1 << 16  # paths walked at once: enough to keep NumPy busy, few enough for the cache


def levels(children: Array) -> list[Array]:
    """The nodes, grouped by their greatest distance from a root."""
    is_edge = children != np.arange(len(children))[:, None]
    check((is_edge.all(1) == is_edge.any(1)).all(), "a tree has a cycle")
    parents = np.bincount(children[is_edge], minlength=len(children))
    found, level = [], np.flatnonzero(parents == 0)
    while level.size:
        found.append(level)
        reached, counts = np.unique(children[level][is_edge[level]], return_counts=True)
        parents[reached] -= counts
        level = reached[parents[reached] == 0]
    check(not parents.any(), "a tree has a cycle")
    return found


@composite(
    same="x thresholds weights",
    kinds=FLOAT,
    indices="roots features children targets",
    steps="x thresholds",
    batch_axes={"x": 0},
)
def tree_ensemble(
    x: Value,
    roots: Value,
    features: Value,
    thresholds: Value,
    children: Value,
    targets: Value,
    weights: Value,
    *,
    depth: int,
    width: int,
    reduction: str = "add",
) -> Value:
    """Scores [rows, width] from the leaves that each row of `x` reaches, `depth` steps from the `roots`.

    A step goes to `children[node, outcome]`, and a leaf is its own child. A leaf gives `weights[node, k]` to the score
    `targets[node, k]`, or to none if that is `width`. `reduction` is add, min or max; a score given nothing is 0.
    """
    count = shape(x)[0]
    rows, flat = arange(0, count, 1)[:, None], reshape(x, [-1])

    def descend(level: Value, nodes: Value) -> tuple[Value, Value]:
        value = gather(flat, rows * shape(x)[1] + gather(features, nodes).astype(INT64))
        threshold = gather(thresholds, nodes)
        outcome = where(is_nan(value), MISSING, (value >= threshold).astype(INT64) + (value > threshold).astype(INT64))
        return level + 1, gather(reshape(children, [-1]), nodes * 4 + outcome).astype(INT64)

    start = broadcast(roots.astype(INT64), vector(count, shape(roots)))
    _, leaves = while_loop(lambda level, _: level < depth, descend, [0, start])
    places = rows[:, None] * (width + 1) + gather(targets, leaves).astype(INT64)
    nothing = _REDUCTIONS[reduction][1]
    scores = fill(vector(count * (width + 1)), nothing, dtype=x.dtype)
    scores = scatter_nd(scores, places[..., None], gather(weights, leaves), reduction=reduction)
    scores = reshape(scores, vector(count, width + 1))[:, :width]
    return where(equal(scores, nothing), 0, scores) if nothing else scores


@tree_ensemble.kernel
def _(
    x: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    *votes: Array,
    depth: int,
    width: int,
    reduction: str,
) -> Array:
    (targets, weights), (combine, nothing) = votes, _REDUCTIONS[reduction]
    scores = np.full((len(x), width + 1), nothing, x.dtype)
    step = max(_BLOCK // max(len(roots), 1), 1)
    for start in range(0, len(x), step):
        block = x[start : start + step]
        leaves = _leaves(block, roots, features, thresholds, children, depth)
        places = np.arange(start, start + len(block))[:, None, None] * (width + 1) + targets.take(leaves, 0)
        combine.at(scores.reshape(-1), places.ravel(), weights.take(leaves, 0).ravel())
    return np.where(scores == nothing, 0, scores)[:, :width]


def _leaves(x: Array, roots: Array, features: Array, thresholds: Array, children: Array, depth: int) -> Array:
    """Finished paths are set aside, because `depth` is that of the forest's longest path and most are shorter."""
    nodes, offsets = np.tile(roots, len(x)), np.repeat(np.arange(len(x)) * x.shape[1], len(roots))
    leaves, paths, flat, has_missing = nodes.copy(), np.arange(len(nodes)), x.ravel(), np.isnan(x).any()
    for level in range(1, depth + 1):
        columns = features.take(nodes)
        check_range(columns, x.shape[1], wrap=False)
        value, threshold = flat.take(offsets + columns), thresholds.take(nodes)
        outcome = (value >= threshold).view(np.int8) + (value > threshold)
        if has_missing:
            outcome[np.isnan(value)] = MISSING
        previous, nodes = nodes, children.take(nodes * 4 + outcome)
        if level % 4 == 0 and level < depth:
            leaves[paths] = nodes
            moving = np.flatnonzero(nodes != previous)
            nodes, offsets, paths = nodes[moving], offsets[moving], paths[moving]
    leaves[paths] = nodes
    return leaves.reshape(len(x), len(roots))


@tree_ensemble.rule
def _(x: Value, roots: Value, *tables: Value, depth: int, width: int, reduction: str) -> Type:
    check(reduction in _REDUCTIONS, f"reduction must be add, min or max, not {reduction!r}")
    features, thresholds, children, targets, weights = tables
    rows, _ = merge_shapes(x.shape, (None, None), "the actual and expected shapes of the input") or ()
    merge_shapes(roots.shape, (None,), "the actual and expected shapes of the roots")
    nodes = features.length(0)
    check(0 <= depth <= nodes, f"depth must be from 0 to {nodes}, the number of nodes, not {depth}")
    for table, expected in (
        (thresholds, (nodes,)),
        (children, (nodes, 4)),
        (targets, (nodes, None)),
        (weights, targets.shape),
    ):
        merge_shapes(table.shape, expected, "the actual and expected shapes of a table of nodes")
    return Type(x.dtype, (rows, width))
