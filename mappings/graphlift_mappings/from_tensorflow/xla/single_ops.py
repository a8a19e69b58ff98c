"""XLA's ops one by one, as jax2tf wrote them until 2023. Each is the StableHLO row of the same meaning."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.formats.stablehlo.dimension_numbers import named_axes
from graphlift.ir import DType, Type, Value
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Ints, Values
from graphlift_mappings.from_stablehlo.array import indexing, slicing, sorting
from graphlift_mappings.from_stablehlo.array.slicing import lengths
from graphlift_mappings.from_stablehlo.linalg import products
from graphlift_mappings.from_stablehlo.math import conversions, randomness, reductions
from graphlift_mappings.from_stablehlo.math.comparisons import in_total_order
from graphlift_mappings.from_stablehlo.nn import convolution, pooling
from graphlift_mappings.from_stablehlo.regions import Function


def _numbers(vector: Value, what: str) -> Ints:
    return tuple(vector.require(what).ravel().tolist())


@tensorflow.op("XlaDot", "XlaDotV2", hints=["precision_config"])
def dot(a: Value, b: Value, *, dimension_numbers: str, preferred_element_type: DType | None = None) -> Value:
    axes = named_axes("Dot", dimension_numbers)
    return products.dot_general(a, b, result=Type(preferred_element_type or a.dtype), **axes)


tensorflow.op("XlaEinsum", to=ops.einsum)(lambda a, b, *, equation: ops.einsum(a, b, equation=equation))


@tensorflow.op("XlaConv", "XlaConvV2", hints=["precision_config"])
def conv(
    x: Value,
    w: Value,
    strides: Value,
    padding: Value,
    spacing: Value,
    dilations: Value,
    groups: Value,
    *,
    dimension_numbers: str,
    preferred_element_type: DType | None = None,
    batch_group_count: int = 1,
) -> Value:
    return convolution.convolution(
        x,
        w,
        padding,
        window_strides=_numbers(strides, "the strides"),
        lhs_dilation=_numbers(spacing, "the dilations"),
        rhs_dilation=_numbers(dilations, "the dilations"),
        feature_group_count=groups.require("the number of groups").item(),
        batch_group_count=batch_group_count,
        result=Type(preferred_element_type or x.dtype),
        **named_axes("Convolution", dimension_numbers),
    )


@tensorflow.op("XlaGather", hints=["indices_are_sorted"])
def gather(x: Value, indices: Value, sizes: Value, *, dimension_numbers: str) -> Value:
    return indexing.gather(x, indices, slice_sizes=lengths(sizes), **named_axes("Gather", dimension_numbers))


@tensorflow.op("XlaScatter", hints=["indices_are_sorted"])
def scatter(x: Value, indices: Value, updates: Value, *, update_computation: Function, dimension_numbers: str) -> Value:
    return indexing.scatter(
        x, indices, updates, regions=[update_computation], **named_axes("Scatter", dimension_numbers)
    )[0]


@tensorflow.op("XlaDynamicSlice")
def dynamic_slice(x: Value, starts: Value, sizes: Value) -> Value:
    return slicing.dynamic_slice(x, *(starts[axis] for axis in range(x.rank)), slice_sizes=lengths(sizes))


@tensorflow.op("XlaDynamicUpdateSlice")
def dynamic_update_slice(x: Value, update: Value, starts: Value) -> Value:
    """Keras writes it too, for the `slice_update` that fills attention caches."""
    return indexing.dynamic_update_slice(x, update, *(starts[axis] for axis in range(x.rank)))


tensorflow.same(XlaPad=slicing.dynamic_pad)


@tensorflow.op("XlaReduce")
def reduce(x: Value, initial: Value, *, dimensions_to_reduce: Ints, reducer: Function) -> Sequence[Value]:
    return reductions.reduce(x, initial, dimensions=dimensions_to_reduce, regions=[reducer])


@tensorflow.op("XlaVariadicReduce", "XlaVariadicReduceV2")
def reduce_several(
    inputs: list[Value], initials: list[Value], *, dimensions_to_reduce: Ints, reducer: Function
) -> Sequence[Value]:
    return reductions.reduce(*inputs, *initials, dimensions=dimensions_to_reduce, regions=[reducer])


@tensorflow.op("XlaReduceWindow")
def reduce_window(*inputs: Value, computation: Function) -> Sequence[Value]:
    return pooling.dynamic_reduce_window(*inputs, called_computations=[computation])


@tensorflow.op("XlaSelectAndScatter")
def select_and_scatter(
    x: Value,
    sizes: Value,
    strides: Value,
    padding: Value,
    source: Value,
    initial: Value,
    *,
    select: Function,
    scatter: Function,
) -> Value:
    widths = _numbers(padding, "the padding")
    return pooling.select_and_scatter(
        x,
        source,
        initial,
        window_dimensions=_numbers(sizes, "the window's size"),
        window_strides=_numbers(strides, "the strides"),
        padding=tuple(zip(widths[::2], widths[1::2])),
        regions=[select, scatter],
    )


@tensorflow.op("XlaVariadicSort", hints=["is_stable"])
def sort_several(inputs: list[Value], axis: Value, *, comparator: Function) -> list[Value]:
    return sorting.sort(*inputs, dimension=axis.require("the axis").item(), regions=[comparator])


@tensorflow.op("XlaSort", "XlaKeyValueSort")
def sort(*inputs: Value) -> list[Value]:
    """By the first input, along the last axis."""

    def precedes(a: Value, b: Value, *_: Value) -> Values:
        return (in_total_order(a) < in_total_order(b),)

    return sorting.sort(*inputs, dimension=-1, regions=[precedes])


@tensorflow.op("XlaRngBitGenerator")
def random_bits(algorithm: Value, state: Value, target: Value, *, dtype: DType) -> Values:
    name = {1: "PHILOX", 2: "THREE_FRY", 3: "DEFAULT"}[algorithm.require("the algorithm").item()]
    return randomness.dynamic_random_bits(state, target, rng_algorithm=name, results=[state.type, Type(dtype)])


@tensorflow.op("XlaReducePrecision")
def reduce_precision(x: Value, *, exponent_bits: int, mantissa_bits: int) -> Value:
    return conversions.reduce_precision(x, exponent_bits=exponent_bits, mantissa_bits=mantissa_bits)


tensorflow.op("XlaSharding", hints=["sharding", "unspecified_dims"])(lambda x: x)
tensorflow.op("XlaOptimizationBarrier")(lambda inputs: inputs)
