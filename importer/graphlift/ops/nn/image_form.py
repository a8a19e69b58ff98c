"""For exports: windows as TensorFlow and TensorFlow Lite have them, over images with their channels last."""

from __future__ import annotations

from typing import Any

from graphlift.ir import Value
from graphlift.ops.array.shapes import concat, expand_dims, split, squeeze, transpose, vector
from graphlift.ops.core.definition import Op
from graphlift.ops.nn.convolution import conv, relaid
from graphlift.ops.nn.windows import Window, length_of, to_layout


def padding_name(x: Value, window: Window) -> str | None:
    """The window's padding of `x` as VALID or SAME, or None if it is neither."""
    pairs = window.static_pads(x)
    if pairs is not None and not any(map(any, pairs)):
        return "VALID"
    same = Window(window.size, window.strides, window.dilations, "same")
    return "SAME" if window.padding == "same" or (pairs is not None and pairs == same.static_pads(x)) else None


def with_a_row_axis(attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a 1-d window, for the same window over an image of one row."""
    firsts = {"size": 1, "strides": 1, "dilations": 1, "padding": (0, 0)}
    return {
        name: (firsts[name], *attr) if name in firsts and isinstance(attr, tuple) and attr else attr
        for name, attr in attrs.items()
    }


def in_plain_form(op: Op[Value], x: Value, w: Value, bias: Value | None, attrs: dict[str, Any]) -> Value | None:
    """The same convolution, one step nearer to the form that those targets take. None if it has that form already."""
    if not attrs["channels_last"]:
        y = op(*relaid(x, w, True), bias, **{**attrs, "channels_last": True})
        return transpose(y, perm=to_layout(w.rank, False))
    if w.rank == 3:
        return squeeze(op(expand_dims(x, [1]), expand_dims(w, [0]), bias, **with_a_row_axis(attrs)), [1])
    return None


def by_groups(x: Value, w: Value, attrs: dict[str, Any]) -> Value:
    """One convolution for each group."""
    groups = attrs["groups"]
    parts, filters = (split(y, vector(*[length_of(y, -1) // groups] * groups), axis=-1) for y in (x, w))
    return concat(*(conv(*pair, **{**attrs, "groups": 1}) for pair in zip(parts, filters)), axis=-1)
