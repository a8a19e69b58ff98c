"""Parsing `tf.train.Example` messages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphlift import ops
from graphlift.ir import DType, Shape, Value, dtypes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Values, check, count_each, splits_of


def _texts(*keys: Value) -> list[str]:
    return [key.decode(errors="surrogateescape") for part in keys for key in part.require("a feature's key").flat]


def _dims(shape: Shape) -> list[int]:
    check(shape is not None, "the rank of a dense feature must be known")
    return [dim if isinstance(dim, int) else -1 for dim in shape or ()]


def _parse(
    examples: Value,
    sparse: Iterable[tuple[str, DType]],
    dense: Iterable[tuple[str, Shape]],
    defaults: Sequence[Value],
) -> tuple[Values, ...]:
    """All the sparse features' coordinates, their values, their shapes, and the dense features."""
    results = ops.parse_examples(
        examples,
        *defaults,
        dense=[(key, _dims(shape)) for key, shape in dense],
        sparse=[(key, dtypes.name(dtype)) for key, dtype in sparse],
    )
    count = len(defaults)
    return results[count::3], results[count + 1 :: 3], results[count + 2 :: 3], results[:count]


@tensorflow.op("ParseSingleExample", to=ops.parse_examples)
def parse_single_example(
    example: Value,
    defaults: Sequence[Value],
    *,
    sparse_keys: Sequence[str],
    dense_keys: Sequence[str],
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[Shape],
) -> tuple[Values, ...]:
    sparse, dense = zip(sparse_keys, sparse_types, strict=True), zip(dense_keys, dense_shapes, strict=True)
    return _parse(example, sparse, dense, defaults)


@tensorflow.op("ParseExample", to=ops.parse_examples)
def parse_example(
    examples: Value,
    _names: Value,
    sparse_keys: Sequence[Value],
    dense_keys: Sequence[Value],
    defaults: Sequence[Value],
    *,
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[Shape],
) -> tuple[Values, ...]:
    sparse = zip(_texts(*sparse_keys), sparse_types, strict=True)
    dense = zip(_texts(*dense_keys), dense_shapes, strict=True)
    return _parse(ops.ensure_shape(examples, dims=[None]), sparse, dense, defaults)


@tensorflow.op("ParseExampleV2", to=ops.parse_examples)
def parse_example_v2(
    examples: Value,
    _names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    defaults: Sequence[Value],
    *,
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[Shape],
    ragged_value_types: Sequence[DType],
    ragged_split_types: Sequence[DType],
) -> tuple[Sequence[Value], ...]:
    sparse = zip(_texts(sparse_keys, ragged_keys), [*sparse_types, *ragged_value_types], strict=True)
    coordinates, values, shapes, dense = _parse(
        examples, sparse, zip(_texts(dense_keys), dense_shapes, strict=True), defaults
    )
    count, splits = len(sparse_types), []
    for places, size, dtype in zip(coordinates[count:], shapes[count:], ragged_split_types, strict=True):
        lengths = count_each(places[:, 0], size[0]) if examples.rank else size
        splits.append(splits_of(lengths).astype(dtype))
    return coordinates[:count], values[:count], shapes[:count], dense, values[count:], splits
