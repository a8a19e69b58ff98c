"""Linear systems, determinants and factorisations."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values, eig, vector

node, nodes = to_tensorflow.node, to_tensorflow.nodes

to_tensorflow.same(Cholesky=ops.cholesky, MatrixInverse=ops.inverse, MatrixDeterminant=ops.determinant)
to_tensorflow.op(ops.lu, to="Lu")(lambda a: nodes("Lu", a, like=ops.lu(a)))
to_tensorflow.op(ops.eigh, to="SelfAdjointEigV2")(lambda a: nodes("SelfAdjointEigV2", a, like=ops.eigh(a)))
to_tensorflow.op(eig, to="Eig")(lambda a: nodes("Eig", a, like=eig(a)))
to_tensorflow.op(ops.qr, to="Qr")(lambda a, *, full: nodes("Qr", a, full_matrices=full, like=[Type(a.dtype)] * 2))
to_tensorflow.op(ops.svd, to="Svd")(lambda a, *, full: nodes("Svd", a, full_matrices=full, like=[Type(a.dtype)] * 3))
to_tensorflow.op(ops.singular_values, to="Svd")(
    lambda a: nodes("Svd", a, compute_uv=False, like=[Type(a.dtype)] * 3)[0]
)


@to_tensorflow.op(ops.log_determinant, to="LogMatrixDeterminant")
def log_determinant(a: Value) -> Values:
    return nodes("LogMatrixDeterminant", a, like=ops.log_determinant(a))


@to_tensorflow.op(ops.triangular_solve, to="MatrixTriangularSolve")
def triangular_solve(a: Value, b: Value, *, lower: bool) -> Value:
    return node("MatrixTriangularSolve", a, b, lower=lower)


@to_tensorflow.op(ops.solve, to="MatrixSolve")
def solve(a: Value, b: Value) -> Value:
    """MatrixSolve does not broadcast."""
    if not (a.dims[:-2] == b.dims[:-2] and all(isinstance(dim, int) for dim in a.dims[:-2])):
        a = ops.broadcast(a, vector(ops.shape(b)[:-2], 1, 1), both_ways=True)
        b = ops.broadcast(b, vector(ops.shape(a)[:-2], 1, 1), both_ways=True)
    return node("MatrixSolve", a, b)
