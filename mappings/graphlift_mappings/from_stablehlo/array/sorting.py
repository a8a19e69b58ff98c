"""Sorting by a comparator, and finding the greatest elements."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.stablehlo.tables import COMPOSITE, CUSTOM_CALL
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.dtypes import INT32, INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Values, length_of, move_axis
from graphlift.ops.nn.windows import Length
from graphlift_mappings.from_stablehlo.array.broadcasting import is_iota
from graphlift_mappings.from_stablehlo.math.comparisons import in_total_order, ordered
from graphlift_mappings.from_stablehlo.regions import Function, Region

Key = Callable[[Value], Value]


@stablehlo.op("sort", hints=["is_stable"])
def sort(*inputs: Value, dimension: int, regions: Sequence[Function]) -> list[Value]:
    """Always stable. JAX's comparators go by the first few inputs, which become keys for `top_k`."""
    axis = normal_axis(dimension, inputs[0].rank)
    precedes = Region(regions[0], [x for x in inputs for _ in range(2)])
    if found := _sort_keys(precedes):
        count, key, largest = found
        keys = [key(x) for x in inputs[:count]]
    else:
        keys, largest = [_ranks(precedes, inputs, axis)], False
    size = length_of(inputs[0], axis)
    first, order = ops.top_k(keys[-1], size, axis=axis, largest=largest)
    for earlier in reversed(keys[:-1]):
        first, again = ops.top_k(ops.gather_elements(earlier, order, axis=axis), size, axis=axis, largest=largest)
        order = ops.gather_elements(order, again, axis=axis)
    return [first if x is keys[0] else _in_order(x, order, axis) for x in inputs]


def _in_order(x: Value, order: Value, axis: int) -> Value:
    return order.astype(x.dtype) if is_iota(x, axis) else ops.gather_elements(x, order, axis=axis, wrap=False)


def _sort_keys(precedes: Region) -> tuple[int, Key, bool] | None:
    """How many inputs the comparator goes by, by what key of each, and whether the largest come first."""
    samples = precedes.samples()
    lefts, ties = samples[::2], np.random.default_rng(1).random((len(samples), len(samples[0]))) < 0.5
    rights = [np.where(tie, left, right) for tie, left, right in zip(ties, lefts, samples[1::2])]
    if not (answers := precedes.answers([x for pair in zip(lefts, rights) for x in pair])):
        return None
    for key, largest in itertools.product((ordered, in_total_order), (False, True)):
        before, tied = np.array(False), np.array(True)
        for count, pair in enumerate(zip(lefts, rights), 1):
            if pair[0].dtype.kind == "c":
                break
            a, b = (key(Value.of(side)).require() for side in pair)
            before = before | (tied & _comes_first(a, b, largest))
            tied = tied & ~_comes_first(a, b, largest) & ~_comes_first(b, a, largest)
            if np.array_equal(before, answers[0]):
                return count, key, largest
    return None


def _comes_first(a: Array, b: Array, largest: bool) -> Array:
    """In the order of `top_k`, which has NaN last."""
    with np.errstate(invalid="ignore"):
        first: Array = (a > b if largest else a < b) | ((a == a) & (b != b))
    return first


def _ranks(precedes: Region, inputs: Sequence[Value], axis: int) -> Value:
    """For any other comparator: how many elements come before each, found by comparing all pairs."""
    rows = [move_axis(x, axis, -1) for x in inputs]
    (earlier,) = precedes(*(side for x in rows for side in (x[..., None, :], x[..., None])))
    return move_axis(ops.reduce_sum(earlier.astype(INT64), [-1]), -1, axis)


def _top(x: Value, k: Length, axis: int = -1, largest: bool = True) -> Values:
    """JAX takes NaN as the greatest, where `top_k` has it last."""
    if dtypes.kind(x.dtype) != "f" or not largest:
        values, places = ops.top_k(ordered(x), k, axis=axis, largest=largest)
        return values.astype(x.dtype), places
    places = ops.top_k(ops.where(ops.is_nan(x), np.inf, x), k, axis=axis)[1]
    return ops.gather_elements(x, places, axis=axis, wrap=False), places


@stablehlo.op("chlo.top_k", domain=COMPOSITE, to=ops.top_k)
@stablehlo.op("mhlo.topk", domain=CUSTOM_CALL, to=ops.top_k)
def top_k(x: Value, *, k: Length, largest: bool = True) -> Values:
    values, places = _top(x, k, largest=largest)
    return values, places.astype(INT32)


stablehlo.op("stablehlo.dynamic_top_k", domain=CUSTOM_CALL)(lambda x, k: top_k(x, k=k))


@stablehlo.op(
    "ApproxTopK",
    "stablehlo.dynamic_approx_top_k",
    domain=CUSTOM_CALL,
    hints=["aggregate_to_topk", "is_fallback", "recall_target", "reduction_input_size_override", "top_k"],
)
def approx_top_k(
    x: Value,
    indices: Value,
    _first_value: Value,
    _first_index: Value,
    k: Value | None = None,
    *,
    reduction_dim: int,
    called_computations: Sequence[Function],
    result: Type,
) -> Values:
    """Exact, as on a CPU."""
    one, zero, index = ops.constant(1, x.dtype), ops.constant(0, x.dtype), ops.constant(0, indices.dtype)
    largest = bool(called_computations[0](one, zero, index, index)[0].require())
    count = (result.shape or x.dims)[reduction_dim]
    if count is None and k is None:
        raise UnsupportedError(f"the number of results must be known, but they are {result}")
    values, places = _top(x, k if count is None else count, reduction_dim, largest)
    return values, _in_order(indices, places, normal_axis(reduction_dim, x.rank))


def first_extreme(x: Value, axis: int, largest: bool) -> Value:
    """`argmax` or `argmin` as JAX has them: the first NaN wins."""
    find = ops.argmax if largest else ops.argmin
    if dtypes.kind(x.dtype) == "f":
        is_nan = ops.is_nan(x)
        marks = is_nan if largest else ~is_nan
        x = ops.where(ops.reduce_max(is_nan, [axis], keepdims=True), marks.astype(x.dtype), x)
    return find(x, axis)
