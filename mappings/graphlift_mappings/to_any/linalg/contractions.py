"""Einstein summation as transposes and matrix products."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import REST, parse, positions, vector


class _Term(NamedTuple):
    x: Value
    labels: list[str]

    def arranged(self, labels: list[str]) -> Value:
        perm = [self.labels.index(label) for label in labels]
        return self.x if perm == sorted(perm) else ops.transpose(self.x, perm=perm)

    def summed(self, kept: set[str]) -> _Term:
        gone = [axis for axis, label in enumerate(self.labels) if label not in kept]
        return _Term(ops.reduce_sum(self.x, gone), [a for a in self.labels if a in kept]) if gone else self

    def lengths(self, labels: list[str]) -> Value:
        return ops.gather(ops.shape(self.x), vector([self.labels.index(label) for label in labels]))


def _spelled_out(term: str, rank: int) -> list[str]:
    """With a label for each axis of the ellipsis, counted from its end as broadcasting does."""
    head, rest, tail = term.partition(REST)
    return [*head, *(str(n) for n in range(rank - len(head + tail), 0, -1) if rest), *tail]


def _without_repeats(x: Value, labels: list[str]) -> _Term:
    """A label that an operand has twice takes a diagonal."""
    for axis in reversed(range(len(labels))):
        if (first := labels.index(labels[axis])) < axis:
            x = ops.reduce_sum(ops.where(ops.equal(positions(x, first), positions(x, axis)), x, 0), [axis])
            labels = labels[:axis] + labels[axis + 1 :]
    return _Term(x, labels)


def _product(a: _Term, b: _Term, needed: set[str]) -> _Term:
    # An axis of length 1 is broadcast, so there is nothing to pair along it.
    single = {label for term in (a, b) for label, dim in zip(term.labels, term.x.dims) if dim == 1}
    shared = set(a.labels) & set(b.labels) - single
    a, b = a.summed(needed | shared), b.summed(needed | shared)
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label not in needed]
    rows, columns = ([label for label in one.labels if label not in other.labels] for one, other in ((a, b), (b, a)))

    def matrices(term: _Term, down: list[str], across: list[str]) -> Value:
        sides = (ops.reduce_prod(term.lengths(labels)) for labels in (down, across))
        return ops.reshape(term.arranged(batch + down + across), vector(term.lengths(batch), *sides))

    y = matrices(a, rows, inner) @ matrices(b, inner, columns)
    return _Term(ops.reshape(y, vector(ops.shape(y)[:-2], a.lengths(rows), b.lengths(columns))), batch + rows + columns)


@to_any.op(ops.einsum)
def einsum(*operands: Value, equation: str) -> Value:
    spelled, result = parse(equation)
    terms = [_without_repeats(x, _spelled_out(term, x.rank)) for x, term in zip(operands, spelled)]
    wanted = _spelled_out(result, ops.einsum(*operands, equation=equation).rank)

    def with_next(total: _Term, position: int) -> _Term:
        return _product(total, terms[position], set(wanted).union(*(term.labels for term in terms[position + 1 :])))

    return reduce(with_next, range(1, len(terms)), terms[0]).summed(set(wanted)).arranged(wanted)
