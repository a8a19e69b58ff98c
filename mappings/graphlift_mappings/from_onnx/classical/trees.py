"""Tree ensembles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from graphlift import ops
from graphlift._limits import limits
from graphlift.errors import OpError, UnsupportedError
from graphlift.ir import Array, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT64
from graphlift.ops.helpers import Values, check, levels
from graphlift_mappings.from_onnx.classical.scores import both_classes, class_labels, feature_rows, ml, transformed

Integers = Sequence[int]
Floats = Sequence[float]

# Whether each test holds for a feature that is below the threshold, equal to it, above it, or NaN.
_TESTS = {
    "BRANCH_LEQ": (1, 1, 0, 0),
    "BRANCH_LT": (1, 0, 0, 0),
    "BRANCH_GTE": (0, 1, 1, 0),
    "BRANCH_GT": (0, 0, 1, 0),
    "BRANCH_EQ": (0, 1, 0, 0),
    "BRANCH_NEQ": (1, 0, 1, 1),
}
_MEMBER = len(_TESTS)  # TreeEnsemble numbers its tests in that order, and has one more
_REDUCTIONS = {"AVERAGE": "add", "SUM": "add", "MIN": "min", "MAX": "max"}
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_HIT_RATES = ("nodes_hitrates", "nodes_hitrates_as_tensor")


@dataclass
class _Forest:
    """The tables of `ops.tree_ensemble`. Each node is a leaf until it is given a test."""

    size: int
    roots: Integers
    tests: dict[int, tuple[int, float, list[int]]] = field(default_factory=dict)

    def branch(self, node: int, test: str, feature: int, threshold: float, yes: int, no: int, if_missing: int) -> None:
        check(test in _TESTS, f"a node has the unknown mode {test!r:.40}")
        *ordered, with_nan = _TESTS[test]
        holds = [*(ordered if threshold == threshold else [with_nan] * 3), with_nan or if_missing]
        self.tests[node] = feature, threshold, [yes if outcome else no for outcome in holds]

    def scores(self, x: Value, votes: tuple[Integers, Integers, Array], width: int, aggregate: str) -> Value:
        """`votes` are leaves, their targets and their weights."""
        check(aggregate in _REDUCTIONS, f"aggregate_function must be AVERAGE, SUM, MIN or MAX, not {aggregate!r}")
        features, thresholds = np.zeros(self.size, INT64), np.zeros(self.size, x.dtype)
        children, inner = np.repeat(np.arange(self.size)[:, None], 4, 1), list(self.tests)
        if inner:
            features[inner], thresholds[inner], children[inner] = zip(*self.tests.values())
        roots = np.array(self.roots, INT64)
        depth = len(levels(children)) - 1
        tables = roots, features, thresholds, children, *self._by_leaf(*votes, width)
        scores = ops.tree_ensemble(
            x, *tables[:-1], tables[-1].astype(x.dtype), depth=depth, width=width, reduction=_REDUCTIONS[aggregate]
        )
        return scores / len(roots) if aggregate == "AVERAGE" else scores

    def _by_leaf(self, leaves: Integers, targets: Integers, weights: Array, width: int) -> tuple[Array, Array]:
        check(len(leaves) == len(targets) == len(weights), "the lists of the leaves' weights differ in length")
        check(
            0 <= min(targets, default=0) <= max(targets, default=0) < width, f"a target id is not from 0 to {width - 1}"
        )
        order = np.argsort(leaves, kind="stable")
        rows = np.array(leaves, INT64)[order]
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        dims = self.size, slots.max(initial=0) + 1
        limits.check("tensor_bytes", 16 * dims[0] * int(dims[1]))
        target_table, weight_table = np.full(dims, width), np.zeros(dims, weights.dtype)
        target_table[rows, slots], weight_table[rows, slots] = np.array(targets)[order], weights[order]
        return target_table, weight_table


def _numbers(listed: Floats, tensor: Array | None) -> Array:
    return np.array(listed, FLOAT32) if tensor is None else tensor.ravel()


def _scores_by_ids(
    x: Value,
    nodes: tuple[Integers, Integers, Sequence[str], Integers, Array, Integers, Integers, Integers],
    votes: tuple[Integers, Integers, Integers, Array],
    width: int,
    aggregate: str = "SUM",
) -> Value:
    """Before version 5, a node is named by its tree's id and its own, and a tree's first node is its root."""
    trees, ids, modes, features, thresholds, yeses, noes, if_missing = nodes
    columns = trees, modes, features, thresholds.tolist(), yeses, noes, if_missing or [0] * len(ids)
    check(all(len(column) == len(ids) for column in columns), "the lists of the nodes differ in length")
    places = {name: place for place, name in enumerate(zip(trees, ids))}
    check(len(places) == len(ids), "two nodes of a tree have one id")
    forest = _Forest(len(ids), np.unique(trees, return_index=True)[1].tolist())
    try:
        for node, (tree, mode, feature, threshold, yes, no, missing) in enumerate(zip(*columns)):
            if mode != "LEAF":
                forest.branch(node, mode, feature, threshold, places[tree, yes], places[tree, no], missing)
        leaves = [places[name] for name in zip(*votes[:2], strict=True)]
    except KeyError as error:
        raise OpError("tree {} has no node {}".format(*error.args[0])) from None
    dtype = np.result_type(x.dtype if x.dtype.kind == "f" else FLOAT32, thresholds, votes[3])
    return forest.scores(feature_rows(x, dtype), (leaves, *votes[2:]), width, aggregate)


@ml("TreeEnsembleRegressor", to=ops.tree_ensemble, hints=_HIT_RATES)
def tree_ensemble_regressor(
    x: Value,
    *,
    n_targets: int,
    aggregate_function: str,
    post_transform: str,
    nodes_treeids: Integers,
    nodes_nodeids: Integers,
    nodes_modes: Sequence[str],
    nodes_featureids: Integers,
    nodes_truenodeids: Integers,
    nodes_falsenodeids: Integers,
    target_treeids: Integers,
    target_nodeids: Integers,
    target_ids: Integers,
    nodes_missing_value_tracks_true: Integers = (),
    nodes_values: Floats = (),
    nodes_values_as_tensor: Array | None = None,
    target_weights: Floats = (),
    target_weights_as_tensor: Array | None = None,
    base_values: Floats = (),
    base_values_as_tensor: Array | None = None,
) -> Value:
    tests = nodes_modes, nodes_featureids, _numbers(nodes_values, nodes_values_as_tensor)
    branches = nodes_truenodeids, nodes_falsenodeids, nodes_missing_value_tracks_true
    votes = target_treeids, target_nodeids, target_ids, _numbers(target_weights, target_weights_as_tensor)
    scores = _scores_by_ids(x, (nodes_treeids, nodes_nodeids, *tests, *branches), votes, n_targets, aggregate_function)
    return transformed(_raised(scores, _numbers(base_values, base_values_as_tensor)), post_transform)


def _raised(scores: Value, base: Array) -> Value:
    if base.size not in (0, scores.length(1)):
        raise UnsupportedError(f"{base.size} base values for {scores.length(1)} scores are ambiguous")
    return (scores + base.astype(scores.dtype) if base.size else scores).astype(FLOAT32)


@ml("TreeEnsembleClassifier", to=ops.tree_ensemble, hints=_HIT_RATES)
def tree_ensemble_classifier(
    x: Value,
    *,
    post_transform: str,
    nodes_treeids: Integers,
    nodes_nodeids: Integers,
    nodes_modes: Sequence[str],
    nodes_featureids: Integers,
    nodes_truenodeids: Integers,
    nodes_falsenodeids: Integers,
    class_treeids: Integers,
    class_nodeids: Integers,
    class_ids: Integers,
    classlabels_int64s: Integers = (),
    classlabels_strings: Sequence[str] = (),
    nodes_missing_value_tracks_true: Integers = (),
    nodes_values: Floats = (),
    nodes_values_as_tensor: Array | None = None,
    class_weights: Floats = (),
    class_weights_as_tensor: Array | None = None,
    base_values: Floats = (),
    base_values_as_tensor: Array | None = None,
) -> Values:
    labels = class_labels(classlabels_int64s, classlabels_strings)
    tests = nodes_modes, nodes_featureids, _numbers(nodes_values, nodes_values_as_tensor)
    branches = nodes_truenodeids, nodes_falsenodeids, nodes_missing_value_tracks_true
    weights, base = _numbers(class_weights, class_weights_as_tensor), _numbers(base_values, base_values_as_tensor)
    nodes = nodes_treeids, nodes_nodeids, *tests, *branches

    def summed(weights: Array, width: int) -> Value:
        return _scores_by_ids(x, nodes, (class_treeids, class_nodeids, class_ids, weights), width)

    if labels.length(0) != 2 or set(class_ids) == {0, 1}:
        scores = ranks = _raised(summed(weights, labels.length(0)), base)
        # A class that no leaf names has the score 0, but cannot win.
        if not base.size and (weights < 0).any():
            ranks = ops.where(summed(np.ones_like(weights), labels.length(0)) > 0, scores, -np.inf)
        return ops.gather(labels, ops.argmax(ranks, 1)), transformed(scores, post_transform)
    # Converters write a binary model as the second class's score alone, under the first one's id.
    if set(class_ids) != {0}:
        raise UnsupportedError("a binary model with weights only for its second class is ambiguous")
    scores = _raised(summed(weights, 1), base)
    is_probability = bool((weights >= 0).all())
    is_second = scores[:, 0] > (0.5 if is_probability else 0)
    return ops.gather(labels, is_second.astype(INT64)), both_classes(scores, is_probability, post_transform)


@ml("TreeEnsemble", to=ops.tree_ensemble, hints=_HIT_RATES)
def tree_ensemble(
    x: Value,
    *,
    n_targets: int,
    aggregate_function: int,
    post_transform: int,
    tree_roots: Integers,
    nodes_modes: Array,
    nodes_featureids: Integers,
    nodes_splits: Array,
    nodes_truenodeids: Integers,
    nodes_trueleafs: Integers,
    nodes_falsenodeids: Integers,
    nodes_falseleafs: Integers,
    leaf_targetids: Integers,
    leaf_weights: Array,
    nodes_missing_value_tracks_true: Integers = (),
    membership_values: Array | None = None,
) -> Value:
    check(
        aggregate_function in range(4) and post_transform in range(5),
        f"aggregate_function must be 0 to 3 and post_transform 0 to 4, not {aggregate_function} and {post_transform}",
    )
    count, modes = len(nodes_featureids), nodes_modes.tolist()
    leaves = range(count, count + len(leaf_targetids))
    yeses = _places(nodes_truenodeids, nodes_trueleafs, leaves)
    noes = _places(nodes_falsenodeids, nodes_falseleafs, leaves)
    forest = _Forest(leaves.stop, _places(tree_roots, [0] * len(tree_roots), leaves))
    members = np.empty(0) if membership_values is None else membership_values
    sets = iter(np.split(members, np.flatnonzero(np.isnan(members)) + 1))
    columns = (
        modes,
        nodes_featureids,
        nodes_splits.tolist(),
        yeses,
        noes,
        nodes_missing_value_tracks_true or [0] * count,
    )
    check(all(len(column) == count for column in columns), "the lists of the nodes differ in length")
    check(max(modes, default=0) <= _MEMBER, f"a node's mode must be at most {_MEMBER}, not {max(modes, default=0)}")
    for node, (mode, feature, threshold, yes, no, missing) in enumerate(zip(*columns)):
        if mode == _MEMBER:  # one test for equality for each member, up to the NaN that ends the set
            check(len(listed := next(sets, np.empty(0))), "a test for membership has no set")
            threshold, *others = listed[::-1].tolist()
            for member in others:
                forest.branch(forest.size, "BRANCH_EQ", feature, member, yes, no, missing)
                no, forest.size = forest.size, forest.size + 1
        forest.branch(node, [*_TESTS, "BRANCH_EQ"][mode], feature, threshold, yes, no, missing)
    rows, votes = feature_rows(x, dtypes.widened(x.dtype)), (leaves, leaf_targetids, leaf_weights)
    scores = forest.scores(rows, votes, n_targets, [*_REDUCTIONS][aggregate_function])
    return transformed(scores, _TRANSFORMS[post_transform]).astype(x.dtype)


def _places(ids: Integers, are_leaves: Integers, leaves: range) -> list[int]:
    """The indices of nodes and leaves in one table, where the leaves follow all the nodes."""
    tables = [leaves if is_leaf else range(leaves.start) for is_leaf in are_leaves]
    check(all(0 <= id < len(table) for id, table in zip(ids, tables, strict=True)), "a branch leads to no node or leaf")
    return [table[id] for id, table in zip(ids, tables)]
