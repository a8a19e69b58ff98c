"""Operations on sets."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import (
    Values,
    coordinates_of,
    count_each,
    count_to,
    flat,
    rows_and_columns,
    size,
    splits_of,
    vector,
)


@to_any.op(ops.set_operation)
def set_operation(a: Value, b: Value, *, operation: str) -> Values:
    """Each member becomes one key, which sorts first by its set and then by its value."""
    outer = ops.shape(a)[:-1]
    sets = ops.reduce_prod(outer)
    members, _, ranks, _ = ops.unique(ops.concat(flat(a), flat(b)), sort=True)
    spacing = size(members) + 1
    owners = ops.concat(*(count_to(size(x)) // ops.maximum(ops.shape(x)[-1], 1) for x in (a, b)))
    keys, _, places, _ = ops.unique(owners * spacing + ranks, sort=True)
    in_a, in_b = (count_each(part, size(keys)) > 0 for part in (places[: size(a)], places[size(a) :]))
    masks = {"a-b": ~in_b, "b-a": ~in_a, "intersection": in_a & in_b, "union": in_a | in_b}
    kept = ops.compress(keys, masks[operation])
    lengths = count_each(ops.divide(kept, spacing), sets)
    rows, columns = rows_and_columns(splits_of(lengths))
    coordinates = ops.concat(coordinates_of(rows, outer), columns[:, None], axis=1)
    return coordinates, ops.gather(members, kept % spacing), vector(outer, ops.reduce_max(vector(0, lengths)))
