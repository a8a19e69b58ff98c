"""Giving open sizes a label, for an import that needs to follow them."""

from __future__ import annotations

from graphlift.ir import Dims, Type, Value
from graphlift.ops.core.definition import check, composite


@composite(same="x", moves=True)
def label_sizes(x: Value, *, labels: Dims) -> Value:
    """`x` with these `labels` as the names of its open sizes. It checks nothing, and is not written to a file."""
    return x


@label_sizes.rule
def _(x: Value, *, labels: Dims) -> Type:
    if x.shape is None:
        return x.type
    check(len(labels) == x.rank, f"{x.type} needs {x.rank} labels, not {len(labels)}")
    names = [label if isinstance(label, str) else None for label in labels]
    return x.type.with_shape(size if isinstance(size, int) else name for size, name in zip(x.shape, names))
