"""Tensors made from a few numbers."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift.ops.helpers import scalar
from graphlift_mappings.from_tflite.borrowing import as_tensorflow, borrow

borrow(FILL="Fill", RANGE="Range", ZEROS_LIKE="ZerosLike", MATRIX_DIAG="MatrixDiag", MATRIX_SET_DIAG="MatrixSetDiag")
tflite.op("DENSIFY")(lambda weights: weights)  # they are made dense as they are read


@tflite.op("ONE_HOT", to=ops.one_hot)
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    return ops.one_hot(indices, *map(scalar, (depth, on, off)), axis=axis)


@tflite.op("SPARSE_TO_DENSE", hints=["validate_indices"])
def sparse_to_dense(indices: Value, dims: Value, values: Value, default: Value) -> Any:
    return as_tensorflow("SparseToDense", indices, dims, values, scalar(default), validate_indices=False)
