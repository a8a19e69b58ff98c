"""Checks on the data that an op is given, where its source engine has them."""

from __future__ import annotations

from graphlift.errors import RunError
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ops.core.definition import check, primitive


@primitive(same="x", raw=True, apart="x")
def guard(x: Array, condition: Array, *, message: str) -> Array:
    """`x`, if all of `condition` holds. It runs only if `x` is needed, and exports leave it out."""
    if not condition.all():
        raise RunError(message)
    return x


@guard.rule
def _(x: Value, condition: Value, *, message: str) -> Type:
    check(condition.dtype == dtypes.BOOL, f"the condition must be bool, not {condition.type}")
    check(condition.static is None or condition.static.all(), message)
    return x.type


guard.knows(lambda x, condition, message: x.partial)
guard.permutes(lambda *_, **__: {})
guard.gradient(lambda g, y, x, condition, message: (g, None))


def provided(x: Value, condition: Value, message: str) -> Value:
    """`x`, with `condition` checked now if it is known, and otherwise by a guard."""
    return x if condition.static is not None and condition.static.all() else guard(x, condition, message=message)
