"""Matrix and tensor products."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import REST, labelled_axes, parse, spell, vector


@to_tensorflow.op(ops.matmul, to="MatMul")
def matmul(a: Value, b: Value) -> Value:
    if b.rank == 1:
        return ops.squeeze(a @ ops.expand_dims(b, [-1]), [-1])
    if a.rank == 1:
        return ops.squeeze(ops.expand_dims(a, [0]) @ b, [-2])
    return to_tensorflow.node("MatMul" if a.rank == b.rank == 2 else "BatchMatMulV2", a, b)


def _stretched(term: str, x: Value, other_term: str, other: Value) -> Value:
    """`x` with its labelled axes of length 1 made as long as they are in `other`."""
    theirs = dict(labelled_axes(other_term))
    lengths: dict[int, Value] = {
        axis % x.rank: ops.shape(other)[theirs[label]]
        for label, axis in labelled_axes(term)
        if label in theirs and x.dims[axis] == 1 != other.dims[theirs[label]]
    }
    return ops.broadcast(x, vector(*(lengths.get(i, 1) for i in range(x.rank))), both_ways=True) if lengths else x


@to_tensorflow.op(ops.einsum, to="Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    """TensorFlow's takes two operands at most, and broadcasts only the ellipsis."""
    terms, result = parse(equation)
    if len(operands) > 2:
        needed = REST + "".join([*terms[2:], result])
        kept = "".join(label for label in dict.fromkeys(terms[0] + terms[1]) if label in needed)
        pair = ops.einsum(*operands[:2], equation=spell(terms[:2], kept))
        return ops.einsum(pair, *operands[2:], equation=spell([kept, *terms[2:]], result))
    pairs = list(zip(terms, operands))
    inputs = [_stretched(*one, *other) for one, other in zip(pairs, reversed(pairs))]
    return to_tensorflow.node("Einsum", *inputs, equation=spell(terms, result))
