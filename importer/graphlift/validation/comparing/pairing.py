"""Which tensor of a converted model stands for which of its source: by name, by record or by the user's word."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphlift.errors import InputError
from graphlift.formats.source import Source, next_name
from graphlift.ir import Array, Graph, Shape, Type, dtypes
from graphlift.ir.types import compatible

# The layout pass adds one of the first two to the name of a tensor that it holds in another layout than the source
# does. ONNX Runtime's quantiser adds the third to one that it holds as codes.
_SUFFIX = re.compile("(__nchw|__nhwc|_quantized)$")


def _plain(name: str) -> str:
    return name.removesuffix(":0")


class TensorPairing:
    """`explicit` maps names in the source to names in the converted model."""

    def __init__(self, source: Source, converted: Source, explicit: Mapping[str, str]) -> None:
        self._source, self._converted = source, converted
        given = {converted.canonical(new): old for old, new in explicit.items()}
        self._origins = {_plain(new): old for new, old in (converted.recorded_names() | given).items()}
        self._targets = {_plain(old): new for new, old in self._origins.items()}

    def in_source(self, name: str) -> str | None:
        """The source's name for an input or output of the converted model."""
        return _known(name, self._converted, self._origins, self._source)

    def in_converted(self, name: str) -> str | None:
        return _known(name, self._source, self._targets, self._converted)

    def inner(self, source: Graph, converted: Graph) -> dict[str, str]:
        """Converted name -> source name, for every tensor that has a counterpart."""
        known = {_plain(name): name for name in source.names}
        origins = {name: _plain(self._origins.get(_plain(name), name)) for name in converted.names}
        for name, origin in origins.items():
            if origin not in known:
                origins[name] = _plain(_SUFFIX.sub("", origin))
        return {name: known[origin] for name, origin in origins.items() if origin in known}

    def carried(self) -> dict[str, tuple[str, str]]:
        """By its name in the source, the input and the output of each variable that the converted model hands on."""
        interface = self._converted.select(None, None)
        inputs, outputs = (
            {self._origins.get(_plain(name), name): name for name in side}
            for side in (interface.inputs, interface.outputs)
        )
        return {old: (name, outputs[next_name(old)]) for old, name in inputs.items() if next_name(old) in outputs}


def _known(name: str, here: Source, table: Mapping[str, str], there: Source) -> str | None:
    spellings = [name, here.canonical(name)]  # a signature's key, and its tensor
    for spelling in [table[_plain(each)] for each in spellings if _plain(each) in table] + spellings:
        with contextlib.suppress(InputError):
            there.canonical(spelling)
            return spelling
    return None


def other_layouts(array: Array) -> list[Array]:
    """The array with its channels moved first, and moved last."""
    return [np.moveaxis(array, -1, 1), np.moveaxis(array, 1, -1)] if array.ndim > 2 else []


def counterpart(want: Array, got: Any, type: Type) -> Array | None:
    """An inner tensor of the source in the layout of `got`. None if the two only share a name."""
    shape = getattr(got, "shape", type.shape)
    choices = [x for x in (want, *other_layouts(want)) if compatible(x.shape, shape)]
    is_reshaped = not choices and want.size == getattr(got, "size", None)
    if is_reshaped or len({dtypes.kind(x.dtype).replace("u", "i") for x in (want, type)}) > 1:
        return None
    if len(choices) > 1 and isinstance(got, np.ndarray) and dtypes.kind(type.dtype) != "s":
        wide = np.result_type(dtypes.widened(want.dtype), 1.0)
        with np.errstate(all="ignore"):  # equal sizes leave the layout open, so the numbers have to tell
            choices.sort(key=lambda x: float(np.nansum(np.abs(x.astype(wide) - got.astype(wide)))))
    return (choices or [want])[0]


def in_layout(data: Any, shape: Shape) -> Any:
    """`data` as it is or, where only that fits `shape`, in another layout."""
    if not isinstance(data, np.ndarray) or compatible(data.shape, shape):
        return data
    fitting = [array for array in other_layouts(data) if compatible(array.shape, shape)]
    return fitting[0] if len(fitting) == 1 else data
