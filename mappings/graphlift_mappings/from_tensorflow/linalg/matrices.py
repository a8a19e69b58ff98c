"""Linear systems, determinants and factorisations."""

from __future__ import annotations

import warnings

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import Values, cholesky_gradient, eig, on_diagonal, scalar
from graphlift.ops.linalg import products

tensorflow.same(Cholesky=ops.cholesky, MatrixDeterminant=ops.determinant, LogMatrixDeterminant=ops.log_determinant)
tensorflow.op("CholeskyGrad")(lambda lower, g: cholesky_gradient(g, lower))
tensorflow.op("Qr", to=ops.qr)(lambda a, *, full_matrices=False: ops.qr(a, full=full_matrices))
tensorflow.op("SelfAdjointEigV2", to=ops.eigh)(lambda a, *, compute_v=True: ops.eigh(a)[: 1 + compute_v])


@tensorflow.op("Eig", to=eig)
def eigenvalues(a: Value, *, Tout: DType, compute_v: bool = True, node: SourceNode) -> list[Value]:
    if a.dtype.kind != "c":
        warnings.warn(f"node {node.name!r} (Eig) may give its results in another order than TensorFlow", stacklevel=2)
    return [result.astype(Tout) for result in eig(a)[: 1 + compute_v]]


@tensorflow.op("MatrixInverse", to=ops.inverse)
def inverse(a: Value, *, adjoint: bool = False) -> Value:
    return ops.inverse(products.adjoint(a) if adjoint else a)


@tensorflow.op("MatrixSolve", to=ops.solve)
def solve(a: Value, b: Value, *, adjoint: bool = False) -> Value:
    return ops.solve(products.adjoint(a) if adjoint else a, b)


@tensorflow.op("MatrixTriangularSolve", to=ops.triangular_solve)
def triangular_solve(a: Value, b: Value, *, lower: bool = True, adjoint: bool = False) -> Value:
    return ops.triangular_solve(products.adjoint(a) if adjoint else a, b, lower=lower != adjoint)


@tensorflow.op("MatrixSolveLs")
def least_squares(a: Value, b: Value, regularizer: Value, *, fast: bool = True) -> Value:
    """Only the `fast` form regularises. The other takes a matrix of deficient rank, and gives the shortest solution."""
    adjoint = products.adjoint

    def ridge(gram: Value, right: Value) -> Value:
        return ops.solve(ops.where(on_diagonal(gram), gram + scalar(regularizer).astype(a.dtype), gram), right)

    if fast:
        is_tall = ops.shape(a)[-2] >= ops.shape(a)[-1]
        tall, wide = lambda: ridge(adjoint(a) @ a, adjoint(a) @ b), lambda: adjoint(a) @ ridge(a @ adjoint(a), b)
        return ops.cond(is_tall, tall, wide)[0]
    values, u, v = ops.svd(a)
    sizes = abs(values)
    noise = sizes[..., :1] * ops.shape(sizes)[-1].astype(sizes.dtype) * float(np.finfo(dtypes.widened(sizes.dtype)).eps)
    return v @ ops.divide_no_nan(adjoint(u) @ b, ops.where(sizes > noise, values, 0)[..., None])


@tensorflow.op("Lu", to=ops.lu)
def lu(a: Value, *, output_idx_type: DType = dtypes.INT32) -> Values:
    factors, order = ops.lu(a)
    return factors, order.astype(output_idx_type)


@tensorflow.op("Svd", to=ops.svd)
def svd(a: Value, *, compute_uv: bool = True, full_matrices: bool = False) -> Values:
    return ops.svd(a, full=full_matrices) if compute_uv else (ops.singular_values(a),)
