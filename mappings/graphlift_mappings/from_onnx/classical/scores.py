"""What the classical models share: rows of features in, transformed scores and labels out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from graphlift import ops
from graphlift.errors import OpError, UnsupportedError
from graphlift.ir import DType, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import onnx
from graphlift.ops.helpers import check

ml = partial(onnx.op, domain="ai.onnx.ml")


def feature_rows(x: Value, dtype: DType = FLOAT32) -> Value:
    """[rows, features]. A vector is one row."""
    return ops.ensure_shape(x[None] if x.shape is not None and x.rank == 1 else x, dims=[None, None]).astype(dtype)


def floats(numbers: Sequence[float]) -> Value:
    return ops.constant(np.array(numbers, FLOAT32))


def class_labels(integers: Sequence[int], strings: Sequence[str]) -> Value:
    check(bool(integers) != bool(strings), "the class labels must be given either as integers or as strings")
    return ops.constant(integers or strings)


def transformed(scores: Value, transform: str) -> Value:
    if transform in ("LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO") and scores.dims[1] == 1:
        raise UnsupportedError(
            f"{transform} of a single score is ambiguous: ONNX defines it, and ONNX Runtime skips it"
        )
    match transform:
        case "NONE":
            return scores
        case "LOGISTIC":
            return ops.sigmoid(scores)
        case "PROBIT":
            return ops.ndtri(scores)
        case "SOFTMAX":
            return ops.softmax(scores)
        case "SOFTMAX_ZERO":
            return ops.softmax(ops.where(abs(scores) > 1e-7, scores, -np.inf))
    raise OpError(f"post_transform must be NONE, LOGISTIC, PROBIT, SOFTMAX or SOFTMAX_ZERO, not {transform!r}")


def both_classes(score: Value, is_probability: bool, transform: str) -> Value:
    """The scores of two classes, from the one column that a binary model gives for the second."""
    if transform not in ("NONE", "LOGISTIC"):
        raise UnsupportedError(f"{transform} of a binary model's single score is not supported")
    first = 1 - score if is_probability and transform == "NONE" else -score
    return transformed(ops.concat(first, score, axis=1), transform)
