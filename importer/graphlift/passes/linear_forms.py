"""Following sums and differences through the arithmetic on shapes, to prove that two results differ by a constant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import cache

import numpy as np

from graphlift import ops
from graphlift.ir import Array, Value

_MOST_STEPS, _MOST_ELEMENTS = 32, 64
_MOVES = (
    ops.concat,
    ops.stack,
    ops.reshape,
    ops.squeeze,
    ops.expand_dims,
    ops.gather,
    ops.strided_slice,
    ops.transpose,
)


class _Form:
    """A sum of unknown numbers, each with a factor. The factor of None is the constant term."""

    def __init__(self, factors: dict[Hashable, int]) -> None:
        self.factors = {term: factor for term, factor in factors.items() if factor}

    def __add__(self, other: _Form) -> _Form:
        (total := Counter(self.factors)).update(other.factors)
        return _Form(total)

    def __sub__(self, other: _Form) -> _Form:
        (total := Counter(self.factors)).subtract(other.factors)
        return _Form(total)


def constant_difference(a: Value, b: Value) -> Array | None:
    """`a - b` for two small integer tensors, if it is the same whatever the graph is fed."""

    @cache
    def forms(x: Value, steps: int) -> Array:
        node = x.node
        if x.static is not None:
            return np.array([_Form({None: n}) for n in x.static.ravel().tolist()]).reshape(x.dims)
        if node and steps and all(map(_is_small, node.operands)):
            if node.op in (ops.add, ops.subtract):
                left, right = (forms(y, steps - 1) for y in node.operands)
                return np.asarray(left + right if node.op is ops.add else left - right)
            data = [y for i, y in enumerate(node.inputs) if node.op.is_data(i)]
            if node.op in _MOVES and all(y in data or y.static is not None for y in node.operands):
                inputs = [forms(y, steps - 1) if y in data else getattr(y, "static", None) for y in node.inputs]
                return np.asarray(node.op.compute(*inputs, **node.attrs))
        return np.array([_Form({(x, place): 1}) for place in range(x.type.size or 0)]).reshape(x.dims)

    if not (_is_small(a) and _is_small(b) and a.shape == b.shape):
        return None
    differences = np.asarray(forms(a, _MOST_STEPS) - forms(b, _MOST_STEPS))
    if any(form.factors.keys() - {None} for form in differences.flat):
        return None
    return np.array([form.factors.get(None, 0) for form in differences.flat]).reshape(a.dims)


def _is_small(x: Value) -> bool:
    return x.dtype.kind == "i" and x.type.size is not None and x.type.size <= _MOST_ELEMENTS
