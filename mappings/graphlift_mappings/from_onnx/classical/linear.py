"""Linear models and support vector machines."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Array, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT64
from graphlift.ops.helpers import Values, check, full_like
from graphlift_mappings.from_onnx.classical.scores import (
    both_classes,
    class_labels,
    feature_rows,
    floats,
    ml,
    transformed,
)


def _matrix(numbers: Sequence[float], rows: int) -> Array:
    check(
        numbers and rows > 0 and len(numbers) % rows == 0,
        f"{len(numbers)} numbers cannot be split into {rows} equal rows",
    )
    return np.array(numbers, FLOAT32).reshape(rows, -1)


def _affine(x: Value, coefficients: Sequence[float], intercepts: Sequence[float], count: int) -> Value:
    check(len(intercepts) in (0, count), f"there are {count} scores, but {len(intercepts)} intercepts")
    scores = feature_rows(x) @ _matrix(coefficients, count).T
    return scores + floats(intercepts) if intercepts else scores


@ml("LinearRegressor")
def linear_regressor(
    x: Value, *, coefficients: Sequence[float], targets: int, post_transform: str, intercepts: Sequence[float] = ()
) -> Value:
    return transformed(_affine(x, coefficients, intercepts, targets), post_transform)


@ml("LinearClassifier", hints=["multi_class"])
def linear_classifier(
    x: Value,
    *,
    coefficients: Sequence[float],
    post_transform: str,
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
) -> Values:
    labels = class_labels(classlabels_ints, classlabels_strings)
    scores = _affine(x, coefficients, intercepts, len(intercepts) or labels.length(0))
    if (scores.length(1), labels.length(0)) == (1, 2):
        return ops.gather(labels, (scores[:, 0] > 0).astype(INT64)), both_classes(scores, True, post_transform)
    check(scores.length(1) == labels.length(0) > 1, f"{scores.length(1)} scores do not fit {labels.length(0)} classes")
    return ops.gather(labels, ops.argmax(scores, 1)), transformed(scores, post_transform)


def _similarities(x: Value, vectors: Array, kernel: str, parameters: Sequence[float]) -> Value:
    """[rows, support vectors]."""
    check(
        kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"),
        f"kernel_type must be LINEAR, POLY, RBF or SIGMOID, not {kernel!r}",
    )
    check(len(parameters) == 3, "the kernel's parameters must be gamma, coef0 and degree")
    x, (gamma, offset, degree) = feature_rows(x), parameters
    if kernel == "RBF":
        # Expanding the square needs no [rows, vectors, features] tensor, but cancels too much for float32.
        x, vectors = x.astype(FLOAT64), vectors.astype(FLOAT64)
        distances: Value = ops.reduce_sum(x * x, [1], keepdims=True) + x @ (-2 * vectors.T) + (vectors**2).sum(1)
        return ops.exp(-gamma * distances.astype(FLOAT32))
    products = x @ vectors.T
    if kernel == "LINEAR":
        return products
    return (gamma * products + offset) ** degree if kernel == "POLY" else ops.tanh(gamma * products + offset)


@ml("SVMRegressor")
def svm_regressor(
    x: Value,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    kernel_type: str,
    n_supports: int,
    one_class: int,
    post_transform: str,
    kernel_params: Sequence[float] = (0, 0, 0),
    support_vectors: Sequence[float] = (),
) -> Value:
    if post_transform != "NONE":
        raise UnsupportedError(f"{post_transform} is ambiguous here: ONNX defines it, and ONNX Runtime skips it")
    if n_supports:
        x = _similarities(x, _matrix(support_vectors, n_supports), kernel_type, kernel_params)
    score = _affine(x, coefficients, rho, 1)
    return ops.where(score > 0, 1.0, -1.0) if one_class else score


@ml("SVMClassifier")
def svm_classifier(
    x: Value,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    kernel_type: str,
    post_transform: str,
    kernel_params: Sequence[float] = (0, 0, 0),
    support_vectors: Sequence[float] = (),
    vectors_per_class: Sequence[int] = (),
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
) -> Values:
    """libsvm's model: each pair of classes has a vote."""
    labels = class_labels(classlabels_ints, classlabels_strings)
    if not support_vectors:
        raise UnsupportedError("a classifier without support vectors is not supported")
    count = labels.length(0)
    check(
        len(vectors_per_class) == count and len(rho) == count * (count - 1) // 2,
        f"needs {count} vectors_per_class and a rho for each pair, not {len(vectors_per_class)} and {len(rho)}",
    )
    similarities = _similarities(x, _matrix(support_vectors, sum(vectors_per_class)), kernel_type, kernel_params)
    groups = np.split(_matrix(coefficients, count - 1).T, np.cumsum(vectors_per_class)[:-1])
    # The score that each class's support vectors add against each other class: [rows, count * (count - 1)].
    sides = ops.concat(*map(ops.matmul, ops.split(similarities, vectors_per_class, axis=1), groups), axis=1)
    first, second = np.triu_indices(count, 1)
    margins = ops.gather(sides, first * (count - 1) + second - 1, axis=1)
    margins = margins + ops.gather(sides, second * (count - 1) + first, axis=1) + floats(rho)
    votes = ops.reduce_sum(_pairwise((margins > 0).astype(FLOAT32), count), [2])
    label = ops.gather(labels, ops.argmax(votes, 1))
    if prob_a:
        chances = ops.clip(ops.sigmoid(-(margins * floats(prob_a) + floats(prob_b))), 1e-7, 1 - 1e-7)
        return label, transformed(_coupled(_pairwise(chances, count)), post_transform)
    return label, both_classes(margins, False, post_transform) if count == 2 else transformed(margins, post_transform)


def _pairwise(wins: Value, count: int) -> Value:
    """[rows, count, count] chances that one class beats another, from those of the first class of each pair."""
    pairs, places = np.arange(wins.length(1)), np.zeros((count, count), INT64)
    first, second = np.triu_indices(count, 1)
    places[first, second], places[second, first] = 1 + pairs, 1 + len(pairs) + pairs
    return ops.gather(ops.concat(full_like(wins[:, :1], 0), wins, 1 - wins, axis=1), places, axis=1)


def _coupled(beats: Value) -> Value:
    """Class probabilities by Wu, Lin and Weng's second method. It stops where libsvm does, well short of exact."""
    count, beaten = beats.length(1), ops.transpose(beats, perm=[0, 2, 1])
    diagonal, identity = ops.reduce_sum(beaten * beaten, [2]), np.eye(count, dtype=FLOAT32)
    quadratic = diagonal[:, :, None] * identity - beats * beaten

    def errors(p: Value) -> Value:
        slopes = ops.reduce_sum(quadratic * p[:, None, :], [2])
        return ops.reduce_sum(p * slopes, [1], keepdims=True) - slopes

    def unsettled(p: Value) -> Value:
        return ops.reduce_max(abs(errors(p)), [1], keepdims=True) >= 0.005 / count

    def improve_one(i: Value, p: Value) -> Values:
        change = (errors(p) / diagonal)[:, i, None]
        return i + 1, (p + change * ops.gather(identity, i)) / (1 + change)

    def sweep(done: Value, p: Value) -> Values:
        return done + 1, ops.where(unsettled(p), ops.while_loop(lambda i, _: i < count, improve_one, [0, p])[1], p)

    def goes_on(done: Value, p: Value) -> Value:
        return (done < 100) & ops.reduce_max(unsettled(p))

    return ops.while_loop(goes_on, sweep, [0, full_like(diagonal, 1 / count)])[1]
