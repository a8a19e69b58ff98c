"""Optionals: a tensor or a list, or None."""

from __future__ import annotations

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ops.array.creation import zeros_like
from graphlift.ops.control.control_flow import cond
from graphlift.ops.control.lists import holes_like, list_add
from graphlift.ops.core.definition import check, opaque, primitive, zero_gradient
from graphlift.ops.core.list_storage import Items


def _content(optional: Value) -> Type:
    check(optional.type.nest[:1] == ("optional",), f"needs an optional, not {optional.type}")
    return optional.type.element


@primitive(containers=True, whole=True)
def optional_of(content: Array | Items) -> Array | Items:
    """An optional that holds `content`."""
    return content


@optional_of.rule
def _(content: Value) -> Type:
    check(content.type.nest[:1] != ("optional",), "an optional cannot hold an optional")
    return content.type.inside("optional")


@opaque(containers=True, whole=True)
def optional_none(*, content: Type) -> None:
    """An empty optional, of the kind that would hold `content`."""


optional_none.rule(lambda content: Type(content.dtype, content.shape, ("optional", *content.nest), blank=True))


@primitive(containers=True, whole=True)
def optional_has(optional: Array | Items | None) -> Array:
    """Whether an optional holds something."""
    return np.array(optional is not None)


@optional_has.rule
def _(optional: Value) -> Type:
    _content(optional)
    return Type(dtypes.BOOL, ())


optional_has.gradient(zero_gradient)


@primitive(containers=True, whole=True)
def optional_get(optional: Array | Items | None) -> Array | Items:
    """What an optional holds. It must not be empty."""
    if optional is None:
        raise RunError("the optional is empty")
    return optional


optional_get.rule(_content)
optional_get.gradient(lambda g, y, optional: optional_of(g))
optional_of.gradient(lambda g, y, content: cond(optional_has(g), lambda: optional_get(g), lambda: zero_of(content)))


def zero_of(like: Value) -> Value:
    """The zero gradient of a tensor, a list or an optional. A hole and an empty optional stand for zeros."""
    if not like.type.nest:
        return zeros_like(like)
    return holes_like(like) if like.type.nest[0] == "list" else optional_none(content=_content(like))


def sum_of(a: Value, b: Value) -> Value:
    """The sum of two gradients, of any of those kinds."""
    if not a.type.nest:
        return a + b
    if a.type.nest[0] == "list":
        return list_add(a, b)

    def both() -> Value:
        return optional_of(sum_of(optional_get(a), optional_get(b)))

    return cond(optional_has(a), lambda: cond(optional_has(b), both, lambda: a), lambda: b)[0]
