"""Einstein summation."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Iterator, Sequence

import numpy as np

from graphlift.ir import Array, Dim, Shape, Type, Value
from graphlift.ir.dtypes import NUMBER
from graphlift.ir.types import broadcast_shapes, merge_dims
from graphlift.ops.array.diagonals import eye
from graphlift.ops.array.shapes import broadcast, expand_dims, shape
from graphlift.ops.core.definition import Gradients, check, primitive
from graphlift.ops.math.reductions import reduce_sum
from graphlift.ops.math.summation import is_long_product, summing_dtype

REST = "."  # an ellipsis, in parsed terms
_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def parse(equation: str) -> tuple[list[str], str]:
    """The labels of each operand and of the result, which is worked out if the equation leaves it out."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    check(all(map(_TERM.fullmatch, [*left.split(","), right])), f"{equation!r:.60} is not an einsum equation")
    left, result = left.replace("...", REST), right.replace("...", REST)
    if not arrow:
        result = REST * (REST in left) + "".join(sorted(x for x in left if x.isalpha() and left.count(x) == 1))
    is_sound = len(set(result)) == len(result) and set(result) <= {REST, *left}
    check(is_sound, f"the result of {equation!r:.60} has a label twice, or one that no operand has")
    return left.split(","), result


def spell(terms: Sequence[str], result: str) -> str:
    return f"{','.join(terms)}->{result}".replace(REST, "...")


def labelled_axes(term: str) -> Iterator[tuple[str, int]]:
    """Each label with its axis. Those after the ellipsis count from the end."""
    head, _, tail = term.partition(REST)
    yield from zip(head, range(len(head)))
    yield from zip(tail, range(-len(tail), 0))


@primitive(same="operands", kinds=NUMBER, broadcasts=True, products=True)
def einsum(*operands: Array, equation: str) -> Array:
    """Sums of products, as `np.einsum` spells them."""
    terms, result = parse(equation)
    lengths = {label: x.shape[axis] for term, x in zip(terms, operands) for label, axis in labelled_axes(term)}
    depth = math.prod(length for label, length in lengths.items() if label not in result)
    if is_long_product(operands[0].dtype, depth):
        operands = tuple(x.astype(summing_dtype(x.dtype, depth)) for x in operands)
    return np.asarray(np.einsum(spell(terms, result), *operands, optimize=len(operands) > 1))


@einsum.rule
def _(*operands: Value, equation: str) -> Type:
    terms, result = parse(equation)
    check(len(terms) == len(operands), f"{equation!r:.60} is for {len(terms)} operands, not {len(operands)}")
    found: dict[str, list[Shape]] = {REST: [()]}
    for term, x in zip(terms, operands):
        own: dict[str, Dim] = {}
        fits = x.shape is None or (x.rank >= len(term) - 1 if REST in term else x.rank == len(term))
        check(fits, f"the term {spell([term], '')[:-2]!r:.60} does not match the rank of {x.type}")
        for label, axis in labelled_axes(term):
            own[label] = merge_dims(
                own.get(label), x.shape[axis] if x.shape else None, f"the lengths of the axes labelled {label}"
            )
        for label, dim in own.items():
            found.setdefault(label, []).append((dim,))
        if REST in term:
            found[REST].append(None if x.shape is None else x.shape[term.index(REST) :][: x.rank - len(term) + 1])
    dims = {label: broadcast_shapes(*shapes) for label, shapes in found.items()}
    check(REST in result or not dims[REST], f"the result of {equation!r:.60} needs an ellipsis")
    is_ranked = REST not in result or dims[REST] is not None
    return Type(operands[0].dtype, tuple(dim for label in result for dim in dims[label] or ()) if is_ranked else None)


def _operand_gradient(g: Value, result: str, others: list[tuple[str, Value]], term: str, x: Value) -> Value:
    factors, labels = [(result, g), *others], list(term)
    spare = (letter for letter in string.ascii_letters if letter not in term + "".join(t for t, _ in factors))
    for position, label in enumerate(term):
        if label in term[:position]:  # a diagonal: an identity matrix puts the gradient back on it
            labels[position], length = next(spare), shape(x)[dict(labelled_axes(term))[label]]
            factors.append((label + labels[position], eye(length, length, x.dtype)))
    term, present = "".join(labels), "".join(t for t, _ in factors)
    head = REST * (REST in present and REST not in term)
    kept = head + "".join(label for label in term if label in present)
    gradient = einsum(*(factor for _, factor in factors), equation=spell([t for t, _ in factors], kept))
    # The ellipsis may stand for more axes than it does in `x`.
    absent = [axis for label, axis in labelled_axes(term) if label not in present]
    if extra := gradient.rank + len(absent) - x.rank:
        gradient = reduce_sum(gradient, range(kept.index(REST), kept.index(REST) + extra))
    return broadcast(expand_dims(gradient, absent), shape(x), both_ways=True)


@einsum.separates
def _(position: int, at: int, *operands: Value, equation: str) -> bool:
    terms, result = parse(equation)
    term = terms[position]
    return term.replace(REST, REST * (operands[position].rank - len(term) + 1))[at] in result


@einsum.gradient
def _(g: Value, y: Value, *operands: Value, equation: str) -> Gradients:
    terms, result = parse(equation)
    pairs = list(zip(terms, operands))
    return [_operand_gradient(g, result, pairs[:i] + pairs[i + 1 :], *pair) for i, pair in enumerate(pairs)]
