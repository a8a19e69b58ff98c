"""The options of `convert` that change a model's inputs and outputs before it is written."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from graphlift.api.building import with_layouts
from graphlift.api.graph import Graph, as_names, source_of
from graphlift.errors import InputError

_TO_NCHW, _TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)


@dataclass(frozen=True)
class Adapted:
    """The graph to write, and how it differs from the original. Inputs and outputs go by the original's names."""

    original: Graph
    graph: Graph
    layouts: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # how each is transposed
    renamed: Mapping[str, str] = field(default_factory=dict)  # what each is called in `graph`


def _transposed(side: str, permutation: tuple[int, ...], model: Adapted, names: Sequence[str] | str) -> Adapted:
    layouts = dict.fromkeys(_among(model.original, as_names(names) or (), side), permutation)
    if twice := layouts.keys() & model.layouts.keys():
        raise InputError(f"two layouts are asked for {min(twice)!r}")
    return replace(model, graph=with_layouts(model.graph, layouts), layouts={**model.layouts, **layouts})


def _among(graph: Graph, names: Sequence[str], side: str) -> list[str]:
    canonical = source_of(graph).canonical
    own = {canonical(name): name for name in getattr(graph, side)}
    if strangers := [name for name in names if canonical(name) not in own]:
        raise InputError(f"{strangers[0]!r} is not among the {side}, {list(own.values())}")
    return [own[canonical(name)] for name in names]


# Each keyword of `convert` with its step, in the order in which they apply.
ADAPTERS: dict[str, Callable[[Adapted, Any], Adapted]] = {
    "inputs_as_nchw": partial(_transposed, "inputs", _TO_NCHW),
    "outputs_as_nchw": partial(_transposed, "outputs", _TO_NCHW),
    "inputs_as_nhwc": partial(_transposed, "inputs", _TO_NHWC),
    "outputs_as_nhwc": partial(_transposed, "outputs", _TO_NHWC),
}


def adapted(graph: Graph, options: Mapping[str, Any]) -> Adapted:
    model = Adapted(graph, graph)
    for keyword, step in ADAPTERS.items():
        if options.get(keyword):
            model = step(model, options[keyword])
    return model
