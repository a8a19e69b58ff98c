import numpy as np

from tests.catalogue.case import const, floats, onnx, tf, tf_graph

SINGULAR = np.float32([[1, 2], [2, 4]])


def regular(*batch, size=3, dtype="float32"):
    """Far from singular, and in need of pivoting."""
    return (floats(*batch, size, size, low=-1, high=1) + 3 * np.roll(np.eye(size), 1, 0)).astype(dtype)


def triangular(*batch):
    return floats(*batch, 3, 3, low=0.5)


def definite(tf, x):
    return tf.matmul(x, x, adjoint_b=True)


def squares(function):
    """Signs of vectors are arbitrary."""
    return lambda tf, x: [tf.square(y) for y in function(tf, x)]


def eigenpairs(tf, x):
    """The order of the pairs, and the phase of each vector, are arbitrary."""
    values, vectors = tf.linalg.eig(x)
    return tf.sort(tf.math.real(values)), tf.reduce_sum(tf.abs(vectors * values[..., None, :]), -1)


def svd_restores(tf, x):
    values, u, v = tf.linalg.svd(x, full_matrices=True)
    return u[:, :2] * values @ tf.transpose(v), definite(tf, u)


CASES = [
    tf("MatrixInverse", input=regular(2), adjoint=True),
    tf("MatrixInverse", input=SINGULAR).fails("not invertible"),
    tf("MatrixInverse", input=floats(2, 3)).fails("square"),
    tf("MatrixSolve", matrix=regular(2), rhs=floats(2, 3, 2)),
    tf("MatrixSolve", matrix=regular(0), rhs=floats(0, 3, 1), adjoint=True),
    tf("MatrixSolve", matrix=regular(dtype="complex64"), rhs=floats(3, 1, dtype="complex64")).refused("onnx"),
    tf("MatrixTriangularSolve", matrix=triangular(2), rhs=floats(3, 2)),
    tf("MatrixTriangularSolve", matrix=triangular(), rhs=floats(2, 3, 1), adjoint=True),
    tf("MatrixSolveLs", matrix=floats(4, 2), rhs=floats(4, 1), l2_regularizer=const(0.5, "float64")),
    tf("MatrixSolveLs", matrix=floats(2, 4), rhs=floats(2, 1), l2_regularizer=const(0.5, "float64")),
    tf("MatrixSolveLs", matrix=const(SINGULAR), rhs=floats(2, 1), l2_regularizer=const(0, "float64"), fast=False),
    tf("MatrixDeterminant", input=regular(2, size=4, dtype="float64")),
    tf("LogMatrixDeterminant", input=regular(2, size=2)),
    onnx("Det", regular(2)),
    tf("Lu", input=regular(2, size=4), output_idx_type="int64"),
    tf("Lu", input=SINGULAR).fails("not invertible"),
    tf_graph(lambda tf, x: tf.linalg.cholesky(definite(tf, x)), regular(2), name="Cholesky"),
    tf_graph(
        lambda tf, x: tf.math.is_nan(tf.linalg.cholesky(x)[:, 1]), np.stack([-np.eye(2), np.eye(2)]), name="Cholesky"
    ),
    tf("CholeskyGrad", l=const(np.tril(triangular())), grad=floats(3, 3)),
    tf("Qr", input=floats(2, 4, 3)),
    tf("Qr", input=floats(2, 4)),
    tf("Qr", input=floats(3, 2), full_matrices=True).no_gradient(),
    tf("SelfAdjointEigV2", input=floats(2, 3, 3), compute_v=False, outputs=1),
    tf_graph(squares(lambda tf, x: tf.linalg.eigh(x)), floats(4, 4, dtype="float64"), name="SelfAdjointEigV2"),
    tf("Svd", input=floats(2, 3, 4), compute_uv=False, outputs=1),
    tf_graph(squares(lambda tf, x: tf.linalg.svd(x)), floats(2, 4, 3, dtype="float64"), name="Svd"),
    tf_graph(squares(lambda tf, x: tf.linalg.svd(x)), floats(2, 5, dtype="float64"), name="Svd"),
    tf_graph(svd_restores, np.float32([[1, 2], [2, 4], [0, 0]]), name="Svd").no_gradient(),
    tf("Lu", input=np.complex64([[2 + 2j, 1], [3, 1j]])).refused("onnx"),
    *(tf_graph(eigenpairs, floats(2, 3, 3, dtype=dtype), name="Eig").refused("onnx") for dtype in ("f4", "f8")),
    tf("Eig", input=floats(3, 3, dtype="c8"), Tout="complex64", compute_v=False, outputs=1).refused("onnx"),
]
