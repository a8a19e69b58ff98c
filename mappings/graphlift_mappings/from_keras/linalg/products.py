"""Products of matrices, and the common linear algebra: Keras 3's operations, and TensorFlow's functions."""

from __future__ import annotations

import string
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.helpers import flat, transposed
from graphlift_mappings.from_keras.common import alike, as_float, axes_of, operation, promoted, tf_function


def _contract(pair: list[Value], axes: Any) -> Value:
    """`axes` lists the summed axes of each, or counts the last of one and the first of the other."""
    a, b = pair
    if isinstance(axes, int):
        axes = list(range(a.rank - axes, a.rank)), list(range(axes))
    left, right = list(string.ascii_letters[: a.rank]), list(string.ascii_letters[a.rank : a.rank + b.rank])
    for own, other in zip(axes_of(a, axes[0]), axes_of(b, axes[1]), strict=True):
        right[other] = left[own]
    kept = [label for label in left + right if (label in left) != (label in right)]
    return ops.einsum(a, b, equation=f"{''.join(left)},{''.join(right)}->{''.join(kept)}")


operation("Matmul", to=ops.matmul)(lambda x1, x2: ops.matmul(*promoted(x1, x2)))
operation("Einsum", to=ops.einsum)(lambda *operands, subscripts: ops.einsum(*promoted(*operands), equation=subscripts))
operation("Tensordot")(lambda x1, x2, *, axes=2: _contract(promoted(x1, x2), axes))
operation("Inv", to=ops.inverse)(lambda x: ops.inverse(as_float(x)))
operation("Det", to=ops.determinant)(lambda x: ops.determinant(as_float(x)))
tf_function("tensordot")(lambda a, b, axes: _contract(alike(a, b), axes))
tf_function("linalg.inv", to=ops.inverse)(lambda x, adjoint=False: ops.inverse(transposed(x) if adjoint else x))
tf_function("linalg.det", to=ops.determinant)(lambda x: ops.determinant(x))
tf_function("linalg.matrix_transpose")(lambda x: transposed(x))


@operation("Dot")
def dot(x1: Any, x2: Any) -> Value:
    a, b = promoted(x1, x2)
    if not a.rank or not b.rank:
        return a * b
    return a @ b if b.rank <= 2 else _contract([a, b], [-1, -2])


@operation("Outer")
def outer(x1: Any, x2: Any) -> Value:
    a, b = promoted(x1, x2)
    return flat(a)[:, None] * flat(b)


@tf_function("linalg.matmul", to=ops.matmul)
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Value:
    def side(x: Value, is_transposed: bool, is_adjoint: bool) -> Value:
        x = ops.conj(x) if is_adjoint and x.dtype.kind == "c" else x
        return transposed(x) if is_transposed or is_adjoint else x

    left, right = alike(a, b)
    return side(left, transpose_a, adjoint_a) @ side(right, transpose_b, adjoint_b)
