"""Lists of names, shapes and pairs, in the ways that people type them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphlift.cli.terminal import say
from graphlift.errors import InputError

if TYPE_CHECKING:
    from graphlift.formats.source import Source
    from graphlift.ir import Dim, Dims, Type

Texts = list[str] | None

_ITEM = re.compile(r"(?:\[[^\]]*\]|[^,])+")
_SHAPED = re.compile(r"(.+?)[=:]?\[([^\[\]]*)\]")
_NUMBERS = re.compile(r"[\[(]?[-\d?, x]*[\])]?")
_SIZE = re.compile(r"\s*([^=]+?)\s*=\s*([0-9]{1,18})\s*")


def listed(texts: Texts) -> list[str] | None:
    """The items of a flag that may be repeated and may hold commas."""
    return [item.strip() for text in texts or () for item in _ITEM.findall(text) if item.strip()] or None


def _is_name(source: Source, text: str) -> bool:
    try:
        return bool(source.canonical(text))
    except InputError:
        return False


def names_and_shapes(source: Source, texts: Texts) -> tuple[list[str], dict[str, Dims]]:
    """A tensor's name may contain commas and brackets, so text that is already a tensor's name is not split."""
    names, shapes = [], {}
    for text in texts or ():
        for item in [text] if "," in text and _is_name(source, text) else listed([text]) or ():
            shaped = _SHAPED.fullmatch(item)
            if shaped and not _is_name(source, item):
                shapes[item := shaped[1]] = _dims(shaped[2])
            names.append(item)
    return names, shapes


def renamings(texts: Texts) -> dict[str, str] | None:
    """Pairs of OLD=NEW."""
    names: dict[str, str] = {}
    for text in texts or ():
        for item in text.split(",") if text.count("=") > 1 else [text]:
            old, equals, new = map(str.strip, item.rpartition("="))
            if not equals or not old:
                raise InputError(f"--rename takes OLD=NEW, not {item!r}")
            if names.setdefault(old, new) != new:
                raise InputError(f"--rename gives {old!r} two names, {names[old]!r} and {new!r}")
    return names or None


def read_shapes(
    source: Source, inputs: Texts, outputs: Texts, given: dict[str, Dims], texts: Sequence[str]
) -> dict[str, Dims | int]:
    """What `load` takes as `shapes`, from those `given` with --inputs and the `texts` of --shape."""
    if not given and not texts:
        return {}
    types, shapes = source.select(inputs, outputs).inputs, dict[str, "Dims | int"](given)
    by_tensor = {source.canonical(name): type for name, type in types.items()}
    for text in texts:
        for name, shape in (
            _dimension_sizes(text, source, by_tensor) or _shape_flag(text, source, list(types))
        ).items():
            if shapes.setdefault(name, shape) != shape:
                raise InputError(f"two shapes are given for {name!r}")
    for name, shape in shapes.items():
        if isinstance(shape, tuple) and (type := by_tensor.get(source.canonical(name))):
            _mention_fixed_sizes(name, type, shape)
    return shapes


def _dimension_sizes(text: str, source: Source, inputs: dict[str, Type]) -> dict[str, Dims | int]:
    """`batch=1`, or `batch=1,length=128`. `x=5` is the shape of the input x, if that can be a vector."""
    sizes: dict[str, Dims | int] = {}
    dimensions = {dim for type in inputs.values() for dim in type.shape or ()}
    for match in map(_SIZE.fullmatch, text.split(",")):
        if not match:
            return {}
        type = inputs.get(source.canonical(match[1])) if _is_name(source, match[1]) else None
        is_shape = type and (match[1] not in dimensions or type.shape is None or len(type.shape) == 1)
        sizes[match[1]] = (int(match[2]),) if is_shape else int(match[2])
    return sizes


def _mention_fixed_sizes(name: str, type: Type, shape: Dims) -> None:
    from graphlift.api.cut import OPEN_BATCH_ADVICE

    if any(dim is None and isinstance(size, int) for dim, size in zip(shape, type.shape or ())):
        say(f"warning: the input {name!r} is {type}, and ? leaves a fixed size as it is; {OPEN_BATCH_ADVICE}")


def _shape_flag(text: str, source: Source, inputs: list[str]) -> dict[str, Dims]:
    if _NUMBERS.fullmatch(text):
        if len(inputs) != 1:
            raise InputError(f"say which of the inputs {inputs} the shape is for: --shape NAME={text}")
        return {inputs[0]: _dims(text)}
    shaped = [_SHAPED.fullmatch(item) for item in listed([text]) or ()]
    if all(shaped):
        return {match[1]: _dims(match[2]) for match in shaped if match}
    name, equals, dims = text.rpartition("=" if "=" in text else ":")
    if not equals or ("=" in name and not _is_name(source, name)):
        raise InputError(f"--shape takes one NAME=1,224,224,3 at a time, not {text!r}")
    return {name.strip(): _dims(dims)}


def _dims(text: str) -> Dims:
    items = re.split(r",|(?<=[\d?])x(?=[-\d?])", text.strip().strip("[]()"))
    return tuple(_dimension(item, text) for item in map(str.strip, items) if item)


def _dimension(item: str, text: str) -> Dim:
    if item in ("?", "-1", "None"):
        return None
    if re.fullmatch(r"[0-9]{1,18}", item):
        return int(item)
    if not item.isidentifier():
        raise InputError(f"{item!r} in the shape {text!r} is not a size, a name or ?")
    return item
