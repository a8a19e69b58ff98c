"""General products, as matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

from graphlift import ops
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, Values, check, length_of, vector
from graphlift.ops.nn.windows import Length
from graphlift_mappings.from_stablehlo.array.shapes import dynamic_reshape
from graphlift_mappings.from_stablehlo.array.unit_axes import added_axes, permuted, renumbered, with_axes, without_axes


def as_factors(a: Value, b: Value, result: DType) -> Values:
    """Both in the widest of their dtypes and the result's, which is the one that the sums are taken in."""
    dtype = max((result, a.dtype, b.dtype), key=lambda x: ("biufc".index(dtypes.kind(x).replace("u", "i")), x.itemsize))
    return a.astype(INT32 if dtype == BOOL else dtype), b.astype(INT32 if dtype == BOOL else dtype)


@stablehlo.op("dot_general", to=ops.matmul)
def dot_general(
    a: Value,
    b: Value,
    *,
    lhs_batching_dimensions: Ints,
    rhs_batching_dimensions: Ints,
    lhs_contracting_dimensions: Ints,
    rhs_contracting_dimensions: Ints,
    result: Type,
) -> Value:
    count = len(lhs_batching_dimensions)
    a, a_paired, a_added = _without_free_units(a, (*lhs_batching_dimensions, *lhs_contracting_dimensions))
    b, b_paired, b_added = _without_free_units(b, (*rhs_batching_dimensions, *rhs_contracting_dimensions))
    pairs = list(zip(a_paired, b_paired, strict=True))
    a, b = as_factors(a, b, result.dtype)
    y = _in_better_order(a, b, pairs[:count], pairs[count:]).astype(result.dtype)
    first_of_b = count + a.rank - len(pairs) + len(a_added)
    return with_axes(y, [*(count + i for i in a_added), *(first_of_b + i for i in b_added)])


def _without_free_units(x: Value, paired: Ints) -> tuple[Value, list[int], list[int]]:
    """`x` without the added axes that the product only passes on, its `paired` axes, and which free ones those were."""
    gone = [axis for axis in added_axes(x) if axis not in paired]
    if len(gone) + len(paired) == x.rank:  # a matrix needs one row
        gone = gone[1:]
    return without_axes(x, gone), renumbered(paired, gone), renumbered(gone, paired)


def _in_better_order(a: Value, b: Value, batch: list[tuple[int, int]], summed: list[tuple[int, int]]) -> Value:
    if not _is_better_swapped(a, b, summed):
        return _product(a, b, batch, sorted(summed))
    y = _product(b, a, [pair[::-1] for pair in batch], sorted(pair[::-1] for pair in summed))
    middle = b.rank - len(summed)
    return permuted(y, [*range(len(batch)), *range(middle, y.rank), *range(len(batch), middle)])


def _is_better_swapped(a: Value, b: Value, summed: Sequence[tuple[int, int]]) -> bool:
    """`einsum` orders its operands as it likes. Engines want weights on the right, and no needless transposes."""
    if (a.static is None) != (b.static is None):
        return b.static is None
    return all(i != a.rank - 1 for i, _ in summed) and any(j == b.rank - 1 for _, j in summed)


def _product(a: Value, b: Value, batch: Sequence[tuple[int, ...]], summed: Sequence[tuple[int, ...]]) -> Value:
    """[*batch, *the other axes of a, *the other axes of b]"""
    a_batch, b_batch, a_summed, b_summed = (
        [pair[side] for pair in pairs] for pairs in (batch, summed) for side in (0, 1)
    )
    a_free = [axis for axis in range(a.rank) if axis not in a_batch + a_summed]
    b_free = [axis for axis in range(b.rank) if axis not in b_batch + b_summed]
    shared, rows, inner, columns = (
        [length_of(x, axis) for axis in axes] for x, axes in ((a, a_batch), (a, a_free), (a, a_summed), (b, b_free))
    )
    a, b = permuted(a, a_batch + a_free + a_summed), permuted(b, b_batch + b_summed + b_free)
    if not summed:
        a = ops.expand_dims(a, list(range(-len(b_free), 0))) if b_free else a
        return a * (ops.expand_dims(b, [len(batch) + i for i in range(len(a_free))]) if a_free else b)
    # Without a batch, `matmul` takes any number of axes of rows.
    merged_rows = [_merged(rows)] if batch or not rows else rows
    if len(rows) != len(merged_rows) or len(inner) != 1:
        a = dynamic_reshape(a, vector(*shared, *merged_rows, _merged(inner)))
    if len(inner) != 1 or len(columns) != 1:
        b = dynamic_reshape(b, vector(*shared, _merged(inner), _merged(columns)))
    is_in_shape = len(rows) == len(merged_rows) and len(columns) == 1
    return a @ b if is_in_shape else dynamic_reshape(a @ b, vector(*shared, *rows, *columns))


def _merged(sizes: Sequence[Length]) -> Length:
    return sizes[0] if len(sizes) == 1 else math.prod(sizes)


@stablehlo.op("dot")
def dot(a: Value, b: Value, *, result: Type) -> Value:
    check(max(a.rank, b.rank) <= 2, f"expected vectors or matrices, not {a.type} and {b.type}")
    return ops.matmul(*as_factors(a, b, result.dtype)).astype(result.dtype)
