"""Giving open sizes a label, for an import that needs to follow them."""

from __future__ import annotations

from graphlift.ir import Dims, Type, Value
from graphlift.ir.types import merge_shapes
from graphlift.ops.core.definition import composite


@composite(same="x", raw=True)
def label_sizes(x: Value, *, labels: Dims) -> Value:
    """`x`, whose open sizes go by these `labels` unless they have their own. It checks nothing, and is not written."""
    return x


@label_sizes.rule
def _(x: Value, *, labels: Dims) -> Type:
    only_labels = tuple(label if isinstance(label, str) else None for label in labels)
    return x.type.with_shape(merge_shapes(x.shape, only_labels, "the shape and its labels"))
