"""The values in a model's JSON config, as Python's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from graphlift.ir import dtypes


@dataclass(frozen=True)
class Reference:
    """One output of one call of a layer."""

    layer: str
    call: int
    index: int


def decode(value: Any) -> Any:
    """Tuples become lists. An object such as a layer or a function stays a dict, and is never looked up or built."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"type", "value"} and value["type"] == "ndarray":  # as Keras 2.1 saved a number
        return value["value"]
    config: Any = value.get("config")
    match value.get("class_name"):
        case "__tuple__" | "TensorShape":
            return decode(value["items"] if "items" in value else config["value"])
        case "__ellipsis__":
            return ...
        case "__slice__":
            return slice(*(decode(config[part]) for part in ("start", "stop", "step")))
        case "__bytes__":
            return (config or value)["value"]
        case "__numpy__" | "__tensor__":
            is_text = str(config["dtype"]).startswith(("str", "bytes", "object", "<U", "|S"))
            return dtypes.as_array(decode(config["value"]), dtypes.as_dtype("string" if is_text else config["dtype"]))
        case "__keras_tensor__":
            return reference(decode(config["keras_history"]))
    return {key: decode(item) for key, item in value.items()}


def is_reference(value: Any) -> bool:
    """Whether this is `[layer, call, index]`, with or without a call's keywords at the end."""
    return isinstance(value, list) and len(value) in (3, 4) and [*map(type, value[:3])] == [str, int, int]


def reference(value: Any) -> Reference:
    if not is_reference(value):
        raise ValueError(f"expected a layer's name and two numbers, not {value!r:.60}")
    return Reference(*value[:3])


def map_nest(function: Callable[[Any], Any], nest: Any, is_leaf: Callable[[Any], bool] = lambda _: False) -> Any:
    """Lists, dicts and slices of the same shape, with `function` applied to what they hold."""
    if is_leaf(nest):
        return function(nest)
    if isinstance(nest, list | tuple):
        return [map_nest(function, item, is_leaf) for item in nest]
    if isinstance(nest, dict):
        return {key: map_nest(function, item, is_leaf) for key, item in nest.items()}
    if isinstance(nest, slice):
        return slice(*map_nest(function, [nest.start, nest.stop, nest.step], is_leaf))
    return function(nest)


def leaves(nest: Any) -> Iterator[Any]:
    """In Keras's order, in which a dict's keys are sorted."""
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    elif isinstance(nest, slice):
        nest = [nest.start, nest.stop, nest.step]
    if isinstance(nest, list | tuple):
        for item in nest:
            yield from leaves(item)
    else:
        yield nest


def objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a config, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects(item)
